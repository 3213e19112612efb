"""A prediction learner's estimate of the expected return."""

from typing import ClassVar

import jax.numpy as jnp

from jaxsigma.envs import get_tables
from jaxsigma.learners.base import Learner, Setup
from jaxsigma.metrics.base import Metric, MetricContext, Timing, Weighting
from jaxsigma.numerics import pick
from jaxsigma.types import Scalar


class StartValue(Metric, name="start_value"):
    """The learned state values of a finite task, averaged over its start distribution."""

    timing: ClassVar[Timing] = "point"

    def bind(self, setup: Setup, learner: Learner, weighting: Weighting) -> Metric | None:
        tables = get_tables(setup.env, f"recording {self.name}")
        return self if learner.count_outputs(tables) == 1 else None

    def measure(self, context: MetricContext) -> Scalar:
        tables = get_tables(context.task.env, self.name)
        states = tables.start_states
        return jnp.sum(pick(tables.start, states) * pick(context.values(), states, 0))
