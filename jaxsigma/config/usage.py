"""Refusing a setting that was given, but that no variant of its block uses."""

from collections.abc import Iterator, Sequence

import numpy as np

from jaxsigma.components.base import Component
from jaxsigma.components.capabilities import is_declared
from jaxsigma.components.description import describe
from jaxsigma.components.fields import get_settings
from jaxsigma.errors import InputError


def check_settings_are_used(block: Sequence[Component]) -> None:
    """Raise InputError for a setting that differs from its default and has no effect anywhere."""
    used: set[str] = set()
    unused: dict[str, str] = {}
    visited: set[tuple[str, int]] = set()

    def visit(component: Component, prefix: str) -> Iterator[tuple[str, Component]]:
        is_known = is_declared(component, "list_unused_settings")
        reasons = component.list_unused_settings() if is_known else {}
        for field in get_settings(type(component)):
            key, value = prefix + field.key, getattr(component, field.name)
            if field.key not in reasons:
                used.add(key)
                if isinstance(value, Component) and (key, id(value)) not in visited:
                    visited.add((key, id(value)))
                    yield f"{key}.", value
            elif key not in used and not np.array_equal(describe(value), describe(field.default)):
                unused.setdefault(key, reasons[field.key])

    pending = [("", component) for component in block]
    while pending:
        prefix, component = pending.pop()
        pending += visit(component, prefix)
    for key in sorted(unused.keys() - used):
        raise InputError(f"{key} has no effect, because {unused[key]}")
