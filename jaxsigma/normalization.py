"""Running normalization of a network's inputs and of rewards (Elsayed et al. 2024)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from jaxsigma.numerics import CompensatedSum, select
from jaxsigma.step import RunContext, Step
from jaxsigma.types import Flag, Index

VARIANCE_FLOOR = 1e-8


class RunningMoments(NamedTuple):
    """A mean and a variance by Welford's method, whose increments plain float32 would round off."""

    sample_count: Index
    mean: CompensatedSum
    variance: CompensatedSum

    @classmethod
    def create(cls, *shape: int) -> RunningMoments:
        return cls(jnp.int32(0), CompensatedSum.create(shape), CompensatedSum.create(shape))

    def add_sample(self, sample: Float[Array, "..."], applies: Flag) -> RunningMoments:
        count, deviation = self.sample_count + 1, sample - self.mean.high - self.mean.low
        weight = 1 / count.astype(jnp.float32)
        mean = self.mean.add_exactly(weight * deviation)
        excess = (1 - weight) * deviation**2 - self.variance.high
        variance = self.variance.add_exactly(weight * excess)
        return select(applies, RunningMoments(count, mean, variance), self)

    @property
    def scale(self) -> Float[Array, "..."]:
        """1 over the deviation, or 1 while the samples have not varied."""
        variance = self.variance.high
        return jnp.where(variance > 0, lax.rsqrt(variance + VARIANCE_FLOOR), 1.0)


class Normalizer(NamedTuple):
    """One run's statistics. Those of a normalization that is off are None."""

    inputs: RunningMoments | None = None
    #: The moments of u ← γ·u + r, and u itself.
    returns: RunningMoments | None = None
    discounted_sum: CompensatedSum | None = None

    @classmethod
    def create(cls, task: RunContext, for_inputs: bool, for_rewards: bool) -> Normalizer:
        inputs = RunningMoments.create(task.basis.size) if for_inputs else None
        rewards = (RunningMoments.create(), CompensatedSum.create()) if for_rewards else ()
        return cls(inputs, *rewards)

    def add_step(self, task: RunContext, step: Step) -> Normalizer:
        inputs, returns, total = self
        if inputs is not None:
            vector = task.basis.get_vector(task.encode(step.observation))
            inputs = inputs.add_sample(vector, step.first | step.moved)
        if returns is not None and total is not None:
            total = CompensatedSum(task.gamma * total.high, task.gamma * total.low)
            total = select(step.first, CompensatedSum.create(), total.add_exactly(step.reward))
            returns = returns.add_sample(total.high, step.moved)
        return Normalizer(inputs, returns, total)

    def adapt_context(self, task: RunContext) -> RunContext:
        """Return `task` with a network that standardizes its input."""
        if self.inputs is None:
            return task
        basis = task.basis.replace(offset=self.inputs.mean.high, scale=self.inputs.scale)
        return task._replace(basis=basis)

    def adapt_step(self, step: Step) -> Step:
        if self.returns is None:
            return step
        return step._replace(reward=step.reward * self.returns.scale)
