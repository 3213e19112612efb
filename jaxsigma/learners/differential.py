"""Learners that maximize the reward per step: differential Q(σ) and differential Sarsa."""

from typing import NamedTuple, Self

import jax.numpy as jnp

from jaxsigma import targets
from jaxsigma.components.fields import list_setting_names
from jaxsigma.components.runtime import is_number
from jaxsigma.errors import InputError
from jaxsigma.learners.base import Setup, Visit
from jaxsigma.learners.semi_gradient import SemiGradient
from jaxsigma.learners.sigma import SigmaLearner
from jaxsigma.numerics import select
from jaxsigma.policies import EpsilonGreedy, Policy
from jaxsigma.schedules import ScheduleState
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import Flag, NonNegative, Scalar
from jaxsigma.value_functions.base import Parameters, TDUpdate, ValueFunction


class DifferentialState(NamedTuple):
    q: ValueFunction
    #: R̄.
    average_reward: Scalar
    previous: Visit
    schedule: ScheduleState
    #: Whether `previous` terminated an episode, and its reward. The next first state is its s′.
    is_pending: Flag
    pending_reward: Scalar


class DifferentialQSigma(SigmaLearner[DifferentialState], name="differential_q_sigma"):
    """One-step Q(σ) for the average reward (section 10.3). It needs `gamma` = 1.

    δ = r − R̄ + Σₓ ω(x)·Q(s′, x) − Q(s, a);  R̄ ← R̄ + β·δ;  w ← w + α·δ·∇Q(s, a)

    A terminal transition leads to the next episode's first state, so R̄ estimates the reward per
    step across episodes. It is reported as `info.average_reward`.

    Attributes:
        beta: β, the step size of R̄.
    """

    beta: NonNegative = 0.01

    adds_only_features = reads_only_roles = is_differential = True
    list_unused_settings = SigmaLearner.list_unused_settings

    def validate(self) -> None:
        super().validate()
        if self.normalize_rewards:
            raise InputError(f"normalize_rewards needs a discount, which {self.name} does not have")

    def bind(self, setup: Setup) -> Self:
        if not is_number(setup.gamma, 1):
            raise InputError(
                f"{self.name} maximizes the average reward and takes no discount, but gamma is"
                f" {setup.gamma}: set gamma = 1, or use centered_q_sigma"
            )
        return super().bind(setup)

    def get_evaluated_policy(self) -> Policy | None:
        raise InputError(
            f"{self.name} learns differential values, which are defined only up to a constant, so"
            " it has no error: record reward or info.average_reward instead"
        )

    def init(self, task: RunContext, step: Step) -> DifferentialState:
        q = self.create_value_function(task, self.create_parameters(task, step.noise))
        schedule, zero = self.sigma.create_state(task.env), jnp.float32(0)
        return DifferentialState(q, zero, Visit.blank(task, step), schedule, jnp.bool_(False), zero)

    def step(
        self, state: DifferentialState, task: RunContext, step: Step
    ) -> tuple[DifferentialState, Decision]:
        q, average_reward, (x, action), schedule, was_pending, pending_reward = state
        next_x = task.encode(step.observation)
        next_values = q.predict(task.basis, next_x)
        pi, mu = self.compute_policies(next_values, step)
        schedule, sigma = self.compute_sigma(schedule, task, step, next_values)
        backup = targets.sample_backup(self.roles, pi, mu, sigma, step)

        is_pending = jnp.where(step.moved, step.discount == 0, was_pending & ~step.first)
        applies = jnp.where(step.moved, ~is_pending, was_pending & step.first)
        reward = jnp.where(step.moved, step.reward, pending_reward)
        target = targets.compute_q_sigma_target(
            reward - average_reward, jnp.float32(1), backup, next_values
        )
        delta = jnp.where(applies, target - q.predict_one(task.basis, x, action), 0)
        average_reward += self.beta * self.get_step_size_decay(step) * delta
        update = TDUpdate(x, action, delta, self.step_size(step), applies)
        info = (self.measure_loss(task, q, update) or {}) | {"average_reward": average_reward}
        q = q.update(task.basis, update)

        previous = select(is_pending, state.previous, Visit(next_x, backup.action))
        schedule = self.sigma.record_error(schedule, step, delta)
        decision = Decision(backup.action, delta, sigma, backup.sampled, backup.probability, info)
        return DifferentialState(
            q, average_reward, previous, schedule, is_pending, reward
        ), decision

    def function(self, state: DifferentialState, task: RunContext) -> Parameters:
        return state.q.w


class DifferentialSarsa(DifferentialQSigma, name="differential_sarsa"):
    """Differential semi-gradient Sarsa (section 10.3): σ = 1, with `behavior` as the one policy."""

    preset_settings = (*list_setting_names(SemiGradient), "beta", "behavior")
    behavior, target = EpsilonGreedy(), None
