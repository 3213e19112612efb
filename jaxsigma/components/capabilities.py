"""What a class declares about its methods holds for a subclass only if that adds none."""

import functools
from typing import Any


@functools.cache
def list_overrides(cls: Any, name: str) -> frozenset[str]:
    """Return the methods and properties that `cls` gets from subclasses of the owner of `name`."""
    index = next(index for index, base in enumerate(cls.__mro__) if name in vars(base))
    return frozenset(
        key
        for base in cls.__mro__[:index]
        for key, member in vars(base).items()
        if hasattr(member, "__get__") and not key.startswith("__")
    )


def is_declared(instance: Any, name: str) -> bool:
    """Whether the attribute `name` is true, and no subclass of its owner defines any method."""
    return bool(getattr(instance, name)) and not list_overrides(instance.__class__, name)
