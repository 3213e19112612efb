"""The k-armed bandit."""

import math

import jax.numpy as jnp
from jax import lax

from jaxsigma.components.fields import derived
from jaxsigma.components.runtime import is_number
from jaxsigma.envs.base import Environment, Outcome
from jaxsigma.numerics import pick
from jaxsigma.random import Noise
from jaxsigma.types import Index, NonNegative, PerAction, Real, Size


class Bandit(Environment, name="bandit"):
    """Arms with normal rewards, whose means q* are drawn for each run (section 2.3).

    A step is one pull, and no episode ends, so give a budget of `steps`. The state is q*, of
    shape [arms], and the observation is always 0.

    Attributes:
        arms: The number of actions.
        mean: The mean of the normal distribution of the initial q*.
        drift: The standard deviation of the normal increment of each q* after each step.
        initial_sd: The standard deviation of the initial q*. The default is 1, or 0 if `drift` is
            positive, as in Exercise 2.5.
        reward_sd: The standard deviation of a reward.
    """

    arms: Size = 10
    mean: Real = 0.0
    drift: NonNegative = 0.0
    initial_sd: NonNegative | None = None
    reward_sd: NonNegative = 1.0
    may_drift: bool = derived(True)

    state_count, is_continuing = 1, True

    @property
    def actions(self) -> int:  # type: ignore[override]
        return self.arms

    def bind(self) -> Environment:
        """Stationary arms get a program that draws no increments."""
        is_stationary = self.may_drift and is_number(self.drift, 0)
        return self.to_runtime(may_drift=False) if is_stationary else self

    def reset(self, noise: Noise) -> PerAction:
        sd = jnp.float32(self.drift == 0) if self.initial_sd is None else self.initial_sd
        # A loop compiles faster than one draw of shape [arms], which is unrolled.
        deviations = lax.map(lambda arm: noise.fold_in(arm).normal("mean"), jnp.arange(self.arms))
        return self.mean + sd * deviations

    def reset_episode(self, state: PerAction, noise: Noise) -> PerAction:
        return state

    def step(self, state: PerAction, action: Index, noise: Noise) -> Outcome:
        # The inverse of the normal distribution function is cheaper than `noise.normal`.
        deviation = math.sqrt(2) * lax.erf_inv(2 * noise.uniform("outcome") - 1 + 2.0**-24)
        reward = pick(state, action) + self.reward_sd * deviation
        if self.may_drift:
            state += self.drift * noise.normal("drift", (self.arms,))
        return Outcome(state, reward, terminal=False)

    def observe(self, state: PerAction) -> Index:
        return jnp.int32(0)
