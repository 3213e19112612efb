"""Running normalization of a network's inputs and of rewards (Elsayed et al. 2024)."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from jaxsigma.numerics import select
from jaxsigma.step import RunContext, Step
from jaxsigma.types import Flag, Index, Scalar

VARIANCE_FLOOR = 1e-8


class RunningMoments(NamedTuple):
    """A mean and a variance, by Welford's method."""

    sample_count: Index
    mean: Float[Array, "..."]
    variance: Float[Array, "..."]

    @classmethod
    def create(cls, *shape: int) -> RunningMoments:
        zeros = jnp.zeros(shape, jnp.float32)
        return cls(jnp.int32(0), zeros, zeros)

    def add_sample(self, sample: Float[Array, "..."], applies: Flag) -> RunningMoments:
        count, deviation = self.sample_count + 1, sample - self.mean
        weight = 1 / count.astype(jnp.float32)
        variance = (1 - weight) * (self.variance + weight * deviation**2)
        return select(
            applies, RunningMoments(count, self.mean + weight * deviation, variance), self
        )

    @property
    def scale(self) -> Float[Array, "..."]:
        """1 over the deviation, or 1 while the samples have not varied."""
        has_varied = self.variance > 0
        return jnp.where(has_varied, lax.rsqrt(self.variance + VARIANCE_FLOOR), 1.0)


class Normalizer(NamedTuple):
    """One run's statistics. Those of a normalization that is off are None."""

    inputs: RunningMoments | None = None
    #: The moments of u ← γ·u + r, and u itself.
    returns: RunningMoments | None = None
    discounted_sum: Scalar | None = None

    @classmethod
    def create(cls, task: RunContext, for_inputs: bool, for_rewards: bool) -> Normalizer:
        inputs = RunningMoments.create(task.basis.size) if for_inputs else None
        return cls(inputs, RunningMoments.create(), jnp.float32(0)) if for_rewards else cls(inputs)

    def add_step(self, task: RunContext, step: Step) -> Normalizer:
        inputs, returns = self.inputs, self.returns
        total: Any = self.discounted_sum
        if inputs is not None:
            vector = task.basis.get_vector(task.encode(step.observation))
            inputs = inputs.add_sample(vector, step.first | step.moved)
        if returns is not None:
            total = jnp.where(step.first, 0, task.gamma * total + step.reward)
            returns = returns.add_sample(total, step.moved)
        return Normalizer(inputs, returns, total)

    def adapt_context(self, task: RunContext) -> RunContext:
        """Return `task` with a network that standardizes its input."""
        if self.inputs is None:
            return task
        basis = task.basis.replace(offset=self.inputs.mean, scale=self.inputs.scale)
        return task._replace(basis=basis)

    def adapt_step(self, step: Step) -> Step:
        if self.returns is None:
            return step
        return step._replace(reward=step.reward * self.returns.scale)
