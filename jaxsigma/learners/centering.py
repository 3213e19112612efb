"""Reward centering for discounted control."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxsigma.components.runtime import is_number
from jaxsigma.errors import InputError
from jaxsigma.learners.base import Setup
from jaxsigma.learners.q_sigma import QSigma, QSigmaState
from jaxsigma.learners.termination import require_continuing
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import NonNegative, Scalar
from jaxsigma.value_functions.base import Parameters


class CenteredState(NamedTuple):
    inner: QSigmaState
    #: R̄.
    average_reward: Scalar
    #: o, the total weight of the errors in R̄, which rises from 0 to 1.
    total_weight: Scalar


class CenteredQSigma(QSigma, name="centered_q_sigma"):
    """Q(σ, λ) with value-based reward centering (Naik et al. 2024), for continuing tasks.

    δ = r − R̄ + γ·Σₓ ω(x)·Q(s′, x) − Q(s, a);  R̄ ← R̄ + η·α·δ

    The weights hold the centered values, which are the discounted ones less R̄/(1 − γ), so `gamma`
    must be below 1. Recorded `values` have that added back. R̄ is `info.average_reward`.

    Attributes:
        eta: η. At 0 this is `q_sigma`.
        unbiased: Whether to remove the effect of R̄'s initial 0. Its step size is then η·α/o, with
            o ← o + η·α·(1 − o) from 0, and the weights' δ uses the new R̄.
    """

    eta: NonNegative = 0.0625
    unbiased: bool = True

    adds_only_features = reads_only_roles = True
    has_only_weights = False
    list_unused_settings = QSigma.list_unused_settings

    def bind(self, setup: Setup) -> Self:
        if is_number(setup.gamma, 1):
            raise InputError(
                f"{self.name} needs gamma < 1, not 1: set gamma, or use differential_q_sigma"
            )
        require_continuing(setup.env, self.name)
        return super().bind(setup)

    def init(self, task: RunContext, step: Step) -> CenteredState:  # type: ignore[override]
        return CenteredState(super().init(task, step), jnp.float32(0), jnp.float32(0))

    def step(  # type: ignore[override]
        self, state: CenteredState, task: RunContext, step: Step
    ) -> tuple[CenteredState, Decision]:
        inner, average_reward, total_weight = state

        def learn(average_reward: Scalar) -> tuple[QSigmaState, Decision]:
            reward = jnp.where(step.moved, step.reward - average_reward, 0)
            return QSigma.step(self, inner, task, step._replace(reward=reward))

        updated, decision = learn(average_reward)
        step_size = jnp.where(step.moved, self.eta * self.step_size(step), 0)
        if self.unbiased:
            total_weight += step_size * (1 - total_weight)
            step_size /= jnp.where(total_weight > 0, total_weight, 1)
        assert decision.td_error is not None
        average_reward += step_size * decision.td_error
        if self.unbiased:  # of the first call, only δ is then used and compiled
            updated, decision = learn(average_reward)
        info = (decision.info or {}) | {"average_reward": average_reward}
        return CenteredState(updated, average_reward, total_weight), decision._replace(info=info)

    def function(self, state: CenteredState, task: RunContext) -> Parameters:  # type: ignore[override]
        return state.inner.q.w

    def get_trace(self, state: CenteredState) -> Parameters | None:  # type: ignore[override]
        return state.inner.q.e

    def get_values(self, state: CenteredState, task: RunContext) -> Float[Array, "states outputs"]:  # type: ignore[override]
        return super().get_values(state, task) + state.average_reward / (1 - task.gamma)  # type: ignore[arg-type]
