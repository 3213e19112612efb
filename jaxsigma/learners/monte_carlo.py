"""Monte Carlo prediction and control (chapter 5)."""

import abc
from typing import Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxsigma.components.fields import derived
from jaxsigma.envs.base import get_allowed
from jaxsigma.learners.averaging import Averaging, Estimate
from jaxsigma.learners.base import FirstUpdate, Setup
from jaxsigma.learners.coverage import check_coverage
from jaxsigma.learners.prediction import Prediction
from jaxsigma.numerics import create_rows, dot, pick, select, set_at
from jaxsigma.policies import EpsilonGreedy, Policy, Uniform, is_fixed
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import Flag, Index, Observation, PerAction, Scalar, Size
from jaxsigma.value_functions.base import Parameters

#: The limits on an episode buffer's rows. A smaller one would be compiled to slow selections
#: among registers. Of an episode that exceeds the largest, only the latest visits are updated.
MIN_CAPACITY, MAX_CAPACITY = 2**6, 2**17


class Transition(NamedTuple):
    """Sₜ, Aₜ and Rₜ₊₁, or a row for each t. Unneeded fields are None."""

    observation: Observation
    action: Int[Array, "..."]
    reward: Float[Array, "..."]
    #: μ(Aₜ|Sₜ).
    probability: Float[Array, "..."] | None
    #: 1, or 0 for a visit that is not counted.
    weight: Float[Array, "..."] | None


class Replay(NamedTuple):
    """The progress through an episode that has ended."""

    iterations_left: Index
    #: γ·G and the product of the ratios, of the transitions that follow the next row.
    later_return: Scalar
    product: Scalar


class MonteCarloState(NamedTuple):
    estimate: Estimate
    #: A ring buffer, whose row for t = `length` is always unused.
    episode: Transition
    length: Index
    replay: Replay
    #: The transition that has not yet received its reward, and the value of its start.
    pending: Transition
    value: Scalar
    #: The step of the latest visit to each state, or to each state and action.
    visit_steps: Int[Array, "states outputs"] | None


