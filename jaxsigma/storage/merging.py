"""Merging datasets into one in which every variant has the same runs."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from jaxsigma.errors import InputError
from jaxsigma.storage.comparability import describe_differences, find_conflicts, flatten_settings
from jaxsigma.storage.provenance import read_experiments, read_run_keys, read_seed
from jaxsigma.storage.run_table import Layout, RunTable

MAX_LISTED_CONFLICTS = 5
#: Attributes that may differ between the datasets. The merged one lists each distinct value.
LISTED_ATTRIBUTES = ("jax", "jaxlib", "device", "incomplete")


def merge_datasets(datasets: Sequence[xr.Dataset]) -> xr.Dataset:
    """Return the union of the variants and of the runs of `datasets`. See `Results.merge`."""
    if not datasets:
        raise InputError("there are no results to merge")
    _check_conflicts(list(find_conflicts(datasets)))
    experiments, variants = _merge_variants(datasets)
    run_keys = list(dict.fromkeys(key for dataset in datasets for key in read_run_keys(dataset)))
    seeds = list(dict.fromkeys(seed for seed, _ in run_keys))
    run_keys.sort(key=lambda key: (seeds.index(key[0]), key[1]))
    table = _fill_table(datasets, list(variants), run_keys)

    def collect_columns(names: Sequence[str]) -> dict[str, list[Any]]:
        return {name: [row.get(name) for row in variants.values()] for name in names}

    unit = datasets[0].attrs["unit"]
    axes = list(dict.fromkeys(a for each in datasets for a in json.loads(each.attrs["swept"])))
    coordinates = dict.fromkeys(name for row in variants.values() for name in row)
    layout = Layout(
        points=next((each[unit].values.tolist() for each in datasets if unit in each.coords), []),
        dimensions={
            str(name): list(map(str, array.dims[2:]))
            for dataset in datasets
            for name, array in dataset.data_vars.items()
        },
        coordinates=collect_columns([name for name in coordinates if name not in axes]),
        swept=collect_columns(axes),
        attributes=_merge_attributes(datasets) | {"merged_experiments": json.dumps(experiments)},
    )
    run_seeds, run_numbers = np.array(run_keys, np.int64).T
    merged = table.build_dataset(layout)
    # The `experiment` attribute has the seed of a dataset without these coordinates.
    if seeds == [read_seed(merged)]:
        return merged.assign_coords(run=run_numbers)
    return merged.assign_coords(seed=("run", run_seeds), seed_run=("run", run_numbers))


def _check_conflicts(conflicts: list[str]) -> None:
    if conflicts:
        lines = ["the results cannot be merged:", *conflicts[:MAX_LISTED_CONFLICTS]]
        raise InputError("\n  ".join(lines))


def _merge_variants(
    datasets: Sequence[xr.Dataset],
) -> tuple[list[dict[str, Any]], dict[str, dict[str, Any]]]:
    """The experiments, and by label each variant's coordinates, with None for no value."""
    experiments: list[dict[str, Any]] = []
    variants: dict[str, dict[str, Any]] = {}
    for dataset in datasets:
        columns = {
            str(name): [None if v != v or v == "" else v for v in array.values.tolist()]
            for name, array in dataset.coords.items()
            if array.dims == ("variant",) and name != "variant"
        }
        own_experiments, indices = read_experiments(dataset)
        columns["experiment_index"] = (len(experiments) + indices).tolist()
        experiments += own_experiments
        for values in zip(*columns.values(), strict=True):
            row = dict(zip(columns, values, strict=True))
            stored = variants.setdefault(row["label"], row)
            if any(stored.get(key) != row.get(key) for key in ("settings", "precision")):
                _check_equal_settings(stored, row)
            if row.get("backend") not in (None, *str(stored.get("backend")).split(", ")):
                stored["backend"] = "llvm, xla"
            if "fingerprint" in row:  # text also if no variant has one
                stored["fingerprint"] = stored.get("fingerprint") or row["fingerprint"] or ""
    return experiments, variants


def _check_equal_settings(*rows: dict[str, Any]) -> None:
    first, second = (
        flatten_settings(json.loads(row["settings"])) | {"precision": row.get("precision")}
        for row in rows
    )
    keys = dict.fromkeys(first | second)
    differences = describe_differences(keys | first, keys | second)
    _check_conflicts([f"two variants are {rows[0]['label']!r}, but {d}" for d in differences])


