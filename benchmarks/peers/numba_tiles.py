"""Tuned numba loops with tile coding: Sarsa and Sarsa(λ) on mountain car, and a user's task."""

import functools

import numba
import numpy as np

from benchmarks.peers.numba_common import (
    allocate_aligned,
    choose_action,
    create_rng,
    draw_uniform,
    epsilon_greedy,
    f32,
    inline,
    kernel,
    parallel,
    sample_action,
)

ALPHA, LAMBDA, TIME_LIMIT, SIZE = f32(0.1), f32(0.9), 2000, 8 * 81
SHIFT_X, SHIFT_Y = (np.arange(8) / 8).astype(f32), (np.arange(8) * 3 % 8 / 8).astype(f32)


@inline
def evaluate_point(x, y, w, actions, active, q):
    """The active tiles of a point of the unit square, and its action values."""
    x, y = min(x * f32(8), f32(7.9999)), min(y * f32(8), f32(7.9999))
    for k in range(8):
        active[k] = 81 * k + 9 * np.int32(x + SHIFT_X[k]) + np.int32(y + SHIFT_Y[k])
    for a in range(actions):
        total = f32(0)
        for k in range(8):
            total += w[a, np.uint32(active[k])]
        q[a] = total


@inline
def sum_weights(w, a, active):
    total = f32(0)
    for k in range(8):
        total += w[a, np.uint32(active[k])]
    return total


@inline
def add_to_weights(w, a, active, amount):
    for k in range(8):
        w[a, np.uint32(active[k])] += amount


@functools.cache
def _build_mountain_car(has_traces):
    @kernel
    def simulate_run(rng, returns):
        w, e, q = allocate_aligned(3, SIZE + 8), allocate_aligned(3, SIZE + 8), np.zeros(3, f32)
        flat_w, flat_e = w.reshape(-1), e.reshape(-1)
        active, previous = np.zeros(8, np.int32), np.zeros(8, np.int32)
        for episode in range(len(returns)):
            rng, u = draw_uniform(rng)
            x, v, a, t = f32(-0.6) + f32(0.2) * u, f32(0), 0, 0
            if has_traces:
                flat_e[:] = 0
            while True:
                evaluate_point(
                    (x + f32(1.2)) * f32(1 / 1.7), (v + f32(0.07)) * f32(1 / 0.14), w, 3, active, q
                )
                rng, u = draw_uniform(rng)
                a2 = choose_action(q, 3, f32(0), u)
                if t > 0:
                    step = ALPHA * (
                        f32(-1) + (f32(0) if x >= 0.5 else q[a2]) - sum_weights(w, a, previous)
                    )
                    if has_traces:
                        for k in range(8):
                            e[a, previous[k]] = 1
                        for i in range(len(flat_w)):
                            flat_w[i] += step * flat_e[i]
                            flat_e[i] = LAMBDA * flat_e[i] if flat_e[i] > f32(1e-30) else f32(0)
                    else:
                        add_to_weights(w, a, previous, step)
                if x >= 0.5 or t == TIME_LIMIT:
                    break
                for k in range(8):
                    previous[k] = active[k]
                a, t = a2, t + 1
                v += f32(0.001) * f32(a - 1) - f32(0.0025) * np.cos(f32(3) * x)
                v = min(max(v, f32(-0.07)), f32(0.07))
                x = min(x + v, f32(0.5))
                if x <= f32(-1.2):
                    x, v = f32(-1.2), f32(0)
            returns[episode] = -t

    @parallel
    def simulate_runs(returns):
        for run in numba.prange(len(returns)):
            simulate_run(create_rng(run), returns[run])

    return simulate_runs


def run_mountain_car(has_traces, runs, episodes):
    returns = np.zeros((runs, episodes), f32)
    _build_mountain_car(has_traces)(returns)
    return returns.mean(1, dtype=float), -returns.sum(1, dtype=float)


@parallel
def _simulate_drift(returns):
    for run in numba.prange(len(returns)):
        rng, w, q, pi = (
            create_rng(run),
            allocate_aligned(4, SIZE + 8),
            np.zeros(4, f32),
            np.zeros(4, f32),
        )
        active, previous = np.zeros(8, np.int32), np.zeros(8, np.int32)
        for episode in range(returns.shape[1]):
            x, y, a, t = f32(0.1), f32(0.1), 0, 0
            while True:
                evaluate_point(x, y, w, 4, active, q)
                epsilon_greedy(q, f32(0.1), pi)
                rng, u = draw_uniform(rng)
                a2, is_terminal = sample_action(pi, u), x + y >= f32(1.8)
                if t > 0:
                    gap = max(max(q[0], q[1]), max(q[2], q[3])) - (q[0] + q[1] + q[2] + q[3]) * f32(
                        0.25
                    )
                    sigma = gap / (gap + f32(1))
                    expected = pi[0] * q[0] + pi[1] * q[1] + pi[2] * q[2] + pi[3] * q[3]
                    next_value = (
                        f32(0) if is_terminal else sigma * q[a2] + (f32(1) - sigma) * expected
                    )
                    add_to_weights(
                        w, a, previous, ALPHA * (f32(-1) + next_value - sum_weights(w, a, previous))
                    )
                if is_terminal or t == TIME_LIMIT:
                    break
                for k in range(8):
                    previous[k] = active[k]
                a, t = a2, t + 1
                rng, u = draw_uniform(rng)
                x += f32(0.05) * f32((a == 0) - (a == 1)) + f32(0.04) * (u - f32(0.5))
                y += f32(0.05) * f32((a == 2) - (a == 3))
                x, y = min(max(x, f32(0)), f32(1)), min(max(y, f32(0)), f32(1))
            returns[run, episode] = -t


def run_drift(runs, episodes):
    returns = np.zeros((runs, episodes), f32)
    _simulate_drift(returns)
    return returns.mean(1, dtype=float), -returns.sum(1, dtype=float)
