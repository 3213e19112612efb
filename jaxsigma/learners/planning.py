"""Learners that plan with a learned model: Dyna-Q, Dyna-Q+ and prioritized sweeping."""

from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Float, Int

from jaxsigma.components.runtime import is_number
from jaxsigma.envs import get_state_count
from jaxsigma.envs.base import get_allowed
from jaxsigma.learners.base import Incremental, Setup
from jaxsigma.numerics import add_at, pick, set_at
from jaxsigma.policies import EpsilonGreedy, Policy
from jaxsigma.random import Noise
from jaxsigma.step import Decision, RunContext, Step
from jaxsigma.types import Duration, Flag, Index, NonNegative, Scalar, Whole
from jaxsigma.value_functions.base import Parameters

#: Folded into the noise, to separate the draws of planning from those of acting.
PLANNING_INDEX = 0xD19A


class Pair(NamedTuple):
    state: Index
    action: Index


def _write_if(applies: Flag, table: Array, index: tuple[Index, ...], value: Array) -> Array:
    row = jnp.where(applies, index[0], len(table))  # a write past the end is dropped
    return table.at[row, *index[1:]].set(value, mode="drop", wrap_negative_indices=False)


def _encode_arrival(step: Step) -> Index:
    """Return 2·successor + terminal, so that one read gives both."""
    return 2 * jnp.int32(step.observation) + (step.discount == 0)


def compute_best_value(task: RunContext, w: Parameters, state: Index) -> Scalar:
    """Return maxₐ Q(`state`, a) over the available actions."""
    values, allowed = task.basis.read(w, task.encode(state)), get_allowed(task.env, state)
    return jnp.max(values if allowed is None else jnp.where(allowed, values, -jnp.inf))


def compute_error(
    task: RunContext, w: Parameters, pair: Pair, reward: Scalar, arrival: Index
) -> Scalar:
    """Return Q-learning's δ = r + γ·maxₐ Q(s′, a) − Q(s, a), for an encoded `arrival` at s′."""
    next_value = jnp.where(arrival & 1, 0, compute_best_value(task, w, arrival >> 1))
    value = task.basis.read_one(w, task.encode(pair.state), pair.action)
    return reward + task.gamma * next_value - value


class Planner[State](Incremental[State]):
    """A learner that makes Q-learning updates from a model, and then acts by `behavior`.

    The model is a table of each pair's latest outcome, so the task needs a `state_count`. The
    values may use any features. `info.update_count` is the number of a step's updates.
    """

    behavior: Policy = EpsilonGreedy()

    linearity_reason: ClassVar[str | None] = "its planning updates add feature vectors"

    def bind(self, setup: Setup) -> Self:
        get_state_count(setup.env, f"{self.name}, whose model is a table,")
        return super().bind(setup)

    def decide_action(
        self, task: RunContext, w: Parameters, step: Step, delta: Scalar, update_count: Index
    ) -> tuple[Pair, Decision]:
        """Draw the next action from the values after planning."""
        values = task.basis.read(w, task.encode(step.observation))
        action, probability = step.sample_action(self.behavior.probabilities(values, step))
        info = {"update_count": jnp.float32(update_count)}
        decision = Decision(action, delta, probability=probability, info=info)
        return Pair(jnp.int32(step.observation), action), decision


