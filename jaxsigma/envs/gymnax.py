"""An adapter for environments with gymnax's interface. gymnax itself is never imported."""

import copy
import dataclasses
import functools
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
from jaxsigma.envs.gymnax_interface import (
    Transition,
    call_step,
    call_step_env,
    check_truncation,
    is_wrapped,
    read_bounds,
)
from jaxsigma.envs.observations import flatten_observation
from jaxsigma.errors import InputError
from jaxsigma.numerics import select
from jaxsigma.random import Noise
from jaxsigma.types import ARRAY, STATIC, Flag, Index, Observation, Tree

TIME_LIMIT_NAME = "max_steps_in_episode"
NO_TIME_LIMIT = 2**31 - 1


def is_gymnax_environment(value: object) -> bool:
    """Return whether `value` is an object with the methods `reset_env` and `step_env`."""
    methods = (getattr(value, name, None) for name in ("reset_env", "step_env"))
    return not isinstance(value, type) and all(map(callable, methods))


def _get_attributes(value: object) -> dict[str, Any]:
    """Return the entries of a mapping, or the public data attributes of any other object."""
    if isinstance(value, Mapping):
        return dict(value)
    attributes = {name: getattr(value, name) for name in dir(value) if not name.startswith("_")}
    return {name: item for name, item in attributes.items() if not callable(item)}


def _replace_attributes(value: object, changes: Mapping[str, object]) -> Any:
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


def _describe_env(env: object) -> str:
    """Return the class and public attributes. gymnax's wrappers hold private ones, so add those."""
    attributes = getattr(env, "__dict__", {})
    is_wrapper = any(map(is_gymnax_environment, attributes.values()))
    arguments = (
        f"{name}={_describe_env(item) if is_gymnax_environment(item) else _convert_to_data(item)}"
        for name, item in attributes.items()
        if is_wrapper or not name.startswith("_")
    )
    return f"{type(env).__qualname__}({', '.join(arguments)})"


@dataclasses.dataclass
class _PickledEnvironment:
    """Unpickles as `env`. By default, a wrapper's `__getattr__` would recurse without end."""

    env: Any

    def __reduce__(self) -> tuple[Any, ...]:
        attributes = {
            name: _PickledEnvironment(item) if is_gymnax_environment(item) else item
            for name, item in vars(self.env).items()
        }
        return _create_object, (type(self.env), attributes)


def _create_object(cls: type, attributes: dict[str, Any]) -> object:
    instance: object = object.__new__(cls)
    vars(instance).update(attributes)
    return instance


class _Dynamics:
    """A gymnax environment as a function, so that it is treated as a user's code."""

    def __init__(self, env: Any) -> None:
        self.env, self.__module__, self.__qualname__ = env, type(env).__module__, _describe_env(env)
        self.is_wrapped = is_wrapped(env)
        # Unlike the object's identity, this survives pickling, so a worker compiles once.
        self._identity = id(env), self.__qualname__

    def __call__(self, key: Array, state: Tree, action: Index, params: object) -> Transition:
        if self.is_wrapped:
            return call_step(self.env, key, state, action, params)
        return call_step_env(self.env, key, state, action, params)

    def reset(self, key: Array, params: Any) -> tuple[Tree, Tree]:
        return (self.env.reset if self.is_wrapped else self.env.reset_env)(key, params)

    def __getstate__(self) -> dict[str, Any]:
        is_proxy = hasattr(type(self.env), "__getattr__")
        return vars(self) | {"env": _PickledEnvironment(self.env) if is_proxy else self.env}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Dynamics) and other._identity == self._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        return self.__qualname__


class _Parameters(dict[str, Any]):
    """A params object's attributes as JSON data, which results store, and the object itself."""

    def __init__(self, original: object) -> None:
        super().__init__(_convert_to_data(_get_attributes(original)))
        self.original = copy.deepcopy(original)

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(repr(self))


def _convert_dynamics(value: object) -> _Dynamics:
    if isinstance(value, _Dynamics):
        return value
    if not is_gymnax_environment(value):
        raise InputError(f"should be an object with reset_env and step_env, not {value!r}")
    return _Dynamics(value)


def _convert_parameters(value: object) -> _Parameters | None:
    return value if value is None or isinstance(value, _Parameters) else _Parameters(value)


def _convert_bound(value: object) -> tuple[float, ...] | None:
    return None if value is None else tuple(np.ravel(convert_finite_array(value)).tolist())


