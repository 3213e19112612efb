"""Reading format 1, whose manifest has no layout and whose `results.nc` has no checksum.

The constants here describe released files, so they do not follow changes in the package.
"""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from jaxsigma.storage.checkpoints import read_checkpoints
from jaxsigma.storage.ownership import MANIFEST_NAME
from jaxsigma.storage.run_table import Layout

_DIMENSIONS = {
    "weights": ["output", "feature"],
    "values": ["state", "output"],
    "sigma_by_state": ["state"],
}
_NUMERIC_LABEL_PART = re.compile(r"/([\w.]+)=(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)(?=/|$)")


def migrate_manifest(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Manifest`, from those of a format 1 `experiment.json`."""
    shared, variants = fields["shared"], list(fields["variants"].values())
    budget, unit = shared["budget"].removesuffix("s").split()
    period = shared["record_every"]
    labels = [variant["label"] for variant in variants]
    # Only labels record what was swept. Names of components stay in the block's name.
    swept = [
        {key: json.loads(number) for key, number in _NUMERIC_LABEL_PART.findall(label)}
        for label in labels
    ]
    experiment = {key: shared[key] for key in ("seed", "record", "record_every", "error_weighting")}
    experiment |= {f"{unit}s": int(budget), "runs": fields["runs"]}
    layout = Layout(
        points=[*range(period, int(budget), period), int(budget)],
        dimensions=_DIMENSIONS,
        coordinates={
            "label": labels,
            "block": [_NUMERIC_LABEL_PART.sub("", label) for label in labels],
            "settings": [json.dumps(variant["settings"]) for variant in variants],
            "optimum": [None] * len(variants),
        },
        swept={
            key: [values.get(key) for values in swept]
            for key in dict.fromkeys(key for values in swept for key in values)
        },
        attributes={"format_version": 1, "experiment": json.dumps(experiment), "unit": unit}
        | {key: shared[key] for key in ("jaxsigma", "jax", "jaxlib", "device")},
    )
    return {
        "shared": shared,
        "stamp": _compute_digest(shared),
        "runs": fields["runs"],
        "keys": list(fields["variants"]),
        "code": [variant["code"] for variant in variants],
        "layout": layout._asdict(),
    }


def complete_layout(layout: Layout, arrays: dict[str, np.ndarray]) -> Layout:
    """Add what only the stored `arrays` show: which are curves, and the main score."""
    curves = {
        name: [layout.attributes["unit"]]
        for name, array in arrays.items()
        if array.shape[2:3] == (len(layout.points),)
    }
    learners = [json.loads(settings)["learner"] for settings in layout.coordinates["settings"]]
    is_prediction = "mean_error" in arrays and all(map(_follows_fixed_policy, learners))
    main_score = "mean_error" if is_prediction else "mean_return"
    return layout._replace(
        dimensions=curves | layout.dimensions,
        attributes=layout.attributes | {"main_score": main_score},
    )


def _follows_fixed_policy(learner: dict[str, Any]) -> bool:
    learner = learner.get("rule", learner)
    policies = {learner[key]["name"] for key in ("behavior", "target") if learner.get(key)}
    # Prediction learners default to the task's policies, which their settings omit.
    return bool(policies & {"fixed", "uniform"}) if policies else learner["name"] != "actor_critic"


def verify_dataset(dataset: xr.Dataset, directory: Path) -> None:
    """Raise ValueError if `dataset` contradicts itself, or the manifest or blocks beside it."""
    _verify_structure(dataset)
    keys = [_compute_digest(json.loads(settings)) for settings in dataset.settings.values]
    try:
        fields = migrate_manifest(json.loads((directory / MANIFEST_NAME).read_bytes()))
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        return
    layout = Layout(**fields["layout"])
    labels = dict(zip(fields["keys"], layout.coordinates["label"], strict=True))
    # An interrupted later sweep may have added runs and variants, and changed labels.
    is_same_sweep = (len(labels), fields["runs"]) == (len(set(keys)), dataset.sizes["run"])
    if not labels.keys() >= set(keys) or (
        is_same_sweep and labels != dict(zip(keys, dataset.label.values, strict=True))
    ):
        raise ValueError(f"its labels or settings differ from those in {MANIFEST_NAME}")
    if (
        dataset.attrs["unit"] in dataset.dims
        and dataset[dataset.attrs["unit"]].values.tolist() != layout.points
    ):
        raise ValueError(f"its {dataset.attrs['unit']} coordinate differs from {MANIFEST_NAME}")
    _verify_rows(dataset, keys, directory, fields["stamp"])


def _verify_structure(dataset: xr.Dataset) -> None:
    json.loads(dataset.attrs["experiment"])
    if dataset.attrs["unit"] not in ("episode", "step"):
        raise ValueError(f"its unit is {dataset.attrs['unit']!r}")
    if dataset.attrs["main_score"] not in ("mean_return", "mean_error"):
        raise ValueError(f"its main_score is {dataset.attrs['main_score']!r}")
    for name in ("label", "block", "optimum", *json.loads(dataset.attrs["swept"])):
        if name not in dataset.coords:
            raise ValueError(f"it has no coordinate {name!r}")
    for key, variable in dataset.variables.items():
        is_range = key in dataset.dims and key != dataset.attrs["unit"]
        if variable.attrs or (is_range and (variable.values != np.arange(variable.size)).any()):
            raise ValueError(f"its variable {key!r} is invalid")
    columns = {name: dataset[name].values for name in json.loads(dataset.attrs["swept"])}
    names = zip(dataset.label.values, dataset.block.values, strict=True)
    for index, (label, block) in enumerate(names):
        if not f"{label}/".startswith(f"{block}/") or any(
            key in columns and float(columns[key][index]) != float(number)
            for key, number in _NUMERIC_LABEL_PART.findall(label.removeprefix(block))
        ):
            raise ValueError(f"its label {label!r} contradicts its other coordinates")


def _verify_rows(dataset: xr.Dataset, keys: list[str], directory: Path, stamp: str) -> None:
    key_array = np.array(keys, "S")
    order = np.argsort(key_array)
    for block_keys, runs, rows in read_checkpoints(directory, stamp):
        # Variants with equal settings share a row, so a row matches a range of sorted keys.
        starts = key_array.searchsorted(block_keys, "left", order)
        counts = key_array.searchsorted(block_keys, "right", order) - starts
        for offset in range(counts.max()):
            is_used = (offset < counts) & (runs < dataset.sizes["run"])
            cells: Any = (order[starts[is_used] + offset], runs[is_used])
            for name, values in rows.items():
                stored = dataset[name].values[cells + tuple(map(slice, values.shape[1:]))]
                if not np.array_equal(stored, values[is_used], equal_nan=True):
                    raise ValueError(f"its {name} differs from that in the blocks")


def _compute_digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:20]
