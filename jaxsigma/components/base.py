"""The base of every environment, feature kind, policy, schedule, learner and metric.

Settings pass through three stages:

1. `Sweep`: a class and its settings, some of which are axes.
2. A configuration: a validated `Component`, which compares by value. `expand_sweep` yields them.
3. The runtime pytree: what a configuration's `bind` returns for one task.
"""

import abc
import dataclasses
import functools
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self, dataclass_transform

import jax
import numpy as np

from jaxsigma.components.axes import Axis, RandomAxis, read_axis
from jaxsigma.components.capabilities import list_overrides
from jaxsigma.components.description import describe
from jaxsigma.components.fields import Field, get_fields, get_settings
from jaxsigma.components.paths import ConfigPath
from jaxsigma.components.registry import Registry
from jaxsigma.components.runtime import Rate
from jaxsigma.components.validation import lower_keys, validate_setting
from jaxsigma.errors import InputError, create_unknown_name_error
from jaxsigma.types import ARRAY, RATE

#: Keys that say how a block's axes combine, unless the class has a setting of that name.
SEARCH_KEYS = ("samples", "search_seed", "zip")


@dataclasses.dataclass(frozen=True)
class Sweep:
    """What a component's constructor returns if any setting is an axis."""

    cls: type[Component]
    #: Validated values, axes and nested sweeps, by field name.
    settings: dict[str, Any]
    #: The values of `SEARCH_KEYS` that were given.
    search: dict[str, Any]
    path: ConfigPath = dataclasses.field(compare=False, repr=False)

    def replace(self, **changes: Any) -> Any:
        """Return a copy with some settings changed: a component, if no axis remains."""
        return self.cls(**self.settings | self.search | changes)


class _ValidatingType(abc.ABCMeta):
    def __call__(cls: Any, *arguments: object, **settings: Any) -> Any:
        if arguments:
            raise TypeError(f"{cls.__name__} takes its settings by keyword only")
        if cls.is_runtime_only:
            return super().__call__(**settings)
        # The order of the fields, not of the arguments, decides the order of a label's parts.
        fields = get_settings(cls)
        ordered = {f.key: settings.pop(f.name) for f in fields if f.name in settings}
        return parse_settings(cls, ordered | settings, ConfigPath(block=cls.name))


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Component(metaclass=_ValidatingType):
    """A frozen dataclass whose fields are its settings, and a pytree.

    The constructor validates every setting except a JAX tracer, and returns a `Sweep` if any is an
    axis. Numbers and arrays are leaves, so changing them reuses the compiled program. Text,
    booleans and `Size` fields are static. `class Mine(Schedule, name="mine")` registers a name for
    experiment files.
    """

    name: ClassVar[str]
    #: The named classes of one kind. Each direct subclass of `Component` starts its own.
    registry: ClassVar[Registry]
    #: Inherited methods that this class never calls, and what to define instead.
    unused_methods: ClassVar[dict[str, str]] = {}
    #: If given, the only settings, in order. The other fields keep their defaults.
    preset_settings: ClassVar[tuple[str, ...]] = ()
    #: Whether only `bind` creates instances, which are then not validated.
    is_runtime_only: ClassVar[bool] = False
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__()
        dataclasses.dataclass(frozen=True, kw_only=True, eq=False)(cls)
        if Component in cls.__bases__:
            cls.registry = Registry(cls.__name__.lower())
        cls.name = name or cls.__name__
        if name:
            cls.registry.register(name, cls)
        _register_pytree(cls)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            _are_equal(getattr(self, field.name), getattr(other, field.name))
            for field in get_fields(type(self))
        )

    def __hash__(self) -> int:
        values = (getattr(self, field.name) for field in get_fields(type(self)))
        return hash((type(self), *(v for v in values if isinstance(v, str | float | Component))))

    @classmethod
    def convert_shorthand(cls, value: object) -> Any:
        """Return the table or component that `value` abbreviates, such as a number for σ."""
        return value

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with some settings changed."""
        settings = {field.name: getattr(self, field.name) for field in get_settings(type(self))}
        return type(self)(**settings | vars(self).get("_given", {}) | changes)

    def to_runtime(self, **fields: object) -> Self:
        """Return an unvalidated copy with `fields` set, and with each `DecayRate` as a `Rate`."""
        runtime = object.__new__(type(self))
        for field in get_fields(type(self)):
            value = fields.pop(field.name, getattr(self, field.name))
            vars(runtime)[field.name] = Rate.from_number(value) if RATE in field.marks else value
        assert not fields, fields
        return runtime

    def normalize_settings(self, directory: Path) -> dict[str, Any]:
        """Return the settings to store instead of the given ones, such as a file's contents."""
        return {}

    def validate(self) -> None:
        """Raise `InputError` if settings that are each valid conflict."""

    def list_unused_settings(self) -> dict[str, str]:
        """Return the keys of the settings that have no effect, each with the reason.

        A subclass's methods may read any setting, so one that has any must define this again.
        """
        return {}

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        """The settings as plain data, with a digest for each long array."""
        return describe(self, is_brief=True)


