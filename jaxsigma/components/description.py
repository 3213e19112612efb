"""Settings as plain data, for storing and comparing them."""

import dataclasses
import hashlib
import inspect
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxsigma.components.fields import get_settings

MAX_BRIEF_ARRAY_SIZE = 64


@dataclasses.dataclass(frozen=True)
class CustomCode:
    """A setting that holds functions. Results cannot hold those, so they hold a description."""

    functions: Any
    description: str


def describe_code(value: Any) -> str:
    """Return a name for a function or module, with a digest of the constants that it holds.

    The digest tells `optax.adam(0.1)` from `optax.adam(0.2)`. It need not cover everything, since
    the traced program is what identifies a run.
    """
    name = getattr(value, "__qualname__", type(value).__qualname__)
    return f"<{name} {compute_digest([*_list_constants(value, set())])[:8]}>"


def _list_constants(value: Any, visited: set[Any]) -> Iterator[str]:
    if inspect.isfunction(value) and value not in visited:
        visited.add(value)
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        code = value.__code__
        value = [code.co_names, code.co_consts, value.__defaults__, cells]
    if not isinstance(value, list | tuple):
        yield re.sub(r"\x1b\[[\d;]*m|0x[\da-f]+|file .*|\s", "", repr(value))
    else:
        for item in value:
            yield from _list_constants(item, visited)


def describe(value: Any, is_brief: bool = False) -> Any:
    """Return a setting as an experiment file gives it. `is_brief` digests long arrays."""
    if _is_component(value):
        settings = {field.key: getattr(value, field.name) for field in get_settings(type(value))}
        return {"name": value.name} | {
            key: item.summary if is_brief and _is_component(item) else describe(item, is_brief)
            for key, item in settings.items()
            if item is not None
        }
    if isinstance(value, np.ndarray):
        if is_brief and value.size > MAX_BRIEF_ARRAY_SIZE:
            return f"array{list(value.shape)} {hashlib.sha256(value.tobytes()).hexdigest()[:16]}"
        return value.tolist()
    if isinstance(value, CustomCode):
        return value.description
    if callable(value):
        return describe_code(value)
    return value


def _is_component(value: Any) -> bool:
    return hasattr(type(value), "summary") and dataclasses.is_dataclass(value)


def compute_digest(data: Any) -> str:
    """Return a short, stable fingerprint of plain data."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:20]
