"""Metrics that are read off the run itself."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxsigma.envs import get_state_count
from jaxsigma.errors import InputError
from jaxsigma.features import Features
from jaxsigma.learners.base import Learner, Setup
from jaxsigma.metrics.base import Metric, MetricContext, Timing, Weighting
from jaxsigma.numerics import create_one_hot
from jaxsigma.random import Noise
from jaxsigma.step import RunContext
from jaxsigma.types import Scalar, Whole


class EpisodeReturn(Metric, name="episode_return"):
    """The undiscounted return of each episode."""

    timing: ClassVar[Timing] = "episode"
    higher_is_better: ClassVar[bool | None] = True

    def measure(self, context: MetricContext) -> Scalar:
        return context.episode.rewards.value


class EpisodeLength(EpisodeReturn, name="episode_length"):
    """The steps of each episode."""

    higher_is_better: ClassVar[bool | None] = False

    def measure(self, context: MetricContext) -> Scalar:
        return jnp.float32(context.episode.length)


class DiscountedReturn(EpisodeReturn, name="discounted_return"):
    """The return of each episode, discounted by the experiment's γ."""

    def prepare(self, task: RunContext, features: Features, noise: Noise) -> tuple[Scalar, Scalar]:
        return jnp.float32(0), jnp.float32(1)

    def accumulate(self, context: MetricContext) -> tuple[Scalar, Scalar]:
        (total, weight), step = context.prepared, context.step
        total, weight = total + weight * step.reward, weight * step.discount
        return jnp.where(step.first, 0, total), jnp.where(step.first, 1, weight)

    def measure(self, context: MetricContext) -> Scalar:
        return context.prepared[0]


class Info(Metric, name="info"):
    """The scalar `key` of a learner's `Decision.info`. "info.KEY" in `record` stands for this."""

    key: str

    skips_nan: ClassVar[bool] = True

    @property
    def output_name(self) -> str:
        return self.key

    def validate(self) -> None:
        if not self.key.isidentifier():
            raise InputError(f"info.{self.key}: a name must be letters, digits and underscores")

    def measure(self, context: MetricContext) -> Array | None:
        return (context.decision.info or {}).get(self.key)


class Reward(Metric, name="reward"):
    """The reward per step. It is always recorded where episodes may never end."""

    higher_is_better: ClassVar[bool | None] = True

    def measure(self, context: MetricContext) -> Scalar:
        return context.step.reward


class SigmaUsed(Metric, name="sigma_used"):
    """The mean σ."""

    def measure(self, context: MetricContext) -> Scalar | None:
        return context.decision.sigma


class TDError(Metric, name="td_error"):
    """The mean size of the TD error."""

    higher_is_better: ClassVar[bool | None] = False

    def measure(self, context: MetricContext) -> Scalar | None:
        return None if context.decision.td_error is None else jnp.abs(context.decision.td_error)


class Weights(Metric, name="weights"):
    """The final weights."""

    timing: ClassVar[Timing] = "end"
    axes: ClassVar[tuple[str, ...]] = ("output", "feature")
    needs_weights: ClassVar[bool] = True

    def measure(self, context: MetricContext) -> Float[Array, "outputs features"]:
        return context.learner.get_weights(context.state, context.task)


class WeightHistory(Weights, name="weight_history"):
    """The weights at each point of the curves."""

    timing: ClassVar[Timing] = "point"


class FiniteMetric(Metric):
    """A metric that only a task with a `state_count` has."""

    def bind(self, setup: Setup, learner: Learner, weighting: Weighting) -> Metric | None:
        get_state_count(setup.env, f"recording {self.name}")
        return self


class Values(FiniteMetric, name="values"):
    """The final value of each state, or of each state and action."""

    timing: ClassVar[Timing] = "end"
    axes: ClassVar[tuple[str, ...]] = ("state", "output")

    def measure(self, context: MetricContext) -> Float[Array, "states outputs"]:
        return context.values()


class SigmaByState(FiniteMetric, name="sigma_by_state"):
    """The mean σ on arriving in each state, over the whole run."""

    timing: ClassVar[Timing] = "run"
    axes: ClassVar[tuple[str, ...]] = ("state",)

    def measure(self, context: MetricContext) -> Float[Array, "2 states"] | None:
        if context.decision.sigma is None:
            return None
        here = create_one_hot(
            context.step.observation, get_state_count(context.task.env, self.name)
        )
        return jnp.stack([context.decision.sigma * here, here])

    def summarize(self, mean: Float[Array, "2 states"]) -> Float[Array, " states"]:
        return mean[0] / mean[1]


class FirstAction(EpisodeReturn, name="first_action"):
    """How often an episode's first action is `action`."""

    action: Whole = 0

    higher_is_better: ClassVar[bool | None] = None

    def bind(self, setup: Setup, learner: Learner, weighting: Weighting) -> Metric | None:
        if self.action >= (count := setup.env.bind().actions):
            raise InputError(f"first_action: the actions are 0 to {count - 1}, not {self.action}")
        return self

    def measure(self, context: MetricContext) -> Scalar:
        return jnp.float32(context.episode.first_action == self.action)
