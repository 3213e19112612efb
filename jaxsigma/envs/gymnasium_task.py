"""Gymnasium's tabular tasks, by id or as objects."""

import functools
import inspect
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from jaxsigma.components.description import describe
from jaxsigma.components.validation import Converter, validate_type
from jaxsigma.envs.finite import FiniteTask, TabulatedTask
from jaxsigma.envs.gymnasium_tables import (
    check_tables,
    get_time_limit,
    read_tables,
    suggest_replacement,
)
from jaxsigma.envs.tables import TabularMDP
from jaxsigma.errors import InputError, create_unknown_name_error
from jaxsigma.types import STATIC, Real

#: The value of `max_episode_steps` for which `gymnasium.make` applies no time limit.
NO_TIME_LIMIT = -1


def _convert_data(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = (value.astype(str) if value.dtype.kind == "S" else value).tolist()
    if isinstance(value, list | tuple):
        return [_convert_data(item) for item in value]
    if value is not None and not isinstance(value, str | int | float):
        raise InputError(f"should hold only numbers, text, booleans and lists, not {value!r}")
    return value


def _convert_kwargs(value: object) -> dict[str, Any] | None:
    if value is not None and not isinstance(value, dict):
        raise InputError(f"should be a table, not {value!r}")
    return {str(key).lower(): _convert_data(item) for key, item in (value or {}).items()} or None


class Gymnasium(FiniteTask, name="gymnasium"):
    """One of Gymnasium's tabular tasks, such as FrozenLake-v1, CliffWalking-v1 or Taxi-v4.

    Its time limit is the default of `max_episode_steps`. Its transition table is checked against
    its own `step`.

    Attributes:
        id: The task's registered id.
        is_slippery: Shorthand for that entry of `kwargs`.
        kwargs: The arguments of the task's constructor, such as { map_name = "8x8" }.
    """

    id: str
    is_slippery: bool | None = None
    kwargs: Annotated[Any, STATIC, Converter(_convert_kwargs, "a table")] = None

    def normalize_settings(self, directory: Path) -> dict[str, Any]:
        """Put any random map in `kwargs`, so that results hold it."""
        kwargs = self._get_kwargs()
        if self.is_slippery is not None:
            del kwargs["is_slippery"]
        return {"kwargs": kwargs or None}

    def build(self) -> TabularMDP:
        tables = read_tables(self._environment)
        check_tables(tables, self._environment)
        return tables

    def get_time_limit(self) -> int | None:
        return get_time_limit(self._environment)

    @functools.cached_property
    def _environment(self) -> Any:
        kwargs = self._get_kwargs() | {"render_mode": None}
        try:
            with np.errstate(invalid="raise"):
                return _import_gymnasium().make(self.id, **kwargs)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{self.id} rejected kwargs = {self.kwargs}: {error!r}") from None

    def _get_kwargs(self) -> dict[str, Any]:
        """The validated arguments of `gymnasium.make`."""
        classes = _find_tabular_classes()
        # `gymnasium.make` imports any module that an id names, so only these ids may reach it.
        if self.id not in classes:
            raise InputError(
                f"id {self.id!r} is not one of the tabular tasks: {', '.join(classes)}."
                f" {suggest_replacement(self.id.partition('-')[0])}"
            )
        kwargs = _convert_kwargs(self.kwargs) or {}
        if self.is_slippery is not None:
            if "is_slippery" in kwargs:
                raise InputError("is_slippery is set twice: as a setting, and in kwargs")
            kwargs["is_slippery"] = self.is_slippery
        parameters = inspect.signature(classes[self.id]).parameters
        defaults = {name: parameter.default for name, parameter in parameters.items()}
        for name, value in kwargs.items():
            _check_argument(self.id, name, value, defaults)

        arguments = defaults | _import_gymnasium().spec(self.id).kwargs | kwargs
        if "desc" in defaults and arguments["desc"] is None and arguments["map_name"] is None:
            from gymnasium.envs.toy_text.frozen_lake import generate_random_map

            # Gymnasium's map would be unseeded, so a sweep could not be resumed or repeated.
            kwargs["desc"] = generate_random_map(seed=0)
        return kwargs


def convert_gymnasium(env: Any) -> FiniteTask:
    """Convert a Gymnasium object to a task: by id if that reproduces it, else by its tables."""
    tables, time_limit = read_tables(env), get_time_limit(env)
    task = env.unwrapped
    if task.spec is not None and _find_tabular_classes().get(task.spec.id) is type(task):
        spec = _import_gymnasium().spec(task.spec.id)
        kwargs = {
            name: value
            for name, value in task.spec.kwargs.items()
            if name != "render_mode" and not np.array_equal(value, spec.kwargs.get(name, ()))
        }
        if hasattr(task, "nrow") and task.spec.kwargs.get("map_name", "") is None:
            kwargs["desc"] = [b"".join(row).decode() for row in task.desc]
        if time_limit != spec.max_episode_steps:
            kwargs["max_episode_steps"] = time_limit or NO_TIME_LIMIT
        named = Gymnasium(id=spec.id, kwargs=_convert_kwargs(kwargs))
        is_patched = vars(task).keys() & {"step", "reset"}
        if not is_patched and describe(read_tables(named._environment)) == describe(tables):
            return named
    check_tables(tables, env)
    return TabulatedTask.from_tables(tables, time_limit)


def _check_argument(task_id: str, name: str, value: object, defaults: dict[str, Any]) -> None:
    """Gymnasium checks no types: it would read is_slippery = "false" as true."""
    annotations: dict[str, Any] = {
        key: {bool: bool, float: Real}.get(type(default), Any) for key, default in defaults.items()
    }
    annotations["max_episode_steps"] = int | None
    if name not in annotations:
        raise create_unknown_name_error(f"{task_id} setting", name, annotations)
    if annotations[name] is bool and value in (0, 1):
        return
    try:
        validate_type(annotations[name], value)
    except InputError as error:
        raise InputError(f"kwargs.{name}: {error}") from None


def _import_gymnasium() -> Any:
    try:
        import gymnasium
    except ImportError as error:
        raise InputError("this task needs Gymnasium: install the `gymnasium` extra") from error
    return gymnasium


def _find_tabular_classes() -> dict[str, Any]:
    """The class of each registered id whose entry point is one of Gymnasium's tabular tasks."""
    registry = _import_gymnasium().registry
    from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

    return {
        task_id: cls
        for task_id, spec in registry.items()
        for cls in (CliffWalkingEnv, FrozenLakeEnv, TaxiEnv)
        for module in (cls.__module__, "gymnasium.envs.toy_text")
        if spec.entry_point in (cls, f"{module}:{cls.__name__}")
    }
