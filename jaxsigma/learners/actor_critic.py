"""Actor-critic(σ)."""

from typing import Any, ClassVar, Literal, NamedTuple, Self

import jax.numpy as jnp

from jaxsigma import targets
from jaxsigma.components.fields import derived, get_fields, list_setting_names
from jaxsigma.errors import InputError
from jaxsigma.learners.actor import update_actor, validate_entropy_bonus
from jaxsigma.learners.base import FirstUpdate, Setup, Visit, needs_trace
from jaxsigma.learners.n_step import NStepQSigma
from jaxsigma.learners.q_sigma import QSigma, QSigmaState
from jaxsigma.learners.sigma import SigmaLearner
from jaxsigma.learners.window import NStepState, WindowLength, choose_capacity
from jaxsigma.numerics import dot, pick, softmax
from jaxsigma.policies import EpsilonGreedy, Fixed, Greedy, mask_unavailable
from jaxsigma.schedules import Constant
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import Flag, NonNegative, PerAction, Scalar, Size, StepSize, Tree
from jaxsigma.value_functions.base import Encoded, Parameters, TDUpdate, ValueFunction

type CriticState = QSigmaState | NStepState


class ActorCriticState(NamedTuple):
    critic: CriticState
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

    Attributes:
        entropy_bonus: Each update adds this multiple of the gradient of π's entropy at s.
        n: If set, the critic is n-step Q(σ), in place of Q(σ, λ).
        critic: "greedy" backs up the largest Q(s′, ·), as Q-learning does, and cuts traces and
            returns at other actions. `backup` then only says which policy acts. None is "sigma".
    """

    actor_alpha: StepSize = None
    baseline: bool = True
    entropy_bonus: NonNegative | None = None
    n: WindowLength | None = None
    critic: Literal["sigma", "greedy"] | None = None
    capacity: Size = derived(1)

    behavior, target = EpsilonGreedy(), None
    preset_settings = (
        *list_setting_names(QSigma, without=("target", "choose_action")),
        *("actor_alpha", "baseline", "entropy_bonus", "n", "critic"),
    )
    adds_only_features = reads_only_roles = True
    has_only_weights = False
    default_step_sizes: ClassVar[dict[str, float]] = {"alpha": 0.1, "actor_alpha": 0.01}

    def init(self, task: RunContext, step: Step) -> ActorCriticState:  # type: ignore[override]
        theta = self.to_runtime(initial_weights=0.0).create_parameters(task, step.noise.fold_in(1))
        actor = self.create_value_function(task, theta)
        init_critic = super().init if self.n is None else self._create_n_step_critic().init
        return ActorCriticState(init_critic(task, step), actor, jnp.float32(1), step.allowed)

    def step(self, state: Any, task: RunContext, step: Step) -> tuple[Any, Decision]:  # type: ignore[override]
        x, action = _get_previous_visit(state.critic, task)
        values = state.critic.q.predict(task.basis, x)
        pi = self._compute_pi(state, task, x, step._replace(allowed=state.allowed))
        advantage = step.error(pick(values, action), dot(pi, values) * self.baseline)
        rho = jnp.where(self.roles.acts == 1, pick(pi, action) / state.probability, 1.0)

        next_pi = self._compute_pi(state, task, task.encode(step.observation), step)
        critic, decision = self._update_critic(state.critic, task, step, next_pi)

        alpha = self.actor_alpha * self.get_step_size_decay(step)
        update = TDUpdate(x, action, rho * advantage, alpha, step.moved)
        actor = update_actor(state.actor, task.basis, update, pi, self.entropy_bonus)
        return ActorCriticState(
            critic, actor, jnp.float32(decision.probability), step.allowed
        ), decision

    def _update_critic(
        self, state: CriticState, task: RunContext, step: Step, pi: PerAction
    ) -> tuple[CriticState, Decision]:
        """Learn from the transition, and choose a′. `pi` is the actor's policy at s′."""
        learner = self
        if self.critic == "greedy":
            # This is the unified backup at σ = 0, with π as whichever policy acts and μ greedy.
            values = state.q.predict(task.basis, task.encode(step.observation))
            pi = targets.select_policy(self.roles.acts, pi, self.compute_behavior(values, step, pi))
            roles = targets.StaticRoles.from_name("unified")
            learner = self.to_runtime(roles=roles, behavior=Greedy())
        if isinstance(state, QSigmaState):
            return super(ActorCritic, learner).step(state, task, step, pi)
        target = Fixed(table=[1.0]).to_runtime(table=pi)
        return learner._create_n_step_critic().to_runtime(target=target).step(state, task, step)

    def _create_n_step_critic(self) -> NStepQSigma:
        shared = {field.name: getattr(self, field.name) for field in get_fields(SigmaLearner)}
        return NStepQSigma().to_runtime(**shared, n=self.n, capacity=self.capacity)

    def busy(self, state: Any) -> Flag | bool:
        return self.n is not None and self._create_n_step_critic().busy(state.critic)

    def get_first_update(self) -> FirstUpdate | None:
        return None if self.n is None else self._create_n_step_critic().get_first_update()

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

    def list_unused_settings(self) -> dict[str, str]:
        unused = super().list_unused_settings()
        if self.critic == "greedy":
            keys = ["sigma"] + ["behavior"] * (not targets.Roles.from_name(self.backup).acts)
            unused |= dict.fromkeys(keys, 'critic = "greedy" backs up the largest value')
        return unused

    def validate(self) -> None:
        super().validate()
        validate_entropy_bonus(self.entropy_bonus, self.optimizer)
        if self.n is not None and needs_trace(self.lambda_):
            raise InputError(f"n = {self.n} replaces the critic's trace, so lambda must be 0")

    def bind(self, setup: Setup) -> Self:
        learner = super().bind(setup).to_runtime(capacity=choose_capacity(self.n))
        if self.critic != "greedy":
            return learner
        return learner.to_runtime(sigma=Constant(value=0.0).bind(setup.env), epsilon_source=None)


def _get_previous_visit(state: CriticState, task: RunContext) -> Visit:
    if isinstance(state, QSigmaState):
        return state.previous
    return Visit(task.encode(state.observation), state.action)
