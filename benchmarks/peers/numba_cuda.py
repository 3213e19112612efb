"""Hand-written numba.cuda kernels for tabular Sarsa and the paper's Q(σ), with a thread a run."""

import math
import time

import numpy as np
from numba import cuda, float32, int32, uint64

from benchmarks.peers import windy
from benchmarks.peers.windy import GOAL, START, STATES, TIME_LIMIT

FEATURE_COUNT, SLAB_WIDTH, THREAD_COUNT = 400, 100, 64
device_function = cuda.jit(device=True, fastmath=True)


@device_function
def draw_uniform(state):
    state = state * uint64(6364136223846793005) + uint64(1442695040888963407)
    return state, float32(int32(state >> uint64(40))) * float32(2.0**-24)


@device_function
def choose_action(q0, q1, q2, q3, epsilon, uniform):
    """Return an ε-greedy action, its value, and the largest value."""
    maximum = max(max(q0, q1), max(q2, q3))
    best0, best1, best2 = float32(q0 == maximum), float32(q1 == maximum), float32(q2 == maximum)
    share = (float32(1) - epsilon) / (best0 + best1 + best2 + float32(q3 == maximum))
    floor = epsilon * float32(0.25)
    edge0 = floor + share * best0
    edge1 = edge0 + floor + share * best1
    edge2 = edge1 + floor + share * best2
    action = int32(int32(edge0 <= uniform) + int32(edge1 <= uniform) + int32(edge2 <= uniform))
    value = q0 if action == 0 else q1 if action == 1 else q2 if action == 2 else q3
    return action, value, maximum


@cuda.jit(fastmath=True)
def run_tabular(successor, values, returns):
    run = cuda.grid(1)
    if run >= returns.shape[1]:
        return
    q, rng = values[run], (uint64(run) + uint64(1)) * uint64(0x9E3779B97F4A7C15)
    s, a, s2, t, episode = int32(0), int32(0), int32(START), int32(0), int32(0)
    while episode < returns.shape[0]:  # one flat loop, so that a warp's threads stay together
        rng, u = draw_uniform(rng)
        a2, value, _ = choose_action(q[s2, 0], q[s2, 1], q[s2, 2], q[s2, 3], float32(0.1), u)
        if t > 0:
            q[s, a] += float32(0.5) * (float32(-1) + value - q[s, a])  # the goal's row stays 0
        if s2 == GOAL or t == TIME_LIMIT:
            returns[episode, run] = -t
            s2, t, episode = int32(START), int32(0), int32(episode + 1)
        else:
            s, a, s2, t = s2, a2, successor[s2, a2], int32(t + 1)


@cuda.jit(fastmath=True)
def build_gram(parameters, gram):
    """One block for each run, with a slab of Φ at a time in shared memory."""
    run, thread = cuda.blockIdx.x, cuda.threadIdx.x
    phi = cuda.shared.array((SLAB_WIDTH, STATES), float32)
    for start in range(0, FEATURE_COUNT, SLAB_WIDTH):
        for index in range(thread, SLAB_WIDTH * STATES, cuda.blockDim.x):
            i, s = index // STATES, index % STATES
            angle = parameters[run, 0, start + i] * float32(s) + parameters[run, 1, start + i]
            phi[i, s] = float32(0.02**0.5) * math.cos(angle)
        cuda.syncthreads()
        for index in range(thread, STATES * STATES, cuda.blockDim.x):
            s, other, total = index // STATES, index % STATES, float32(0)
            for i in range(SLAB_WIDTH):
                total += phi[i, s] * phi[i, other]
            gram[run, s, other] += total
        cuda.syncthreads()


@cuda.jit(fastmath=True)
def run_one_step(successor, gram, values, visits, returns):
    """The `unified` backup with the `count` schedule, in Gram form. A warp's arrays interleave."""
    run = cuda.grid(1)
    if run >= returns.shape[1]:
        return
    q, rng = values[:, :, run], (uint64(run) + uint64(1)) * uint64(0x9E3779B97F4A7C15)
    s, a, s2, t, episode = int32(0), int32(0), int32(START), int32(0), int32(0)
    epsilon = float32(0.1)
    while episode < returns.shape[0]:
        cleared = int32(episode * (TIME_LIMIT + 1))
        count = int32(max(visits[run, s2], cleared) + 1)
        visits[run, s2] = count
        q0, q1, q2, q3 = q[0, s2], q[1, s2], q[2, s2], q[3, s2]
        rng, u = draw_uniform(rng)
        a2, value, maximum = choose_action(q0, q1, q2, q3, epsilon, u)
        if count - cleared <= 5:
            e0, e1 = math.exp(q0 - maximum), math.exp(q1 - maximum)
            e2, e3 = math.exp(q2 - maximum), math.exp(q3 - maximum)
            value = (e0 * q0 + e1 * q1 + e2 * q2 + e3 * q3) / (e0 + e1 + e2 + e3)
        if t > 0:
            change = float32(0.1) * (float32(-1) + (float32(0) if s2 == GOAL else value) - q[a, s])
            for other in range(STATES):
                q[a, other] += change * gram[run, s, other]
        if s2 == GOAL or t == TIME_LIMIT:
            returns[episode, run] = -t
            s2, t, episode = int32(START), int32(0), int32(episode + 1)
            epsilon *= float32(0.99)
        else:
            s, a, s2, t = s2, a2, successor[s2, a2], int32(t + 1)


def measure_kernel(name, run_count, episode_count):
    """Return the seconds that the kernels take, and each run's score and steps."""

    def create_zeros(*shape, dtype=np.float32):
        return cuda.to_device(np.zeros(shape, dtype))

    successor, returns = cuda.to_device(windy.SUCCESSOR), create_zeros(episode_count, run_count)
    launch = -(-run_count // THREAD_COUNT), THREAD_COUNT
    if name == "tabular":
        calls = [(run_tabular[launch], successor, create_zeros(run_count, STATES, 4), returns)]
    else:
        parameters, gram = (
            cuda.to_device(windy.sample_feature_parameters(run_count)),
            create_zeros(run_count, STATES, STATES),
        )
        arrays = create_zeros(4, STATES, run_count), create_zeros(run_count, STATES, dtype=np.int32)
        calls = [
            (build_gram[run_count, 256], parameters, gram),
            (run_one_step[launch], successor, gram, *arrays, returns),
        ]
    cuda.synchronize()
    started = time.perf_counter()
    for kernel, *arguments in calls:
        kernel(*arguments)
    cuda.synchronize()
    seconds, curves = time.perf_counter() - started, returns.copy_to_host()
    return seconds, curves.mean(0, dtype=float), -curves.sum(0, dtype=float)
