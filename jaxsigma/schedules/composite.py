"""The paper's schedules in one form, so that a sweep over them compiles one program."""

import abc
from typing import ClassVar

import jax.numpy as jnp
from jax import lax

from jaxsigma.components.capabilities import is_declared
from jaxsigma.envs import Environment
from jaxsigma.schedules.base import DEFAULT_GRID_SIZE, Schedule, ScheduleContext
from jaxsigma.types import DecayRate, Flag, Scalar, Size


class CompositeSchedule(Schedule):
    """σ = level · decay · [visits > threshold] · Bernoulli(p − epsilon_weight·ε).

    Each schedule sets one factor, and leaves the others at 1.
    """

    level: float = 1.0
    per_episode: DecayRate = 1.0
    per_step: DecayRate = 1.0
    threshold: int = -1
    resets_each_episode: int = 1
    p: float = 1.0
    epsilon_weight: float = 0.0
    cells: Size = DEFAULT_GRID_SIZE
    keeps_counts: bool = True

    is_runtime_only: ClassVar[bool] = True

    @property
    def counts_visits(self) -> bool:  # type: ignore[override]
        return self.keeps_counts

    def sigma(self, context: ScheduleContext) -> Scalar:
        episodes, steps = context.step.clock
        probability = self.p - self.epsilon_weight * context.epsilon
        is_sampled = lax.cond(
            (self.p < 1) | (self.epsilon_weight != 0),
            lambda: context.step.noise.uniform("sigma") < probability,
            lambda: True,
        )
        decayed = self.level * self.per_episode**episodes * self.per_step**steps
        is_above_threshold = True if context.visits is None else context.visits > self.threshold
        return jnp.where(is_sampled & is_above_threshold, decayed, 0.0)

    def get_visit_settings(self) -> tuple[int, Flag | bool]:
        return self.cells, self.resets_each_episode == 1

    def bind(self, env: Environment) -> Schedule:
        is_unread = isinstance(self.threshold, int) and self.threshold < 0
        # A finite task's counts are cheap, so they are kept to share a program with `Count`.
        if is_unread and env.state_count is None:
            return self.to_runtime(keeps_counts=False)
        return super().bind(env)


class ComposableSchedule(Schedule):
    """A schedule that runs as a `CompositeSchedule`, unless a subclass defines any method."""

    @abc.abstractmethod
    def to_composite(self) -> CompositeSchedule: ...

    def sigma(self, context: ScheduleContext) -> Scalar:
        return self.to_composite().to_runtime().sigma(context)

    def generalize(self, env: Environment) -> Schedule:
        return self.to_composite().bind(env) if is_declared(self, "to_composite") else self
