"""From a sweep to its validated configurations. A sweep is counted before it is expanded."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxsigma.components.axes import Axis, RandomAxis
from jaxsigma.components.base import Component, Sweep, create_configuration
from jaxsigma.components.description import CustomCode, describe
from jaxsigma.components.fields import get_settings
from jaxsigma.components.paths import join_keys
from jaxsigma.errors import InputError
from jaxsigma.schedules import Constant

MAX_SHOWN_ARRAY_SIZE, MAX_SHOWN_LENGTH = 16, 80


class Point(NamedTuple):
    """One value, and the swept settings that select it, by their dotted keys."""

    value: Any
    swept: dict[str, Any]


def count_points(spec: object) -> int:
    """Return how many values a setting takes."""
    if isinstance(spec, Axis):
        return sum(map(count_points, spec.values))
    return math.prod(map(count_points, spec.settings.values())) if isinstance(spec, Sweep) else 1


def expand_sweep(spec: object, key: str = "") -> Iterator[Point]:
    """Yield each value of the setting `key`, which may be an axis or a sweep."""
    if isinstance(spec, RandomAxis) or (isinstance(spec, Sweep) and spec.search):
        raise InputError(f"{key}: random axes, samples and zip belong to a block of learners")
    if isinstance(spec, Axis):
        for number, item in enumerate(spec.values, start=1):
            for value, swept in expand_sweep(item, key):
                shown = _format_value(value, key, swept) if key else value.name
                shown = f"#{number}" if shown is None else shown
                yield Point(value, {key or "name": shown} | swept)
    elif isinstance(spec, Sweep):
        parts = [expand_sweep(v, join_keys(key, n.rstrip("_"))) for n, v in spec.settings.items()]
        for points in itertools.product(*parts):
            settings = {n: point.value for n, point in zip(spec.settings, points, strict=True)}
            swept = {k: v for point in points for k, v in point.swept.items()}
            yield Point(create_configuration(spec.cls, settings, spec.path), swept)
    else:
        yield Point(spec, {})


def get_single_value(spec: object, description: str, key: str = "") -> Any:
    """Return the value of settings that may not be swept."""
    value, swept = next(expand_sweep(spec, key))
    if swept:
        raise InputError(f"{', '.join(swept)}: {description} takes one value, not an axis")
    return value


def _format_value(value: Any, key: str, swept: dict[str, Any]) -> Any:
    """Return an axis value as labels and columns show it, or None if it is too long."""
    if isinstance(value, Constant) and not swept:
        return value.value
    if isinstance(value, Component):
        changed = [
            f"{field.key}={_format_value(item, '', {})}"
            for field in get_settings(type(value))
            if f"{key}.{field.key}" not in swept
            and not np.array_equal(
                describe(item := getattr(value, field.name)), describe(field.default)
            )
        ]
        value = f"{value.name}({', '.join(changed)})" if changed else value.name
    elif isinstance(value, np.ndarray):
        if value.size > MAX_SHOWN_ARRAY_SIZE:
            return None
        value = str(value.tolist()).replace(".0,", ",").replace(".0]", "]")
    elif isinstance(value, bool):
        value = str(value).lower()
    elif isinstance(value, dict | tuple):
        value = str(list(value) if isinstance(value, tuple) else value)
    elif isinstance(value, CustomCode) or callable(value):
        return None
    is_text = isinstance(value, str)
    is_long = is_text and (len(value) > MAX_SHOWN_LENGTH or "\n" in value or "=None" in value)
    return None if is_long else value
