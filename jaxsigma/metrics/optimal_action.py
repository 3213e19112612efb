"""How often a learner takes an optimal action."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np

from jaxsigma import exact
from jaxsigma.components.fields import derived
from jaxsigma.envs.bandit import Bandit
from jaxsigma.errors import InputError
from jaxsigma.features import Features
from jaxsigma.learners.base import Learner, Setup
from jaxsigma.metrics.base import Metric, MetricContext, Weighting
from jaxsigma.numerics import find_best, pick
from jaxsigma.random import Noise
from jaxsigma.step import RunContext
from jaxsigma.types import Numbers, PerAction, Scalar

#: Exact action values that differ by less than this, absolutely or relatively, are tied.
TIE_TOLERANCE = 1e-9


class OptimalAction(Metric, name="optimal_action"):
    """The fraction of actions that were optimal when taken, on a bandit or a finite task."""

    #: A finite task's mask [states, actions] of optimal actions.
    is_optimal: Numbers = derived()

    higher_is_better: ClassVar[bool | None] = True

    def bind(self, setup: Setup, learner: Learner, weighting: Weighting) -> Metric | None:
        if isinstance(setup.env, Bandit):
            return self
        if not setup.env.is_finite:
            raise InputError(
                f"recording {self.name} needs a bandit or a finite task, not {setup.env.name}"
            )
        if learner.is_differential:
            raise InputError(
                f"{self.name} ranks actions by return, which {learner.name} does not maximize"
            )
        env, gamma = setup.env, float(setup.gamma)
        q = exact.action_values(env, exact.optimal_values(env, gamma), gamma)
        best = q.max(1, keepdims=True)
        if not np.isfinite(best[exact.reachable(env)]).all():
            raise InputError(f"recording {self.name} needs finite optimal values: set gamma < 1")
        return self.to_runtime(is_optimal=np.isclose(q, best, TIE_TOLERANCE, TIE_TOLERANCE))

    def prepare(
        self, task: RunContext, features: Features, noise: Noise
    ) -> tuple[Scalar, PerAction]:
        """Whether the last action was optimal, and which of the next ones are."""
        return jnp.float32(0), jnp.zeros(task.env.actions, jnp.float32)

    def accumulate(self, context: MetricContext) -> tuple[Scalar, PerAction]:
        was_optimal = pick(context.prepared[1], context.action)
        if self.is_optimal is None:
            return was_optimal, find_best(context.env_state)
        return was_optimal, jnp.float32(pick(self.is_optimal, context.env_state))

    def measure(self, context: MetricContext) -> Scalar:
        return context.prepared[0]
