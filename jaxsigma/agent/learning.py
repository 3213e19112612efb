"""Pure functions that advance an agent's state: from given time steps, or in its own task."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxsigma.agent.inputs import NO_ACTION, NO_PROBABILITY, TimeSteps
from jaxsigma.debugging import evaluate_types, is_jit_disabled
from jaxsigma.numerics import create_rows, pick, select, select_rows
from jaxsigma.simulation import Simulation, State
from jaxsigma.step import Clock, Decision, RunContext, Step, create_idle_step
from jaxsigma.stepper import TimeStep
from jaxsigma.types import Flag, Index, PerAction, Scalar, Tree


class LoggedStep(Step):
    """A step that may force its action at run time, so one program serves every row of a log."""

    def choose(self, probabilities: PerAction) -> Index:
        drawn = Step.choose(self._replace(forced_action=None), probabilities)
        return jnp.where(self.forced_action == NO_ACTION, drawn, jnp.int32(self.forced_action))

    def sample_action(self, probabilities: PerAction) -> tuple[Index, Scalar]:
        action, logged = super().sample_action(probabilities)
        return action, jnp.where(logged == NO_PROBABILITY, pick(probabilities, action), logged)


def learn_from_log(
    simulation: Simulation, task: RunContext, state: State, log: TimeSteps, row_count: Index
) -> tuple[State, Decision]:
    """Pass the first `row_count` rows to the learner, and wait for it after each episode.

    Returns:
        The state, and a `Decision` with a row for each row of `log`, with one to spare.
    """

    def feed_row(state: State, index: Array) -> tuple[State, Decision]:
        is_new = ~state.is_waiting
        row = select_rows(log, jnp.maximum(index - state.is_waiting, 0))
        first, moved = row.first & is_new, ~row.first & is_new
        reward, terminal = jnp.where(moved, row.reward, 0), moved & row.terminal
        time_step = TimeStep(first, moved, reward, terminal, moved & row.last & ~terminal)
        stepper = state.stepper.clear_episode(first).add_time_step(time_step, state.action)
        stepper = stepper._replace(noise=stepper.noise.advance())
        step = time_step.create_step(
            task.env, row.observation, task.gamma, stepper.noise, state.clock
        )
        step = LoggedStep(*step)._replace(
            forced_action=row.action, forced_probability=row.probability
        )
        # Unlike a simulated run, a log is not stopped by divergence.
        state = state._replace(stepper=stepper, diverged=jnp.bool_(False), is_done=jnp.bool_(False))
        state, context = simulation.learn(task, state, step, time_step)
        return state.detect_stall(1), jax.tree.map(jnp.asarray, context.decision)

    def iterate(carry: tuple[State, Array, Decision | None]) -> tuple[State, Array, Decision]:
        state, index, decisions = carry
        after, decision = feed_row(state, index)
        decisions = decisions or create_rows(decision, len(log.first) + 1)
        # While the learner waits, `index` stays, so the next row overwrites this decision.
        decisions = jax.tree.map(lambda rows, row: rows.at[index].set(row), decisions, decision)
        return after, index + ~state.is_waiting, decisions

    def is_running(carry: tuple[State, Array, Decision | None]) -> Flag:
        state, index, _ = carry
        return ((index < row_count) | state.is_waiting) & ~state.fault.has_occurred

    index = jnp.int32(0)
    decisions: Tree = None
    if not is_jit_disabled():  # a Python loop needs no shapes beforehand
        types = evaluate_types(lambda: feed_row(state, index)[1])
        decisions = create_rows(types, len(log.first) + 1)
    state, _, decisions = lax.while_loop(is_running, iterate, (state, index, decisions))
    return state, decisions


def learn_in_task(simulation: Simulation, task: RunContext, state: State, end: Clock) -> State:
    """Interact with the task until either count of the clock reaches that of `end`."""

    def is_running(state: State) -> Flag:
        is_due = (state.clock.episode < end.episode) & (state.clock.step < end.step)
        return (is_due | state.is_waiting) & ~state.is_done

    state = lax.while_loop(
        is_running, lambda s: simulation.advance(s, task)[0].detect_stall(1), state
    )
    return simulation.detect_divergence(state, task)


def abandon_episode(simulation: Simulation, task: RunContext, state: State) -> State:
    """End an unfinished episode without a transition. A learner's pending updates become due."""
    stepper, true = state.stepper, jnp.bool_(True)
    step = create_idle_step(
        task.env, task.env.observe(stepper.env_state), stepper.noise, state.clock
    )
    task = state.normalizer.adapt_context(task)
    ended, _ = simulation.learner.step(state.learner, task, step._replace(last=true))
    is_busy = jnp.bool_(simulation.learner.busy(ended))
    return state._replace(
        learner=select(is_busy, ended, state.learner),
        is_starting=~is_busy,
        stepper=stepper._replace(is_episode_done=true),
    )