def _fill_table(
    datasets: Sequence[xr.Dataset], labels: list[str], run_keys: list[tuple[int, int]]
) -> RunTable:
    variant_indices = {label: index for index, label in enumerate(labels)}
    run_indices = {key: index for index, key in enumerate(run_keys)}
    cells = [
        np.ix_(
            [variant_indices[label] for label in dataset.label.values.tolist()],
            [run_indices[key] for key in read_run_keys(dataset)],
        )
        for dataset in datasets
    ]

    def describe_run(variant: int, run: int) -> str:
        return f"run {run_keys[run][1]} of seed {run_keys[run][0]} for {labels[variant]!r}"

    is_missing = np.ones((len(labels), len(run_keys)), bool)
    for cell in cells:
        is_missing[cell] = False
    if is_missing.any():
        variant, index = divmod(int(is_missing.argmax()), len(run_keys))
        remedy = _find_search_remedy(datasets, labels[variant], run_keys[index][0]) or (
            "Variants are compared run by run, so all need the same seeds and number of runs:"
            " simulate the missing runs, or omit the others with Results.select(runs=...)"
        )
        missing_run = describe_run(variant, index)
        _check_conflicts([f"none has {missing_run}, which other variants have. {remedy}"])

    table = RunTable(len(labels), len(run_keys))
    for dataset, cell in zip(datasets, cells, strict=True):
        arrays = {str(name): array.values for name, array in dataset.data_vars.items()}
        is_duplicate = ~table.missing[cell]
        for name in sorted(arrays.keys() & table.arrays.keys()) if is_duplicate.any() else ():
            if (new := arrays[name]).ndim == 2:
                old = table.arrays[name][cell]
                is_changed = is_duplicate & (old != new) & ~(np.isnan(old) & np.isnan(new))
                for row, column in np.argwhere(is_changed)[:1]:
                    run = describe_run(cell[0][row, 0], cell[1][0, column])
                    cause = "Their code or their devices differ: keep one, or use another seed"
                    _check_conflicts([f"two of them have {run}, with different {name}. {cause}"])
        variants, runs = (index.ravel() for index in np.broadcast_arrays(*cell))
        rows = {name: array.reshape(len(runs), *array.shape[2:]) for name, array in arrays.items()}
        table.fill(variants, runs, rows)
    return table


def _find_search_remedy(datasets: Sequence[xr.Dataset], label: str, seed: int) -> str | None:
    """The remedy if `label` is a point of a random search, and its block drew others for `seed`."""
    dataset = next(each for each in datasets if label in each.label.values)
    index = dataset.label.values.tolist().index(label)
    block, (experiments, indices) = dataset.block.values[index], read_experiments(dataset)
    experiment = experiments[indices[index]]
    learners = given if isinstance(given := experiment.get("learners"), list) else [given]
    tables = [
        {k.lower(): v for k, v in each.items()} for each in learners if isinstance(each, dict)
    ]
    search_seeds = {
        t.get("search_seed", experiment.get("seed", 0)) for t in tables if "samples" in t
    }
    is_repeated = any(
        label not in each.label.values
        and block in json.loads(each.attrs.get("search_axes", "{}"))
        and seed in dict(read_run_keys(each))
        for each in datasets
    )
    if not (is_repeated and search_seeds) or seed in dict(read_run_keys(dataset)):
        return None
    value = f" = {int(min(search_seeds))}" if len(search_seeds) == 1 else ""
    return (
        f"The random search {block!r} drew other points for seed {seed}: run that seed again with"
        f" the first search's search_seed{value} and samples in the block"
    )


def _merge_attributes(datasets: Sequence[xr.Dataset]) -> dict[str, Any]:
    attributes = dict(datasets[0].attrs)
    for name in LISTED_ATTRIBUTES:
        if values := dict.fromkeys(each.attrs[name] for each in datasets if name in each.attrs):
            attributes[name] = "; ".join(values)
    directions: dict[str, bool] = {}
    search_axes: dict[str, list[str]] = {}
    for dataset in datasets:
        directions |= json.loads(dataset.attrs.get("higher_is_better", "{}"))
        for block, axes in json.loads(dataset.attrs.get("search_axes", "{}")).items():
            search_axes[block] = list(dict.fromkeys([*search_axes.get(block, ()), *axes]))
    for name, value in {"higher_is_better": directions, "search_axes": search_axes}.items():
        if value:
            attributes[name] = json.dumps(value)
    return attributes
