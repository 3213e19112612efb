"""Telling a user's code from the package's own."""

import dataclasses
from typing import Any

from jaxsigma.components.description import CustomCode


def is_built_in(code: Any) -> bool:
    """Whether a class or a function is part of jaxsigma."""
    return str(getattr(code, "__module__", "")).startswith("jaxsigma.")


def holds_user_code(value: Any) -> bool:
    """Whether `value` is or contains a user's component or function."""
    if isinstance(value, CustomCode):
        return True
    if dataclasses.is_dataclass(value):
        return not is_built_in(type(value)) or holds_user_code(vars(value))
    if isinstance(value, dict):
        return any(map(holds_user_code, value.values()))
    return callable(value) and not is_built_in(value)


def list_user_methods(cls: type, below: type = object) -> set[str]:
    """Return the methods and properties of a user's classes in the MRO of `cls`, before `below`."""
    return {
        name
        for base in cls.__mro__[: cls.__mro__.index(below)]
        if not is_built_in(base)
        for name, member in vars(base).items()
        if hasattr(member, "__get__") and not name.startswith("__")
    }
