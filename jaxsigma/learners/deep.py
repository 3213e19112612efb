"""n-step Q(σ) with replay and a target network, and DQN."""

from typing import Annotated, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
from annotated_types import Interval
from jax import Array, lax
from jaxtyping import Float

from jaxsigma import targets
from jaxsigma.components.fields import derived, list_setting_names
from jaxsigma.envs.base import get_allowed
from jaxsigma.errors import InputError
from jaxsigma.learners.base import FirstUpdate, Setup
from jaxsigma.learners.sigma import SigmaLearner
from jaxsigma.networks import MLP, Network
from jaxsigma.numerics import compute_norm
from jaxsigma.optimizers import Adam, Optimizer
from jaxsigma.policies import EpsilonGreedy, Greedy
from jaxsigma.replay import ReplayBuffer, TargetNetwork, Transition, evaluate_batch
from jaxsigma.schedules import Constant, ScheduleState
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import STATIC, Duration, Index, Observation, Scalar, Size, Tree, Whole
from jaxsigma.value_functions.base import Parameters

#: The limit on `batch_size`·`n`.
MAX_SAMPLED_ROW_COUNT = 2**16

ReplayContinuation = Literal[targets.Continuation, "uncorrected"]


class Training(NamedTuple):
    """What an update changes."""

    w: Parameters
    optimizer_state: Tree
    #: The mean |δ| of the latest batch.
    error: Scalar


class DeepQSigmaState(NamedTuple):
    training: Training
    target: TargetNetwork
    buffer: ReplayBuffer
    #: s and a.
    observation: Observation
    action: Index
    schedule: ScheduleState


