"""REINFORCE on the short corridor, and a tuned numba loop for the same work."""

import numba
import numpy as np

from benchmarks.peers.numba_common import create_rng, draw_uniform, f32, inline, parallel
from benchmarks.row import Row

#: Under Figure 13.1's time limit of 1,000, one collapsed run would take as long as 40 others.
EPISODES, TIME_LIMIT, ALPHA, PREFERENCE = 1000, 200, 2.0**-14, 1.47221949
SUCCESSOR, GOAL = np.array([[0, 1], [2, 0], [1, 3]], np.int32), 3
FEATURE = np.ones(3, f32)
TOML = f"""
env = "short_corridor"
features = "native"
episodes = {EPISODES}
max_episode_steps = {TIME_LIMIT}
precision = "float32"
[[learners]]
name = "reinforce"
alpha = {ALPHA}
initial_weights = [[{PREFERENCE}], [{-PREFERENCE}]]
"""


@inline
def compute_right_probability(left, right, x):
    """A softmax of two preferences needs one exponential."""
    return f32(1) / (f32(1) + np.exp((left - right) * x))


@parallel
def _simulate_runs(successor, feature, returns):
    for run in numba.prange(len(returns)):
        states, actions = np.zeros(TIME_LIMIT, np.int32), np.zeros(TIME_LIMIT, np.int32)
        left, right, rng = f32(PREFERENCE), f32(-PREFERENCE), create_rng(run)
        for episode in range(returns.shape[1]):
            s, length = 0, 0
            while s != GOAL and length < TIME_LIMIT:
                rng, u = draw_uniform(rng)
                a = np.int32(u < compute_right_probability(left, right, feature[s]))
                states[length], actions[length] = s, a
                s, length = successor[s, a], length + 1
            for t in range(length):
                x = feature[states[t]]
                score = f32(actions[t]) - compute_right_probability(left, right, x)
                change = f32(ALPHA) * f32(t - length) * x * score
                left, right = left - change, right + change
            returns[run, episode] = -length


def run_reinforce(runs):
    returns = np.zeros((runs, EPISODES), f32)
    _simulate_runs(SUCCESSOR, FEATURE, returns)
    return returns.mean(1, dtype=float), -returns.sum(1, dtype=float)


ROWS = {"reinforce": Row("Short corridor, REINFORCE", TOML, run_reinforce, None)}
