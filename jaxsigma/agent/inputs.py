"""Validation of the observations, actions and time steps that a user gives to an agent."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, Bool, Float, Int, Shaped

from jaxsigma.envs import Environment
from jaxsigma.envs.observations import format_types
from jaxsigma.errors import InputError
from jaxsigma.types import FLOAT32_MAX, Observation, Tree

#: In `TimeSteps`, these leave the action, or its probability, to the learner's own policy.
NO_ACTION, NO_PROBABILITY = -1, 0.0


class TimeSteps(NamedTuple):
    """Consecutive time steps. Each array has a leading axis of rows.

    Attributes:
        observation: The state that was reached.
        reward: The reward of the transition to it, or 0 if `first`.
        first: Whether an episode starts here.
        terminal: Whether the state is terminal.
        last: Whether the episode ends here, by termination or truncation.
        action: The action taken from this state, or `NO_ACTION`.
        probability: The behavior policy's probability of `action`, or `NO_PROBABILITY`.
    """

    observation: Observation
    reward: np.ndarray
    first: np.ndarray
    terminal: np.ndarray
    last: np.ndarray
    action: np.ndarray
    probability: np.ndarray


def convert_time_step(
    env: Environment,
    observation: Tree,
    action: Any,
    probability: Any,
    reward: Any = 0.0,
    **flags: Any,
) -> TimeSteps:
    """Return one time step as one row. `flags` are `first`, `terminal` and `truncated`."""
    if action is None and probability is not None:
        raise InputError("probability: describes a given action, but action is None")
    first, terminal, truncated = (
        convert_flags(name, flags.get(name, False), 1)
        for name in ("first", "terminal", "truncated")
    )
    rows = jax.tree.map(
        lambda leaf: leaf[None], read_observations(env, "observation", observation, ())
    )
    actions = np.array([NO_ACTION], np.int32)
    if action is not None:
        actions = convert_indices(
            "action", convert_column("action", action, 1), "actions", env.actions
        )
    return TimeSteps(
        observation=convert_observations(env, "observation", rows),
        reward=convert_finite("reward", convert_column("reward", reward, 1)),
        first=first,
        terminal=terminal,
        last=terminal | truncated,
        action=actions,
        probability=convert_probabilities("probability", probability, 1),
    )


def get_observation_type(env: Environment) -> Tree:
    return jax.ShapeDtypeStruct((), np.int32) if env.is_finite else env.observation_type


def read_observations(
    env: Environment, name: str, values: Tree, batch_shape: tuple[int | None, ...] = (None,)
) -> Tree:
    """Return arrays with the structure of an observation, and its shapes after `batch_shape`."""
    types = get_observation_type(env)
    structure: Any = jax.tree.structure(types)
    try:
        parts = structure.flatten_up_to(values)
    except ValueError:
        raise InputError(f"{name}: should have the structure {format_types(types)}") from None
    arrays = [
        convert_array(name, part, (*batch_shape, *leaf.shape))
        for part, leaf in zip(parts, jax.tree.leaves(types), strict=True)
    ]
    if len({array.shape[: len(batch_shape)] for array in arrays}) > 1:
        raise InputError(f"{name}: its arrays should have the same number of rows")
    return structure.unflatten(arrays)


def convert_observations(env: Environment, name: str, arrays: Tree) -> Observation:
    """Return the result of `read_observations` in the dtypes of the task's observation."""

    def convert(leaf: jax.ShapeDtypeStruct, array: np.ndarray) -> np.ndarray:
        if env.state_count is not None:
            return convert_indices(name, array, "states", env.state_count).astype(leaf.dtype)
        if leaf.dtype.kind not in "biu":
            return convert_finite(name, array).astype(leaf.dtype)
        with np.errstate(invalid="ignore"):
            converted = array.astype(leaf.dtype)
        require(converted == array, name, array, f"values must fit {leaf.dtype}")
        return converted

    return jax.tree.map(convert, get_observation_type(env), arrays)


def convert_array(
    name: str, values: ArrayLike, shape: tuple[int | None, ...]
) -> Shaped[np.ndarray, "..."]:
    """Return `values` as a numeric array of `shape`, in which None is any positive length."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":  # such as a DataFrame's column of vectors
            array = np.array(array.tolist())
    except ValueError as error:
        raise InputError(f"{name}: should be an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name}: should hold numbers, not values of dtype {array.dtype}")
    if len(shape) == 1 and array.shape[1:] == (1,):
        array = array[:, 0]
    pairs = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or not array.size or any(a not in (None, b) for a, b in pairs):
        expected = ", ".join("rows ≥ 1" if size is None else str(size) for size in shape)
        raise InputError(f"{name}: should have shape [{expected}], not {list(array.shape)}")
    return array


def convert_indices(
    name: str, array: Shaped[np.ndarray, " rows"], noun: str, count: int
) -> Int[np.ndarray, " rows"]:
    is_index = (array >= 0) & (array < count) & (array == np.floor(array))
    require(is_index, name, array, f"the {noun} are 0 to {count - 1}")
    return array.astype(np.int32)


def convert_finite(name: str, array: Shaped[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    require(abs(array.astype(float)) <= FLOAT32_MAX, name, array, "values must be finite")
    return array.astype(np.float32)


def convert_column(name: str, values: ArrayLike, row_count: int) -> Shaped[np.ndarray, " rows"]:
    """Return `row_count` values, or one value repeated."""
    is_scalar = np.isscalar(values) or getattr(values, "shape", None) == ()
    return convert_array(name, np.full(row_count, values) if is_scalar else values, (row_count,))


def convert_flags(name: str, values: ArrayLike, row_count: int) -> Bool[np.ndarray, " rows"]:
    array = convert_column(name, values, row_count)
    require((array == 0) | (array == 1), name, array, "values must be true or false")
    return array.astype(bool)


def convert_probabilities(
    name: str, values: ArrayLike | None, row_count: int
) -> Float[np.ndarray, " rows"]:
    if values is None:
        return np.full(row_count, NO_PROBABILITY, np.float32)
    array = convert_column(name, values, row_count).astype(float)
    is_valid = (array >= np.finfo(np.float32).tiny) & (array <= 1)
    require(is_valid, name, array, "a taken action's probability must be in (0, 1]")
    return array.astype(np.float32)


def require(
    is_valid: Bool[np.ndarray, "*shape"], name: str, array: Shaped[np.ndarray, "*shape"], rule: str
) -> None:
    if not is_valid.all():
        index = np.argwhere(~is_valid)[0].tolist()
        raise InputError(f"{rule}, but {name}{index if array.size > 1 else ''} = {array[*index]}")


def count_episode_steps(first: np.ndarray, previous_count: int) -> np.ndarray:
    """Return each row's steps since the latest `first` row. The row before had `previous_count`."""
    indices = np.arange(len(first))
    return indices - np.maximum.accumulate(np.where(first, indices, -1 - previous_count))
