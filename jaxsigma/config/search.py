"""Random and zipped axes, which vary together and so form one method."""

import dataclasses
import itertools
import math
import typing
import zlib
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
from annotated_types import Interval

from jaxsigma.components.axes import MAX_VARIANTS, Axis, RandomAxis
from jaxsigma.components.base import Sweep, parse_value
from jaxsigma.components.fields import Field, get_settings
from jaxsigma.components.paths import ConfigPath, join_keys
from jaxsigma.components.validation import validate_type
from jaxsigma.errors import InputError, create_unknown_name_error

SampleCount = Annotated[int, Interval(ge=1, le=MAX_VARIANTS)]
Seed = Annotated[int, Interval(ge=0, le=2**63 - 1)]


class Search(NamedTuple):
    """A block as sweeps in which every joint axis has one value, and the keys of those axes."""

    sweeps: list[Any]
    keys: list[str]


def split_search(block: object, seed: int) -> Search:
    """Split a block of learners along its random axes and its zipped axes.

    The points are drawn with the block's `search_seed`, or else with the experiment's `seed`.
    """
    if isinstance(block, Axis):
        parts = [split_search(item, seed) for item in block.values]
        sweeps = [Axis((each,)) for part in parts for each in part.sweeps]
        keys = list(dict.fromkeys(key for part in parts for key in part.keys))
        return Search(sweeps, keys) if keys else Search([block], [])
    if not isinstance(block, Sweep):
        return Search([block], [])
    axes: dict[str, tuple[Field, Any]] = {}
    _map_axes(block, lambda key, field, axis: axes.setdefault(key, (field, axis))[1])
    with block.path.prefix_errors():
        groups = [_sample_axes(axes, block.search, seed), _zip_axes(axes, block.search)]
        if (count := math.prod(map(len, groups))) > MAX_VARIANTS:
            raise InputError(
                f"samples and zip give {count:,} variants; the limit is {MAX_VARIANTS:,}"
            )

    def select_values(values: dict[str, Any]) -> Sweep:
        def select(key: str, _: Field, axis: object) -> Any:
            return Axis((values[key],)) if key in values else axis

        return dataclasses.replace(_map_axes(block, select), search={})

    points = [drawn | zipped for drawn, zipped in itertools.product(*groups)]
    return Search(list(map(select_values, points)), list(points[0]))


def _map_axes(sweep: Sweep, function: Callable[[str, Field, Any], Any], prefix: str = "") -> Sweep:
    """Replace each axis of `sweep`, nested ones included, by `function(key, field, axis)`."""
    settings = dict(sweep.settings)
    for field in get_settings(sweep.cls):
        key, value = join_keys(prefix, field.key), settings[field.name]
        if isinstance(value, Axis) and any(isinstance(item, Sweep) for item in value.values):
            items = (
                _map_axes(v, function, key) if isinstance(v, Sweep) else v for v in value.values
            )
            value = Axis(tuple(items))
        if isinstance(value, Sweep):
            value = _map_axes(value, function, key)
        elif isinstance(value, Axis | RandomAxis):
            value = function(key, field, value)
        settings[field.name] = value
    return dataclasses.replace(sweep, settings=settings)


def _sample_axes(
    axes: dict[str, tuple[Field, Any]], search: dict[str, Any], seed: int
) -> list[dict[str, Any]]:
    random = {key: item for key, item in axes.items() if isinstance(item[1], RandomAxis)}
    if random and "samples" not in search:
        raise InputError(f"{', '.join(random)}: a random axis needs samples in its block")
    if not random:
        for key in sorted(search.keys() & {"samples", "search_seed"}):
            raise InputError(f"{key} has no effect, because no axis is uniform or log_uniform")
        return [{}]
    with ConfigPath("samples").prefix_errors():
        count = validate_type(SampleCount, search["samples"])
    with ConfigPath("search_seed").prefix_errors():
        seed = validate_type(Seed, search.get("search_seed", seed))
    # Blocks draw the same values for the same key, so that methods are tuned alike.
    columns = [
        axis.sample(
            np.random.default_rng([seed, zlib.crc32(k.encode())]), count, _is_integer(field)
        )
        for k, (field, axis) in random.items()
    ]
    return [
        {
            key: parse_value(field.annotation, value, ConfigPath(key), field)
            for (key, (field, _)), value in zip(random.items(), row, strict=True)
        }
        for row in dict.fromkeys(zip(*columns, strict=True))  # integers can repeat
    ]


def _zip_axes(axes: dict[str, tuple[Field, Any]], search: dict[str, Any]) -> list[dict[str, Any]]:
    if "zip" not in search:
        return [{}]
    grids = {key: axis.values for key, (_, axis) in axes.items() if isinstance(axis, Axis)}
    with ConfigPath("zip").prefix_errors():
        keys = [key.strip().lower().rstrip("_") for key in validate_type(list[str], search["zip"])]
        for key in keys:
            if key not in grids:
                raise create_unknown_name_error("axis", key, grids)
        lengths = {key: len(grids[key]) for key in keys}
        if len(lengths) < 2 or len(set(lengths.values())) > 1:
            raise InputError(f"needs two or more axes of equal length, not {lengths}")
    rows = zip(*(grids[key] for key in lengths), strict=True)
    return [dict(zip(lengths, row, strict=True)) for row in rows]


def _is_integer(field: Field) -> bool:
    def has_integer(annotation: object) -> bool:
        return annotation is int or any(map(has_integer, typing.get_args(annotation)))

    return has_integer(field.annotation)
