"""What a metric provides, and what it may look at."""

import abc
from typing import Any, ClassVar, Literal, NamedTuple

from jax import Array
from jaxtyping import Float

from jaxsigma.components.base import Component
from jaxsigma.features.base import Features
from jaxsigma.learners.base import Learner, Setup
from jaxsigma.metrics.returns import Episode
from jaxsigma.random import Noise
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import Tree

#: When a metric is measured: after every step; at every episode's end; at whichever of the two the
#: budget counts; at every point of a curve; after every step, with no curve; or once, at the end.
Timing = Literal["step", "episode", "budget", "point", "run", "end"]
Weighting = Literal["behavior", "uniform"]


class MetricContext(NamedTuple):
    """A run, just after an update. A metric receives this as `now`.

    Attributes:
        task: What is fixed during the run.
        learner: The learner's settings.
        state: The learner's state.
        step: The arrival that it learned from.
        decision: What it returned.
        episode: The episode so far.
        prepared: What the metric's own `prepare` returned.
    """

    task: RunContext
    learner: Learner
    state: Tree
    step: Step
    decision: Decision
    episode: Episode
    prepared: Tree = None

    def values(self) -> Float[Array, "states outputs"]:
        """Return the values of all the states of a finite task, as [states, outputs]."""
        return self.learner.get_values(self.state, self.task)


class Metric(Component):
    """A quantity to record. Define `measure`. A curve holds its mean between two points."""

    timing: ClassVar[Timing] = "step"
    #: The names of its axes, if it is not a single number.
    axes: ClassVar[tuple[str, ...]] = ()
    #: The direction of its scores. `Results.best` refuses a score whose direction is None.
    higher_is_better: ClassVar[bool | None] = None
    needs_weights: ClassVar[bool] = False

    def bind(self, setup: Setup, learner: Learner, weighting: Weighting) -> Metric | None:
        """Return the runtime form of this metric, or None if it does not apply to `learner`."""
        return self.to_runtime()

    def prepare(self, task: RunContext, features: Features, noise: Noise) -> Tree:
        """Return anything that is computed once for each run."""
        return None

    @abc.abstractmethod
    def measure(self, now: MetricContext) -> Any:
        """Return the current value, or None if this learner has no such quantity."""

    def summarize(self, mean: Array) -> Array:
        """Return what is stored, given the mean of the measurements."""
        return mean
