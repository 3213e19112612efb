"""Q(σ) and Q(σ, λ)."""

from typing import Literal, NamedTuple, Self

import jax.numpy as jnp

from jaxsigma import targets
from jaxsigma.components.fields import derived
from jaxsigma.errors import InputError
from jaxsigma.learners.base import Setup, Visit, needs_trace
from jaxsigma.learners.sigma import SigmaLearner
from jaxsigma.schedules import ScheduleState
from jaxsigma.schedules.built_in import is_constant
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import PerAction, Probability, Scalar
from jaxsigma.value_functions.base import Parameters, TDUpdate, TraceKind, ValueFunction

ActionTiming = Literal["before", "after"]


class QSigmaState(NamedTuple):
    #: The weights w and the trace e.
    q: ValueFunction
    #: (s, a), which the next transition updates.
    previous: Visit
    #: c, the factor on the trace at the next transition.
    decay: Scalar
    schedule: ScheduleState


class QSigma(SigmaLearner[QSigmaState], name="q_sigma"):
    """Q(σ), and Q(σ, λ) when `lambda` > 0 (De Asis et al. 2018; Islam & Seraj).

    σ = 1 is Sarsa, and σ = 0 is Expected Sarsa or Tree Backup(λ).

    Attributes:
        lambda_: λ. At 0, no trace is kept.
        trace: Replacing traces need binary features.
        continuation: The trace decays by γλ times ω(a′), min(1, ρ) as in Retrace, ρ, or 1.
        choose_action: "after" draws the next action from the updated weights. It needs σ = 0 and
            λ = 0. None is "after" wherever that is valid.
    """

    lambda_: Probability = 0.0
    trace: TraceKind = "accumulating"
    continuation: targets.Continuation = "omega"
    choose_action: ActionTiming | None = "before"
    has_trace: bool = derived(False)

    adds_only_features = has_only_weights = reads_only_roles = True

    def init(self, task: RunContext, step: Step) -> QSigmaState:
        w = self.create_parameters(task, step.noise)
        q = self.create_value_function(task, w, self.has_trace)
        schedule = self.sigma.create_state(task.env)
        return QSigmaState(q, Visit.blank(task, step), jnp.float32(0), schedule)

    def step(
        self, state: QSigmaState, task: RunContext, step: Step, pi: PerAction | None = None
    ) -> tuple[QSigmaState, Decision]:
        """Learn from the transition (s, a, r, s′), and choose a′. An actor gives its own `pi`."""
        q, (x, action), decay, schedule = state  # x holds the features of s
        next_x = task.encode(step.observation)
        next_values = q.predict(task.basis, next_x)  # Q(s′, ·)

        # The probabilities of `target` and `behavior` at s′, and the schedule's σ there
        if pi is None:
            pi, mu = self.compute_policies(next_values, step)
        else:
            mu = self.compute_behavior(next_values, step, pi)
        schedule, sigma = self.compute_sigma(schedule, task, step, next_values)

        # Draw a′ and b, and weight the next actions: ω(x) = σ·ρ·[x = b] + (1 − σ)·p(x)
        backup = targets.sample_backup(self.roles, pi, mu, sigma, step)

        # δ = r + γ·Σₓ ω(x)·Q(s′, x) − Q(s, a), or 0 in an episode's first state
        target = targets.compute_q_sigma_target(step.reward, step.discount, backup, next_values)
        delta = step.error(target, q.predict_one(task.basis, x, action))

        # e ← c·e + ∇Q(s, a), then w ← w + α·δ·e. `q` holds w and e, in whichever form is fastest;
        # `EagerTrace.update` is the plain one.
        alpha = self.step_size(step)
        update = TDUpdate(
            x, action, delta, alpha, applies=step.moved, decay=decay, trace=self.trace
        )
        info, q = self.measure_loss(task, q, update), q.update(task.basis, update)

        # c ← γ·λ·ω(a′), for the next transition
        continuation = targets.compute_continuation(self.continuation, backup)
        decay = targets.compute_trace_decay(step.first, task.gamma, self.lambda_, continuation)

        next_action, probability = backup.action, backup.probability
        if self.choose_action == "after":
            pi, mu = self.compute_policies(q.predict(task.basis, next_x), step)
            acting = targets.select_policy(self.roles.acts, pi, mu)
            next_action, probability = step.sample_action(acting)
        schedule = self.sigma.record_error(schedule, step, delta)
        decision = Decision(next_action, delta, sigma, backup.sampled, probability, info)
        return QSigmaState(q, Visit(next_x, next_action), decay, schedule), decision

    def function(self, state: QSigmaState, task: RunContext) -> Parameters:
        return state.q.w

    def get_trace(self, state: QSigmaState) -> Parameters | None:
        return state.q.e

    @property
    def needs_weights(self) -> bool:  # type: ignore[override]
        return self.trace == "replacing"

    def uses_expectation(self) -> bool:
        return needs_trace(self.lambda_) and self.continuation in ("retrace", "importance")

    def list_unused_settings(self) -> dict[str, str]:
        keys = () if needs_trace(self.lambda_) else ("trace", "continuation")
        return super().list_unused_settings() | dict.fromkeys(keys, "lambda is 0")

    def validate(self) -> None:
        super().validate()
        if self.choose_action == "after" and not self._is_expected_sarsa():
            raise InputError('choose_action = "after" needs sigma = 0 and lambda = 0')
        if self.trace == "replacing" and self.network is not None:
            raise InputError("replacing traces need a linear function, and take no network")

    def bind(self, setup: Setup) -> Self:
        if self.trace == "replacing" and not setup.features.is_binary:
            name = setup.features.name
            raise InputError(f"replacing traces need binary features, which {name} are not")
        timing = self.choose_action or ("after" if self._is_expected_sarsa() else "before")
        learner = super().bind(setup)
        return learner.to_runtime(has_trace=needs_trace(self.lambda_), choose_action=timing)

    def _is_expected_sarsa(self) -> bool:
        return is_constant(self.sigma, 0) and not needs_trace(self.lambda_)
