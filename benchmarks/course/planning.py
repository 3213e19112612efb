"""Dyna-Q on the Dyna maze, and a tuned numba loop for the same work."""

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
from jaxsigma.envs.mazes import DynaMaze

EPISODES, PLANNING_STEPS = 50, 5
ALPHA, GAMMA, EPSILON = f32(0.1), f32(0.95), f32(0.1)
START, GOAL = 18, 8


@inline
def _update(q, s, a, reward, s2):
    best = max(max(q[s2, 0], q[s2, 1]), max(q[s2, 2], q[s2, 3]))  # the goal's row stays 0
    q[s, a] += ALPHA * (reward + GAMMA * best - q[s, a])


@parallel
def _simulate(successor, lengths):
    size = len(successor)
    for run in numba.prange(len(lengths)):
        q, rewards, rng = np.zeros((size, 4), f32), np.zeros((size, 4), f32), create_rng(run)
        # Unsigned indices spare numba's check for negative ones.
        model, actions = np.zeros((size, 4), np.uint32), np.zeros((size, 4), np.uint32)
        visited, action_counts = np.zeros(size, np.uint32), np.zeros(size, np.int32)
        is_tried, visited_count = np.zeros((size, 4), np.bool_), 0
        for episode in range(lengths.shape[1]):
            s, length = np.uint32(START), 0
            while s != GOAL:
                rng, u = draw_uniform(rng)
                a = np.uint32(choose_action(q[s], 4, EPSILON, u))
                s2 = successor[s, a]
                reward = f32(s2 == GOAL)
                _update(q, s, a, reward, s2)
                if not is_tried[s, a]:
                    if action_counts[s] == 0:
                        visited[visited_count] = s
                        visited_count += 1
                    is_tried[s, a], actions[s, action_counts[s]] = True, a
                    action_counts[s] += 1
                model[s, a], rewards[s, a] = s2, reward
                for _ in range(PLANNING_STEPS):
                    rng, u = draw_uniform(rng)
                    state = visited[np.uint32(u * f32(visited_count))]
                    rng, u = draw_uniform(rng)
                    action = actions[state, np.uint32(u * f32(action_counts[state]))]
                    _update(q, state, action, rewards[state, action], model[state, action])
                s, length = s2, length + 1
            lengths[run, episode] = length


def run_dyna_q(runs):
    lengths = np.zeros((runs, EPISODES), f32)
    _simulate(DynaMaze().tables.successor[..., 0].astype(np.uint32), lengths)
    return lengths.mean(1, dtype=float), lengths.sum(1, dtype=float)


ROWS = {
    "dyna_q": Row(
        f"Dyna-Q, {PLANNING_STEPS} planning steps",
        f'env = "dyna_maze"\nepisodes = {EPISODES}\nscore = "mean_episode_length"\n'
        f'[[learners]]\nname = "dyna_q"\nalpha = 0.1\nplanning_steps = {PLANNING_STEPS}\n',
        run_dyna_q,
        None,
    )
}
