"""Semi-gradient and emphatic TD(λ)."""

from typing import NamedTuple, Self

import jax.numpy as jnp

from jaxsigma import targets
from jaxsigma.components.fields import derived
from jaxsigma.learners.base import Setup, needs_trace
from jaxsigma.learners.prediction import Prediction, WeightedVisit
from jaxsigma.learners.semi_gradient import SemiGradient
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import Number, Probability, Scalar
from jaxsigma.value_functions.base import Parameters, TDUpdate, ValueFunction


class TDState(NamedTuple):
    v: ValueFunction
    previous: WeightedVisit
    decay: Scalar
    #: F, the follow-on trace of the previous state.
    follow_on: Scalar


class TD(Prediction[TDState], SemiGradient[TDState], name="td"):
    """Semi-gradient TD(λ), importance-sampled if the policies differ (sections 12.2 and 12.9).

    δ = r + γ·V(s′) − V(s);  z ← ρ·(γλz + ∇V(s));  w ← w + α·δ·z
    """

    lambda_: Probability = 0.0
    has_trace: bool = derived(False)

    adds_only_features = follows_policy = has_only_weights = True
    list_unused_settings = SemiGradient.list_unused_settings

    def init(self, task: RunContext, step: Step) -> TDState:
        w = self.create_parameters(task, step.noise)
        v = self.create_value_function(task, w, self.has_trace)
        previous = WeightedVisit.create_placeholder(task, step)
        return TDState(v, previous, jnp.float32(0), jnp.float32(1))

    def step(self, state: TDState, task: RunContext, step: Step) -> tuple[TDState, Decision]:
        v, (x, _, rho), decay, follow_on = state
        visit = self.sample_visit(task, step)
        next_value = v.predict_one(task.basis, visit.x)
        target = targets.compute_td_target(step.reward, step.discount, next_value)
        delta = step.error(target, v.predict_one(task.basis, x))
        alpha, weight = self.step_size(step), rho * self.compute_emphasis(follow_on)
        update = TDUpdate(x, 0, delta, alpha, step.moved, rho * decay, weight)
        info, v = self.measure_loss(task, v, update), v.update(task.basis, update)
        gamma = targets.compute_trace_decay(step.first, task.gamma)
        state = TDState(v, visit, gamma * self.lambda_, gamma * rho * follow_on + 1)
        return state, Decision(visit.action, delta, info=info)

    def compute_emphasis(self, follow_on: Scalar) -> Number:
        return 1.0

    def function(self, state: TDState, task: RunContext) -> Parameters:
        return state.v.w

    def get_trace(self, state: TDState) -> Parameters | None:
        return state.v.e

    def bind(self, setup: Setup) -> Self:
        return super().bind(setup).to_runtime(has_trace=needs_trace(self.lambda_))


class EmphaticTD(TD, name="emphatic_td"):
    """Emphatic TD(λ), with an interest of 1 in every state (Sutton, Mahmood & White 2016).

    F ← γ·ρ_previous·F + 1;  z ← ρ·(γλz + (λ + (1 − λ)·F)·∇V(s))
    """

    adds_only_features = follows_policy = True
    list_unused_settings = TD.list_unused_settings

    def compute_emphasis(self, follow_on: Scalar) -> Number:
        return self.lambda_ + (1 - self.lambda_) * follow_on
