"""Monte Carlo prediction and control (chapter 5)."""

import abc
from typing import Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int

from jaxsigma.components.fields import derived
from jaxsigma.components.runtime import cache_by_identity
from jaxsigma.envs import Environment, find_tables
from jaxsigma.exact.markov_chain import build_chain
from jaxsigma.learners.averaging import Averaging, Estimate
from jaxsigma.learners.base import FirstUpdate, Setup
from jaxsigma.learners.coverage import check_coverage
from jaxsigma.learners.prediction import Prediction
from jaxsigma.numerics import create_rows, dot, pick, set_at
from jaxsigma.policies import EpsilonGreedy, Policy, Uniform, is_fixed
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import Index, Observation, PerAction, Scalar, Size
from jaxsigma.value_functions.base import Parameters

#: A longer episode is learned from in parts of this many steps, each of which bootstraps.
MAX_CAPACITY = 100_000


class Transition(NamedTuple):
    """Sₜ, Aₜ and Rₜ₊₁, or a row for each t. Unneeded fields are None."""

    observation: Observation
    action: Int[Array, "..."]
    reward: Float[Array, "..."]
    #: μ(Aₜ|Sₜ).
    probability: Float[Array, "..."] | None
    #: 1, or 0 for a visit that is not counted.
    weight: Float[Array, "..."] | None


class MonteCarloState(NamedTuple):
    estimate: Estimate
    episode: Transition
    length: Index
    #: The transition that has not yet received its reward, and the value of its start.
    pending: Transition
    value: Scalar
    #: The step of the latest visit to each state, or to each state and action.
    visit_steps: Int[Array, "states outputs"] | None


class MonteCarlo(Averaging[MonteCarloState]):
    """A learner that moves each visit's value toward its return G when the episode ends.

    At a time limit, G bootstraps from the last state's value. With `alpha`, the updates are made
    in time order. The reported TD error is that of one step, which no update uses.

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

    @abc.abstractmethod
    def act(
        self, w: Parameters, task: RunContext, step: Step
    ) -> tuple[Index, Scalar, Scalar, Scalar]:
        """Return an action, its probability, the value to update, and the state's value."""

    @abc.abstractmethod
    def compute_target_policy(self, w: Parameters, task: RunContext, step: Step) -> PerAction:
        """Return π at `step.observation`."""

    def bind(self, setup: Setup) -> Self:
        capacity = min(setup.max_episode_length + 1, MAX_CAPACITY)
        skips_repeats = self.visits == "first" and _can_repeat_states(setup.env)
        return super().bind(setup).to_runtime(capacity=capacity, skips_repeats=skips_repeats)

    def init(self, task: RunContext, step: Step) -> MonteCarloState:
        zero, one, visit_steps = jnp.int32(0), jnp.float32(1), None
        pending = self._create_transition(step, zero, one)
        if self.skips_repeats:
            shape = task.env.state_count, self.count_outputs(task.env)
            visit_steps = jnp.full(shape, -1, jnp.int32)
        episode = create_rows(pending, self.capacity)
        return MonteCarloState(self.create_estimate(task), episode, zero, pending, one, visit_steps)

    def step(
        self, state: MonteCarloState, task: RunContext, step: Step
    ) -> tuple[MonteCarloState, Decision]:
        estimate, episode, length, pending, value, visit_steps = state
        action, probability, next_value, state_value = self.act(estimate.w, task, step)
        end_value = step.discount * state_value

        length, transition = jnp.where(step.first, 0, length), pending._replace(reward=step.reward)
        if visit_steps is not None:
            index = transition.observation, self._get_output(transition)
            latest = pick(visit_steps, *index)
            transition = transition._replace(weight=jnp.float32(latest < step.clock.step - length))
            visit_steps = set_at(visit_steps, index, jnp.where(step.moved, step.clock.step, latest))
        episode, length = _write_row(episode, length, transition), length + step.moved

        is_due = step.last | (length == self.capacity)
        update_count = jnp.where(is_due, length, 0)
        estimate, episode = self._replay(estimate, episode, update_count, end_value, task, step)
        pending = self._create_transition(step, action, probability)
        state = MonteCarloState(
            estimate, episode, length - update_count, pending, next_value, visit_steps
        )
        delta = step.error(step.reward + end_value, value)
        return state, Decision(action, delta, probability=probability)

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

    def _replay(
        self,
        estimate: Estimate,
        episode: Transition,
        length: Index,
        end_value: Scalar,
        task: RunContext,
        step: Step,
    ) -> tuple[Estimate, Transition]:
        """Learn from the first `length` rows of `episode`. Their rewards may be overwritten."""

        def update(estimate: Estimate, row: Transition) -> Estimate:
            x, output = task.encode(row.observation), self._get_output(row)
            error = row.reward - task.basis.read_one(estimate.w, x, output)
            weight = 1.0 if row.weight is None else row.weight
            return self.update_estimate(estimate, task, step, x, output, error, weight)

        def compute_ratio(estimate: Estimate, row: Transition) -> Scalar:
            if row.probability is None:
                return jnp.float32(1)
            at = step._replace(
                observation=row.observation, allowed=task.env.allowed(row.observation)
            )
            pi = self.compute_target_policy(estimate.w, task, at)
            return pick(pi, row.action) / row.probability

        type Carry = tuple[Estimate, Transition, Scalar, Scalar]

        def step_backward(count: Index, carry: Carry) -> Carry:
            (estimate, episode, later_return, product), t = carry, length - 1 - count
            row = _read_row(episode, t)
            total = row.reward + later_return
            if self.predicts:  # an action value is conditional on Aₜ, so its W omits ρₜ
                product *= compute_ratio(estimate, row)
            if self.importance_sampling == "ordinary" or row.weight is None:
                row = row._replace(reward=product * total)
            else:
                row = row._replace(reward=total, weight=product * row.weight)
            if self.alpha is None:  # a sample average does not depend on the order
                estimate = update(estimate, row)
            else:
                episode = _write_row(episode, t, row)
            if not self.predicts:
                product *= compute_ratio(estimate, row)
            return estimate, episode, task.gamma * total, product

        start = estimate, episode, end_value, jnp.float32(1)
        estimate, episode, *_ = lax.fori_loop(0, length, step_backward, start)
        if self.alpha is not None:
            estimate = lax.fori_loop(
                0, length, lambda t, estimate: update(estimate, _read_row(episode, t)), estimate
            )
        return estimate, episode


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
            the first state.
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
    return jax.tree.map(lambda rows: pick(rows, t), episode)


def _write_row(episode: Transition, t: Index, row: Transition) -> Transition:
    return jax.tree.map(lambda rows, value: set_at(rows, t, value), episode, row)


@cache_by_identity
def _can_repeat_states(env: Environment) -> bool:
    """Whether an episode may visit a state twice. A continuous task is taken not to."""
    from scipy.sparse.csgraph import connected_components

    if (tables := find_tables(env)) is None:
        return env.state_count is not None
    is_edge = build_chain(tables, tables.uniform_policy())[0] > 0
    component_count, _ = connected_components(is_edge, connection="strong")
    return bool(component_count < tables.states or np.any(is_edge.diagonal()))