class SampleModel(NamedTuple):
    """The latest outcomes, grouped by state in order of visit, to draw one in constant time."""

    #: State, action, arrival, and the step of the last try or 0: in a row, so one read gives all.
    rows: Int[Array, "pairs 4"]
    rewards: Float[Array, " pairs"]
    #: Each pair's row, or −1. Group g starts at row g·actions, and has `group_sizes`[g] rows.
    row_indices: Int[Array, "states actions"]
    group_sizes: Int[Array, " states"]
    group_count: Index

    @classmethod
    def create(cls, state_count: int, action_count: int) -> SampleModel:
        pair_count = state_count * action_count
        return cls(
            rows=jnp.zeros((pair_count, 4), jnp.int32),
            rewards=jnp.zeros(pair_count, jnp.float32),
            row_indices=jnp.full((state_count, action_count), -1, jnp.int32),
            group_sizes=jnp.zeros(state_count, jnp.int32),
            group_count=jnp.int32(0),
        )

    def add_actions(self, state: Index, mask: Bool[Array, " actions"]) -> SampleModel:
        """Add rows for those actions in `mask` that have none: they stay, with reward 0."""
        indices = pick(self.row_indices, state)
        is_added, is_new_state = mask & (indices < 0), indices.max() < 0
        first = jnp.where(is_new_state, self.group_count * len(mask), indices.max() + 1)
        added = first + jnp.cumsum(is_added, dtype=jnp.int32) - 1
        rows = jnp.stack(jnp.broadcast_arrays(state, jnp.arange(len(mask)), 2 * state, 0), 1)
        return self._replace(
            rows=self.rows.at[jnp.where(is_added, added, len(self.rows))].set(
                jnp.int32(rows), mode="drop"
            ),
            row_indices=set_at(self.row_indices, state, jnp.where(is_added, added, indices)),
            group_sizes=add_at(self.group_sizes, first // len(mask), is_added.sum(dtype=jnp.int32)),
            group_count=self.group_count + is_new_state,
        )

    def store_outcome(self, pair: Pair, step: Step) -> SampleModel:
        index = (pick(self.row_indices, *pair),)
        row = jnp.stack([*pair, _encode_arrival(step), step.clock.step + 1])
        return self._replace(
            rows=_write_if(step.moved, self.rows, index, row),
            rewards=_write_if(step.moved, self.rewards, index, step.reward),
        )

    def sample_row(self, noise: Noise) -> Index:
        """Draw a state uniformly, and then one of its rows uniformly."""
        group = jnp.int32(noise.uniform("start") * self.group_count)
        offset = jnp.int32(noise.uniform("action") * pick(self.group_sizes, group))
        return group * self.row_indices.shape[1] + offset


class DynaQState(NamedTuple):
    w: Parameters
    previous: Pair
    model: SampleModel
    #: The noise of the next planning update.
    noise: Noise


class DynaQ(Planner[DynaQState], name="dyna_q"):
    """Dyna-Q (section 8.2), and Dyna-Q+ when `kappa` > 0 (section 8.3).

    Attributes:
        planning_steps: The updates from the model after each real one. At 0 this is Q-learning.
        kappa: Planning adds κ·√τ to the reward of a pair that was last tried τ steps ago. If κ > 0,
            it also draws the untried actions of visited states.
    """

    planning_steps: Whole = 5
    kappa: NonNegative = 0.0

    adds_only_features = True

    def list_unused_settings(self) -> dict[str, str]:
        unused = {"kappa": "planning_steps is 0"} if is_number(self.planning_steps, 0) else {}
        return super().list_unused_settings() | unused

    def init(self, task: RunContext, step: Step) -> DynaQState:
        model = SampleModel.create(get_state_count(task.env, self.name), task.env.actions)
        previous, noise = Pair(jnp.int32(0), jnp.int32(0)), step.noise.fold_in(PLANNING_INDEX)
        return DynaQState(self.first_function(task), previous, model, noise)

    def step(self, state: DynaQState, task: RunContext, step: Step) -> tuple[DynaQState, Decision]:
        w, previous, model, noise = state
        alpha, time, has_bonus = self.step_size(step), step.clock.step + 1, self.kappa > 0

        delta = compute_error(task, w, previous, step.reward, _encode_arrival(step))
        delta = jnp.where(step.moved, delta, 0)
        w = task.basis.add(w, task.encode(previous.state), alpha * delta, previous.action)

        def add_actions() -> SampleModel:
            allowed = get_allowed(task.env, previous.state)
            untried = has_bonus if allowed is None else has_bonus & allowed
            mask = (jnp.arange(task.env.actions) == previous.action) | untried
            return model.add_actions(previous.state, mask)

        is_new = step.moved & (pick(model.row_indices, *previous) < 0)
        model = lax.cond(is_new, add_actions, lambda: model).store_outcome(previous, step)

        def plan(_: Index, carry: tuple[Parameters, Noise]) -> tuple[Parameters, Noise]:
            w, noise = carry
            index = model.sample_row(noise)
            origin, action, arrival, tried_at = pick(model.rows, index)
            reward = pick(model.rewards, index) + self.kappa * jnp.sqrt(
                jnp.float32(time - tried_at)
            )
            error = compute_error(task, w, Pair(origin, action), reward, arrival)
            return task.basis.add(w, task.encode(origin), alpha * error, action), noise.advance()

        count = jnp.where(step.moved, self.planning_steps, 0)
        w, noise = lax.fori_loop(0, count, plan, (w, noise))
        previous, decision = self.decide_action(task, w, step, delta, count + step.moved)
        return DynaQState(w, previous, model, noise), decision

    def function(self, state: DynaQState, task: RunContext) -> Parameters:
        return state.w


#: The weights, the priorities, whether the queue is empty, and the updates so far.
type SweepCarry = tuple[Parameters, Float[Array, "states actions"], Flag, Index]


class SweepingState(NamedTuple):
    w: Parameters
    previous: Pair
    #: The model. An untried pair's arrival is −1.
    arrivals: Int[Array, "states actions"]
    rewards: Float[Array, "states actions"]
    #: The queue: each pair's priority, or 0 if it is not queued.
    priorities: Float[Array, "states actions"]
    is_queue_empty: Flag


class PrioritizedSweeping(Planner[SweepingState], name="prioritized_sweeping"):
    """Prioritized sweeping (section 8.4). A real step only updates the model and queues its pair.

    A queued pair keeps the higher of its priorities. The queue is a table, so an update takes time
    in proportion to the number of pairs.

    Attributes:
        planning_steps: The most updates after each real step. Each removes the pair of highest
            priority from the queue, updates it, and queues the predecessors of its state.
        threshold: θ. A pair is queued, with priority |δ|, only if that exceeds θ.
    """

    planning_steps: Duration = 5
    threshold: NonNegative = 1e-4

    adds_only_features = True
    list_unused_settings = Incremental.list_unused_settings

    def init(self, task: RunContext, step: Step) -> SweepingState:
        zeros = jnp.zeros((get_state_count(task.env, self.name), task.env.actions), jnp.float32)
        w, previous = self.first_function(task), Pair(jnp.int32(0), jnp.int32(0))
        return SweepingState(w, previous, jnp.int32(zeros - 1), zeros, zeros, jnp.bool_(True))

    def step(
        self, state: SweepingState, task: RunContext, step: Step
    ) -> tuple[SweepingState, Decision]:
        w, previous, arrivals, rewards, priorities, is_empty = state
        arrivals = _write_if(step.moved, arrivals, previous, _encode_arrival(step))
        rewards, alpha = _write_if(step.moved, rewards, previous, step.reward), self.step_size(step)
        delta = compute_error(task, w, previous, step.reward, _encode_arrival(step))
        delta = jnp.where(step.moved, delta, 0)
        is_queued, priority = abs(delta) > self.threshold, pick(priorities, *previous)
        priorities = _write_if(is_queued, priorities, previous, jnp.maximum(priority, abs(delta)))

        def plan(carry: SweepCarry) -> SweepCarry:
            w, priorities, _, count = carry
            pair = Pair(*jnp.divmod(jnp.int32(jnp.argmax(priorities)), task.env.actions))
            outcome = pick(rewards, *pair), pick(arrivals, *pair)
            error = compute_error(task, w, pair, *outcome)
            w = task.basis.add(w, task.encode(pair.state), alpha * error, pair.action)

            targets = rewards + task.gamma * compute_best_value(task, w, pair.state)
            errors = abs(targets - task.basis.read_all(w))
            is_queued = (arrivals == 2 * pair.state) & (errors > self.threshold)
            priorities = jnp.maximum(
                set_at(priorities, tuple(pair), 0), jnp.where(is_queued, errors, 0)
            )
            return w, priorities, priorities.max() == 0, count + 1

        limit = jnp.where(step.moved, self.planning_steps, 0)
        w, priorities, is_empty, count = lax.while_loop(
            lambda carry: ~carry[2] & (carry[3] < limit),
            plan,
            (w, priorities, is_empty & ~is_queued, jnp.int32(0)),
        )
        previous, decision = self.decide_action(task, w, step, delta, count)
        return SweepingState(w, previous, arrivals, rewards, priorities, is_empty), decision

    def function(self, state: SweepingState, task: RunContext) -> Parameters:
        return state.w