class GymnaxState(NamedTuple):
    """The environment's state, its last observation, and the episode's step count."""

    env: Tree
    observation: Float[Array, " dimensions"]
    step_count: Index
    #: A wrapper's last transition, which starts the next episode if it `has_reset`.
    last: Transition | None = None
    #: Whether a wrapper's `final_observation` agreed with its observation, when last comparable.
    is_consistent: Flag | None = None


class Gymnax(Environment):
    """An environment with gymnax's `reset_env` and `step_env`, and a discrete action space.

    A wrapper's own `reset` and `step` are called instead. Observations are flattened.
    `params.max_steps_in_episode` is the default time limit, and reaching it truncates an episode
    even if `step_env` reports a termination for it.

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
        check_truncation(self.env.env, self._params, self.get_time_limit())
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
    def low(self) -> tuple[float, ...]:
        """The lower bound of each dimension of the observation."""
        return self._observation_bounds[0]

    @property
    def high(self) -> tuple[float, ...]:
        """The upper bound of each dimension of the observation."""
        return self._observation_bounds[1]

    @property
    def has_persistent_state(self) -> bool:
        return self.env.is_wrapped

    def get_feature_bounds(self) -> Bounds:
        return self.feature_low or self.low, self.feature_high or self.high

    def get_time_limit(self) -> int | None:
        limit = (self.params or {}).get(TIME_LIMIT_NAME)
        return int(limit) if limit is not None and limit < NO_TIME_LIMIT else None

    def reset(self, noise: Noise) -> GymnaxState:
        key, zero = noise.jax_key("start"), jnp.int32(0)
        observation, env = self.env.reset(key, self._params)
        env = jax.tree.map(jnp.asarray, env)
        # A loop's state must keep its dtypes, but `reset_env` often writes 0 for 0.0.
        shapes = jax.eval_shape(lambda: self.env(key, env, zero, self._params))
        env = jax.tree.map(lambda leaf, like: jnp.asarray(leaf, like.dtype), env, shapes.env)
        state = GymnaxState(env, flatten_observation(observation), zero)
        if not self.env.is_wrapped:
            return state
        last = jax.tree.map(jnp.zeros_like, shapes._replace(env=env))
        return state._replace(last=last, is_consistent=jnp.bool_(False))

    def reset_episode(self, state: GymnaxState, noise: Noise) -> GymnaxState:
        """Continue from a wrapper's own reset, so that its state carries over between episodes."""
        start, last = self.reset(noise), state.last
        if last is None:
            return start
        start = start._replace(is_consistent=state.is_consistent)
        continued = start._replace(env=last.env, observation=last.observation)
        return select(last.has_reset, continued, start)

    def observe(self, state: GymnaxState) -> Observation:
        return state.observation

    def step(self, state: GymnaxState, action: Index, noise: Noise) -> Outcome:
        key, step_count = noise.jax_key("outcome"), state.step_count + 1
        result = unlimited = self.env(key, state.env, action, self._params)
        reward = result.reward
        if (limit := self.get_time_limit()) is not None:
            # At the limit, a wrapper resets, and gymnax before 1.0 reports a termination.
            # Observations and rewards may depend on the limit, so it is lifted only once reached.
            params = _replace_attributes(self._params, {TIME_LIMIT_NAME: NO_TIME_LIMIT})
            repeat = functools.partial(self.env, key, state.env, action, params)
            unlimited = lax.cond(step_count >= limit, repeat, lambda: result)
            reward = jnp.where(step_count > limit, unlimited.reward, reward)
        if state.is_consistent is None:
            state = GymnaxState(result.env, result.observation, step_count)
        else:
            # A wrapper that changes the observation may leave `final_observation` unchanged.
            is_equal = jnp.array_equal(unlimited.final_observation, unlimited.observation)
            is_consistent = jnp.where(unlimited.has_reset, state.is_consistent, is_equal)
            observation = jnp.where(is_consistent, result.final_observation, unlimited.observation)
            state = GymnaxState(unlimited.env, observation, step_count, result, is_consistent)
        return Outcome(state, reward, unlimited.terminal)

    @property
    def _params(self) -> Any:
        return None if self.params is None else self.params.original

    @functools.cached_property
    def _observation_bounds(self) -> Bounds:
        env, params = self.env.env, self._params
        shapes = jax.eval_shape(lambda: self.env.reset(jax.random.key(0), params)[0])
        with jax.ensure_compile_time_eval():
            space = env.observation_space(params) if hasattr(env, "observation_space") else None
        return read_bounds(space, shapes)
