"""gymnax's conventions for steps, wrappers and spaces. gymnax itself is never imported."""

import contextlib
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxsigma.envs.base import Bounds
from jaxsigma.envs.observations import flatten_observation
from jaxsigma.errors import InputError
from jaxsigma.types import Flag, Index, Scalar, Tree

LIBRARY_PREFIX = "gymnax.environments."


class Transition(NamedTuple):
    """One step. If `has_reset`, then `env` and `observation` belong to the next episode."""

    env: Tree
    observation: Float[Array, " dimensions"]
    final_observation: Float[Array, " dimensions"]
    reward: Scalar
    terminal: Flag
    has_reset: Flag


def is_wrapped(env: object) -> bool:
    """Return whether a wrapper or a subclass replaces gymnax's own `step` or `reset`."""
    methods = [getattr(env, name, None) for name in ("step", "reset")]
    modules = (getattr(method, "__module__", "") for method in methods)
    return all(methods) and not all(name.startswith(LIBRARY_PREFIX) for name in modules)


def call_step_env(env: Any, key: Array, state: Tree, action: Index, params: Any) -> Transition:
    """Take a step that never resets."""
    match env.step_env(key, state, action, params):
        case (observation, state, reward, terminal, _):
            return _create_transition(state, observation, observation, reward, terminal, False)
    raise InputError("step_env must return (observation, state, reward, terminated, info)")


def call_step(env: Any, key: Array, state: Tree, action: Index, params: Any) -> Transition:
    """Take a step that resets at an episode's end. The five-value form has one flag, `done`."""
    match env.step(key, state, action, params):
        case (observation, state, reward, *flags, dict(info)) if len(flags) in (1, 2):
            final = info.get("final_observation", observation)
            has_reset = jnp.logical_or(flags[0], flags[-1])
            return _create_transition(state, observation, final, reward, flags[0], has_reset)
    raise InputError("step must return (observation, state, reward, terminated, truncated, info)")


def _create_transition(
    state: Tree,
    observation: Tree,
    final: Tree,
    reward: ArrayLike,
    terminal: ArrayLike,
    has_reset: object,
) -> Transition:
    observation, final = flatten_observation(observation), flatten_observation(final)
    final = final if final.shape == observation.shape else observation
    flags = (jnp.asarray(flag, bool).reshape(()) for flag in (terminal, has_reset))
    return Transition(state, observation, final, jnp.float32(reward).reshape(()), *flags)


def check_truncation(env: Any, params: Any, limit: int | None) -> None:
    """Raise `InputError` unless an episode is truncated only after `limit` calls of `step`."""
    from unittest import mock

    method: Any = getattr(env, "is_truncated", None)
    flags: list[Flag] = []

    def record_flag(state: Tree, params: object) -> Flag:
        flags.append(method(state, params))
        return flags[-1]

    def compares_with_limit(key: Array) -> bool:
        trace = jax.make_jaxpr(lambda state: method(state, params))(env.reset_env(key, params)[1])
        steps = [each for each in trace.eqns if each.primitive.name != "convert_element_type"]
        return [(s.primitive.name, getattr(s.invars[-1], "val", None)) for s in steps] == [
            ("ge", limit)
        ]

    def forwards_flag(key: Array) -> bool:
        spy = mock.patch.object(method.__self__, "is_truncated", record_flag) if method else None
        # Without jit, a flag that the wrappers pass on unchanged is the same object.
        with jax.disable_jit(), spy or contextlib.nullcontext():
            result = env.step(key, env.reset(key, params)[1], jnp.int32(0), params)
        return len(flags) == bool(method) and (
            len(result) != 6 or any(result[4] is f for f in flags)
        )

    def check(key: Array) -> None:
        is_custom = method and not method.__module__.startswith(LIBRARY_PREFIX)
        if (is_custom and not compares_with_limit(key)) or (
            is_wrapped(env) and not forwards_flag(key)
        ):
            raise InputError(
                f"{type(env).__name__} has its own rule for truncation, or repeats step. Only"
                " max_steps_in_episode can truncate: set it, and repeat actions in step_env"
            )

    jax.eval_shape(lambda: check(jax.random.key(0)))


def read_bounds(space: object, shapes: Tree) -> Bounds:
    """Return the bounds of a flattened observation whose leaves have `shapes`."""
    columns = []
    for path, leaf in jax.tree.leaves_with_path(shapes):
        part = space
        for entry in path:
            parts = getattr(part, "spaces", {})
            parts = parts if isinstance(parts, dict) else dict(enumerate(parts))
            names = (getattr(entry, kind, None) for kind in ("key", "idx", "name"))
            part = next((parts[name] for name in names if name in parts), None)
        bounds = (0, part.n - 1) if hasattr(part, "n") else (-np.inf, np.inf)
        bounds = getattr(part, "low", bounds[0]), getattr(part, "high", bounds[1])
        try:
            columns.append([np.broadcast_to(bound, leaf.shape).ravel() for bound in bounds])
        except ValueError:
            raise InputError(
                f"the bounds of observation_space do not fit an observation of shape {leaf.shape}"
            ) from None
    low, high = np.concatenate(columns, axis=1, dtype=float)
    # Features divide by the width, which is 0 for a constant dimension.
    return tuple(low.tolist()), tuple(np.where(low == high, low + 1, high).tolist())