class MonteCarlo(Averaging[MonteCarloState]):
    """A learner that moves each visit's value toward its return G when the episode ends.

    At a time limit, G bootstraps from the last state's value. With `alpha`, the updates are made
    in time order. The reported TD error is that of one step, which no update uses.
    Only the last 131,071 steps of a longer episode are learned from.

    Attributes:
        visits: Which of an episode's visits count. On a continuous task, each is a first visit.
        importance_sampling: With W the product of the ratios π/μ, "weighted" averages G with
            weights W, and "ordinary" averages W·G.
    """

    target: Policy | None = None
    visits: Literal["first", "every"] = "first"
    importance_sampling: Literal["weighted", "ordinary"] = "weighted"
    capacity: Size = derived(1)
    skips_repeats: bool = derived(False)

    stores_episodes = True

    @abc.abstractmethod
    def act(
        self, w: Parameters, task: RunContext, step: Step
    ) -> tuple[Index, Scalar, Scalar, Scalar]:
        """Return an action, its probability, the value to update, and the state's value."""

    @abc.abstractmethod
    def compute_target_policy(self, w: Parameters, task: RunContext, step: Step) -> PerAction:
        """Return π at `step.observation`."""

    def bind(self, setup: Setup) -> Self:
        capacity = min(max(2 ** setup.max_episode_length.bit_length(), MIN_CAPACITY), MAX_CAPACITY)
        skips_repeats = self.visits == "first" and setup.env.state_count is not None
        return super().bind(setup).to_runtime(capacity=capacity, skips_repeats=skips_repeats)

    def init(self, task: RunContext, step: Step) -> MonteCarloState:
        zero, one, visit_steps = jnp.int32(0), jnp.float32(1), None
        pending = self._create_transition(step, zero, one)
        if self.skips_repeats:
            shape = task.env.state_count, self.count_outputs(task.env)
            visit_steps = jnp.full(shape, -1, jnp.int32)
        estimate, episode = self.create_estimate(task), create_rows(pending, self.capacity)
        replay = Replay(zero, one, one)
        return MonteCarloState(estimate, episode, zero, replay, pending, one, visit_steps)

    def step(
        self, state: MonteCarloState, task: RunContext, step: Step
    ) -> tuple[MonteCarloState, Decision]:
        action, probability, value, state_value = self.act(state.estimate.w, task, step)
        end_value = step.discount * state_value
        delta = step.error(step.reward + end_value, state.value)
        state = self._replay_row(self._store_transition(state, step, end_value), task, step)
        pending = self._create_transition(step, action, probability)
        decision = Decision(action, delta, probability=probability)
        return state._replace(pending=pending, value=value), decision

    def busy(self, state: MonteCarloState) -> Flag:
        return state.replay.iterations_left > 0

    def function(self, state: MonteCarloState, task: RunContext) -> Parameters:
        return state.estimate.w

    def get_first_update(self) -> FirstUpdate:
        return FirstUpdate("set max_episode_steps below the budget", episode=1)

    def _create_transition(self, step: Step, action: Index, probability: Scalar) -> Transition:
        has_target = self.target is not None
        return Transition(
            observation=step.observation,
            action=jnp.int32(action),
            reward=jnp.float32(0),
            probability=jnp.float32(probability) if has_target else None,
            weight=jnp.float32(1) if has_target or self.skips_repeats else None,
        )

    def _get_output(self, transition: Transition) -> Index:
        return jnp.int32(0) if self.predicts else transition.action

    def _store_transition(
        self, state: MonteCarloState, step: Step, end_value: Scalar
    ) -> MonteCarloState:
        length, visit_steps = jnp.where(step.first, 0, state.length), state.visit_steps
        row = state.pending._replace(reward=step.reward)
        if visit_steps is not None:
            index = row.observation, self._get_output(row)
            latest = pick(visit_steps, *index)
            row = row._replace(weight=jnp.float32(latest < step.clock.step - length))
            visit_steps = set_at(visit_steps, index, jnp.where(step.moved, step.clock.step, latest))
        return state._replace(
            episode=_write_row(state.episode, length, row),
            length=length + step.moved,
            replay=select(
                step.moved, Replay(jnp.int32(0), end_value, jnp.float32(1)), state.replay
            ),
            visit_steps=visit_steps,
        )

    def _replay_row(self, state: MonteCarloState, task: RunContext, step: Step) -> MonteCarloState:
        """Process one row, if the episode has ended. A loop would keep a batch's other runs idle.

        A backward pass computes the targets. Sample averages do not depend on the order, so they
        are updated in that pass. With `alpha`, it stores the targets for a forward pass.
        """
        estimate, episode, length, (iterations_left, later_return, product), *_ = state
        row_count = jnp.minimum(length, self.capacity - 1)
        forward_count = 0 if self.alpha is None else row_count
        iterations_left = jnp.where(step.last, row_count + forward_count, iterations_left)
        is_backward, is_busy = iterations_left > forward_count, iterations_left > 0
        backward_age = row_count + forward_count - iterations_left + 1
        t = length - jnp.where(is_backward, backward_age, iterations_left)
        row = _read_row(episode, t)

        total = row.reward + later_return
        if self.predicts:  # an action value is conditional on Aₜ, so its W omits ρₜ
            product *= jnp.where(is_backward, self._compute_ratio(estimate, row, task, step), 1)
        if self.importance_sampling == "ordinary" or row.weight is None:
            row = select(is_backward, row._replace(reward=product * total), row)
        else:
            row = select(is_backward, row._replace(reward=total, weight=product * row.weight), row)
        applies = is_backward
        if self.alpha is not None:
            episode, applies = _write_row(episode, t, row), is_busy & ~is_backward

        x, output = task.encode(row.observation), self._get_output(row)
        error = jnp.where(applies, row.reward - task.basis.read_one(estimate.w, x, output), 0)
        weight = jnp.where(applies, 1.0 if row.weight is None else row.weight, 0)
        estimate = self.update_estimate(estimate, task, step, x, output, error, weight)
        if not self.predicts and self.target is not None:
            product *= jnp.where(is_backward, self._compute_ratio(estimate, row, task, step), 1)
        later_return = jnp.where(is_backward, task.gamma * total, later_return)
        return state._replace(
            estimate=estimate,
            episode=episode,
            length=jnp.where(iterations_left == 1, 0, length),
            replay=Replay(iterations_left - is_busy, later_return, product),
        )

    def _compute_ratio(
        self, estimate: Estimate, row: Transition, task: RunContext, step: Step
    ) -> Scalar:
        assert row.probability is not None
        step = step._replace(
            observation=row.observation, allowed=get_allowed(task.env, row.observation)
        )
        return (
            pick(self.compute_target_policy(estimate.w, task, step), row.action) / row.probability
        )


