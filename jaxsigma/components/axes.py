"""Sweep axes, and the ways to write one."""

import dataclasses
from numbers import Real
from typing import Any, cast

import numpy as np

from jaxsigma.errors import InputError

MAX_VARIANTS = 200_000
_SPACINGS: dict[str, Any] = {"log": np.geomspace, "linear": np.linspace}
_DISTRIBUTIONS = ("uniform", "log_uniform")


@dataclasses.dataclass(frozen=True)
class Axis:
    """The values that a swept setting takes, one in each variant."""

    values: tuple[Any, ...]

    def __post_init__(self) -> None:
        _check_length(len(self.values))


@dataclasses.dataclass(frozen=True)
class RandomAxis:
    """A distribution from which a block draws `samples` values of a setting."""

    distribution: str
    low: float
    high: float

    def __post_init__(self) -> None:
        is_log = self.distribution == "log_uniform"
        if not _are_valid_ends(self.low, self.high, is_log) or self.low >= self.high:
            raise InputError(
                f"{self.distribution} needs finite{' and positive' * is_log} ends with low < high,"
                f" not [{self.low!r}, {self.high!r}]"
            )

    def sample(self, generator: np.random.Generator, count: int, is_integer: bool) -> list[Any]:
        """Draw `count` values. A larger `count` keeps the earlier ones."""
        low, high = self.low, self.high + is_integer
        if self.distribution == "uniform":
            points = generator.uniform(low, high, count)
        else:
            points = np.exp(generator.uniform(np.log(low), np.log(high), count))
        points = np.floor(points) if is_integer else points
        return [min(max(_round_point(point), self.low), self.high) for point in points]


# The functions below are typed as a single value, so that they can stand where one does.


def sweep[Value](*values: Value) -> Value:
    """Create an axis. A plain list is one too, except for a setting that is itself an array.

    Args:
        *values: The setting's value in each variant.
    """
    return cast(Value, Axis(values))


def log_range(first: float, last: float, count: int) -> float:
    """Create an axis in geometric steps, rounded to six digits.

    Args:
        first: The first value, which must be positive.
        last: The last value, which must be positive.
        count: The number of values, with both ends.
    """
    return cast(float, _create_range("log", first, last, count))


def linear_range(first: float, last: float, count: int) -> float:
    """Create an axis in equal steps, rounded to six digits.

    Args:
        first: The first value.
        last: The last value.
        count: The number of values, with both ends.
    """
    return cast(float, _create_range("linear", first, last, count))


def uniform(low: float, high: float) -> float:
    """Create a random axis. The learner's `samples` sets the number of draws.

    Args:
        low: The lower bound.
        high: The upper bound. An integer setting can take both bounds.
    """
    return cast(float, RandomAxis("uniform", low, high))


def log_uniform(low: float, high: float) -> float:
    """Create a random axis whose logarithm is uniform. The learner's `samples` sets the count.

    Args:
        low: The lower bound, which must be positive.
        high: The upper bound.
    """
    return cast(float, RandomAxis("log_uniform", low, high))


def read_axis(raw: object, is_array: bool) -> Axis | RandomAxis | None:
    """Return the axis that `raw` describes, or None if it is a single value."""
    if isinstance(raw, Axis | RandomAxis):
        return raw
    if isinstance(raw, dict):
        return _read_table({str(key).lower(): value for key, value in raw.items()})
    if is_array and not _is_list_of_texts(raw):
        return None
    if isinstance(raw, list | tuple | range) or (isinstance(raw, np.ndarray) and raw.ndim > 0):
        _check_length(len(raw))
        return Axis(tuple(raw))
    return None


def _read_table(table: dict[str, Any]) -> Axis | RandomAxis | None:
    if table.keys() == {"values"}:
        if not isinstance(table["values"], list):
            raise InputError("values must be a list")
        return Axis(tuple(table["values"]))
    if "name" in table:
        return None
    for kind in table.keys() & {*_SPACINGS, *_DISTRIBUTIONS}:
        is_pair = isinstance(table[kind], list | tuple) and len(table[kind]) == 2
        first, last = table[kind] if is_pair else (None, None)
        if kind in _SPACINGS:
            return _create_range(kind, first, last, len(table) == 2 and table.get("count"))
        if len(table) > 1 or not is_pair:
            raise InputError(
                f"write a random axis as {{ {kind} = [low, high] }}, with samples in its block"
            )
        return RandomAxis(kind, *table[kind])
    return None


def _check_length(length: int) -> None:
    if not 0 < length <= MAX_VARIANTS:
        raise InputError(f"an axis needs 1 to {MAX_VARIANTS:,} values, not {length:,}")


def _is_list_of_texts(raw: object) -> bool:
    """Whether `raw` lists texts of several lines each, which cannot be the rows of one value."""
    if not isinstance(raw, list | tuple) or not raw:
        return False
    return all(isinstance(item, str) and "\n" in item.strip() for item in raw)


def _are_valid_ends(first: Any, last: Any, is_log: bool) -> bool:
    if not all(isinstance(end, Real) and not isinstance(end, bool) for end in (first, last)):
        return False
    return bool(np.isfinite(last - first)) and (not is_log or min(first, last) > 0)


def _create_range(spacing: str, first: Any, last: Any, count: Any) -> Axis:
    is_log = spacing == "log"
    is_count = isinstance(count, int | float | np.number) and count in range(2, MAX_VARIANTS + 1)
    if not (is_count and _are_valid_ends(first, last, is_log)):
        raise InputError(
            f"write a range as {{ {spacing} = [first, last], count = 2 to {MAX_VARIANTS:,} }},"
            f" with finite{' and positive' * is_log} ends"
        )
    return Axis(tuple(map(_round_point, _SPACINGS[spacing](first, last, int(count)))))


def _round_point(point: float) -> float:
    rounded = float(f"{point:.6g}")
    return int(rounded) if rounded.is_integer() else rounded
