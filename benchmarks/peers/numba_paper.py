"""The paper's learners, and n-step Q(σ), as tuned numba loops with weights or in Gram form."""

import functools

import numba
import numpy as np

from benchmarks.peers import windy
from benchmarks.peers.numba_common import (
    add_row,
    allocate_aligned,
    create_rng,
    dot,
    dot_all,
    draw_uniform,
    epsilon_greedy,
    f32,
    inline,
    kernel,
    parallel,
    sample_action,
    softmax,
)
from benchmarks.peers.windy import (
    COUNT,
    DECAY,
    EXPLORE,
    GOAL,
    ONE,
    RANDOM,
    START,
    SUCCESSOR,
    TIME_LIMIT,
)

ALPHA, ACTOR_ALPHA, LAMBDA, N = f32(0.1), f32(0.01), f32(0.8), 4


@inline
def schedule_sigma(schedule, decayed, visits, epsilon, u):
    if schedule == DECAY:
        return decayed
    if schedule == COUNT:
        return f32(visits > 5)
    if schedule == RANDOM:
        return f32(u < 0.5)
    return f32(u >= epsilon) if schedule == EXPLORE else f32(schedule == ONE)


@inline
def lookup_all(w, rows, s, out):
    for a in range(4):
        out[a] = w[a, s]


@inline
def lookup(w, a, rows, s):
    return w[a, s]


@functools.cache
def _build_program(family, gram):
    """One program for each family, so that each leaves out the others' work."""
    has_traces, has_actor, is_n_step = (
        family == name for name in ("traces", "actor_critic", "n_step")
    )
    read_all, read = (lookup_all, lookup) if gram else (dot_all, dot)

    @kernel
    def simulate_run(rows, variant, epsilon, rng, returns):
        mu_acts, mu_samples, mu_expects, schedule = variant[0], variant[1], variant[2], variant[3]
        width = rows.shape[1]
        w, other = allocate_aligned(4, width), allocate_aligned(4, width)  # the trace, or the actor
        q, pi, mu, previous, probabilities = (
            np.zeros(4, f32),
            np.zeros(4, f32),
            np.zeros(4, f32),
            np.zeros(4, f32),
            np.zeros(4, f32),
        )
        visits, decayed, needs_mu = (
            np.zeros(70, np.int32),
            f32(1),
            mu_acts or mu_samples or mu_expects,
        )
        pairs, targets, weights = np.zeros((N, 2), np.int32), np.zeros(N, f32), np.zeros(N, f32)
        for episode in range(len(returns)):
            visits[:] = 0
            s = a = 0
            t, s2, c, previous_value = 0, START, f32(0), f32(0)
            while True:
                visits[s2] += 1
                read_all(w, rows, s2, q)
                if has_actor:
                    read_all(other, rows, s2, previous)
                    softmax(previous, pi)
                    if needs_mu:
                        epsilon_greedy(q, epsilon, mu)
                else:
                    epsilon_greedy(q, epsilon, pi)
                    if needs_mu:
                        softmax(q, mu)
                rng, u = draw_uniform(rng)
                b = a2 = sample_action(mu, u) if mu_acts else sample_action(pi, u)
                if mu_samples != mu_acts:
                    rng, u = draw_uniform(rng)
                    b = sample_action(mu, u)
                rng, u = draw_uniform(rng)
                sigma = schedule_sigma(schedule, decayed, visits[s2], epsilon, u)
                expected = f32(0)
                for x in range(4):
                    expected += (mu[x] if mu_expects else pi[x]) * q[x]
                target = f32(-1) + (
                    f32(0) if s2 == GOAL else sigma * q[b] + (f32(1) - sigma) * expected
                )
                omega = sigma * f32(a2 == b) + (f32(1) - sigma) * (mu[a2] if mu_expects else pi[a2])
                is_last = s2 == GOAL or t == TIME_LIMIT
                if t > 0 and is_n_step:
                    for k in range(N):
                        targets[k] += weights[k] * (target - previous_value)
                        weights[k] *= omega
                    slot = (t - 1) % N
                    pairs[slot, 0], pairs[slot, 1], targets[slot], weights[slot] = (
                        s,
                        a,
                        target,
                        omega,
                    )
                    for update_index in range(max(t - N, 0), t if is_last else t - N + 1):
                        s, a = pairs[update_index % N, 0], pairs[update_index % N, 1]
                        add_row(
                            w, a, rows, s, ALPHA * (targets[update_index % N] - read(w, a, rows, s))
                        )
                elif t > 0 and has_actor:
                    read_all(other, rows, s, previous)
                    softmax(previous, probabilities)
                    read_all(w, rows, s, previous)
                    advantage = previous[a]
                    for x in range(4):
                        advantage -= probabilities[x] * previous[x]
                    for x in range(4):
                        add_row(
                            other,
                            x,
                            rows,
                            s,
                            ACTOR_ALPHA * advantage * (f32(x == a) - probabilities[x]),
                        )
                    add_row(w, a, rows, s, ALPHA * (target - previous[a]))
                elif t > 0 and has_traces:
                    step = ALPHA * (target - read(w, a, rows, s))
                    for x in range(4):
                        indicator = f32(x == a)
                        for i in range(width):
                            # Flushing tiny traces avoids denormal numbers, as XLA does.
                            e = c * other[x, i] + indicator * rows[s, i]
                            other[x, i] = e if abs(e) > f32(1e-30) else f32(0)
                            w[x, i] += step * e
                    c = LAMBDA * omega
                elif t > 0:
                    add_row(w, a, rows, s, ALPHA * (target - read(w, a, rows, s)))
                if is_last:
                    break
                s, a, previous_value, t = s2, a2, q[a2], t + 1
                s2 = SUCCESSOR[s, a]
            returns[episode] = -t
            epsilon, decayed = epsilon * f32(0.99), decayed * f32(0.95)

    @parallel
    def simulate_runs(parameters, variants, epsilons, returns):
        for run in numba.prange(len(parameters)):
            phi = allocate_aligned(70, 400)
            for i in range(400):  # cos(f·s + φ) by its recurrence in s
                f, phase = np.float64(parameters[run, 0, i]), np.float64(parameters[run, 1, i])
                previous, current, twice_cos = np.cos(phase - f), np.cos(phase), 2 * np.cos(f)
                for s in range(70):
                    phi[s, i] = 0.02**0.5 * current
                    previous, current = current, twice_cos * current - previous
            rows = phi
            if gram:
                rows = allocate_aligned(70, 80)
                for s in range(70):
                    for other in range(s + 1):
                        rows[s, other] = rows[other, s] = dot(phi, other, phi, s)
            for index in range(len(variants)):
                simulate_run(
                    rows, variants[index], epsilons[index], create_rng(run), returns[index, run]
                )

    return simulate_runs


def run_control(family, variants, runs, episodes, gram=False):
    returns = np.zeros((len(variants), runs, episodes), f32)
    roles, epsilons = (
        np.array([v[:4] for v in variants]),
        np.array([v.epsilon for v in variants], f32),
    )
    with numba.parallel_chunksize(1):  # runs differ in length, so threads take them one at a time
        _build_program(family, gram)(
            windy.sample_feature_parameters(runs), roles, epsilons, returns
        )
    return returns.mean(-1, dtype=float), -returns.sum(-1, dtype=float)