class DeepQSigma(SigmaLearner[DeepQSigmaState], name="deep_q_sigma"):
    """n-step Q(σ) from replayed transitions (Hernandez-Garcia & Sutton 2019).

    An update moves w along the mean of (G − Q(s, a))·∇Q over a batch. The values and policies in G
    come from the target network. σ, the actions and their probabilities are those that were stored.

    Attributes:
        n: The steps of a return, which stops early at an episode's end or the newest transition.
        continuation: As in `q_sigma`. With σ = 0, "retrace" gives Retrace. "uncorrected" sums the
            n rewards whichever actions were taken, as n-step DQN does.
        double: Take the policies in G from the current network (van Hasselt et al. 2016).
        batch_size: The returns in one update.
        buffer_size: The number of transitions kept.
        learning_starts: The steps before the first update.
        update_period: The steps between updates.
        target_update_period: The steps between copies to the target network.
    """

    network: Network | None = MLP()
    optimizer: Optimizer = Adam()
    n: Annotated[int, Interval(ge=1, le=256), STATIC] = 1
    continuation: ReplayContinuation = "omega"
    double: bool = False
    batch_size: Size = 32
    buffer_size: Annotated[int, Interval(ge=1, le=10**7), STATIC] = 50_000
    learning_starts: Whole = 1000
    update_period: Duration = 1
    target_update_period: Duration = 250
    caches_targets: bool = derived(False)

    has_td_updates, reads_only_roles = False, True

    def init(self, task: RunContext, step: Step) -> DeepQSigmaState:
        w, action, zero = self.create_parameters(task, step.noise), jnp.int32(0), jnp.float32(0)
        s = step.observation
        example = Transition(s, action, zero, zero, step.last, s, action, zero, zero)
        buffer = ReplayBuffer.create(example, self.buffer_size)
        target = TargetNetwork.create(w, task, self.caches_targets * self.buffer_size)
        training = Training(w, self.optimizer.create_state(w), zero)
        return DeepQSigmaState(
            training, target, buffer, s, action, self.sigma.create_state(task.env)
        )

    def step(
        self, state: DeepQSigmaState, task: RunContext, step: Step
    ) -> tuple[DeepQSigmaState, Decision]:
        values = task.basis.read(state.training.w, task.encode(step.observation))
        acting = targets.select_policy(self.roles.acts, *self.compute_policies(values, step))
        action, probability = step.sample_action(acting)
        schedule, sigma = self.compute_sigma(state.schedule, task, step, values)

        transition = Transition(
            observation=state.observation,
            action=state.action,
            reward=step.reward,
            discount=step.discount,
            is_last=step.last,
            next_observation=step.observation,
            next_action=action,
            next_probability=probability,
            next_sigma=sigma,
        )
        target = state.target.add(task, state.buffer, transition, step.moved)
        buffer = state.buffer.add(transition, step.moved)
        state, count = state._replace(target=target, buffer=buffer), buffer.added_count

        is_due = step.moved & (count >= self.learning_starts) & (count % self.update_period == 0)
        skipped = state.training, dict.fromkeys(("loss", "gradient_norm"), jnp.float32(jnp.nan))
        training, info = lax.cond(
            is_due, lambda: self.train_on_batch(state, task, step), lambda: skipped
        )
        is_due = step.moved & (count % self.target_update_period == 0)
        target = lax.cond(
            is_due, lambda: target.copy_from(training.w, task, buffer), lambda: target
        )

        schedule = self.sigma.record_error(schedule, step, training.error)
        state = DeepQSigmaState(training, target, buffer, step.observation, action, schedule)
        return state, Decision(action, training.error, sigma, probability=probability, info=info)

    def train_on_batch(
        self, state: DeepQSigmaState, task: RunContext, step: Step
    ) -> tuple[Training, dict[str, Scalar]]:
        """Make one update. Also return the `loss`, the mean of δ²/2, and its `gradient_norm`."""
        w, optimizer_state, _ = state.training
        uniforms = step.noise.uniform("replay", (self.batch_size,))
        indices, is_included = state.buffer.sample_windows(uniforms, self.n)
        returns = jax.vmap(targets.compute_n_step_return)(
            *self.compute_terms(state, task, step, indices), is_included
        )
        first = state.buffer.get_rows(indices[:, 0])
        is_taken = jax.nn.one_hot(first.action, task.env.actions, dtype=jnp.float32)
        values, pull_back = jax.vjp(lambda w: evaluate_batch(task, w, first.observation, 1), w)
        errors = returns - jnp.sum(is_taken * values, 1)
        (direction,) = pull_back(is_taken * errors[:, None] / self.batch_size)
        w, optimizer_state = self.optimizer.apply_direction(
            optimizer_state, w, direction, self.step_size(step)
        )
        info = {"loss": jnp.mean(errors**2) / 2, "gradient_norm": compute_norm(direction)}
        return Training(w, optimizer_state, jnp.abs(errors).mean()), info

    def compute_terms(
        self, state: DeepQSigmaState, task: RunContext, step: Step, indices: Array
    ) -> tuple[targets.ReturnTerm, Float[Array, "batch n"]]:
        """Return the term of the return, and the discount, of each of these rows of the buffer."""

        def compute_term(
            row: Transition, values: Array, ranking: Array, uniform: Scalar
        ) -> targets.ReturnTerm:
            allowed = get_allowed(task.env, row.next_observation)
            next_step = step._replace(observation=row.next_observation, allowed=allowed)
            pi, mu = self.compute_policies(ranking, next_step)
            stored = row.next_sigma, row.next_action, row.next_probability
            backup = targets.compute_backup(self.roles, pi, mu, *stored, lambda _: uniform)
            if self.continuation == "uncorrected":
                return targets.compute_uncorrected_term(row.reward, row.discount, backup, values)
            return targets.compute_q_sigma_term(
                row.reward, row.discount, backup, values, self.continuation
            )

        rows = state.buffer.get_rows(indices)
        values = state.target.predict_next(task, state.buffer, indices)
        ranking = (
            evaluate_batch(task, state.training.w, rows.next_observation, 2)
            if self.double
            else values
        )
        uniforms = step.noise.uniform("sampled", indices.shape)
        return jax.vmap(jax.vmap(compute_term))(rows, values, ranking, uniforms), rows.discount

    def function(self, state: DeepQSigmaState, task: RunContext) -> Parameters:
        return state.training.w

    def get_first_update(self) -> FirstUpdate:
        start, period = self.learning_starts + (self.learning_starts == 0), self.update_period
        step = (start + period - 1) // period * period
        return FirstUpdate("lower learning_starts or update_period", step)

    def uses_expectation(self) -> bool:
        return self.n > 1 and self.continuation in ("retrace", "importance")

    def list_unused_settings(self) -> dict[str, str]:
        return super().list_unused_settings() | ({} if self.n > 1 else {"continuation": "n is 1"})

    def validate(self) -> None:
        super().validate()
        if self.batch_size * self.n > MAX_SAMPLED_ROW_COUNT:
            raise InputError(f"batch_size × n is past the limit of {MAX_SAMPLED_ROW_COUNT:,}")

    def bind(self, setup: Setup) -> Self:
        periods = self.update_period, self.target_update_period
        # Per step: evaluations to fill the cache, against evaluations without one.
        saves_work = all(isinstance(period, int) for period in periods) and (
            1 + self.buffer_size / periods[1] < self.batch_size * self.n / periods[0]
        )
        caches_targets = saves_work and not self.normalize_observations
        return super().bind(setup).to_runtime(caches_targets=caches_targets)


class DQN(DeepQSigma, name="dqn"):
    """DQN (Mnih et al. 2015): `deep_q_sigma` with σ = 0 and a greedy target. `behavior` acts."""

    preset_settings = list_setting_names(
        DeepQSigma, without=("backup", "sigma", "target", "continuation")
    )
    behavior = EpsilonGreedy(epsilon=1.0, final_epsilon=0.05, anneal_steps=10_000)
    backup, continuation = "off_policy_acting", "uncorrected"
    sigma, target = Constant(value=0.0), Greedy()
