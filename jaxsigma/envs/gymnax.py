"""An adapter for environments with gymnax's interface. gymnax itself is never imported."""

import copy
import dataclasses
import functools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from jaxsigma.components.description import describe
from jaxsigma.components.validation import Converter, convert_finite_array
from jaxsigma.envs.base import Bounds, Environment, Outcome
from jaxsigma.errors import InputError
from jaxsigma.random import Noise
from jaxsigma.types import ARRAY, STATIC, Flag, Index, Observation, Tree

TIME_LIMIT_NAME = "max_steps_in_episode"
NO_TIME_LIMIT = 2**31 - 1


def is_gymnax_environment(value: Any) -> bool:
    """Return whether `value` is an object with the methods `reset_env` and `step_env`."""
    methods = (getattr(value, name, None) for name in ("reset_env", "step_env"))
    return not isinstance(value, type) and all(map(callable, methods))


def _get_attributes(value: Any) -> dict[str, Any]:
    """Return the entries of a mapping, or the public data attributes of any other object."""
    if isinstance(value, Mapping):
        return dict(value)
    attributes = {name: getattr(value, name) for name in dir(value) if not name.startswith("_")}
    return {name: item for name, item in attributes.items() if not callable(item)}


def _replace_attributes(value: Any, changes: Mapping[str, Any]) -> Any:
    if isinstance(value, Mapping):
        return {**value, **changes}
    if isinstance(value, tuple) or dataclasses.is_dataclass(value):
        return copy.replace(value, **changes)  # type: ignore[arg-type]
    result = copy.copy(value)
    vars(result).update(changes)
    return result


def _convert_to_data(value: Any) -> Any:
    """Return `value` as JSON data. An object that holds no data is given by its class's name."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        return describe(np.asarray(value), is_brief=True)
    if type(value) in (list, tuple):
        return [_convert_to_data(item) for item in value]
    if isinstance(value, Mapping | tuple) or dataclasses.is_dataclass(value):
        return {str(name): _convert_to_data(item) for name, item in _get_attributes(value).items()}
    return f"<{type(value).__qualname__}>"


class _Dynamics:
    """A gymnax environment as a function, so that it is treated as a user's code."""

    def __init__(self, env: Any) -> None:
        self.env, self.__module__ = env, type(env).__module__
        public = (item for item in getattr(env, "__dict__", {}).items() if item[0][0] != "_")
        arguments = ", ".join(f"{name}={_convert_to_data(value)}" for name, value in public)
        self.__qualname__ = f"{type(env).__qualname__}({arguments})"
        # Unlike the object's identity, this survives pickling, so a worker compiles once.
        self._identity = id(env), self.__qualname__

    def __call__(self, key: Array, state: Tree, action: Index, params: Any) -> tuple[Any, ...]:
        result = self.env.step_env(key, state, action, params)
        if not isinstance(result, tuple) or len(result) != 5:
            raise InputError("step_env must return (observation, state, reward, terminated, info)")
        return result

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Dynamics) and other._identity == self._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        return self.__qualname__


class _Parameters(dict[str, Any]):
    """A params object's attributes as JSON data, which results store, and the object itself."""

    def __init__(self, original: Any) -> None:
        super().__init__(_convert_to_data(_get_attributes(original)))
        self.original = copy.deepcopy(original)

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(repr(self))


def _convert_dynamics(value: Any) -> _Dynamics:
    if isinstance(value, _Dynamics):
        return value
    if not is_gymnax_environment(value):
        raise InputError(f"should be an object with reset_env and step_env, not {value!r}")
    return _Dynamics(value)


def _convert_parameters(value: Any) -> _Parameters | None:
    return value if value is None or isinstance(value, _Parameters) else _Parameters(value)


def _convert_bound(value: Any) -> tuple[float, ...] | None:
    return None if value is None else tuple(np.ravel(convert_finite_array(value)).tolist())


class GymnaxState(NamedTuple):
    """The wrapped environment's state, its last observation, and the episode's step count."""

    env: Tree
    observation: Float[Array, " dimensions"]
    step_count: Index


