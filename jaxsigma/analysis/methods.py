"""Grouping variants into methods: sets of variants among which the best one is selected."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from jaxsigma.errors import InputError, create_unknown_name_error
from jaxsigma.labels import format_label_part, is_task_axis


class Method(NamedTuple):
    """The variants of one block that differ only along tuned axes."""

    variants: list[int]
    #: The method's name without the parts that name its task, and those parts.
    algorithm: str
    task: str


Methods = dict[str, Method]
#: The axes to tune: their names, one name, "all", or None for the default.
TunedAxes = Sequence[str] | str | None


def group_methods(
    settings: pd.DataFrame,
    blocks: list[str],
    tuned_axes: Mapping[str, Collection[str]],
    numeric_tuned_axes: Collection[str] = (),
) -> Methods:
    """Group variants, and name each group by its block and its settings that are not tuned.

    Args:
        settings: The swept settings, with a row for each variant.
        blocks: Each variant's block.
        tuned_axes: For each block, the axes along which the variants of a method differ.
        numeric_tuned_axes: Further such axes, on which each name is a method of its own.
    """
    columns = {str(axis): column.tolist() for axis, column in settings.items()}
    methods = Methods()
    for index, block in enumerate(blocks):
        parts = {
            axis: format_label_part(axis, value)
            for axis, column in columns.items()
            if axis not in tuned_axes[block]
            and (value := column[index]) == value  # false for NaN
            and value not in ("", block)
            and (isinstance(value, str) or axis not in numeric_tuned_axes)
        }
        name = "/".join([block, *parts.values()])
        if name not in methods:
            task = [parts.pop(axis) for axis in list(parts) if is_task_axis(axis)]
            methods[name] = Method([], "/".join([block, *parts.values()]), "/".join(task))
        methods[name].variants.append(index)
    return methods


def list_tasks(methods: Methods) -> list[str]:
    """Return the distinct tasks of `methods`, in order."""
    return list(dict.fromkeys(method.task for method in methods.values()))


def find_baselines(methods: Methods, against: str | None) -> dict[str, str]:
    """Return the name of the method that each method is compared with.

    Args:
        methods: The methods, by name.
        against: A method's name; or an algorithm's, for its method on the same task; or None,
            for the first method on the same task.

    Raises:
        InputError: If `against` is unknown, or has no method on one of the tasks.
    """
    if against in methods:
        return dict.fromkeys(methods, against)
    baselines: dict[str, str] = {}
    for name, method in methods.items():
        if against in (None, method.algorithm):
            baselines.setdefault(method.task, name)
    if not baselines:
        raise create_unknown_name_error("method", against, list(methods)[:200])
    for task in list_tasks(methods) - baselines.keys():
        raise InputError(f"against: {against!r} did not run on the task {task!r}")
    return {name: baselines[method.task] for name, method in methods.items()}
