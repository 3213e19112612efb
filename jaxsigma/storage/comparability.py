"""Whether the scores of several datasets mean the same, so that they may be merged."""

import collections
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import xarray as xr

from jaxsigma.labels import STEP_SIZES, TASK_SETTINGS, format_label_part, is_task_axis


def flatten_settings(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested settings by their dotted keys. As on an axis, a learner's have no prefix."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat |= flatten_settings(value, "" if key == "learner" else f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def describe_differences(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    """Return a phrase for each key that both have, with different values."""
    return [
        f"{key} is {first[key]!r} and {second[key]!r}"
        for key in first
        if key in second and first[key] != second[key]
    ]


def get_fingerprint(dataset: xr.Dataset, index: int, environment: Mapping[str, str]) -> str | None:
    """Return a variant's fingerprint, if it has one that was traced in `environment`.

    Args:
        dataset: The results.
        index: An index along the dimension `variant`.
        environment: The versions of `jax` and `jaxsigma`, on which a traced program depends.
    """
    if "fingerprint" not in dataset.coords:
        return None
    is_comparable = all(dataset.attrs[name] == environment[name] for name in ("jax", "jaxsigma"))
    fingerprint = dataset.variables["fingerprint"].values[index]
    return str(fingerprint) if is_comparable and fingerprint else None


def find_conflicts(datasets: Sequence[xr.Dataset]) -> Iterator[str]:
    """Yield each reason why `datasets` cannot be merged, apart from which runs they have."""
    protocols = list(map(_read_protocol, datasets))
    tasks, blocks = list(map(_read_tasks, datasets)), list(map(_read_blocks, datasets))
    for second in range(len(datasets)):
        for first in range(second):
            conflicts = describe_differences(protocols[first], protocols[second])
            conflicts += _find_task_conflicts(tasks[first], tasks[second])
            for name in blocks[first].keys() & blocks[second].keys():
                conflicts += _find_block_conflicts(name, blocks[first][name], blocks[second][name])
            conflicts = conflicts or _find_code_conflicts(datasets[first], datasets[second])
            for conflict in conflicts:
                yield f"in results {first + 1} and {second + 1}, {conflict}"


def _find_code_conflicts(first: xr.Dataset, second: xr.Dataset) -> list[str]:
    """Settings do not show a user's code, or the globals that it reads. Fingerprints do."""
    if ";" in first.attrs["jax"]:  # merged already, from several JAX versions
        return []
    old, new = _list_digests(first, second.attrs), _list_digests(second, first.attrs)
    return [
        f"{key[0]} has different fingerprints: your code, or a value that it reads, has changed."
        " Run one of them again"
        for key in old
        if key in new and old[key].isdisjoint(new[key])
    ]


def _list_digests(
    dataset: xr.Dataset, environment: Mapping[str, str]
) -> dict[tuple[str, str], set[str]]:
    """Return the digests of each variant, each task, and each block's programs of equal shapes."""
    digests = collections.defaultdict[tuple[str, str], set[str]](set)
    for index, label in enumerate(dataset.label.values.tolist()):
        if fingerprint := get_fingerprint(dataset, index, environment):
            task, shapes, program, *_ = (*fingerprint.split("-"), "", "")
            env = json.loads(dataset.settings.values[index])["env"]
            digests[repr(label), ""].add(fingerprint)
            digests[f"the task {env['name']}", json.dumps(env)].add(task)
            digests[f"the block {dataset.block.values[index]!r}", shapes].add(program)
    return digests


def _read_protocol(dataset: xr.Dataset) -> dict[str, Any]:
    """What all of a dataset's scores depend on. Devices and JAX versions change only rounding."""
    attributes, unit = dataset.attrs, dataset.attrs["unit"]
    experiment = json.loads(attributes["experiment"])
    record = experiment.get("record", [])
    metrics = [
        {key.lower(): value for key, value in (m if isinstance(m, dict) else {"name": m}).items()}
        for m in (record if isinstance(record, list) else [record])
    ]
    metric_settings = {metric.pop("name").strip().lower(): metric for metric in metrics}
    protocol = {
        "the jaxsigma version": attributes["jaxsigma"],
        "format_version": int(attributes.get("format_version", 0)),
        "the budget": f"{experiment.get(f'{unit}s', 0):.0f} {unit}s",
        "the main score": attributes["main_score"],
        "error_weighting": experiment.get("error_weighting"),
        "record": sorted(metric_settings),
    }
    if unit in dataset.coords:
        protocol["record_every"] = int(dataset[unit][0])
    directions = json.loads(attributes.get("higher_is_better", "{}"))
    return protocol | flatten_settings({"record": metric_settings, "higher_is_better": directions})


#: The settings of a block's first variant, and the axes that the block sweeps.
Block = tuple[dict[str, Any], set[str]]


def _read_blocks(dataset: xr.Dataset) -> dict[str, Block]:
    columns = {axis: dataset[axis].values.tolist() for axis in json.loads(dataset.attrs["swept"])}
    blocks: dict[str, Block] = {}
    for index, name in enumerate(dataset.block.values.tolist()):
        if name not in blocks:
            blocks[name] = flatten_settings(json.loads(dataset.settings.values[index])), set()
        blocks[name][1].update(
            axis for axis, column in columns.items() if column[index] == column[index] != ""
        )
    return blocks


def _is_swept(key: str, axes: set[str]) -> bool:
    return any(f"{key}.".startswith(f"{axis}.") for axis in axes)


class Tasks(NamedTuple):
    """The tasks of a dataset."""

    axes: set[str]
    #: Each task's settings, by its values on `axes`.
    settings: dict[frozenset, dict[str, Any]]
    #: `gamma` and `max_episode_steps` as the experiment gave them; None is each task's default.
    given: dict[str, Any]


def _read_tasks(dataset: xr.Dataset) -> Tasks:
    axes = list(filter(is_task_axis, json.loads(dataset.attrs["swept"])))
    columns = [[format_label_part(a, value) for value in dataset[a].values.tolist()] for a in axes]
    indices = {frozenset(row): index for index, row in enumerate(zip(*columns, strict=True))}
    settings = {}
    for key, index in (indices or {frozenset(): 0}).items():
        stored = flatten_settings(json.loads(dataset.settings.values[index]))
        settings[key] = {name: value for name, value in stored.items() if is_task_axis(name)}
    experiment = json.loads(dataset.attrs["experiment"])
    return Tasks(set(axes), settings, {key: experiment.get(key) for key in TASK_SETTINGS[1:]})


def _find_task_conflicts(first: Tasks, second: Tasks) -> list[str]:
    """Tasks may differ only along axes of both datasets, since only then do labels name them."""
    shared_axes = first.axes & second.axes
    conflicts = [
        f"{axis} is an axis of only one"
        for axis in sorted(first.axes ^ second.axes)
        if not _is_swept(axis, shared_axes)
    ]
    for key in first.settings.keys() & second.settings.keys():
        conflicts += describe_differences(first.settings[key], second.settings[key])
    fixed = [
        tasks.given if "env" in shared_axes else next(iter(tasks.settings.values()))
        for tasks in (first, second)
    ]
    fixed[0] = {key: value for key, value in fixed[0].items() if not _is_swept(key, shared_axes)}
    conflicts += describe_differences(*fixed)
    advice = "To merge different tasks, write the setting as a list in both experiments"
    return [f"{conflict}. {advice}" for conflict in conflicts[:1]]


def _find_block_conflicts(name: str, first: Block, second: Block) -> list[str]:
    """Blocks with one name become one method, so their fixed settings must be equal."""
    axes = first[1] | second[1]
    if "name" in axes:
        return []
    # Default features follow the task, and default step sizes follow the features.
    is_scaled = any(axis.startswith(("env", "features")) for axis in axes)
    axes |= {*STEP_SIZES} if is_scaled else set()
    axes |= {"features"} if "env" in axes else set()
    fixed = {k: v for k, v in first[0].items() if not (is_task_axis(k) or _is_swept(k, axes))}
    return [
        f"the block {name!r} has different settings: {text}. Give the blocks different labels"
        for text in describe_differences(fixed, second[0])[:1]
    ]
