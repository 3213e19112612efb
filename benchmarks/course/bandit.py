"""ε-greedy sample averages on the 10-armed testbed, and a tuned numba loop for the same work."""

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

ARM_COUNT, STEP_COUNT, POINT_COUNT, EPSILON = 10, 10_000, 100, f32(0.1)


@inline
def _draw_normal_pair(rng):
    """Marsaglia's polar method, which needs one logarithm for two numbers."""
    while True:
        rng, u = draw_uniform(rng)
        rng, v = draw_uniform(rng)
        u, v = f32(2) * u - f32(1), f32(2) * v - f32(1)
        square = u * u + v * v
        if 0 < square < 1:
            scale = np.sqrt(f32(-2) * np.log(square) / square)
            return rng, u * scale, v * scale


@parallel
def _simulate(rewards):
    for run in numba.prange(len(rewards)):
        means, q, counts = np.zeros((3, ARM_COUNT), f32)
        rng, noise, spare_noise = create_rng(run), f32(0), f32(0)
        for arm in range(ARM_COUNT):
            rng, means[arm], _ = _draw_normal_pair(rng)
        for point in range(POINT_COUNT):
            total = f32(0)
            for step in range(STEP_COUNT // POINT_COUNT):
                if step % 2 == 0:
                    rng, noise, spare_noise = _draw_normal_pair(rng)
                else:
                    noise = spare_noise
                rng, u = draw_uniform(rng)
                action = choose_action(q, ARM_COUNT, EPSILON, u)
                reward = means[action] + noise
                counts[action] += f32(1)
                q[action] += (reward - q[action]) / counts[action]
                total += reward
            rewards[run, point] = total


def run_bandit(runs):
    rewards = np.zeros((runs, POINT_COUNT), f32)
    _simulate(rewards)
    return rewards.sum(1, dtype=float) / STEP_COUNT, np.full(runs, STEP_COUNT)


TOML = f"""
env = "bandit"
steps = {STEP_COUNT}
record_every = {STEP_COUNT // POINT_COUNT}
record = ["reward"]
learners = ["action_value_bandit"]
"""
ROWS = {"bandit": Row("10-armed bandit, ε-greedy", TOML, run_bandit, None)}
