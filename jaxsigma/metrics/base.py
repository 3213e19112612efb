"""What a metric provides, and what it may look at."""

import abc
from typing import ClassVar, Literal, NamedTuple

from jax import Array
from jaxtyping import ArrayLike, Float

from jaxsigma.components.base import Component
from jaxsigma.features.base import Features
from jaxsigma.learners.base import Learner, Setup
from jaxsigma.random import Noise
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.stepper import Episode
from jaxsigma.types import Index, Tree

#: When a metric is measured: after every step; at every episode's end; at whichever of the two the
#: budget counts; at every point of a curve; after every step, with no curve; or once, at the end.
Timing = Literal["step", "episode", "budget", "point", "run", "end"]
Weighting = Literal["behavior", "uniform"]


class MetricContext(NamedTuple):
    """A run, just after an update.

    Attributes:
        task: What is fixed during the run.
        learner: The learner's settings.
        state: The learner's state.
        step: The time step that it learned from.
        decision: What it returned.
        episode: The episode so far.
        env_state: The environment's state that the step reached, before any reset.
        action: The action that led to that state.
        prepared: What the metric's own `prepare` returned, or after that its `accumulate`.
    """

    task: RunContext
    learner: Learner
    state: Tree
    step: Step
    decision: Decision
    episode: Episode
    env_state: Tree
    action: Index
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
    #: Whether a measurement of NaN after a step is left out of the mean.
    skips_nan: ClassVar[bool] = False

    @classmethod
    def convert_shorthand(cls, value: object) -> object:
        """The text "info.NAME" stands for one of a learner's own scalars."""
        if isinstance(value, str) and value.strip().lower().startswith("info."):
            return {"name": "info", "key": value.strip()[len("info.") :]}
        return value

    @property
    def output_name(self) -> str:
        """The name of its curve, and of its scores after `mean_` and `final_`."""
        return self.name

    def bind(self, setup: Setup, learner: Learner, weighting: Weighting) -> Metric | None:
        """Return the runtime form of this metric, or None if it does not apply to `learner`."""
        return self.to_runtime()

    def prepare(self, task: RunContext, features: Features, noise: Noise) -> Tree:
        """Return anything that is computed once for each run."""
        return None

    def accumulate(self, context: MetricContext) -> Tree:
        """Return `context.prepared` after an iteration, for a metric that keeps state."""
        return context.prepared

    @abc.abstractmethod
    def measure(self, context: MetricContext) -> ArrayLike | None:
        """Return the current value, or None if this learner has no such quantity."""

    def summarize(self, mean: Array) -> Array:
        """Return what is stored, given the mean of the measurements."""
        return mean
