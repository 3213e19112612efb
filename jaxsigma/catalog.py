"""A description of every named component, generated from the code."""

import dataclasses
import inspect
import textwrap
import typing
from collections.abc import Iterator
from typing import Any

from annotated_types import Ge, Gt, Interval

from jaxsigma.components.base import Component, find_component_kind
from jaxsigma.components.description import describe
from jaxsigma.components.fields import Field, get_settings
from jaxsigma.components.validation import Converter
from jaxsigma.envs import Environment
from jaxsigma.errors import create_unknown_name_error
from jaxsigma.features import Features
from jaxsigma.learners import Learner
from jaxsigma.metrics import Metric
from jaxsigma.networks import Network
from jaxsigma.optimizers import SGD, Optimizer
from jaxsigma.policies import Policy
from jaxsigma.schedules import Schedule
from jaxsigma.types import ARRAY, FLOAT32_MAX

KINDS: dict[str, type[Component]] = {
    "environments": Environment,
    "features": Features,
    "learners": Learner,
    "networks": Network,
    "optimizers": Optimizer,
    "policies": Policy,
    "schedules": Schedule,
    "metrics": Metric,
}


def format_catalog(query: str | None = None) -> str:
    """Describe every component and its settings, or only those whose kind or name is `query`."""
    names = [*KINDS, *(name for kind in KINDS.values() for name in kind.registry)]
    if query is not None and query not in names:
        raise create_unknown_name_error("kind or component", query, names)
    return "\n".join(_format_lines(query))


def _format_lines(query: str | None) -> Iterator[str]:
    for title, kind in KINDS.items():
        selected = [
            cls for name, cls in sorted(kind.registry.items()) if query in (None, title, name)
        ]
        if selected:
            yield f"{title.upper()}\n"
        for cls in selected:
            yield cls.name
            yield textwrap.indent(inspect.getdoc(cls) or "", "    ")
            for field in get_settings(cls):
                step_size = getattr(cls, "default_step_sizes", {}).get(field.name)
                if not isinstance(getattr(cls, "optimizer", SGD()), SGD):
                    step_size = None
                default = (
                    f"{step_size}/xᵀx"
                    if step_size and not field.default
                    else _format_default(field)
                )
                yield f"      {f'{field.key} = {default}':<42} {_describe_values(field)}"
            yield ""


def _format_default(field: Field) -> str:
    if field.default is dataclasses.MISSING:
        return "(required)"
    if isinstance(field.default, Component):
        name, *settings = describe(field.default).values()
        return f"{name}({settings[0]})" if settings and not isinstance(settings[0], dict) else name
    return "(unset)" if field.default is None else str(field.default).lower()


def _describe_values(field: Field) -> str:
    if kind := find_component_kind(field.annotation):
        return "one of the " + next(title for title, known in KINDS.items() if known is kind)
    for mark in field.marks:
        if isinstance(mark, Converter):
            return mark.description
    if ARRAY in field.marks:
        return "a number or an array"
    return " or ".join(_describe_types(field.annotation)) + "".join(
        map(_format_bounds, field.marks)
    )


def _describe_types(annotation: Any) -> list[str]:
    words = {
        float: "a number",
        int: "a whole number",
        str: "text",
        bool: "true or false",
        dict: "a table",
    }
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return list(map(str, parts))
    if (origin or annotation) in words:
        return [words[origin or annotation]]
    return [
        word
        for part in parts[: 1 if origin is typing.Annotated else None]
        for word in _describe_types(part)
    ]


def _format_bounds(mark: object) -> str:
    if not isinstance(mark, Interval | Ge | Gt):
        return ""
    signs = {"gt": ">", "ge": "≥", "le": "≤"}
    limits = {sign: getattr(mark, name, None) for name, sign in signs.items()}
    return "".join(
        f", {s} {v:,}" for s, v in limits.items() if v is not None and abs(v) < FLOAT32_MAX
    )
