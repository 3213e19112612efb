"""What a σ schedule provides, and what it can read."""

import abc
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp

from jaxsigma.components.base import Component
from jaxsigma.components.user_code import holds_user_code
from jaxsigma.components.validation import validate_setting
from jaxsigma.envs import Environment, require_bounds
from jaxsigma.numerics import select
from jaxsigma.schedules.visit_counts import VisitCounts
from jaxsigma.step import Step
from jaxsigma.types import PerAction, Probability, Scalar, Tree

DEFAULT_GRID_SIZE = 10


class ScheduleContext(NamedTuple):
    """What a schedule can read on arriving in s′. It receives this as `at`.

    Attributes:
        step: The arrival.
        values: Q(s′, ·), of shape [actions].
        epsilon: The current ε of the learner's ε-greedy policy, or 0 if it has none.
        visits: The visits to s′, with this one, if the schedule sets `counts_visits`.
        td_error: The TD error of the previous transition, or 0 before the first.
        memory: What `update_memory` last returned, or else `create_memory`.
    """

    step: Step
    values: PerAction
    epsilon: Any
    visits: Any
    td_error: Any = None
    memory: Tree = None


class ScheduleState(NamedTuple):
    counts: VisitCounts | None
    td_error: Scalar | None
    memory: Tree


class Schedule(Component):
    """A rule for σ. Define `sigma`, and `create_memory` and `update_memory` to keep state."""

    #: Whether `at.visits` is computed.
    counts_visits: ClassVar[bool] = False

    @classmethod
    def convert_shorthand(cls, value: Any) -> Any:
        """A number stands for a constant σ."""
        if isinstance(value, int | float) or getattr(value, "shape", None) == ():
            return cls.registry["constant"](value=validate_setting(Probability, (), value))
        return value

    @abc.abstractmethod
    def sigma(self, at: ScheduleContext) -> Any:
        """Return σ, a scalar in [0, 1]."""

    def create_memory(self) -> Tree:
        """Return the schedule's own state at the start of a run, as a pytree of arrays."""
        return None

    def update_memory(self, memory: Tree, td_error: Scalar) -> Tree:
        """Return `memory` after a transition with this TD error."""
        return memory

    def get_visit_settings(self) -> tuple[int, Any]:
        """Return the grid size for a continuous task, and whether counts reset each episode."""
        return DEFAULT_GRID_SIZE, True

    def bind(self, env: Environment) -> Schedule:
        """Return the runtime form of this schedule."""
        if self.counts_visits:
            require_bounds(env, "counting visits")
        return self.to_runtime()

    def create_state(self, env: Environment) -> ScheduleState:
        grid_size, _ = self.get_visit_settings()
        counts = VisitCounts.create(env, grid_size) if self.counts_visits else None
        td_error = jnp.float32(0) if holds_user_code(self) else None  # no built-in one reads it
        return ScheduleState(counts, td_error, self.create_memory())

    def compute_sigma(
        self, state: ScheduleState, env: Environment, step: Step, values: PerAction, epsilon: Any
    ) -> tuple[ScheduleState, Scalar]:
        """Count the visit to s′, and return the new state and σ."""
        counts, visits = state.counts, None
        if counts is not None:
            counts, visits = counts.add_visit(env, step, *self.get_visit_settings())
        sigma = self.sigma(ScheduleContext(step, values, epsilon, visits, *state[1:]))
        return state._replace(counts=counts), jnp.asarray(sigma, jnp.float32)

    def record_error(self, state: ScheduleState, step: Step, td_error: Scalar) -> ScheduleState:
        """Return the state after this step's TD error, if there was a transition."""
        kept = None if state.td_error is None else td_error
        updated = kept, self.update_memory(state.memory, td_error)
        return ScheduleState(state.counts, *select(step.moved, updated, state[1:]))
