"""What a σ schedule provides, and what it can read."""

import abc
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp

from jaxsigma.components.base import Component
from jaxsigma.components.validation import validate_setting
from jaxsigma.envs import Environment, require_bounds
from jaxsigma.numerics import select
from jaxsigma.schedules.visit_counts import VisitCounts
from jaxsigma.step import Step
from jaxsigma.types import Flag, Index, Number, PerAction, Probability, Scalar, Tree

DEFAULT_GRID_SIZE = 10


class ScheduleContext(NamedTuple):
    """What a schedule can read in the state s′.

    Attributes:
        step: The time step.
        values: Q(s′, ·), of shape [actions].
        epsilon: The current ε of the learner's ε-greedy policy, or 0 if it has none.
        visits: The visits to s′, with this one, if the schedule sets `counts_visits`.
        td_error: The TD error of the previous transition, or 0 before the first.
        memory: What `update_memory` last returned, or else `create_memory`.
    """

    step: Step
    values: PerAction
    epsilon: Number
    visits: Index | None
    td_error: Scalar | None = None
    memory: Tree = None


class ScheduleState(NamedTuple):
    counts: VisitCounts | None
    td_error: Scalar
    memory: Tree


class Schedule(Component):
    """A rule for σ. Define `sigma`, and `create_memory` and `update_memory` to keep state."""

    #: Whether the context's `visits` is computed.
    counts_visits: ClassVar[bool] = False
    #: Whether `epsilon` is never read. A subclass that defines any method must declare it again.
    ignores_epsilon: ClassVar[bool] = False

    @classmethod
    def convert_shorthand(cls, value: object) -> Any:
        """A number stands for a constant σ."""
        if isinstance(value, int | float) or getattr(value, "shape", None) == ():
            return cls.registry["constant"](value=validate_setting(Probability, (), value))
        return value

    @abc.abstractmethod
    def sigma(self, context: ScheduleContext) -> Number:
        """Return σ, a scalar in [0, 1]."""

    def create_memory(self) -> Tree:
        """Return the schedule's own state at the start of a run, as a pytree of arrays."""
        return None

    def update_memory(self, memory: Tree, td_error: Scalar) -> Tree:
        """Return `memory` after a transition with this TD error."""
        return memory

    def get_visit_settings(self) -> tuple[int, Flag | bool]:
        """Return the grid size for a continuous task, and whether counts reset each episode."""
        return DEFAULT_GRID_SIZE, True

    def bind(self, env: Environment) -> Schedule:
        """Return the runtime form of this schedule."""
        if self.counts_visits:
            require_bounds(env, "counting visits")
        return self.to_runtime()

    def generalize(self, env: Environment) -> Schedule:
        """Return an equivalent of this bound schedule whose program other schedules can share."""
        return self

    def create_state(self, env: Environment) -> ScheduleState:
        grid_size, _ = self.get_visit_settings()
        counts = VisitCounts.create(env, grid_size) if self.counts_visits else None
        return ScheduleState(counts, jnp.float32(0), self.create_memory())

    def compute_sigma(
        self, state: ScheduleState, env: Environment, step: Step, values: PerAction, epsilon: Number
    ) -> tuple[ScheduleState, Scalar]:
        """Count the visit to s′, and return the new state and σ."""
        counts, visits = state.counts, None
        if counts is not None:
            counts, visits = counts.add_visit(env, step, *self.get_visit_settings())
        sigma = self.sigma(
            ScheduleContext(step, values, epsilon, visits, state.td_error, state.memory)
        )
        return state._replace(counts=counts), jnp.asarray(sigma, jnp.float32)

    def record_error(self, state: ScheduleState, step: Step, td_error: Scalar) -> ScheduleState:
        """Return the state after this step's TD error, if there was a transition."""
        updated = td_error, self.update_memory(state.memory, td_error)
        td_error, memory = select(step.moved, updated, (state.td_error, state.memory))
        return ScheduleState(state.counts, td_error, memory)