class Gymnax(Environment):
    """An environment with gymnax's `reset_env` and `step_env`, and a discrete action space.

    Observations are flattened. `params.max_steps_in_episode` is the default time limit, and
    reaching it truncates an episode even if `step_env` reports a termination for it.

    Attributes:
        env: The environment object.
        params: Its parameters, or a dict of changes to `env.default_params`. Results store them.
        feature_low: The lower corner of the box that features cover, with an entry for each
            dimension. By default it comes from `env.observation_space`, and may be unbounded.
        feature_high: The upper corner of that box.
    """

    env: Annotated[Any, STATIC, Converter(_convert_dynamics, "a gymnax environment")]
    params: Annotated[Any, ARRAY, STATIC, Converter(_convert_parameters, "its parameters")] = None
    feature_low: Annotated[Any, ARRAY, STATIC, Converter(_convert_bound, "an array")] = None
    feature_high: Annotated[Any, ARRAY, STATIC, Converter(_convert_bound, "an array")] = None

    def normalize_settings(self, directory: Path) -> dict[str, Any]:
        """Fill in the default parameters, so that results hold them."""
        defaults, changes = getattr(self.env.env, "default_params", None), self._params
        if defaults is None or not isinstance(changes, Mapping | None):
            return {}
        if unknown := sorted((changes or {}).keys() - _get_attributes(defaults).keys()):
            known = ", ".join(_get_attributes(defaults))
            raise InputError(f"params has no field {unknown[0]!r}; its fields are {known}")
        return {"params": _Parameters(_replace_attributes(defaults, changes or {}))}

    def validate(self) -> None:
        if self.actions < 1:
            raise InputError(f"{self.env} needs a discrete action space")
        low, high = self.get_feature_bounds()
        if not len(low) == len(high) == self.dimensions or not all(np.less(low, high)):
            raise InputError(
                f"feature_low and feature_high need {self.dimensions} entries each, with"
                f" low < high, not {low} and {high}"
            )

    @property
    def actions(self) -> int:  # type: ignore[override]
        """The number of actions, or 0 if they are not discrete."""
        env = self.env.env
        if hasattr(env, "action_space"):
            return int(getattr(env.action_space(self._params), "n", 0))
        return int(getattr(env, "num_actions", 0))

    @property
    def low(self) -> tuple[float, ...]:  # type: ignore[override]
        """The lower bound of each dimension of the observation."""
        return self._observation_bounds[0]

    @property
    def high(self) -> tuple[float, ...]:  # type: ignore[override]
        """The upper bound of each dimension of the observation."""
        return self._observation_bounds[1]

    def get_feature_bounds(self) -> Bounds:
        return self.feature_low or self.low, self.feature_high or self.high

    def get_time_limit(self) -> int | None:
        limit = (self.params or {}).get(TIME_LIMIT_NAME)
        return int(limit) if limit is not None and limit < NO_TIME_LIMIT else None

    def reset(self, noise: Noise) -> GymnaxState:
        key = noise.jax_key("start")
        observation, state = self.env.env.reset_env(key, self._params)
        state = jax.tree.map(jnp.asarray, state)
        # A loop's state must keep its dtypes, but `reset_env` often writes 0 for 0.0.
        stepped = jax.eval_shape(lambda: self.env(key, state, jnp.int32(0), self._params)[1])
        state = jax.tree.map(lambda leaf, like: jnp.asarray(leaf, like.dtype), state, stepped)
        return GymnaxState(state, jnp.asarray(observation, jnp.float32).ravel(), jnp.int32(0))

    def observe(self, state: GymnaxState) -> Observation:
        return state.observation

    def step(self, state: GymnaxState, action: Index, noise: Noise) -> Outcome:
        key, step_count = noise.jax_key("outcome"), state.step_count + 1

        def take_step(params: Any) -> Outcome:
            observation, env, reward, terminal, _ = self.env(key, state.env, action, params)
            return Outcome(
                GymnaxState(env, jnp.asarray(observation, jnp.float32).ravel(), step_count),
                jnp.asarray(reward, jnp.float32).reshape(()),
                jnp.asarray(terminal, bool).reshape(()),
            )

        outcome, limit = take_step(self._params), self.get_time_limit()
        if limit is None:
            return outcome

        # Before gymnax 1.0 the flag includes time-outs, and some tasks pay nothing after one.
        # Observations and rewards may depend on the limit, so it is lifted only once it is reached.
        def repeat_without_limit() -> tuple[Array, Flag | bool]:
            _, reward, terminal = take_step(
                _replace_attributes(self._params, {TIME_LIMIT_NAME: NO_TIME_LIMIT})
            )
            return jnp.where(step_count > limit, reward, outcome.reward), terminal

        is_at_limit = step_count >= limit
        return Outcome(
            outcome.state, *lax.cond(is_at_limit, repeat_without_limit, lambda: outcome[1:])
        )

    @property
    def _params(self) -> Any:
        return None if self.params is None else self.params.original

    @functools.cached_property
    def _observation_bounds(self) -> Bounds:
        env, params = self.env.env, self._params
        shape = jax.eval_shape(
            lambda: jnp.asarray(env.reset_env(jax.random.key(0), params)[0])
        ).shape
        with jax.ensure_compile_time_eval():
            space = env.observation_space(params) if hasattr(env, "observation_space") else None
        top = getattr(space, "n", math.inf) - 1  # a Discrete space has `n` in place of bounds
        bounds = getattr(space, "low", 0 if top < math.inf else -top), getattr(space, "high", top)
        low, high = (np.broadcast_to(np.asarray(b, float), shape).ravel().tolist() for b in bounds)
        return tuple(low), tuple(high)
