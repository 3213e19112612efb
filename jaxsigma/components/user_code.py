"""Finding a user's code, which can change unseen, so that only its trace identifies it."""

import dataclasses

from jaxsigma.components.description import CustomCode


def is_built_in(code: object) -> bool:
    """Whether a class or a function is part of jaxsigma."""
    return str(getattr(code, "__module__", "")).startswith("jaxsigma.")


def holds_user_code(value: object) -> bool:
    """Whether `value` is or contains a user's component or function."""
    if isinstance(value, CustomCode):
        return True
    if dataclasses.is_dataclass(value):
        return not is_built_in(type(value)) or holds_user_code(vars(value))
    if isinstance(value, dict):
        return any(map(holds_user_code, value.values()))
    if isinstance(value, tuple):
        return any(map(holds_user_code, value))
    return callable(value) and not is_built_in(value)
