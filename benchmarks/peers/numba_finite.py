"""Tuned numba loops for tabular Sarsa, a large gridworld, and the Collision task."""

import functools

import numba
import numpy as np

from benchmarks.peers.numba_common import (
    add_row,
    allocate_aligned,
    choose_action,
    create_rng,
    dot,
    dot_all,
    draw_uniform,
    f32,
    kernel,
    parallel,
)
from benchmarks.peers.windy import GOAL, MOVES, START, SUCCESSOR, TIME_LIMIT

EPSILON = f32(0.1)
#: The large gridworld: an open square, from one corner to the opposite one.
SIDE, CENTERS, LARGE_TIME_LIMIT = 64, 8, 500


@parallel
def _simulate_tabular(returns):
    for run in numba.prange(len(returns)):
        q, rng = np.zeros((70, 4), f32), create_rng(run)
        for episode in range(returns.shape[1]):
            rng, u = draw_uniform(rng)
            s, a, t = START, choose_action(q[START], 4, EPSILON, u), 0
            while s != GOAL and t < TIME_LIMIT:
                s2 = SUCCESSOR[s, a]
                rng, u = draw_uniform(rng)
                a2 = choose_action(q[s2], 4, EPSILON, u)
                q[s, a] += f32(0.5) * (f32(-1) + q[s2, a2] - q[s, a])  # the goal's row stays 0
                s, a, t = s2, a2, t + 1
            returns[run, episode] = -t


def run_tabular(runs, episodes):
    returns = np.zeros((runs, episodes), f32)
    _simulate_tabular(returns)
    return returns.mean(1, dtype=float), -returns.sum(1, dtype=float)


def build_large_tables():
    """The large gridworld's successors, and its radial basis features."""
    cells, centers = (np.indices((n, n)).reshape(2, -1).T for n in (SIDE, CENTERS))
    successor = np.clip(cells[:, None] + MOVES, 0, SIDE - 1) @ (SIDE, 1)
    offsets = cells[:, None] * (CENTERS - 1) / (SIDE - 1) - centers
    phi = np.exp(-2 * (offsets**2).sum(-1))
    return successor.astype(np.int32), np.where(phi < 1e-20, 0, phi).astype(f32)


@parallel
def _simulate_large(successor, features, returns):
    phi = allocate_aligned(len(features), features.shape[1])
    phi[:] = features
    for run in numba.prange(len(returns)):
        w, q, rng = allocate_aligned(4, phi.shape[1]), np.zeros(4, f32), create_rng(run)
        for episode in range(returns.shape[1]):
            dot_all(w, phi, 0, q)
            rng, u = draw_uniform(rng)
            s, a, t = 0, choose_action(q, 4, EPSILON, u), 0
            while s != len(phi) - 1 and t < LARGE_TIME_LIMIT:
                s2 = successor[s, a]
                dot_all(w, phi, s2, q)
                rng, u = draw_uniform(rng)
                a2 = choose_action(q, 4, EPSILON, u)
                target = f32(-1) + (f32(0) if s2 == len(phi) - 1 else q[a2])
                add_row(w, a, phi, s, f32(0.1) * (target - dot(w, a, phi, s)))
                s, a, t = s2, a2, t + 1
            returns[run, episode] = -t


def run_large(runs, episodes):
    returns = np.zeros((runs, episodes), f32)
    _simulate_large(*build_large_tables(), returns)
    return returns.mean(1, dtype=float), -returns.sum(1, dtype=float)


TRUE_VALUES = (0.9 ** np.arange(7, -1, -1)).astype(f32)
STATE_DISTRIBUTION = (np.array([2, 4, 6, 8, 8, 4, 2, 1]) / 35).astype(f32)
COLLISION_ALPHA = f32(2.0**-9)


def sample_collision_features(runs):
    return (np.random.default_rng(0).random((runs, 8, 6)).argsort(-1) < 3).astype(f32)


@functools.cache
def _build_collision(emphatic):
    @kernel
    def simulate_run(phi, rng, steps):
        w, h, values, by_feature = (
            np.zeros(6, f32),
            np.zeros(6, f32),
            np.zeros(8, f32),
            phi.T.copy(),
        )
        rng, u = draw_uniform(rng)
        s, follow_on, errors = int(u * 4), f32(1), 0.0
        for _ in range(steps):
            rng, u = draw_uniform(rng)
            is_turn, s2 = (s >= 4) & (u < 0.5), min(s + 1, 7)
            rho, is_terminal = f32(1 + (s >= 4)) * f32(not is_turn), is_turn | (s == 7)
            gamma = f32(0.9) * f32(not is_terminal)
            delta = f32(s == 7) + gamma * values[s2] - values[s]
            if emphatic:
                for i in range(6):
                    w[i] += COLLISION_ALPHA * rho * follow_on * delta * phi[s, i]
                follow_on = gamma * rho * follow_on + f32(1)
            else:
                h_x = f32(0)
                for i in range(6):
                    h_x += h[i] * phi[s, i]
                for i in range(6):
                    w[i] += COLLISION_ALPHA * rho * (delta * phi[s, i] - gamma * h_x * phi[s2, i])
                    h[i] += COLLISION_ALPHA * (rho * delta - h_x) * phi[s, i]
            rng, u = draw_uniform(rng)
            s = int(u * 4) if is_terminal else s2
            squared = f32(0)
            for state in range(8):
                value = f32(0)
                for i in range(6):
                    value += w[i] * by_feature[i, state]
                values[state] = value
                squared += STATE_DISTRIBUTION[state] * (value - TRUE_VALUES[state]) ** 2
            errors += np.sqrt(squared)
        return errors / steps

    @parallel
    def simulate_runs(features, steps, errors):
        for run in numba.prange(len(errors)):
            errors[run] = simulate_run(features[run], create_rng(run), steps)

    return simulate_runs


def run_collision(emphatic, runs, steps):
    errors = np.zeros(runs)
    _build_collision(emphatic)(sample_collision_features(runs), steps, errors)
    return errors, np.full(runs, steps)
