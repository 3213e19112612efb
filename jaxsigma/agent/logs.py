"""Logs of transitions, in the layouts of Gymnasium, Minari and D4RL, as time steps."""

import functools
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxsigma.agent import inputs
from jaxsigma.agent.inputs import NO_ACTION, NO_PROBABILITY, TimeSteps
from jaxsigma.envs import Environment, find_tables
from jaxsigma.errors import InputError
from jaxsigma.numerics import select_rows
from jaxsigma.types import Tree

#: A count this many standard deviations from its expectation is not due to chance.
MAX_DEVIATIONS = 6

type Mask = Bool[np.ndarray, " rows"]


class Log(NamedTuple):
    """The arguments of `Agent.learn_transitions`."""

    observations: Tree
    actions: Tree
    rewards: Tree
    next_observations: Tree
    terminals: Tree
    truncations: Tree
    probabilities: Tree
    autoreset: bool | None


def convert_log(env: Environment, log: Log) -> tuple[TimeSteps, Mask]:
    """Return a time step for each episode's start and each transition, and which rows are used."""
    shape = list(getattr(log.actions, "shape", ()))
    if len(shape) == 2 and shape[1] > 1:
        raise InputError(f"actions has shape {shape}: give each environment's log in a call")
    actions = inputs.convert_array("actions", log.actions, (None,))
    count, observations = (
        len(actions),
        inputs.read_observations(env, "observations", log.observations),
    )
    terminal = inputs.convert_flags("terminals", log.terminals, count)
    is_marked = terminal | inputs.convert_flags("truncations", log.truncations, count)
    last = is_marked | (np.arange(count) == count - 1)
    observations, next_observations, is_used = _pair_observations(
        env, observations, log.next_observations, terminal, last
    )
    is_used &= ~_find_reset_rows(env, log, observations, next_observations, is_marked)
    if not is_used.any():
        raise InputError("the log has no transition whose next observation is known")
    for index in np.flatnonzero(
        ~_are_continued(observations, next_observations) & (is_used & ~last)[:-1]
    )[:1]:
        raise InputError(
            f"observations[{index + 1}] = {select_rows(observations, index + 1)} differs from"
            f" next_observations[{index}] = {select_rows(next_observations, index)}: if an episode"
            f" ends there, set terminals[{index}] or truncations[{index}]"
        )

    actions = inputs.convert_indices("actions", actions, "actions", env.actions)
    rewards = inputs.convert_finite(
        "rewards", inputs.convert_array("rewards", log.rewards, (count,))
    )
    probabilities = inputs.convert_probabilities("probabilities", log.probabilities, count)
    false = np.zeros(count, bool)
    starts = TimeSteps(observations, 0 * rewards, ~false, false, false, actions, probabilities)
    moves = TimeSteps(
        observation=next_observations,
        reward=rewards,
        first=false,
        terminal=terminal,
        last=last | ~np.roll(is_used, -1),
        action=np.where(last, NO_ACTION, np.roll(actions, -1)),
        probability=np.where(last, NO_PROBABILITY, np.roll(probabilities, -1)),
    )
    starts, moves = select_rows((starts, moves), is_used)
    indices = np.flatnonzero(np.roll(moves.last, 1))
    return jax.tree.map(
        lambda a, b: np.insert(a, indices, b[indices], axis=0), moves, starts
    ), is_used


def check_behavior(rows: TimeSteps, table: Float[np.ndarray, "*states actions"]) -> None:
    """Raise `InputError` if the counts of the logged actions rule out the policy `table`."""
    is_given = rows.action != NO_ACTION
    policy = table[rows.observation] if table.ndim > 1 else np.tile(table, (len(is_given), 1))
    policy, counts = policy[is_given], np.bincount(rows.action[is_given], minlength=table.shape[-1])
    expected, deviation = policy.sum(0), np.sqrt((policy * (1 - policy)).sum(0))
    for action in np.flatnonzero(abs(counts - expected) > MAX_DEVIATIONS * (deviation + 1))[:1]:
        raise InputError(
            f"the log takes action {action} {counts[action]:,} times, but the learner's behavior"
            f" policy would about {expected[action]:,.0f} times: set its behavior to the log's"
            " policy, or pass probabilities"
        )


def _pair_observations(
    env: Environment, observations: Tree, given: Tree, terminal: Mask, last: Mask
) -> tuple[Tree, Tree, Mask]:
    """Return each row's observation and next observation, and whether the latter is known."""
    count, row_count = len(last), len(jax.tree.leaves(observations)[0])
    is_known = np.ones(count, bool)
    if given is None and row_count == count + last.sum():  # each episode has one more observation
        indices: Int[np.ndarray, " rows"] = np.arange(count) + np.cumsum(last) - last
        observations, given = (select_rows(observations, indices + k) for k in (0, 1))
    elif row_count != count:
        raise InputError(
            f"observations: should have {count:,} rows like actions, or without next_observations"
            f" one more for each of the {last.sum():,} episodes, not {row_count:,}"
        )
    elif given is None:
        given, is_known = select_rows(observations, np.arange(count) + ~last), terminal | ~last
    else:
        given = inputs.read_observations(env, "next_observations", given, (count,))

    def fill_terminal(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """A terminal state's values are never used, so it may be missing."""
        return np.where((terminal & np.isnan(after.T)).T, before, after)

    return (
        inputs.convert_observations(env, "observations", observations),
        inputs.convert_observations(
            env, "next_observations", jax.tree.map(fill_terminal, observations, given)
        ),
        is_known,
    )


def _are_continued(observations: Tree, next_observations: Tree) -> Mask:
    """For each row but the first, whether it starts where the one before ended."""
    pairs = zip(jax.tree.leaves(observations), jax.tree.leaves(next_observations), strict=True)
    equal = ((a[1:] == b[:-1]).all(tuple(range(1, a.ndim))) for a, b in pairs)
    return functools.reduce(np.logical_and, equal)


def _find_reset_rows(
    env: Environment, log: Log, observations: Tree, next_observations: Tree, is_marked: Mask
) -> Mask:
    """Return the rows in which a vector environment only resets, if `log.autoreset` says so."""
    follows_end = np.insert(is_marked[:-1], 0, False)
    rewards = inputs.convert_array("rewards", log.rewards, follows_end.shape)
    is_reset = follows_end & ~is_marked
    is_reset[1:] &= _are_continued(observations, next_observations)
    if log.autoreset not in (None, True, False):
        raise InputError(f"autoreset: should be True, False or None, not {log.autoreset!r}")
    if log.autoreset:
        for index in np.flatnonzero(follows_end & ~is_reset)[:1]:
            raise InputError(
                f"autoreset: row {index} follows an episode's end, but is no reset: it should start"
                " in that episode's last state, and end no episode"
            )
        return is_reset
    is_reset &= rewards == rewards[is_reset.argmax()]  # 0, unless the rewards were shifted
    # An episode may start where the one before ended, but not in most cases and in any state.
    is_unlikely = (
        is_reset & (tables.start[observations] == 0) if (tables := find_tables(env)) else is_reset
    )
    if log.autoreset is None and is_unlikely.any() and 2 * is_reset.sum() > follows_end.sum():
        raise InputError(
            f"row {is_unlikely.argmax()} starts in the last state of the episode before,"
            " as when Gymnasium's vector environments reset: pass autoreset=True"
            " to omit those rows, or autoreset=False if they are transitions"
        )
    return np.zeros_like(is_reset)
