"""On-policy Monte Carlo control on blackjack, and a tuned numba loop for the same work."""

import numba
import numpy as np

from benchmarks.peers.numba_common import (
    choose_action,
    create_rng,
    draw_uniform,
    f32,
    inline,
    parallel,
)
from benchmarks.row import Row

EPISODE_COUNT, POINT_COUNT, MAX_LENGTH, EPSILON = 10_000, 100, 20, f32(0.1)


@inline
def _draw_card(rng):
    rng, u = draw_uniform(rng)
    return rng, min(int(u * f32(13)) + 1, 10)


@inline
def _add_card(total, is_soft, card):
    """Return the new total, and whether an ace counts as 11, without a branch."""
    is_eleven = int((card == 1) & (total <= 10))
    total, is_soft = total + card + 10 * is_eleven, is_soft | is_eleven
    is_reduced = is_soft & int(total > 21)
    return total - 10 * is_reduced, is_soft ^ is_reduced


@inline
def _draw_until(rng, total, is_soft, minimum_total):
    while total < minimum_total:
        rng, card = _draw_card(rng)
        total, is_soft = _add_card(total, is_soft, card)
    return rng, total, is_soft


@inline
def _play_episode(rng, q, visits):
    """Return the generator, the reward and the length. `visits` receives 2·state + action."""
    rng, shown = _draw_card(rng)
    rng, first = _draw_card(rng)
    rng, second = _draw_card(rng)
    total, is_soft = _add_card(first + 10 * (first == 1), int(first == 1), second)
    if total == 21:
        rng, hidden = _draw_card(rng)
        visits[0] = 400
        return rng, f32(shown * hidden != 10 or shown + hidden != 11), 1
    rng, total, is_soft = _draw_until(rng, total, is_soft, 12)
    length = 0
    while total <= 21:
        state = 100 * is_soft + 10 * (total - 12) + shown - 1
        rng, u = draw_uniform(rng)
        action = choose_action(q[state], 2, EPSILON, u)
        visits[length] = 2 * state + action
        length += 1
        if action == 0:
            rng, dealer, _ = _draw_until(rng, shown + 10 * (shown == 1), int(shown == 1), 17)
            return rng, f32(np.sign(total - dealer * (dealer <= 21))), length
        rng, card = _draw_card(rng)
        total, is_soft = _add_card(total, is_soft, card)
    return rng, f32(-1), length


@parallel
def _simulate(returns, steps):
    for run in numba.prange(len(returns)):
        q, counts = np.zeros((201, 2), f32), np.zeros(402, f32)
        values, visits, rng = q.reshape(402), np.zeros(MAX_LENGTH, np.int32), create_rng(run)
        step_count = 0
        for point in range(POINT_COUNT):
            total = f32(0)
            for _ in range(EPISODE_COUNT // POINT_COUNT):
                rng, reward, length = _play_episode(rng, q, visits)
                for t in range(length):
                    index = visits[t]
                    counts[index] += f32(1)
                    values[index] += (reward - values[index]) / counts[index]
                total, step_count = total + reward, step_count + length
            returns[run, point] = total
        steps[run] = step_count


def run_blackjack(runs):
    returns, steps = np.zeros((runs, POINT_COUNT), f32), np.zeros(runs, np.int64)
    _simulate(returns, steps)
    return returns.sum(1, dtype=float) / EPISODE_COUNT, steps


TOML = f"""
env = "blackjack"
episodes = {EPISODE_COUNT}
record_every = {EPISODE_COUNT // POINT_COUNT}
record = ["episode_return"]
learners = ["monte_carlo_control"]
"""
ROWS = {"monte_carlo": Row("Blackjack, Monte Carlo control", TOML, run_blackjack, None)}
