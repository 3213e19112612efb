"""The named σ schedules."""

from typing import Literal, NamedTuple

import jax.numpy as jnp

from jaxsigma.components.runtime import is_number
from jaxsigma.errors import InputError
from jaxsigma.numerics import interpolate
from jaxsigma.schedules.base import DEFAULT_GRID_SIZE, Schedule, ScheduleContext
from jaxsigma.schedules.composite import ComposableSchedule, CompositeSchedule
from jaxsigma.types import DecayRate, Duration, Probability, Scalar, Size, Unit, Whole


class Constant(ComposableSchedule, name="constant"):
    """σ is `value` throughout. A number for `sigma` stands for this."""

    value: Probability = 1.0

    ignores_epsilon = True

    def to_composite(self) -> CompositeSchedule:
        return CompositeSchedule(level=self.value)

    def sigma(self, context: ScheduleContext) -> Scalar:
        return jnp.asarray(self.value, jnp.float32)


def is_constant(schedule: Schedule, value: float) -> bool:
    """Whether `schedule` is known to give `value` throughout."""
    return type(schedule) is Constant and is_number(schedule.value, value)


class Decay(ComposableSchedule, name="decay"):
    """σ is `rate`ᵏ after k episodes, or after k steps if `per` is "step"."""

    rate: DecayRate = 0.95
    per: Unit = "episode"

    ignores_epsilon = True

    def list_unused_settings(self) -> dict[str, str]:
        return {"per": "rate is 1"} if is_number(self.rate, 1) else {}

    def to_composite(self) -> CompositeSchedule:
        return CompositeSchedule().to_runtime(**{f"per_{self.per}": self.rate})


class Count(ComposableSchedule, name="count"):
    """σ is 1 once a state has had more than `threshold` visits, this one included, and else 0.

    Visits are counted `over` the episode or the whole run. On a continuous task, they are visits
    to the cells of a grid with `cells` a dimension.
    """

    threshold: Whole = 5
    over: Literal["episode", "run"] = "episode"
    cells: Size = DEFAULT_GRID_SIZE

    counts_visits = ignores_epsilon = True

    def get_visit_settings(self) -> tuple[int, bool]:
        return self.cells, self.over == "episode"

    def to_composite(self) -> CompositeSchedule:
        return CompositeSchedule(
            threshold=self.threshold,
            resets_each_episode=int(self.over == "episode"),
            cells=self.cells,
        )


class Random(ComposableSchedule, name="random"):
    """σ is 1 with probability `p`, and else 0, drawn at each step."""

    p: Probability = 0.5

    ignores_epsilon = True

    def to_composite(self) -> CompositeSchedule:
        return CompositeSchedule(p=self.p)


class Explore(ComposableSchedule, name="explore"):
    """σ is 0 with probability ε, and else 1, where ε is that of the learner's ε-greedy policy."""

    def to_composite(self) -> CompositeSchedule:
        return CompositeSchedule(epsilon_weight=1.0)


class Linear(Schedule, name="linear"):
    """σ moves linearly from `start` to `stop` over `episodes` or over `steps`, and stays there."""

    start: Probability = 1.0
    stop: Probability = 0.0
    episodes: Duration | None = None
    steps: Duration | None = None

    ignores_epsilon = True

    def validate(self) -> None:
        if (self.episodes is None) == (self.steps is None):
            raise InputError("a linear schedule needs either episodes or steps")

    def sigma(self, context: ScheduleContext) -> Scalar:
        if self.steps is None:
            return interpolate(self.start, self.stop, context.step.clock.episode, self.episodes)
        return interpolate(self.start, self.stop, context.step.clock.step, self.steps)


class ErrorMemory(NamedTuple):
    mean: Scalar
    peak: Scalar


class ErrorRatio(Schedule, name="error_ratio"):
    """σ is the running mean of |δ| over its largest value so far, so it falls as errors shrink.

    Each TD error moves the mean by `rate` of their difference. σ is 1 until an error is nonzero.
    """

    rate: Probability = 0.01

    ignores_epsilon = True

    def create_memory(self) -> ErrorMemory:
        return ErrorMemory(jnp.float32(0), jnp.float32(0))

    def update_memory(self, memory: ErrorMemory, td_error: Scalar) -> ErrorMemory:
        mean = memory.mean + self.rate * (jnp.abs(td_error) - memory.mean)
        return ErrorMemory(mean, jnp.maximum(memory.peak, mean))

    def sigma(self, context: ScheduleContext) -> Scalar:
        mean, peak = context.memory
        return jnp.where(peak > 0, mean / jnp.where(peak > 0, peak, 1), 1.0)
