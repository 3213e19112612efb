"""The obvious JAX: rlax's TD errors, explicit weights, `vmap` over `scan`, a key split per step.

Runs take a fixed number of steps, and every step counts as useful, which favors this peer.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import rlax

from benchmarks.peers import numba_finite, numba_tiles, windy


class Problem(NamedTuple):
    actions: int
    time_limit: int
    reset: Callable  # key -> state
    step: Callable  # state, action, key -> state, terminal
    features: Callable  # run's data, state -> vector


def _encode_tiles(point):
    x, y = jnp.minimum(8 * point, 7.9999)
    cells = (
        81 * np.arange(8)
        + 9 * (x + numba_tiles.SHIFT_X).astype(int)
        + (y + numba_tiles.SHIFT_Y).astype(int)
    )
    return jnp.zeros(numba_tiles.SIZE).at[cells].set(1)


def _step_car(state, action, key):
    v = jnp.clip(state[1] + 0.001 * (action - 1) - 0.0025 * jnp.cos(3 * state[0]), -0.07, 0.07)
    x = jnp.clip(state[0] + v, -1.2, 0.5)
    return jnp.array([x, jnp.where(x <= -1.2, 0, v)]), x >= 0.5


def _step_drift(state, action, key):
    push = jnp.array([0.04 * (jax.random.uniform(key) - 0.5), 0])
    state = jnp.clip(
        state + 0.05 * jnp.array([[1, 0], [-1, 0], [0, 1], [0, -1]])[action] + push, 0, 1
    )
    return state, state.sum() >= 1.8


def _create_grid_problem(successor, start, goal, time_limit, features):
    def step(s, a, key):
        return jnp.asarray(successor)[s, a], jnp.asarray(successor)[s, a] == goal

    return Problem(4, time_limit, lambda key: jnp.int32(start), step, features)


@functools.cache
def create_problem(name):
    if name == "large":
        successor, phi = numba_finite.build_large_tables()
        return _create_grid_problem(
            successor,
            0,
            len(phi) - 1,
            numba_finite.LARGE_TIME_LIMIT,
            lambda _, s: jnp.asarray(phi)[s],
        )
    if name == "mountain_car":

        def reset(key):
            return jnp.array([jax.random.uniform(key, minval=-0.6, maxval=-0.4), 0])

        return Problem(
            3,
            2000,
            reset,
            _step_car,
            lambda _, s: _encode_tiles((s + np.array([1.2, 0.07])) / np.array([1.7, 0.14])),
        )
    if name == "drift":
        return Problem(
            4, 2000, lambda key: jnp.array([0.1, 0.1]), _step_drift, lambda _, s: _encode_tiles(s)
        )
    features = (
        (lambda _, s: jax.nn.one_hot(s, 70)) if name == "tabular" else (lambda phi, s: phi[s])
    )
    return _create_grid_problem(
        windy.SUCCESSOR, windy.START, windy.GOAL, windy.TIME_LIMIT, features
    )


def _simulate_control(task, family, alpha, epsilon_decay, steps, episodes, variant, data, key):
    """One run's steps in each of its first episodes. A `variant` is as in `windy`."""
    mu_acts, mu_samples, mu_expects, schedule, first_epsilon = variant
    on_windy = epsilon_decay < 1

    def compute_policies(w, theta, x, episode):
        q, epsilon = w @ x, first_epsilon * epsilon_decay**episode
        greedy = rlax.epsilon_greedy().probs(q, epsilon)
        pi, mu = (
            (jax.nn.softmax(theta @ x), greedy)
            if family == "actor_critic"
            else (greedy, jax.nn.softmax(q))
        )
        return q, jnp.stack([pi, mu]), epsilon

    def sample_action(key, probabilities):
        return jax.random.categorical(key, jnp.log(probabilities))

    def step(carry, _):
        w, other, c, s, a, t, episode, visits, lengths, key = carry
        key, *keys = jax.random.split(key, 7)
        s2, terminal = task.step(s, a, keys[0])
        x = task.features(data, s)
        q, probabilities, epsilon = compute_policies(w, other, task.features(data, s2), episode)
        a2, u, sigma = (
            sample_action(keys[1], probabilities[mu_acts]),
            jax.random.uniform(keys[2]),
            1.0,
        )
        b = jnp.where(mu_samples == mu_acts, a2, sample_action(keys[3], probabilities[mu_samples]))
        if on_windy:
            visits = visits.at[s2].add(1)
            sigma = jnp.array([0.95**episode, visits[s2] > 5, u < 0.5, u >= epsilon, 0, 1])[
                schedule
            ]
        elif family == "gap":
            sigma = 1 - 1 / (q.max() - q.mean() + 1)
        omega = sigma * jax.nn.one_hot(b, task.actions) + (1 - sigma) * probabilities[mu_expects]
        delta = rlax.expected_sarsa(w @ x, a, -1.0, 1.0 - terminal, q, omega)
        if family == "actor_critic":
            pi = jax.nn.softmax(other @ x)
            other += 0.01 * (w[a] @ x - pi @ w @ x) * jnp.outer(jax.nn.one_hot(a, 4) - pi, x)
        if family in ("traces", "replacing"):
            other = (c * other).at[a].add(x) if family == "traces" else (c * other).at[a].max(x)
            w += alpha * delta * other
        else:
            w = w.at[a].add(alpha * delta * x)
        c = (0.8 if family == "traces" else 0.9) * omega[a2]

        is_done, start = terminal | (t + 1 == task.time_limit), task.reset(keys[4])
        first = sample_action(
            keys[5], compute_policies(w, other, task.features(data, start), episode + 1)[1][mu_acts]
        )
        lengths = lengths.at[episode].add(1, mode="drop")
        continued, restarted = (
            (c, s2, a2, t + 1, episode, visits),
            (0, start, first, 0, episode + 1, initial_visits),
        )
        return (
            w,
            other,
            *(jnp.where(is_done, *pair) for pair in zip(restarted, continued, strict=True)),
            lengths,
            key,
        ), None

    key, first_key, action_key = jax.random.split(key, 3)
    s, initial_visits = task.reset(first_key), jnp.zeros(70, int).at[windy.START].set(1)
    w = jnp.zeros((task.actions, len(task.features(data, s))))
    a = jax.random.randint(action_key, (), 0, task.actions)
    return jax.lax.scan(
        step, (w, w, 0.0, s, a, 0, 0, initial_visits, jnp.zeros(episodes, int), key), length=steps
    )[0][-2]


