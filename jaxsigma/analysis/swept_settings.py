"""The table of swept settings. An axis with both numbers and names is stored as text."""

import json
import re
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

NUMBER_PATTERN = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?", re.ASCII)


def read_swept_settings(dataset: xr.Dataset) -> pd.DataFrame:
    """A row for each variant and a column for each axis."""
    columns = {axis: _read_column(dataset, axis) for axis in json.loads(dataset.attrs["swept"])}
    return pd.DataFrame(columns, range(dataset.sizes["variant"]))


def _read_column(dataset: xr.Dataset, axis: str) -> np.ndarray:
    column = dataset[axis].values
    if column.dtype.kind in "iufb":
        return column
    texts, settings = column.tolist(), dataset.settings.values
    numbers = {
        text: json.loads(text)
        for text, variant in {text: index for index, text in enumerate(texts)}.items()
        if NUMBER_PATTERN.fullmatch(text)
        and not isinstance(get_stored_setting(settings[variant], axis), str)  # such as "8"
    }
    if not numbers:
        return column
    return np.array([numbers.get(text, text or np.nan) for text in texts], object)


def get_stored_setting(settings_json: str, key: str) -> Any:
    """Return a variant's setting by its dotted key, or None. A component gives its name."""
    settings = json.loads(settings_json)
    value: Any = settings | settings["learner"]
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    if isinstance(value, dict):
        return value.get("value") if value.get("name") == "constant" else value.get("name")
    return value


def select_numbers(settings: pd.DataFrame) -> pd.DataFrame:
    """The columns that hold any number, as floats with NaN instead of text."""
    columns = {
        axis: [np.nan if isinstance(value, str) else value for value in column.tolist()]
        for axis, column in settings.items()
    }
    return pd.DataFrame(columns, settings.index, dtype=float).dropna(axis=1, how="all")
