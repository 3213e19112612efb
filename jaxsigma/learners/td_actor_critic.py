"""The actor-critic of Sutton & Barto, whose critic learns state values."""

from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp

from jaxsigma import targets
from jaxsigma.components.fields import derived
from jaxsigma.components.runtime import is_number
from jaxsigma.errors import InputError
from jaxsigma.learners.actor import PolicyGradient, update_actor
from jaxsigma.learners.base import Setup, Visit, needs_trace
from jaxsigma.learners.termination import require_continuing
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import Probability, Scalar, StepSize, Tree
from jaxsigma.value_functions.base import Parameters, TDUpdate, ValueFunction
from jaxsigma.value_functions.factory import create_value_function


class TDActorCriticState(NamedTuple):
    actor: ValueFunction
    critic: ValueFunction
    #: (s, a), which the next transition updates, and the actions that s allowed.
    previous: Visit
    allowed: Tree
    #: γᵗ at s, and the factor of γ or 0 on both traces at the next transition.
    discount: Scalar
    decay: Scalar
    #: R̄, which stays 0 without `beta`.
    average_reward: Scalar


class TDActorCritic(PolicyGradient[TDActorCriticState], name="td_actor_critic"):
    """Actor-critic with eligibility traces and a TD(λ) critic v̂ (sections 13.5 and 13.6).

    δ = r − R̄ + γ·v̂(s′) − v̂(s)
    z ← γ·critic_lambda·z + ∇v̂(s);  w ← w + critic_alpha·δ·z
    e ← γλ·e + γᵗ·∇ ln π(a|s);  θ ← θ + α·δ·e

    The next action is drawn from the updated θ.

    Attributes:
        critic_alpha: The critic's step size.
        lambda_: The actor's λ. At 0, no trace is kept.
        critic_lambda: The critic's λ. The default is `lambda`.
        beta: For a continuing task with γ = 1, the step size in R̄ ← R̄ + β·δ, which
            "info.average_reward" records. By default, R̄ = 0.
    """

    critic_alpha: StepSize = None
    lambda_: Probability = 0.0
    critic_lambda: Probability | None = None
    beta: StepSize = None
    has_trace: bool = derived(False)
    has_critic_trace: bool = derived(False)

    adds_only_features = True
    list_unused_settings = PolicyGradient.list_unused_settings
    default_step_sizes: ClassVar[dict[str, float]] = {"alpha": 0.01, "critic_alpha": 0.1}

    def init(self, task: RunContext, step: Step) -> TDActorCriticState:
        theta, w = self.create_parameters(task, step.noise), self.create_state_values(task, step)
        # A lazy trace takes one output at a time, but ∇ ln π has all of them.
        actor = create_value_function(task.basis, theta, self.optimizer, self.has_trace, False)
        critic = self.create_value_function(task, w, self.has_critic_trace)
        previous, zero = Visit.blank(task, step), jnp.float32(0)
        return TDActorCriticState(actor, critic, previous, step.allowed, zero, zero, zero)

    def step(
        self, state: TDActorCriticState, task: RunContext, step: Step
    ) -> tuple[TDActorCriticState, Decision]:
        actor, critic, (x, action), allowed, discount, decay, average_reward = state
        next_x, scale = task.encode(step.observation), self.get_step_size_decay(step)
        next_value = critic.predict_one(task.basis, next_x)
        target = targets.compute_td_target(step.reward - average_reward, step.discount, next_value)
        delta, info = step.error(target, critic.predict_one(task.basis, x)), None
        if self.beta is not None:
            average_reward += self.beta * scale * delta
            info = {"average_reward": average_reward}

        critic_lambda = self.lambda_ if self.critic_lambda is None else self.critic_lambda
        update = TDUpdate(x, 0, delta, self.critic_alpha * scale, step.moved, decay * critic_lambda)
        critic = critic.update(task.basis, update)

        pi = self.compute_policy(actor.predict(task.basis, x), step._replace(allowed=allowed))
        update = TDUpdate(
            x, action, delta, self.alpha * scale, step.moved, decay * self.lambda_, discount
        )
        actor = update_actor(actor, task.basis, update, pi, self.entropy_bonus)

        next_pi = self.compute_policy(actor.predict(task.basis, next_x), step)
        next_action, probability = step.sample_action(next_pi)
        return TDActorCriticState(
            actor=actor,
            critic=critic,
            previous=Visit(next_x, next_action),
            allowed=step.allowed,
            discount=jnp.where(step.first | (not self.discount_gradient), 1, task.gamma * discount),
            decay=targets.compute_trace_decay(step.first, task.gamma),
            average_reward=average_reward,
        ), Decision(next_action, delta, probability=probability, info=info)

    def function(self, state: TDActorCriticState, task: RunContext) -> Parameters:
        return state.actor.w

    def get_trace(self, state: TDActorCriticState) -> Parameters | None:
        return state.actor.e

    def bind(self, setup: Setup) -> Self:
        if self.beta is not None:
            if not is_number(setup.gamma, 1):
                raise InputError(
                    "beta maximizes the average reward, which has no discount: set gamma = 1, not"
                    f" {setup.gamma}"
                )
            require_continuing(setup.env, "beta, which maximizes the average reward,")
        critic_lambda = self.lambda_ if self.critic_lambda is None else self.critic_lambda
        learner = super().bind(setup)
        return learner.to_runtime(
            has_trace=needs_trace(self.lambda_), has_critic_trace=needs_trace(critic_lambda)
        )
