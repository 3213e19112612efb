"""Counts of the visits to each state, or to each cell of a grid over a continuous task."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Int

from jaxsigma.envs import Environment
from jaxsigma.errors import InputError
from jaxsigma.features import Aggregation
from jaxsigma.numerics import pick, set_at
from jaxsigma.step import Step
from jaxsigma.types import Flag, Index

MAX_CELL_COUNT = 1_000_000


class VisitCounts(NamedTuple):
    """Counts that reset in constant time: a cell's count is what its entry exceeds `offset` by."""

    entries: Int[Array, " cells"]
    offset: Index

    @classmethod
    def create(cls, env: Environment, grid_size: int) -> VisitCounts:
        count = env.state_count or grid_size**env.dimensions
        if count > MAX_CELL_COUNT:
            raise InputError(
                f"counting visits needs {count:,} cells; the limit is {MAX_CELL_COUNT:,}"
            )
        return cls(jnp.zeros(count, jnp.int32), jnp.int32(0))

    def add_visit(
        self, env: Environment, step: Step, grid_size: int, resets_each_episode: Flag | bool
    ) -> tuple[VisitCounts, Index]:
        """Count this step's state. Return the new counts, and the visits to its state."""
        cell = step.observation
        if env.state_count is None:
            cell = Aggregation(groups=grid_size).active(env.position(cell))[0]
        # No entry can exceed the number of visits so far, so that offset resets them all.
        visit_count = step.clock.step + step.clock.episode
        offset = jnp.where(step.first & resets_each_episode, visit_count, self.offset)
        entry = jnp.maximum(pick(self.entries, cell), offset) + (step.first | step.moved)
        return VisitCounts(set_at(self.entries, cell, entry), offset), entry - offset
