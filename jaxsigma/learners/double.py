"""Double Q(σ)."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp

from jaxsigma import targets
from jaxsigma.learners.base import Visit
from jaxsigma.learners.sigma import SigmaLearner
from jaxsigma.schedules import ScheduleState
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.value_functions.base import Parameters, TDUpdate, ValueFunction


class DoubleQSigmaState(NamedTuple):
    first: ValueFunction
    second: ValueFunction
    previous: Visit
    schedule: ScheduleState


class DoubleQSigma(SigmaLearner[DoubleQSigmaState], name="double_q_sigma"):
    """One-step Q(σ) with two functions (Dumke 2017).

    It acts on their sum. Each step updates one of them, chosen at random. That one gives the
    policies of the backup, and the other gives the next values.
    """

    adds_only_features = reads_only_roles = True
    list_unused_settings = SigmaLearner.list_unused_settings
    linearity_reason: ClassVar[str | None] = (
        "it averages two weight vectors: use deep_q_sigma with double = true"
    )

    def init(self, task: RunContext, step: Step) -> DoubleQSigmaState:
        q = self.create_value_function(task, self.first_function(task))
        return DoubleQSigmaState(q, q, Visit.blank(task, step), self.sigma.create_state(task.env))

    def step(
        self, state: DoubleQSigmaState, task: RunContext, step: Step
    ) -> tuple[DoubleQSigmaState, Decision]:
        first, second, (x, action), schedule = state
        basis, next_x = task.basis, task.encode(step.observation)
        is_first = step.noise.uniform("coin") < 0.5
        values = first.predict(basis, next_x), second.predict(basis, next_x)
        own, other = jnp.where(is_first, *values), jnp.where(is_first, *values[::-1])

        summed = self.compute_policies(values[0] + values[1], step)
        next_action, probability = step.sample_action(
            targets.select_policy(self.roles.acts, *summed)
        )
        pi, mu = self.compute_policies(own, step)
        schedule, sigma = self.compute_sigma(schedule, task, step, own)
        backup = targets.compute_backup(
            self.roles, pi, mu, sigma, next_action, probability, step.noise.uniform
        )

        target = targets.compute_q_sigma_target(step.reward, step.discount, backup, other)
        old_values = [q.predict_one(basis, x, action) for q in (first, second)]
        value = jnp.where(is_first, old_values[0], old_values[1])
        delta, alpha = step.error(target, value), self.step_size(step)
        first, second = (
            q.update(basis, TDUpdate(x, action, delta, alpha, step.moved & is_chosen))
            for q, is_chosen in ((first, is_first), (second, ~is_first))
        )
        schedule = self.sigma.record_error(schedule, step, delta)
        decision = Decision(next_action, delta, sigma, backup.sampled, probability)
        return DoubleQSigmaState(first, second, Visit(next_x, next_action), schedule), decision

    def function(self, state: DoubleQSigmaState, task: RunContext) -> Parameters:
        return (state.first.w + state.second.w) / 2
