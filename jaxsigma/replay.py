"""A replay buffer, and a target network over its transitions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Float, Int

from jaxsigma.numerics import create_rows, pick
from jaxsigma.step import RunContext
from jaxsigma.types import Flag, Index, Observation, Tree
from jaxsigma.value_functions.base import Parameters

#: The target values of a whole buffer are computed this many at a time, to stay in the cache.
REFRESH_BATCH_SIZE = 64


class Transition(NamedTuple):
    """s, a, r and s′, with what the learner chose at s′. In a buffer, each has a leading axis."""

    observation: Observation
    action: Array
    reward: Array
    discount: Array
    is_last: Array
    next_observation: Observation
    next_action: Array
    #: The probability that `next_action` was taken with.
    next_probability: Array
    next_sigma: Array


class ReplayBuffer(NamedTuple):
    """A ring buffer of the latest transitions, in order."""

    rows: Transition
    added_count: Index

    @classmethod
    def create(cls, example: Transition, capacity: int) -> ReplayBuffer:
        return cls(create_rows(example, capacity), jnp.int32(0))

    @property
    def capacity(self) -> int:
        return len(self.rows.action)

    def get_rows(self, indices: Int[Array, "*batch"]) -> Transition:
        return jax.tree.map(lambda column: pick(column, indices), self.rows)

    def add(self, transition: Transition, applies: Flag) -> ReplayBuffer:
        return ReplayBuffer(
            self.write_next(self.rows, transition, applies), self.added_count + applies
        )

    def write_next(self, columns: Tree, values: Tree, applies: Flag) -> Tree:
        """Write `values` at the index of the next transition. Unless `applies`, drop the write."""
        index = jnp.where(applies, self.added_count % self.capacity, self.capacity)
        return jax.tree.map(lambda c, v: c.at[index].set(v, mode="drop"), columns, values)

    def sample_windows(
        self, uniforms: Float[Array, " batch"], length: int
    ) -> tuple[Int[Array, "batch length"], Bool[Array, "batch length"]]:
        """Draw windows of consecutive transitions, each starting at a uniformly chosen one.

        Returns:
            The indices of the rows, and whether each belongs to its window. A window stops at an
            episode's last transition, and at the newest one.
        """
        size = jnp.minimum(self.added_count, self.capacity)
        age = jnp.minimum((uniforms * size).astype(jnp.int32), size - 1)
        numbers = (self.added_count - 1 - age)[:, None] + jnp.arange(length)
        indices = numbers % self.capacity
        is_last = pick(self.rows.is_last, indices).astype(jnp.int32)
        is_same_episode = jnp.cumsum(is_last, 1) == is_last
        return indices, is_same_episode & (numbers < self.added_count)


class TargetNetwork(NamedTuple):
    """A copy of the parameters, and optionally its values at the s′ of every buffered transition.

    The values change only when the copy does, so storing them saves evaluations if the updates
    between two copies read more rows than the buffer has.
    """

    w: Parameters
    cache: Float[Array, "capacity actions"] | None

    @classmethod
    def create(cls, w: Parameters, task: RunContext, cache_size: int) -> TargetNetwork:
        return cls(
            w, jnp.zeros((cache_size, task.env.actions), jnp.float32) if cache_size else None
        )

    def add(
        self, task: RunContext, buffer: ReplayBuffer, transition: Transition, applies: Flag
    ) -> TargetNetwork:
        """Prepare for a transition that is about to be added to `buffer`."""
        if self.cache is None:
            return self
        values = evaluate_batch(task, self.w, transition.next_observation, 0)
        return TargetNetwork(self.w, buffer.write_next(self.cache, values, applies))

    def copy_from(self, w: Parameters, task: RunContext, buffer: ReplayBuffer) -> TargetNetwork:
        if self.cache is None:
            return TargetNetwork(w, None)
        observations = buffer.rows.next_observation
        cache = lax.map(
            lambda row: evaluate_batch(task, w, row, 0), observations, batch_size=REFRESH_BATCH_SIZE
        )
        return TargetNetwork(w, cache)

    def predict_next(
        self, task: RunContext, buffer: ReplayBuffer, indices: Int[Array, "batch length"]
    ) -> Float[Array, "batch length actions"]:
        """Return the values at the s′ of these rows."""
        if self.cache is not None:
            return pick(self.cache, indices)
        return evaluate_batch(task, self.w, buffer.get_rows(indices).next_observation, 2)


def evaluate_batch(
    task: RunContext, w: Parameters, observations: Observation, axis_count: int
) -> Array:
    """Return the action values of observations that have `axis_count` leading axes."""

    def evaluate(observation: Observation) -> Array:
        return task.basis.read(w, task.encode(observation))

    if axis_count == 0:
        return evaluate(observations)
    rows = jax.tree.map(lambda leaf: lax.collapse(leaf, 0, axis_count), observations)
    batch_shape = jax.tree.leaves(observations)[0].shape[:axis_count]
    return jax.vmap(evaluate)(rows).reshape(*batch_shape, -1)
