"""Selecting variants by their settings."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from jaxsigma.analysis.swept_settings import get_stored_setting
from jaxsigma.errors import InputError, create_unknown_name_error, validate_integer

if TYPE_CHECKING:
    from jaxsigma.results import Results

MAX_LISTED_VALUES = 20


def select_subset(
    results: Results, conditions: Mapping[str, object], run_count: int | None
) -> xr.Dataset:
    """Return the dataset of `Results.select`."""
    dataset, variants = results.dataset, np.arange(len(results.labels))
    for key, condition in conditions.items():
        values = _read_values(results, key, variants)
        variants = variants[[value is not None and _matches(value, condition) for value in values]]
        if not len(variants):
            known = list(dict.fromkeys(str(value) for value in values if value is not None))
            raise InputError(
                f"no selected variant has {key} = {condition!r}. Its values include:"
                f" {', '.join(known[:MAX_LISTED_VALUES]) or 'none'}"
            )
    if run_count is not None:
        run_count = validate_integer("runs", run_count, 1, dataset.sizes["run"])
    settings = results.settings.iloc[variants]
    unused_axes = [
        axis for axis in settings if (settings[axis].isna() | settings[axis].eq("")).all()
    ]
    return (
        dataset.isel(variant=variants, run=slice(run_count))
        .drop_vars(unused_axes)
        .assign_coords(variant=np.arange(len(variants)))
        .assign_attrs(swept=json.dumps([axis for axis in settings if axis not in unused_axes]))
    )


def _read_values(results: Results, key: str, variants: np.ndarray) -> list[object]:
    """Each variant's swept value of `key`, or else its fixed value, or else None."""
    if key in ("label", "block"):
        return results.dataset[key].values[variants].tolist()
    values: list[object] = [None] * len(variants)
    if key in results.settings:
        values = results.settings[key].iloc[variants].tolist()
    settings = results.dataset.settings.values[variants]
    values = [
        get_stored_setting(stored, key) if value in (None, "") or value != value else value
        for value, stored in zip(values, settings, strict=True)
    ]
    if key not in results.settings and all(value is None for value in values):
        known = {"label", "block", *results.settings, *json.loads(settings[0])["learner"]}
        raise create_unknown_name_error("setting", key, known)
    return values


def _matches(value: object, condition: object) -> bool:
    if callable(condition):
        return bool(condition(value))
    if np.iterable(condition) and not isinstance(condition, str):
        return any(_matches(value, each) for each in condition)
    if isinstance(condition, bool) and isinstance(value, str):  # an axis stores "true" or "false"
        return value == str(condition).lower()
    return bool(value == condition)