@functools.cache
def _build_control(name, family, steps, episodes):
    alpha, decay = 0.5 if name == "tabular" else 0.1, 0.99 if name == "windy" else 1.0
    run = functools.partial(
        _simulate_control, create_problem(name), family, alpha, decay, steps, episodes
    )
    return jax.jit(jax.vmap(jax.vmap(run, (None, 0, 0)), (0, None, None)))


def run_control(name, family, variants, runs, episodes, steps):
    """Scores over the first `episodes` episodes (NaN unless `steps` covers them), and the steps."""
    data = (
        np.stack([windy.compute_features(each) for each in windy.sample_feature_parameters(runs)])
        if name == "windy"
        else np.zeros(runs)
    )
    columns, keys = (
        tuple(map(np.array, zip(*variants, strict=True))),
        jax.random.split(jax.random.key(0), runs),
    )
    lengths = np.asarray(_build_control(name, family, steps, episodes + 1)(columns, data, keys))
    return np.where(lengths[..., -1] > 0, -lengths[..., :-1].mean(-1), np.nan), np.full(
        lengths.shape[:2], steps
    )


def _simulate_collision(emphatic, steps, phi, key):
    def step(carry, _):
        w, h, s, follow_on, key = carry
        key, action_key, start = jax.random.split(key, 3)
        is_turn, s2 = (s >= 4) & jax.random.bernoulli(action_key), jnp.minimum(s + 1, 7)
        rho, is_terminal = jnp.where(is_turn, 0, jnp.where(s >= 4, 2.0, 1.0)), is_turn | (s == 7)
        x, x2, gamma, alpha = phi[s], phi[s2], 0.9 * ~is_terminal, numba_finite.COLLISION_ALPHA
        delta = rlax.td_learning(w @ x, (s == 7) * 1.0, gamma, w @ x2)
        w += alpha * rho * (follow_on * delta * x if emphatic else delta * x - gamma * (h @ x) * x2)
        h += alpha * (rho * delta - h @ x) * x
        error = jnp.sqrt(
            numba_finite.STATE_DISTRIBUTION @ (phi @ w - numba_finite.TRUE_VALUES) ** 2
        )
        s2 = jnp.where(is_terminal, jax.random.randint(start, (), 0, 4), s2)
        return (w, h, s2, gamma * rho * follow_on + 1, key), error

    return jax.lax.scan(step, (jnp.zeros(6), jnp.zeros(6), 0, 1.0, key), length=steps)[1].mean()


@functools.cache
def _build_collision(emphatic, steps):
    return jax.jit(jax.vmap(functools.partial(_simulate_collision, emphatic, steps)))


def run_collision(emphatic, runs, steps):
    keys = jax.random.split(jax.random.key(0), runs)
    return np.asarray(
        _build_collision(emphatic, steps)(numba_finite.sample_collision_features(runs), keys)
    ), np.full(runs, steps)
