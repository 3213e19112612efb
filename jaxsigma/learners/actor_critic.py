"""Actor-critic(σ)."""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp

from jaxsigma.components.fields import list_setting_names
from jaxsigma.learners.q_sigma import QSigma, QSigmaState
from jaxsigma.numerics import create_one_hot, dot, pick, softmax
from jaxsigma.policies import EpsilonGreedy, mask_unavailable
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import PerAction, Scalar, StepSize, Tree
from jaxsigma.value_functions.base import Encoded, Parameters, TDUpdate, ValueFunction


class ActorCriticState(NamedTuple):
    critic: QSigmaState
    #: The action preferences, whose softmax is π.
    actor: ValueFunction
    #: The probability that the previous action had, and the actions that its state allowed.
    probability: Scalar
    allowed: Tree


class ActorCritic(QSigma, name="actor_critic"):
    """A softmax actor π, which is the target policy of a Q(σ, λ) critic (Islam & Seraj, section 4).

    θ ← θ + actor_alpha·(Q(s, a) − Σₓ π(x|s)·Q(s, x))·∇ log π(a|s)

    `baseline` = false drops the sum, as the paper prints it. When μ acts, the step is weighted by
    π(a|s)/μ(a|s). With a `network`, the actor has a second one of the same form.
    """

    actor_alpha: StepSize = None
    baseline: bool = True

    behavior, target = EpsilonGreedy(), None
    preset_settings = (
        *list_setting_names(QSigma, without=("target", "choose_action")),
        *("actor_alpha", "baseline"),
    )
    adds_only_features = reads_only_roles = True
    has_only_weights = False
    list_unused_settings = QSigma.list_unused_settings
    default_step_sizes: ClassVar[dict[str, float]] = {"alpha": 0.1, "actor_alpha": 0.01}

    def init(self, task: RunContext, step: Step) -> ActorCriticState:  # type: ignore[override]
        theta = self.to_runtime(initial_weights=0.0).create_parameters(task, step.noise.fold_in(1))
        actor = self.create_value_function(task, theta)
        return ActorCriticState(super().init(task, step), actor, jnp.float32(1), step.allowed)

    def step(self, state: Any, task: RunContext, step: Step) -> tuple[Any, Decision]:  # type: ignore[override]
        x, action = state.critic.previous
        values = state.critic.q.predict(task.basis, x)
        pi = self._compute_pi(state, task, x, step._replace(allowed=state.allowed))
        advantage = step.error(pick(values, action), dot(pi, values) * self.baseline)
        rho = jnp.where(self.roles.acts == 1, pick(pi, action) / state.probability, 1.0)

        next_pi = self._compute_pi(state, task, task.encode(step.observation), step)
        critic, decision = super().step(state.critic, task, step, next_pi)

        # ∇ log π(a|s) = Σₓ ([x = a] − π(x|s))·∇ preference(s, x)
        alpha = self.actor_alpha * self.get_step_size_decay(step)
        weights = create_one_hot(action, len(pi)) - pi
        update = TDUpdate(x, None, rho * advantage, alpha, step.moved, weight=weights)
        actor = state.actor.update(task.basis, update)
        return ActorCriticState(
            critic, actor, jnp.float32(decision.probability), step.allowed
        ), decision

    def has_one_policy(self) -> bool:
        return False

    def _compute_pi(
        self, state: ActorCriticState, task: RunContext, x: Encoded, step: Step
    ) -> PerAction:
        return softmax(mask_unavailable(self.get_preferences(state, task, x), step))

    def get_preferences(self, state: Any, task: RunContext, x: Encoded) -> PerAction:
        return state.actor.predict(task.basis, x)

    def function(self, state: Any, task: RunContext) -> Parameters:
        return state.critic.q.w

    def get_trace(self, state: Any) -> Parameters | None:
        return state.critic.q.e
