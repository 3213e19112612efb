"""Settings as plain data, for storing and comparing them."""

import dataclasses
import hashlib
import json
from typing import Any

import numpy as np

from jaxsigma.components.fields import get_settings

MAX_BRIEF_ARRAY_SIZE = 64


@dataclasses.dataclass(frozen=True)
class CustomCode:
    """A setting that holds functions. Results cannot hold those, so they hold a description."""

    functions: Any
    description: str


def describe_code(value: object) -> str:
    """Return a name for a function or module. Only a program's fingerprint identifies its code."""
    return f"<{getattr(value, '__qualname__', type(value).__qualname__)}>"


def describe(value: Any, is_brief: bool = False) -> Any:
    """Return a setting as an experiment file gives it. `is_brief` digests long arrays."""
    if _is_component(value):
        settings = {
            field.key: getattr(value, field.name) for field in get_settings(value.__class__)
        }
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


def _is_component(value: object) -> bool:
    return hasattr(type(value), "summary") and dataclasses.is_dataclass(value)


def compute_digest(data: object) -> str:
    """Return a short, stable fingerprint of plain data."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:20]
