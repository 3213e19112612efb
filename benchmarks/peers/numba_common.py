"""What the numba loops share: float32, fastmath, an inlined generator, no allocation."""

import numba
import numpy as np

f32 = np.float32
inline = numba.njit(fastmath=True, inline="always", error_model="numpy")
kernel = numba.njit(fastmath=True, error_model="numpy")
parallel = numba.njit(fastmath=True, error_model="numpy", parallel=True)


@inline
def create_rng(run):
    return (np.uint64(run) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)


@inline
def draw_uniform(state):
    """The next state of a 64-bit congruential generator, and its top bits as a number in [0, 1)."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, f32(np.int32(state >> np.uint64(40))) * f32(2.0**-24)


@inline
def sample_action(probabilities, u):
    action, cumulative = 0, f32(0)
    for a in range(3):
        cumulative += probabilities[a]
        action += cumulative <= u
    return action


@inline
def epsilon_greedy(q, epsilon, out):
    maximum = max(max(q[0], q[1]), max(q[2], q[3]))
    greedy_probability = (f32(1) - epsilon) / f32(
        (q[0] == maximum) + (q[1] == maximum) + (q[2] == maximum) + (q[3] == maximum)
    )
    for a in range(4):
        out[a] = epsilon * f32(0.25) + (greedy_probability if q[a] == maximum else f32(0))


@inline
def softmax(q, out):
    maximum, total = max(max(q[0], q[1]), max(q[2], q[3])), f32(0)
    for a in range(4):
        out[a] = np.exp(q[a] - maximum)
        total += out[a]
    for a in range(4):
        out[a] /= total


@inline
def choose_action(q, actions, epsilon, u):
    """An ε-greedy action with ties broken at random, without building its probabilities."""
    if u < epsilon:
        return min(int(u / epsilon * actions), actions - 1)
    best, tie_count = 0, 1
    for a in range(1, actions):
        if q[a] > q[best]:
            best, tie_count = a, 1
        elif q[a] == q[best]:
            tie_count += 1
    if tie_count > 1:
        skip = min(int((u - epsilon) / (f32(1) - epsilon) * tie_count), tie_count - 1)
        for a in range(best + 1, actions):
            if skip > 0 and q[a] == q[best]:
                best, skip = a, skip - 1
    return best


@inline
def dot(w, a, phi, s):
    total = f32(0)
    for i in range(w.shape[1]):
        total += w[a, i] * phi[s, i]
    return total


@inline
def dot_all(w, phi, s, out):
    """The values of all four actions, in one pass over the features."""
    q0 = q1 = q2 = q3 = f32(0)
    for i in range(w.shape[1]):
        x = phi[s, i]
        q0, q1, q2, q3 = q0 + w[0, i] * x, q1 + w[1, i] * x, q2 + w[2, i] * x, q3 + w[3, i] * x
    out[0], out[1], out[2], out[3] = q0, q1, q2, q3


@inline
def add_row(w, a, phi, s, amount):
    for i in range(w.shape[1]):
        w[a, i] += amount * phi[s, i]


@inline
def allocate_aligned(rows, columns):
    """Return zeros that start on a cache line, for aligned vector loads."""
    flat = np.zeros(rows * columns + 16, f32)
    skip = (16 - np.int64(flat.ctypes.data) // 4 % 16) % 16
    return flat[skip : skip + rows * columns].reshape(rows, columns)