class MonteCarloPrediction(Prediction[MonteCarloState], MonteCarlo, name="monte_carlo_prediction"):
    """The state values of `target`, as averages of returns (sections 5.1, 5.5 and 6.1).

    V(s) ← V(s) + α·(G − V(s)), where α is 1/N(s) unless `alpha` is set
    """

    adds_only_features = follows_policy = True
    list_unused_settings = Averaging.list_unused_settings

    def act(
        self, w: Parameters, task: RunContext, step: Step
    ) -> tuple[Index, Scalar, Scalar, Scalar]:
        assert self.behavior is not None
        mu = self.behavior.probabilities(jnp.zeros(task.env.actions), step)
        value = task.basis.read_one(w, task.encode(step.observation))
        return *step.sample_action(mu), value, value

    def compute_target_policy(self, w: Parameters, task: RunContext, step: Step) -> PerAction:
        assert self.target is not None
        return self.target.probabilities(jnp.zeros(task.env.actions), step)


class MonteCarloControl(MonteCarlo, name="monte_carlo_control"):
    """Action values as averages of returns, with a policy that follows them (sections 5.3 to 5.7).

    Q(s, a) ← Q(s, a) + α·(G − Q(s, a)), where α is 1/N(s, a) unless `alpha` is set

    Attributes:
        behavior: The policy that acts.
        target: The policy to learn about, such as "greedy". By default, `behavior`.
        exploring_starts: Whether each episode's first action is uniformly random. The task decides
            the first state. An agent's acting policy, being that of a first step, is then uniform.
    """

    behavior: Policy = EpsilonGreedy()
    exploring_starts: bool = False

    adds_only_features = True

    def act(
        self, w: Parameters, task: RunContext, step: Step
    ) -> tuple[Index, Scalar, Scalar, Scalar]:
        values = task.basis.read(w, task.encode(step.observation))
        mu = self.behavior.probabilities(values, step)
        pi = mu if self.target is None else self.target.probabilities(values, step)
        if self.exploring_starts:
            mu = jnp.where(step.first, Uniform().probabilities(values, step), mu)
        action, probability = step.sample_action(mu)
        return action, probability, pick(values, action), dot(pi, values)

    def compute_target_policy(self, w: Parameters, task: RunContext, step: Step) -> PerAction:
        assert self.target is not None
        return self.target.probabilities(task.basis.read(w, task.encode(step.observation)), step)

    def get_evaluated_policy(self) -> Policy | None:
        policy = self.target or self.behavior
        return policy if is_fixed(policy) else None

    def get_followed_policy(self) -> Policy | None:
        return self.behavior if is_fixed(self.behavior) and not self.exploring_starts else None

    def list_unused_settings(self) -> dict[str, str]:
        unused = {"importance_sampling": "there is no target policy"} if self.target is None else {}
        return super().list_unused_settings() | unused

    def bind(self, setup: Setup) -> Self:
        learner = super().bind(setup)
        if learner.target is not None:
            check_coverage(setup.env, learner.target, learner.behavior, is_weighted=True)
        return learner


def _read_row(episode: Transition, t: Index) -> Transition:
    """The number of rows is a power of two, so a mask gives t modulo that."""
    return jax.tree.map(lambda rows: pick(rows, t & (len(rows) - 1)), episode)


def _write_row(episode: Transition, t: Index, row: Transition) -> Transition:
    return jax.tree.map(lambda rows, value: set_at(rows, t & (len(rows) - 1), value), episode, row)
