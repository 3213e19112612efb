"""Metrics that are read off the run itself."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxsigma.envs import get_tables
from jaxsigma.learners.base import Learner, Setup
from jaxsigma.metrics.base import Metric, MetricContext, Timing, Weighting
from jaxsigma.numerics import create_one_hot
from jaxsigma.types import Scalar, Whole


class EpisodeReturn(Metric, name="episode_return"):
    """The undiscounted return of each episode."""

    timing: ClassVar[Timing] = "episode"
    higher_is_better: ClassVar[bool | None] = True

    def measure(self, now: MetricContext) -> Scalar:
        return now.episode.rewards.value


class EpisodeLength(EpisodeReturn, name="episode_length"):
    """The steps of each episode."""

    higher_is_better: ClassVar[bool | None] = False

    def measure(self, now: MetricContext) -> Scalar:
        return jnp.float32(now.episode.length)


class Reward(Metric, name="reward"):
    """The reward per step. It is always recorded where episodes cannot end."""

    higher_is_better: ClassVar[bool | None] = True

    def measure(self, now: MetricContext) -> Scalar:
        return now.step.reward


class SigmaUsed(Metric, name="sigma_used"):
    """The mean σ."""

    def measure(self, now: MetricContext) -> Scalar | None:
        return now.decision.sigma


class TDError(Metric, name="td_error"):
    """The mean size of the TD error."""

    higher_is_better: ClassVar[bool | None] = False

    def measure(self, now: MetricContext) -> Scalar | None:
        return None if now.decision.td_error is None else jnp.abs(now.decision.td_error)


class Weights(Metric, name="weights"):
    """The final weights."""

    timing: ClassVar[Timing] = "end"
    axes: ClassVar[tuple[str, ...]] = ("output", "feature")
    needs_weights: ClassVar[bool] = True

    def measure(self, now: MetricContext) -> Float[Array, "outputs features"]:
        return now.learner.get_weights(now.state, now.task)


class WeightHistory(Weights, name="weight_history"):
    """The weights at each point of the curves."""

    timing: ClassVar[Timing] = "point"


class FiniteMetric(Metric):
    """A metric that only a finite task has."""

    def bind(self, setup: Setup, learner: Learner, weighting: Weighting) -> Metric | None:
        get_tables(setup.env, f"recording {self.name}")
        return self


class Values(FiniteMetric, name="values"):
    """The final value of each state, or of each state and action."""

    timing: ClassVar[Timing] = "end"
    axes: ClassVar[tuple[str, ...]] = ("state", "output")

    def measure(self, now: MetricContext) -> Float[Array, "states outputs"]:
        return now.values()


class SigmaByState(FiniteMetric, name="sigma_by_state"):
    """The mean σ on arriving in each state, over the whole run."""

    timing: ClassVar[Timing] = "run"
    axes: ClassVar[tuple[str, ...]] = ("state",)

    def measure(self, now: MetricContext) -> Float[Array, "2 states"] | None:
        if now.decision.sigma is None:
            return None
        here = create_one_hot(now.step.observation, get_tables(now.task.env, self.name).states)
        return jnp.stack([now.decision.sigma * here, here])

    def summarize(self, mean: Float[Array, "2 states"]) -> Float[Array, " states"]:
        return mean[0] / mean[1]


class FirstAction(EpisodeReturn, name="first_action"):
    """How often an episode's first action is `action`."""

    action: Whole = 0

    higher_is_better: ClassVar[bool | None] = None

    def measure(self, now: MetricContext) -> Scalar:
        return jnp.float32(now.episode.first_action == self.action)
