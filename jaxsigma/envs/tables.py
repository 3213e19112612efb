"""A finite MDP as tables."""

from typing import ClassVar, cast

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float

from jaxsigma.envs.base import Environment, Outcome
from jaxsigma.errors import InputError
from jaxsigma.numerics import pick
from jaxsigma.random import Noise
from jaxsigma.types import Index, Numbers, Scalar

#: Reading a row of such a size at once is faster than a binary search's dependent reads.
LINEAR_SEARCH_SIZES = range(5, 17)


class TabularMDP(Environment):
    """A finite MDP in which each state and action has a short list of outcomes.

    Create one with `tabulate`, which validates the arrays.

    Attributes:
        successor: The next state of each outcome, [states, actions, outcomes].
        probability: Each outcome's probability, in the same shape.
        cumulative: The cumulative sum of `probability` over outcomes.
        reward: Each outcome's mean reward.
        terminal: Whether the outcome terminates the episode.
        arrival: 2·successor + terminal, so that one read gives both.
        start: The start distribution, [states].
        start_states: The indices at which `start` is positive.
        start_cumulative: The cumulative sum of `start` over those indices.
        positions: Each state's coordinates in the unit cube, [states, dimensions].
        reward_sd: The standard deviation of normal reward noise, [states, actions], or None.
        available: The mask of available actions, [states, actions], or None if all are.
    """

    is_runtime_only: ClassVar[bool] = True
    is_finite: ClassVar[bool] = True
    default_features = "one_hot"

    successor: Numbers
    probability: Numbers
    cumulative: Numbers
    reward: Numbers
    terminal: Numbers
    arrival: Numbers
    start: Numbers
    start_states: Numbers
    start_cumulative: Numbers
    positions: Numbers
    reward_sd: Numbers = None
    available: Numbers = None

    @property
    def states(self) -> int:
        """The number of states."""
        return self.successor.shape[0]

    @property
    def actions(self) -> int:  # type: ignore[override]
        """The number of actions."""
        return self.successor.shape[1]

    @property
    def dimensions(self) -> int:
        return self.positions.shape[1]

    def bind(self) -> TabularMDP:
        return self

    def reset(self, noise: Noise) -> Index:
        index = _search_sorted(self.start_cumulative, (), noise.uniform("start"))
        return pick(self.start_states, index)

    def step(self, state: Index, action: Index, noise: Noise) -> Outcome:
        index = (
            state,
            action,
            _search_sorted(self.cumulative, (state, action), noise.uniform("outcome")),
        )
        arrival, reward = pick(self.arrival, *index), pick(self.reward, *index)
        if self.reward_sd is not None:
            reward += pick(self.reward_sd, state, action) * noise.normal("reward")
        return Outcome(arrival >> 1, reward, (arrival & 1) == 1)

    def allowed(self, observation: Index) -> Bool[Array, " actions"] | None:
        return None if self.available is None else pick(self.available, observation)

    def position(self, observation: Index) -> Float[Array, " dimensions"]:
        return pick(self.positions, observation)

    def uniform_policy(self) -> Float[np.ndarray, "states actions"]:
        """Return the policy [states, actions] that is uniform over the available actions."""
        mask = np.ones((self.states, self.actions)) if self.available is None else self.available
        return mask / mask.sum(1, keepdims=True)


def find_tables(env: Environment) -> TabularMDP | None:
    """Return the tables of a finite task, or None for a continuous one."""
    return get_tables(env, "") if env.is_finite else None


def get_tables(env: Environment, needed_by: str) -> TabularMDP:
    """Return the tables of a finite task.

    Args:
        env: The task.
        needed_by: What needs the tables, for the error message.

    Raises:
        InputError: If the task is not finite.
    """
    if not env.is_finite:
        cause = "no table of transitions" if env.state_count else "continuous states"
        raise InputError(f"{needed_by} needs a finite task, but {env.name} has {cause}")
    return cast(TabularMDP, env.bind())


def _search_sorted(
    cumulative: Array | np.ndarray, row: tuple[Index, ...], uniform: Scalar
) -> Index:
    """Count the entries of `cumulative[row]` that are at most `uniform`, apart from the last."""
    count, size = jnp.int32(0), cumulative.shape[-1]
    if size in LINEAR_SEARCH_SIZES:
        return jnp.sum(pick(cumulative, *row)[:-1] <= uniform, dtype=jnp.int32)
    while size > 1:
        half = size // 2
        count += jnp.where(pick(cumulative, *row, count + half - 1) <= uniform, half, 0)
        size -= half
    return count
