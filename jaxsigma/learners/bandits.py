"""Bandit methods. They maximize the next reward, so with several states they are contextual."""

from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp

from jaxsigma.components.fields import derived
from jaxsigma.envs import Environment
from jaxsigma.errors import InputError
from jaxsigma.features import SparseFeatures
from jaxsigma.features.base import get_squared_norm
from jaxsigma.learners.actor import PolicyGradient
from jaxsigma.learners.averaging import Averaging, Estimate
from jaxsigma.learners.base import Incremental, Setup, Visit
from jaxsigma.numerics import create_one_hot, pick, softmax
from jaxsigma.policies import EpsilonGreedy, Policy, compute_epsilon_greedy, mask_unavailable
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import NonNegative, PerAction, Scalar
from jaxsigma.value_functions.base import Encoded, Parameters


class UCB(Policy, name="ucb"):
    """Greedy in Q(a) + c·√(ln t / N(a)), with untried actions first (section 2.7).

    Only `action_value_bandit` keeps the counts N. t is the number of this visit to the state.
    """

    c: NonNegative = 2.0

    def bind(self, env: Environment) -> Policy:
        raise InputError(
            f"{self.name} needs the count of each action, so it can only be the behavior of"
            " action_value_bandit: use epsilon_greedy or boltzmann here"
        )

    def compute_upper_bounds(self, values: PerAction, counts: PerAction) -> PerAction:
        """Return the numbers that `probabilities` ranks."""
        bonus = self.c * jnp.sqrt(jnp.log(counts.sum() + 1) / jnp.where(counts > 0, counts, 1))
        return jnp.where(counts > 0, values + bonus, jnp.inf)

    def probabilities(self, values: PerAction, step: Step) -> PerAction:
        return compute_epsilon_greedy(values, step, 0.0)


class ActionValueState(NamedTuple):
    q: Estimate
    previous: Visit


class ActionValueBandit(Averaging[ActionValueState], name="action_value_bandit"):
    """Q(a) ← Q(a) + α·(R − Q(a)), where α is 1/N(a) unless `alpha` is set (sections 2.4 to 2.7).

    `initial_weights` gives an optimistic start, and `behavior` may be `ucb`.
    """

    behavior: Policy = EpsilonGreedy()
    #: The number of active features, each of which counts every pull.
    active_count: float = derived(1.0)

    adds_only_features = True
    list_unused_settings = Averaging.list_unused_settings

    def bind(self, setup: Setup) -> Self:
        if not isinstance(self.behavior, UCB):
            return super().bind(setup)
        if not isinstance(setup.features, SparseFeatures):
            raise InputError(
                f"the counts of {self.behavior.name} need sparse features such as one_hot or"
                f" tile_coding, not {setup.features.name}"
            )
        learner = Averaging.bind(self.to_runtime(behavior=None), setup)  # UCB.bind would raise
        active_count = get_squared_norm(setup.features, setup.env.bind())
        return learner.to_runtime(behavior=self.behavior.to_runtime(), active_count=active_count)

    def init(self, task: RunContext, step: Step) -> ActionValueState:
        q = self.create_estimate(task, needs_counts=isinstance(self.behavior, UCB))
        return ActionValueState(q, Visit.blank(task, step))

    def step(
        self, state: ActionValueState, task: RunContext, step: Step
    ) -> tuple[ActionValueState, Decision]:
        q, (x, action) = state
        error = step.error(step.reward, task.basis.read_one(q.w, x, action))
        q = self.update_estimate(q, task, step, x, action, error, jnp.float32(step.moved))

        x = task.encode(step.observation)
        values = task.basis.read(q.w, x)
        if isinstance(self.behavior, UCB):
            counts = task.basis.read(q.counts, x) * (1 / self.active_count)
            values = self.behavior.compute_upper_bounds(values, counts)
        action, probability = step.sample_action(self.behavior.probabilities(values, step))
        decision = Decision(action, error, probability=probability)
        return ActionValueState(q, Visit(x, action)), decision

    def function(self, state: ActionValueState, task: RunContext) -> Parameters:
        return state.q.w


class GradientBanditState(NamedTuple):
    preferences: Parameters
    mean_reward: Scalar
    x: Encoded
    #: ∇ ln π of the previous action, with respect to each action's preference.
    gradient: PerAction


class GradientBandit(Incremental[GradientBanditState], name="gradient_bandit"):
    """π = softmax(H);  H(a) ← H(a) + α·(R − R̄)·([a = A] − π(a)) (section 2.8).

    R̄ is the mean of the rewards so far, including R, or 0 if `baseline` is false. An action that
    a log gives with its probability μ is weighted by π/μ. The learner's `values` are H.
    """

    baseline: bool = True

    adds_only_features = True
    list_unused_settings = Incremental.list_unused_settings
    get_evaluated_policy = PolicyGradient.get_evaluated_policy
    linearity_reason: ClassVar[str | None] = "its preferences are linear in the features"

    def init(self, task: RunContext, step: Step) -> GradientBanditState:
        x, gradient = task.encode(step.observation), jnp.zeros(task.env.actions, jnp.float32)
        return GradientBanditState(self.first_function(task), jnp.float32(0), x, gradient)

    def step(
        self, state: GradientBanditState, task: RunContext, step: Step
    ) -> tuple[GradientBanditState, Decision]:
        preferences, mean_reward, x, gradient = state
        if self.baseline:
            mean_reward += step.error(step.reward, mean_reward) / jnp.float32(step.clock.step + 1)
        error = step.error(step.reward, mean_reward)
        preferences = task.basis.add_each(preferences, x, self.step_size(step) * error * gradient)

        x = task.encode(step.observation)
        pi = softmax(mask_unavailable(task.basis.read(preferences, x), step))
        action, probability = step.sample_action(pi)
        rho = jnp.where(probability > 0, pick(pi, action) / probability, 1)
        gradient = rho * (create_one_hot(action, len(pi)) - pi)
        decision = Decision(action, error, probability=probability)
        return GradientBanditState(preferences, mean_reward, x, gradient), decision

    def function(self, state: GradientBanditState, task: RunContext) -> Parameters:
        return state.preferences
