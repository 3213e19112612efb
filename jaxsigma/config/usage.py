"""Refusing a setting that was given, but that no variant of its block uses."""

from collections.abc import Iterator, Sequence

import numpy as np

from jaxsigma.components.base import Component
from jaxsigma.components.capabilities import is_declared
from jaxsigma.components.description import describe
from jaxsigma.components.fields import get_settings
from jaxsigma.components.runtime import is_number
from jaxsigma.errors import InputError
from jaxsigma.learners.base import Incremental
from jaxsigma.policies import EpsilonGreedy
from jaxsigma.schedules import Decay, Linear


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


def check_needs_no_episodes(component: Component, task_name: str, prefix: str = "") -> None:
    """Raise InputError for a setting that counts episodes, on a task that ends none."""
    key = advice = None
    match component:
        case Incremental(alpha_per="episode") if not is_number(component.alpha_decay, 1):
            key, advice = "alpha_decay", 'alpha_per = "step"'
        case EpsilonGreedy(per="episode" | None) if not is_number(component.decay, 1):
            key, advice = "decay", 'per = "step"'
        case Decay(per="episode") if not is_number(component.rate, 1):
            key, advice = "rate", 'per = "step"'
        case Linear(steps=None):
            key, advice = "episodes", "steps instead"
    if key:
        raise InputError(
            f"{prefix}{key} has no effect, because {task_name} ends no episode:"
            f" set {prefix}{advice}"
        )
    for field in get_settings(type(component)):
        if isinstance(value := getattr(component, field.name), Component):
            check_needs_no_episodes(value, task_name, f"{prefix}{field.key}.")
