"""n-step Q(σ), Sarsa, Expected Sarsa and TD."""

from typing import ClassVar, Literal, Self

import jax.numpy as jnp

from jaxsigma import targets
from jaxsigma.learners.base import Setup
from jaxsigma.learners.coverage import check_coverage
from jaxsigma.learners.prediction import Prediction
from jaxsigma.learners.sigma import SigmaLearner
from jaxsigma.learners.window import NStep, NStepState, Ratios
from jaxsigma.numerics import dot, pick
from jaxsigma.policies import EpsilonGreedy, Policy, is_fixed
from jaxsigma.schedules import ScheduleState
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.targets import ReturnTerm


class NStepQSigma(NStep, SigmaLearner[NStepState], name="n_step_q_sigma"):
    """n-step Q(σ), in either published `form`. Values are stored when a state is reached.

    "de_asis" (De Asis et al. 2018): Qₜ plus the next n TD errors of Q(σ), each weighted by the
    running product of γ·ω(A).
    "control_variates" (Sutton & Barto, equation 7.17): G ← R + γ·(σρ + (1 − σ)π)·(G − Q) + γV,
    which at n = 1 is Expected Sarsa for every σ.
    """

    form: Literal["de_asis", "control_variates"] = "de_asis"

    adds_only_features = reads_only_roles = True
    list_unused_settings = SigmaLearner.list_unused_settings

    def init(self, task: RunContext, step: Step) -> NStepState:
        return super().init(task, step)._replace(schedule=self.sigma.create_state(task.env))

    def compute_term(
        self, state: NStepState, task: RunContext, step: Step
    ) -> tuple[ReturnTerm, Decision, ScheduleState]:
        assert state.schedule is not None
        values = state.q.predict(task.basis, task.encode(step.observation))
        pi, mu = self.compute_policies(values, step)
        schedule, sigma = self.compute_sigma(state.schedule, task, step, values)
        backup = targets.sample_backup(self.roles, pi, mu, sigma, step)
        if self.form == "de_asis":
            term = targets.compute_q_sigma_term(step.reward, step.discount, backup, values)
        else:
            term = targets.compute_control_variate_term(step.reward, step.discount, backup, values)
        schedule = self.sigma.record_error(schedule, step, term.target - state.term.bootstrap)
        decision = Decision(backup.action, None, sigma, backup.sampled, backup.probability)
        return term, decision, schedule

    def uses_expectation(self) -> bool:
        return self.form == "control_variates"


class NStepSarsa(NStep, name="n_step_sarsa"):
    """n-step Sarsa (sections 7.2 and 7.3). `behavior` is the policy that acts.

    Given a `target` too, each update is weighted by ρₜ₊₁ ⋯ ρₜ₊ₙ.
    """

    behavior: Policy = EpsilonGreedy()
    target: Policy | None = None

    adds_only_features = True
    list_unused_settings = NStep.list_unused_settings
    ends_in_expectation: ClassVar[bool] = False

    def compute_term(
        self, state: NStepState, task: RunContext, step: Step
    ) -> tuple[ReturnTerm, Decision, None]:
        values = state.q.predict(task.basis, task.encode(step.observation))
        mu = self.behavior.probabilities(values, step)
        pi = mu if self.target is None else self.target.probabilities(values, step)
        action, probability = step.sample_action(mu)
        value = dot(pi, values) if self.ends_in_expectation else pick(values, action)
        rho = jnp.where(step.discount == 0, 1, pick(pi, action) / probability)
        target = targets.compute_td_target(step.reward, step.discount, value)
        return ReturnTerm(target, value, rho=rho), Decision(action, probability=probability), None

    def get_ratios(self, previous: ReturnTerm, current: ReturnTerm) -> Ratios:
        ratios = (1.0, previous.rho) if self.ends_in_expectation else (current.rho, current.rho)
        return None if self.target is None else ratios

    def get_evaluated_policy(self) -> Policy | None:
        policy = self.target or self.behavior
        return policy if is_fixed(policy) else None

    def get_followed_policy(self) -> Policy | None:
        return self.behavior if is_fixed(self.behavior) else None

    def bind(self, setup: Setup) -> Self:
        learner = super().bind(setup)
        if learner.target is not None:
            check_coverage(setup.env, learner.target, learner.behavior, is_weighted=True)
        return learner


class NStepExpectedSarsa(NStepSarsa, name="n_step_expected_sarsa"):
    """n-step Sarsa that ends in an expectation, so its weight is ρₜ₊₁ ⋯ ρₜ₊ₙ₋₁ (section 7.3)."""

    ends_in_expectation = True


class NStepTD(Prediction[NStepState], NStep, name="n_step_td"):
    """n-step TD (section 7.1). Off-policy, each update is weighted by ρₜ ⋯ ρₜ₊ₙ₋₁."""

    adds_only_features = True
    list_unused_settings = NStep.list_unused_settings

    def compute_term(
        self, state: NStepState, task: RunContext, step: Step
    ) -> tuple[ReturnTerm, Decision, None]:
        visit = self.sample_visit(task, step)
        value = state.q.predict_one(task.basis, visit.x)
        target = targets.compute_td_target(step.reward, step.discount, value)
        return ReturnTerm(target, value, rho=visit.rho), Decision(visit.action), None

    def get_ratios(self, previous: ReturnTerm, current: ReturnTerm) -> Ratios:
        return previous.rho, previous.rho
