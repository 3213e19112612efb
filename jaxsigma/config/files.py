"""Experiments as TOML files and as plain data."""

import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from jaxsigma.components.axes import Axis, RandomAxis
from jaxsigma.components.base import Component, Sweep
from jaxsigma.components.description import describe, describe_code
from jaxsigma.components.fields import get_settings
from jaxsigma.envs.mdp import convert_sparse, is_sparse
from jaxsigma.errors import InputError

MAX_FILE_BYTES = 100_000_000


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"is larger than the limit of {MAX_FILE_BYTES:,} bytes")
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise InputError("is not UTF-8 text: save it with the UTF-8 encoding") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"is not valid TOML: {error}") from None


def convert_to_data(value: object, directory: Path) -> Any:
    """Return settings as JSON data, with the contents of any map file in `directory`."""
    if isinstance(value, tuple) and value and all(map(callable, value)):
        return describe_code(value)
    value = _convert_object(convert_sparse(value) if is_sparse(value) else value)
    if isinstance(value, dict):
        table = {str(key): convert_to_data(item, directory) for key, item in value.items()}
        if isinstance(table.get("file"), str) and table.get("name") == "gridworld":
            table["map"] = (directory / table.pop("file")).read_text("utf-8-sig")
        return table
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, set | frozenset):
        value = sorted(value)
    if isinstance(value, np.ndarray) and value.dtype.kind == "S":
        value = value.astype(str)
    if isinstance(value, list | tuple | range):
        return [convert_to_data(item, directory) for item in value]
    return np.asarray(value).tolist() if hasattr(value, "shape") else describe(value)


def _convert_object(value: object) -> Any:
    """Return an axis, sweep or component as the table that a file would have."""
    if isinstance(value, Axis):
        return {"values": value.values}
    if isinstance(value, RandomAxis):
        return {value.distribution: [value.low, value.high]}
    if isinstance(value, Component):
        cls, settings, search = type(value), vars(value), {}
    elif isinstance(value, Sweep):
        cls, settings, search = value.cls, value.settings, value.search
    else:
        return value
    fields = [f for f in get_settings(cls) if settings[f.name] is not None or f.default is not None]
    return {"name": cls.name} | {field.key: settings[field.name] for field in fields} | search