def create_configuration[Kind: Component](
    cls: type[Kind], settings: dict[str, Any], path: ConfigPath
) -> Kind:
    """Create a component from settings that are each valid, and validate it as a whole."""
    with path.prefix_errors():
        for name in sorted(list_overrides(cls, "unused_methods") & cls.unused_methods.keys()):
            advice = cls.unused_methods[name]
            raise InputError(f"{cls.name} overrides `{name}`, which is never called: {advice}")
        settings = {field.name: field.default for field in get_fields(cls)} | settings
        component = type.__call__(cls, **settings)
        if changes := component.normalize_settings(path.directory):
            component = type.__call__(cls, **settings | changes)
            vars(component)["_given"] = {name: settings[name] for name in changes}
        component.validate()
    return component


def parse_settings(cls: type[Component], given: Mapping[str, Any], path: ConfigPath) -> Any:
    """Validate the settings of `cls`, by key. Return a configuration, or a `Sweep`."""
    fields = {field.key: field for field in get_settings(cls)}
    search = {key: given[key] for key in SEARCH_KEYS if key in given and key not in fields}
    given = {key: value for key, value in given.items() if key not in search}
    with path.prefix_errors():
        for key in given:
            if key not in fields:
                raise create_unknown_name_error(f"{cls.name} setting", key, fields)
        for key, field in fields.items():
            if given.setdefault(key, field.default) is dataclasses.MISSING:
                raise InputError(f"{cls.name} needs the setting {key}")
    settings = {
        fields[key].name: parse_value(fields[key].annotation, raw, path.join(key), fields[key])
        for key, raw in given.items()
    }
    if search or any(isinstance(each, Axis | RandomAxis | Sweep) for each in settings.values()):
        return Sweep(cls, settings, search, path)
    return create_configuration(cls, settings, path)


def parse_value(
    annotation: object, raw: object, path: ConfigPath, field: Field | None = None
) -> Any:
    """Validate one setting. Return its value, or an axis of values, or a `Sweep`."""
    kind, marks = find_component_kind(annotation), field.marks if field else ()

    def parse_item(item: object) -> Any:
        if kind and not (item is None and type(None) in typing.get_args(annotation)):
            return _parse_component(kind, item, path)
        with path.prefix_errors():
            return validate_setting(annotation, marks, item)

    with path.prefix_errors():
        raw = kind.convert_shorthand(raw) if kind else raw
        axis = read_axis(raw, ARRAY in marks)
        if kind and isinstance(raw, dict):
            table = lower_keys(raw)
            if isinstance(names := read_axis(table.get("name"), False), Axis):
                axis = Axis(tuple(table | {"name": name} for name in names.values))
    if axis is None:
        return parse_item(raw)
    if isinstance(axis, Axis):
        return Axis(tuple(map(parse_item, axis.values)))
    for end in (axis.low, axis.high):
        parse_item(end)
    return axis


def _parse_component(kind: type[Component], raw: object, path: ConfigPath) -> Any:
    with path.prefix_errors():
        raw = kind.convert_shorthand(raw)
        if isinstance(raw, kind) or (isinstance(raw, Sweep) and issubclass(raw.cls, kind)):
            return raw
        if isinstance(raw, Component | Sweep):
            name = raw.cls.name if isinstance(raw, Sweep) else raw.name
            raise create_unknown_name_error(kind.registry.kind, name, kind.registry)
        given = lower_keys(raw) if isinstance(raw, dict) else {"name": raw}
        cls = kind.registry.get_class(given.pop("name", None))
    return parse_settings(cls, given, path)


@functools.cache
def find_component_kind(annotation: object) -> type[Component] | None:
    """Return the component class in an annotation such as `Policy | None`, if it has one."""
    members = (annotation, *typing.get_args(annotation))
    return next((m for m in members if isinstance(m, type) and issubclass(m, Component)), None)


def _are_equal(first: Any, second: Any) -> bool:
    if first is second or isinstance(first, jax.core.Tracer) or isinstance(second, jax.core.Tracer):
        return first is second
    if isinstance(first, np.ndarray | jax.Array) or isinstance(second, np.ndarray | jax.Array):
        return np.array_equal(first, second)
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_are_equal(first[k], second[k]) for k in first)
    return bool(first == second)


def _register_pytree(cls: type[Component]) -> None:
    """`register_dataclass` would rebuild through the constructor, which validates and converts."""

    @functools.cache
    def get_names(is_static: bool) -> list[str]:
        return [field.name for field in get_fields(cls) if field.is_static == is_static]

    def flatten(component: Component) -> tuple[list[Any], tuple[Any, ...]]:
        values = vars(component)
        return [values[n] for n in get_names(False)], tuple(values[n] for n in get_names(True))

    def unflatten(static: tuple[Any, ...], leaves: Iterable[object]) -> Component:
        component, names = object.__new__(cls), get_names(True) + get_names(False)
        vars(component).update(zip(names, (*static, *leaves), strict=True))
        return component

    jax.tree_util.register_pytree_node(cls, flatten, unflatten)
