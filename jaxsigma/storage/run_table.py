"""Assembling the rows of simulated blocks into one labelled dataset."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

COUNT_NAMES = ("episodes", "steps", "truncated", "diverged")


class Layout(NamedTuple):
    """All of a dataset except its measurements, as JSON data: it is stored before any run."""

    #: The episode or step count at each point of a curve.
    points: list[int]
    #: The dimensions of each metric after variant and run. Further ones are numbered.
    dimensions: dict[str, list[str]]
    #: Columns with a value for each variant, or None where it has none.
    coordinates: dict[str, list[Any]]
    swept: dict[str, list[Any]]
    attributes: dict[str, Any]


class RunTable:
    """Arrays indexed by variant and run, filled as blocks arrive."""

    def __init__(self, variant_count: int, run_count: int) -> None:
        self.missing = np.ones((variant_count, run_count), bool)
        self.arrays: dict[str, np.ndarray] = {}

    def fill(self, variants: np.ndarray, runs: np.ndarray, rows: dict[str, np.ndarray]) -> None:
        """Store row i of each array in `rows` at (`variants[i]`, `runs[i]`)."""
        for name, values in rows.items():
            index: Any = (variants, runs, *map(slice, values.shape[1:]))
            self._reserve_array(name, values)[index] = values
        self.missing[variants, runs] = False

    def copy_variants(self, sources: np.ndarray, destinations: np.ndarray) -> None:
        """Copy all runs of variant `sources[i]` to variant `destinations[i]`."""
        for array in self.arrays.values():
            array[destinations] = array[sources]

    def _reserve_array(self, name: str, values: np.ndarray) -> np.ndarray:
        """The array for `name`, grown to hold `values`: variants differ in shape and precision."""
        shape = (*self.missing.shape, *values.shape[1:])
        # Counts have 64 bits, since users sum them.
        dtype = np.dtype(np.int64) if values.dtype.kind == "i" else values.dtype
        array = self.arrays.get(name)
        if array is None:
            array = np.full(shape, np.nan if dtype.kind == "f" else 0, dtype)
        array = array.astype(np.promote_types(array.dtype, dtype), copy=False)
        self.arrays[name] = _pad_array(array, shape)
        return self.arrays[name]

    def build_dataset(self, layout: Layout) -> xr.Dataset:
        """A dataset that shares this table's memory."""
        dimensions: dict[str, list[str]] = {}
        sizes: dict[str, int] = {}
        for name in (*COUNT_NAMES, *sorted(self.arrays.keys() - COUNT_NAMES)):
            shape = self.arrays[name].shape
            named = ["variant", "run", *layout.dimensions.get(name, ())]
            dimensions[name] = named + [f"{name}_{i}" for i in range(len(shape) - len(named))]
            for dimension, size in zip(dimensions[name], shape, strict=True):
                sizes[dimension] = max(size, sizes.get(dimension, 0))
        variables = {
            name: (names, _pad_array(self.arrays[name], [sizes[each] for each in names]))
            for name, names in dimensions.items()
        }
        indexes = {
            name: np.array(layout.points) if name == layout.attributes["unit"] else np.arange(size)
            for name, size in sizes.items()
        }
        reserved = {*variables, *indexes, *layout.coordinates}
        swept = {
            f"learner.{key}" if key in reserved else key: values
            for key, values in layout.swept.items()
        }
        coordinates = {
            name: ("variant", _build_column(values))
            for name, values in (layout.coordinates | swept).items()
        }
        attributes = layout.attributes | {"swept": json.dumps(list(swept))}
        return xr.Dataset(variables, indexes | coordinates, attributes)


def _pad_array(array: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """`array`, padded with NaN to at least `shape`."""
    padding = [(0, max(0, new - old)) for old, new in zip(array.shape, shape, strict=True)]
    if not any(after for _, after in padding):
        return array
    return np.pad(array, padding, constant_values=np.nan)


def _build_column(values: list[Any]) -> np.ndarray:
    """Numbers with NaN for None or, if any value is a string, strings with "" for None."""
    if any(isinstance(value, str) for value in values):
        return np.array(["" if value is None else str(value) for value in values], object)
    return np.array(values, float if None in values else None)
