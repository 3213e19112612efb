"""Optimal values under a time limit, by backward induction."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int

from jaxsigma.envs import TabularMDP
from jaxsigma.errors import InputError

type Values = Float[np.ndarray, " subset"]

#: Differences below this fraction of the largest value are rounding errors.
TOLERANCE = 1e-14
MAX_BACKUP_COUNT = 1_000_000


def solve_finite_horizon(
    tables: TabularMDP, states: Int[np.ndarray, " subset"], gamma: float, step_count: int
) -> Values:
    """Return the optimal values of `states` with `step_count` steps left.

    `states` must be closed under transitions. The cost depends on how soon the values converge or
    grow periodically, not on `step_count`.
    """
    backup = _build_backup(tables, states, gamma)
    values = checkpoint = np.zeros(len(states))
    checkpoint_change, period, window = None, 0, 1
    for _ in range(MAX_BACKUP_COUNT):
        previous, values = values, backup(values)
        change, tolerance = values - previous, TOLERANCE * abs(values).max()
        step_count, period = step_count - 1, period + 1
        if step_count == 0 or abs(change).max() <= tolerance:
            return values
        # Brent's cycle detection, on the change that one backup makes.
        if checkpoint_change is not None and abs(change - checkpoint_change).max() <= tolerance:
            growth = np.where(abs(values - checkpoint) <= tolerance, 0, values - checkpoint)
            count = _count_linear_periods(backup, values, growth, period, step_count // period)
            values, step_count = values + count * growth, step_count - count * period
            if step_count == 0:
                return values
            checkpoint_change = None
        if period == window:
            checkpoint, checkpoint_change, period, window = values, change, 0, 2 * window
    raise InputError(
        f"the optimal values did not converge in {MAX_BACKUP_COUNT:,} steps:"
        " use a max_episode_steps below that, or none"
    )


def _build_backup(
    tables: TabularMDP, states: Int[np.ndarray, " subset"], gamma: float
) -> Callable[[Values], Values]:
    """Return the Bellman optimality operator on `states`."""
    from scipy import sparse

    probability = tables.probability[states]
    state, action, _ = index = np.nonzero(probability * ~tables.terminal[states])
    entries = probability[index], (action * len(states) + state, tables.successor[states][index])
    shape = tables.actions * len(states), tables.states
    transitions = gamma * sparse.csr_array(entries, shape=shape)[:, states]
    rewards = (probability * tables.reward[states]).sum(-1)
    rewards = np.where(tables.uniform_policy()[states] > 0, rewards, -np.inf).T.ravel()
    return lambda values: (rewards + transitions @ values).reshape(tables.actions, -1).max(0)


def _count_linear_periods(
    backup: Callable[[Values], Values], values: Values, growth: Values, period: int, limit: int
) -> int:
    """A number of periods, at most `limit`, in each of which `values` increase by `growth`.

    The residual of m is convex in m, as a maximum of affine functions, and it is 0 at m = −1. So if
    it is 0 at 0 and at m, it is 0 between them.
    """

    def is_linear(count: int) -> bool:
        actual, expected = values + count * growth, values + (count + 1) * growth
        for _ in range(period):
            actual = backup(actual)
        return bool(abs(actual - expected).max() <= period * TOLERANCE * abs(expected).max())

    if limit == 0 or not is_linear(0):
        return 0
    while not is_linear(limit - 1):
        limit //= 2
    return limit
