"""A component's fields, and what their annotations say about them."""

import dataclasses
import functools
import typing
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from jaxsigma.types import STATIC

_STATIC_TYPES = (str, bool, str | None, bool | None)


def derived(default: object = None) -> Any:
    """Declare a field that `bind` computes. It is part of the pytree, but not a setting."""
    return dataclasses.field(default=default, repr=False, metadata={"derived": True})


class Field(NamedTuple):
    """One field of a component. `marks` is the metadata of its `Annotated` type."""

    name: str
    annotation: Any
    default: Any
    marks: tuple[Any, ...]
    is_derived: bool

    @property
    def key(self) -> str:
        """The name in experiment files, where `lambda_` is `lambda`."""
        return self.name.rstrip("_")

    @property
    def is_static(self) -> bool:
        """Whether the value is part of the pytree's structure, and so of the compiled program."""
        members = self.annotation, *typing.get_args(self.annotation)
        is_choice = any(typing.get_origin(member) is Literal for member in members)
        return is_choice or self.annotation in _STATIC_TYPES or STATIC in self.marks


@functools.cache
def get_fields(cls: Any) -> tuple[Field, ...]:
    """Return the fields of a dataclass, in order."""
    hints = typing.get_type_hints(cls, include_extras=True)
    fields = []
    for field in dataclasses.fields(cls):
        annotation = _expand_alias(hints[field.name])
        # Unlike a dataclass's, a default can be changed without repeating its annotation.
        default, is_derived = getattr(cls, field.name, field.default), "derived" in field.metadata
        fields.append(Field(field.name, annotation, default, _get_marks(annotation), is_derived))
    return tuple(fields)


@functools.cache
def get_settings(cls: Any) -> list[Field]:
    """Return the fields that a user may set, in the order in which labels show them.

    A class with `preset_settings` has only those, and a subclass adds any that it defines.
    """
    fields = {field.name: field for field in get_fields(cls) if not field.is_derived}
    for index, base in enumerate(cls.__mro__):
        if names := vars(base).get("preset_settings"):
            defined = {name for subclass in cls.__mro__[:index] for name in vars(subclass)}
            fixed = base.__dataclass_fields__.keys() - defined
            return [
                fields[n] for n in dict.fromkeys((*names, *fields)) if n in names or n not in fixed
            ]
    return list(fields.values())


def list_setting_names(cls: object, without: Collection[str] = ()) -> tuple[str, ...]:
    return tuple(field.name for field in get_settings(cls) if field.name not in without)


def _expand_alias(annotation: Any) -> Any:
    is_alias = isinstance(annotation, typing.TypeAliasType)
    return _expand_alias(annotation.__value__) if is_alias else annotation


def _get_marks(annotation: object) -> tuple[Any, ...]:
    """Return the metadata of an annotation, or of the members of a union."""
    annotation = _expand_alias(annotation)
    own = getattr(annotation, "__metadata__", None)
    return own or tuple(mark for part in typing.get_args(annotation) for mark in _get_marks(part))
