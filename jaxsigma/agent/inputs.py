"""Validation of the observations, actions and logs that a user gives to an agent."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from jaxsigma.envs import Environment, TabularMDP
from jaxsigma.errors import InputError
from jaxsigma.types import FLOAT32_MAX

#: In `Arrivals`, these leave the action, or its probability, to the learner's own policy.
NO_ACTION, NO_PROBABILITY = -1, 0.0

type Observations = Int[np.ndarray, " rows"] | Float[np.ndarray, "rows dimensions"]


class Arrivals(NamedTuple):
    """Consecutive arrivals in states. Each field has a leading axis of rows.

    Attributes:
        observation: The state that was reached.
        reward: The reward of the transition to it, or 0 if `first`.
        first: Whether an episode starts here.
        terminal: Whether the state is terminal.
        last: Whether the episode ends here, by termination or truncation.
        action: The action taken from this state, or `NO_ACTION`.
        probability: The behavior policy's probability of `action`, or `NO_PROBABILITY`.
    """

    observation: Any
    reward: Any
    first: Any
    terminal: Any
    last: Any
    action: Any
    probability: Any


class InputValidator(NamedTuple):
    """Converts a user's arrays for one task, and raises `InputError` for any invalid entry."""

    env: Environment
    observation_shape: tuple[int, ...]

    def convert_observations(
        self, name: str, values: Any, row_count: int | None = None
    ) -> Observations:
        """Return state indices [rows], or vectors [rows, dimensions]."""
        array = _convert_array(name, values, (row_count, *self.observation_shape))
        if isinstance(self.env, TabularMDP):
            return _convert_indices(name, array, "states", self.env.states)
        return _convert_finite(name, array)

    def convert_arrival(
        self, observation: Any, action: Any, probability: Any, reward: Any = 0.0, **flags: Any
    ) -> Arrivals:
        """Return one arrival as one row. `flags` are `first`, `terminal` and `last`."""
        array = _convert_array("observation", observation, self.observation_shape)
        observations = self.convert_observations("observation", array[None])
        if action is None and probability is not None:
            raise InputError("probability: describes a given action, but action is None")
        actions = np.array([NO_ACTION], np.int32)
        if action is not None:
            actions = self._convert_actions("action", [action], observations)
        return Arrivals(
            observation=observations,
            reward=_convert_finite("reward", _convert_array("reward", reward, ())[None]),
            action=actions,
            probability=_convert_probabilities("probability", probability, 1),
            **{name: np.array([bool(flags.get(name))]) for name in ("first", "terminal", "last")},
        )

    def convert_log(
        self,
        observations: Any,
        actions: Any,
        rewards: Any,
        next_observations: Any,
        terminals: Any,
        truncations: Any,
        probabilities: Any,
    ) -> Arrivals:
        """Return an arrival for each episode's start and for each transition, in order."""
        observations = self.convert_observations("observations", observations)
        count = len(observations)
        next_observations = self.convert_observations("next_observations", next_observations, count)
        actions = self._convert_actions("actions", actions, observations)
        rewards = _convert_finite("rewards", _convert_array("rewards", rewards, (count,)))
        probabilities = _convert_probabilities("probabilities", probabilities, count)
        terminal = _convert_flags("terminals", terminals, count)
        last = terminal | _convert_flags("truncations", truncations, count)
        last[-1] = True

        is_gap = (observations[1:] != next_observations[:-1]).any(
            tuple(range(1, observations.ndim))
        )
        for index in np.flatnonzero(is_gap & ~last[:-1])[:1]:
            raise InputError(
                f"observations[{index + 1}] = {observations[index + 1]} differs from"
                f" next_observations[{index}] = {next_observations[index]}: if an episode ends"
                f" there, set terminals[{index}] or truncations[{index}]"
            )

        false, indices = np.zeros(count, bool), np.flatnonzero(np.roll(last, 1))
        starts = Arrivals(observations, 0 * rewards, ~false, false, false, actions, probabilities)
        moves = Arrivals(
            *(next_observations, rewards, false, terminal, last),
            action=np.where(last, NO_ACTION, np.roll(actions, -1)),
            probability=np.where(last, NO_PROBABILITY, np.roll(probabilities, -1)),
        )
        return jax.tree.map(lambda a, b: np.insert(a, indices, b[indices], axis=0), moves, starts)

    def _convert_actions(
        self, name: str, values: Any, observations: Observations
    ) -> Int[np.ndarray, " rows"]:
        array = _convert_array(name, values, (len(observations),))
        actions = _convert_indices(name, array, "actions", self.env.actions)
        if isinstance(self.env, TabularMDP) and self.env.available is not None:
            is_available = np.asarray(self.env.available)[observations, actions]
            _require(is_available, name, actions, "an action must be available in its state")
        return actions


def convert_count(name: str, value: Any, maximum: int, minimum: int = 1) -> int:
    """Return `value`, or raise `InputError` unless it is an integer in [`minimum`, `maximum`]."""
    if not isinstance(value, int | np.integer) or not minimum <= value <= maximum:
        raise InputError(f"{name}: should be {minimum} to {maximum:,}, not {value!r}")
    return int(value)


def _convert_array(
    name: str, values: Any, shape: tuple[int | None, ...]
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
    pairs = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or not array.size or any(a not in (None, b) for a, b in pairs):
        expected = ", ".join("rows ≥ 1" if size is None else str(size) for size in shape)
        raise InputError(f"{name}: should have shape [{expected}], not {list(array.shape)}")
    return array


def _convert_indices(
    name: str, array: Shaped[np.ndarray, " rows"], noun: str, count: int
) -> Int[np.ndarray, " rows"]:
    is_index = (array >= 0) & (array < count) & (array == np.floor(array))
    _require(is_index, name, array, f"the {noun} are 0 to {count - 1}")
    return array.astype(np.int32)


def _convert_finite(name: str, array: Shaped[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    _require(abs(array.astype(float)) <= FLOAT32_MAX, name, array, "values must be finite")
    return array.astype(np.float32)


def _convert_column(name: str, values: Any, row_count: int) -> Shaped[np.ndarray, " rows"]:
    """Return `row_count` values, or one value repeated."""
    is_scalar = np.isscalar(values) or getattr(values, "shape", None) == ()
    return _convert_array(name, np.full(row_count, values) if is_scalar else values, (row_count,))


def _convert_flags(name: str, values: Any, row_count: int) -> Bool[np.ndarray, " rows"]:
    array = _convert_column(name, values, row_count)
    _require((array == 0) | (array == 1), name, array, "values must be true or false")
    return array.astype(bool)


def _convert_probabilities(name: str, values: Any, row_count: int) -> Float[np.ndarray, " rows"]:
    if values is None:
        return np.full(row_count, NO_PROBABILITY, np.float32)
    array = _convert_column(name, values, row_count).astype(float)
    is_valid = (array >= np.finfo(np.float32).tiny) & (array <= 1)
    _require(is_valid, name, array, "a taken action's probability must be in (0, 1]")
    return array.astype(np.float32)


def _require(
    is_valid: Bool[np.ndarray, "*shape"], name: str, array: Shaped[np.ndarray, "*shape"], rule: str
) -> None:
    if not is_valid.all():
        index = np.argwhere(~is_valid)[0].tolist()
        raise InputError(f"{rule}, but {name}{index if array.size > 1 else ''} = {array[*index]}")
