"""Pure functions that advance an agent's state: from given arrivals, or in its own task."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxsigma.agent.inputs import NO_ACTION, NO_PROBABILITY, Arrivals
from jaxsigma.numerics import pick, select
from jaxsigma.simulation import Simulation, State
from jaxsigma.step import Clock, Decision, RunContext, Step, create_idle_step
from jaxsigma.types import Flag, Index, PerAction, Scalar

#: XLA's CPU backend runs a loop about ten times slower once its arrays are much longer than this.
MAX_CHUNK_LENGTH = 1024


class LoggedStep(Step):
    """A step that may force its action at run time, so one program serves every row of a log."""

    def choose(self, probabilities: PerAction) -> Index:
        drawn = Step.choose(self._replace(forced_action=None), probabilities)
        return jnp.where(self.forced_action == NO_ACTION, drawn, jnp.int32(self.forced_action))

    def sample_action(self, probabilities: PerAction) -> tuple[Index, Scalar]:
        action, logged = super().sample_action(probabilities)
        return action, jnp.where(logged == NO_PROBABILITY, pick(probabilities, action), logged)


def learn_from_arrivals(
    simulation: Simulation, task: RunContext, state: State, arrivals: Arrivals, row_count: Index
) -> tuple[State, Decision]:
    """Pass the first `row_count` arrivals to the learner, and wait for it after each episode.

    Returns:
        The state, and a row of decisions for each row of `arrivals`, whose length is a power of 2.
    """
    length = min(len(arrivals.first), MAX_CHUNK_LENGTH)
    chunks = jax.tree.map(lambda rows: rows.reshape(-1, length, *rows.shape[1:]), arrivals)
    counts = jnp.clip(row_count - length * jnp.arange(len(chunks.first)), 0, length)
    state, decisions = lax.scan(
        lambda state, chunk: _learn_from_chunk(simulation, task, state, *chunk),
        state,
        (chunks, counts),
    )
    return state, jax.tree.map(lambda rows: rows[:, :length].ravel(), decisions)


def _learn_from_chunk(
    simulation: Simulation, task: RunContext, state: State, arrivals: Arrivals, row_count: Index
) -> tuple[State, Decision]:
    def feed_row(state: State, index: Array) -> tuple[State, Decision]:
        is_waiting = _is_waiting(state)
        row = jax.tree.map(lambda column: column[jnp.maximum(index - is_waiting, 0)], arrivals)
        first, moved = row.first & ~is_waiting, ~row.first & ~is_waiting
        idle = create_idle_step(task.env, row.observation, state.noise.advance(), state.clock)
        step = LoggedStep(*idle)._replace(
            reward=jnp.where(moved, row.reward, 0),
            discount=jnp.where(moved & ~row.terminal, task.gamma, 0),
            first=first,
            moved=moved,
            last=moved & row.last,
            forced_action=row.action,
            forced_probability=row.probability,
        )
        learner, normalizer, decision = simulation.learn(
            state.learner, state.normalizer, task, step
        )
        is_episode_done = step.last | is_waiting
        has_ended = is_episode_done & ~jnp.bool_(simulation.learner.busy(learner))
        return state._replace(
            learner=learner,
            normalizer=normalizer,
            noise=step.noise,
            clock=Clock(state.clock.episode + has_ended, state.clock.step + moved),
            episode=state.episode.add_step(step, jnp.int32(decision.action)),
            is_starting=has_ended,
            is_episode_done=is_episode_done,
            idle_iterations=jnp.where(is_waiting, state.idle_iterations + 1, 0),
        ), decision

    def iterate(carry: tuple[State, Array, Decision]) -> tuple[State, Array, Decision]:
        state, index, decisions = carry
        after, decision = feed_row(state, index)
        # While the learner waits, `index` stays, so the next arrival overwrites this decision.
        decisions = jax.tree.map(lambda rows, row: rows.at[index].set(row), decisions, decision)
        return after, index + ~_is_waiting(state), decisions

    def is_running(carry: tuple[State, Array, Decision]) -> Flag:
        state, index, _ = carry
        return ((index < row_count) | _is_waiting(state)) & ~state.is_stalled

    types = jax.eval_shape(feed_row, state, row_count)[1]
    decisions = jax.tree.map(lambda each: jnp.zeros(len(arrivals.first) + 1, each.dtype), types)
    state, _, decisions = lax.while_loop(is_running, iterate, (state, jnp.int32(0), decisions))
    return state, decisions


def learn_in_task(simulation: Simulation, task: RunContext, state: State, end: Clock) -> State:
    """Interact with the task until either count of the clock reaches that of `end`."""

    def is_running(state: State) -> Flag:
        is_due = (state.clock.episode < end.episode) & (state.clock.step < end.step)
        return (is_due | _is_waiting(state)) & ~state.diverged & ~state.is_stalled

    def iterate(state: State) -> State:
        idle_iterations = jnp.where(_is_waiting(state), state.idle_iterations + 1, 0)
        return simulation.advance(state, task)[0]._replace(idle_iterations=idle_iterations)

    return lax.while_loop(is_running, iterate, state)


def abandon_episode(simulation: Simulation, task: RunContext, state: State) -> State:
    """End an unfinished episode without a transition. A learner's pending updates become due."""
    step = create_idle_step(task.env, task.env.observe(state.env), state.noise, state.clock)
    task = state.normalizer.adapt_context(task)
    ended, _ = simulation.learner.step(state.learner, task, step._replace(last=jnp.bool_(True)))
    is_busy = jnp.bool_(simulation.learner.busy(ended))
    learner = select(is_busy, ended, state.learner)
    return state._replace(learner=learner, is_starting=~is_busy, is_episode_done=jnp.bool_(True))


def _is_waiting(state: State) -> Flag:
    """Whether an episode's last step has been taken, and the learner is still busy."""
    return state.is_episode_done & ~state.is_starting
