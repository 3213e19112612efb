"""True online TD(λ) and Sarsa(λ), which equal the online λ-return algorithm exactly."""

import abc
from typing import ClassVar, NamedTuple

import jax.numpy as jnp

from jaxsigma import targets
from jaxsigma.learners.base import Incremental
from jaxsigma.learners.prediction import Prediction, WeightedVisit
from jaxsigma.numerics import pick
from jaxsigma.policies import EpsilonGreedy, Policy, is_fixed
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import Probability, Scalar
from jaxsigma.value_functions.base import Parameters, TDUpdate
from jaxsigma.value_functions.factory import TracedFunction, create_traced_function


class TrueOnlineState(NamedTuple):
    q: TracedFunction
    previous: WeightedVisit
    decay: Scalar
    #: The value of `previous` before the last update.
    old_value: Scalar


class TrueOnline(Incremental[TrueOnlineState]):
    """The dutch-trace update (van Seijen et al. 2016), with ρ as in van Hasselt et al. 2014.

    z ← ρ·(γλz + (1 − αρ·γλ·zᵀx)·x)
    w ← w + α·(δ + Q − Q_old)·z − αρ·(Q − Q_old)·x
    """

    lambda_: Probability = 0.0

    has_only_weights = True
    linearity_reason: ClassVar[str | None] = "the dutch trace is derived for linear functions"

    def init(self, task: RunContext, step: Step) -> TrueOnlineState:
        w, zero = self.first_function(task), jnp.float32(0)
        q = create_traced_function(task.basis, w, self.allows_compact_storage())
        return TrueOnlineState(q, WeightedVisit.create_placeholder(task, step), zero, zero)

    def step(
        self, state: TrueOnlineState, task: RunContext, step: Step
    ) -> tuple[TrueOnlineState, Decision]:
        q, (x, action, rho), decay, old_value = state
        basis, alpha = task.basis, self.step_size(step) * step.moved
        output = 0 if self.predicts else action
        visit, next_value, probability = self.sample_next(q, task, step)
        value = q.predict_one(basis, x, output)
        target = targets.compute_td_target(step.reward, step.discount, next_value)
        change = value - old_value
        weight = rho * (1 - alpha * rho * decay * q.read_trace(basis, x, output))
        error = step.error(target + change, value)
        q = q.update(basis, TDUpdate(x, output, error, alpha, step.moved, rho * decay, weight))
        q = q.add(basis, x, -alpha * rho * change, output)
        decay = targets.compute_trace_decay(step.first, task.gamma, self.lambda_)
        decision = Decision(visit.action, step.error(target, value), probability=probability)
        return TrueOnlineState(q, visit, decay, next_value), decision

    @abc.abstractmethod
    def sample_next(
        self, q: TracedFunction, task: RunContext, step: Step
    ) -> tuple[WeightedVisit, Scalar, Scalar | None]:
        """Draw the next action. Also return its probability, after the value to bootstrap from."""

    def function(self, state: TrueOnlineState, task: RunContext) -> Parameters:
        return state.q.w

    def get_trace(self, state: TrueOnlineState) -> Parameters | None:
        return state.q.e


class TrueOnlineTD(Prediction[TrueOnlineState], TrueOnline, name="true_online_td"):
    """True online TD(λ) (section 12.5)."""

    adds_only_features = True
    list_unused_settings = TrueOnline.list_unused_settings

    def sample_next(
        self, q: TracedFunction, task: RunContext, step: Step
    ) -> tuple[WeightedVisit, Scalar, Scalar | None]:
        visit = self.sample_visit(task, step)
        return visit, q.predict_one(task.basis, visit.x), None


class TrueOnlineSarsa(TrueOnline, name="true_online_sarsa"):
    """True online Sarsa(λ) (section 12.7). `behavior` is the policy that acts."""

    behavior: Policy = EpsilonGreedy()

    adds_only_features = True
    list_unused_settings = TrueOnline.list_unused_settings

    def sample_next(
        self, q: TracedFunction, task: RunContext, step: Step
    ) -> tuple[WeightedVisit, Scalar, Scalar | None]:
        x = task.encode(step.observation)
        values = q.predict(task.basis, x)
        action, probability = step.sample_action(self.behavior.probabilities(values, step))
        return WeightedVisit(x, action, jnp.float32(1)), pick(values, action), probability

    def get_evaluated_policy(self) -> Policy | None:
        return self.behavior if is_fixed(self.behavior) else None

    get_followed_policy = get_evaluated_policy
