import math

import gymnasium
import jax
import numpy as np
import pytest
from scipy.spatial import KDTree

import jaxsigma as js
from jaxsigma.envs import Acrobot, CartPole, PuddleWorld

SAMPLE_COUNT = 2000


def step_states(env, states, actions):
    """Return the observations, rewards and terminal flags after one step from each state."""

    def step(state, action, run):
        outcome = env.step(tuple(state), action, js.Noise.of(0, run))
        return env.observe(outcome.state), outcome.reward, outcome.terminal

    return jax.device_get(jax.jit(jax.vmap(step))(states, actions, np.arange(len(states))))


@pytest.mark.parametrize(
    ("env", "gymnasium_id", "state_bounds", "tolerance"),
    [
        (CartPole(), "CartPole-v1", (2.5, 3, 0.25, 3.5), 1e-5),
        (Acrobot(), "Acrobot-v1", (math.pi, math.pi, 6, 12), 1e-4),
        # At full speed one Runge–Kutta step is unstable, and amplifies float32's rounding.
        (Acrobot(), "Acrobot-v1", (math.pi, math.pi, 4 * math.pi, 9 * math.pi), 1e-2),
    ],
)
def test_step_matches_gymnasium(env, gymnasium_id, state_bounds, tolerance):
    rng = np.random.default_rng(0)
    states = np.float32(rng.uniform(-1, 1, (SAMPLE_COUNT, 4)) * state_bounds)
    actions = rng.integers(env.actions, size=SAMPLE_COUNT)
    reference, expected = gymnasium.make(gymnasium_id).unwrapped, []
    for state, action in zip(states, actions, strict=True):
        reference.reset()
        reference.state = np.float64(state)
        expected.append(reference.step(int(action))[:3])
    observations, rewards, terminals = map(np.array, zip(*expected, strict=True))

    actual = step_states(env, states, actions)
    np.testing.assert_allclose(actual[0], observations, atol=tolerance)
    np.testing.assert_array_equal(actual[1], rewards)
    np.testing.assert_array_equal(actual[2], terminals)
    assert 0.05 < terminals.mean() < 0.95
    np.testing.assert_allclose(env.high, reference.observation_space.high, rtol=1e-6)
    assert env.get_time_limit() == gymnasium.spec(gymnasium_id).max_episode_steps


@pytest.mark.parametrize(
    ("env", "low", "high"),
    [(CartPole(), -0.05, 0.05), (Acrobot(), -0.1, 0.1), (PuddleWorld(), 0, 1)],
)
def test_start_coordinates_are_uniform_and_independent(env, low, high):
    starts = jax.jit(jax.vmap(lambda run: env.reset(js.Noise.of(0, run))))(np.arange(SAMPLE_COUNT))
    scaled = (np.array(starts) - low) / (high - low)
    quantiles = np.linspace(0, 1, 5)
    np.testing.assert_allclose(np.quantile(scaled, quantiles, 1).T - quantiles, 0, atol=0.05)
    np.testing.assert_allclose(np.corrcoef(scaled), np.eye(len(scaled)), atol=0.1)


def test_puddle_world_moves_with_noise():
    actions = np.arange(SAMPLE_COUNT) % 4
    points = step_states(PuddleWorld(), np.full((SAMPLE_COUNT, 2), 0.2, np.float32), actions)[0]
    moves = points.reshape(-1, 4, 2) - 0.2
    expected = [(0, 0.05), (0.05, 0), (0, -0.05), (-0.05, 0)]
    np.testing.assert_allclose(moves.mean(0), expected, atol=0.002)
    np.testing.assert_allclose(moves.std(0), 0.01, rtol=0.15)


def test_puddle_world_costs_match_distances_to_sampled_center_lines():
    states = np.random.default_rng(0).random((SAMPLE_COUNT, 2), np.float32)
    points, rewards, terminals = step_states(PuddleWorld(), states, np.arange(SAMPLE_COUNT) % 4)
    lines = np.linspace([(0.1, 0.75), (0.45, 0.4)], [(0.45, 0.75), (0.45, 0.8)], 2001)
    distances = np.stack([KDTree(lines[:, i]).query(points)[0] for i in range(2)], 1)
    expected = -1 - 400 * np.maximum(0.1 - distances, 0).sum(1)
    np.testing.assert_allclose(rewards, expected, atol=0.05)
    np.testing.assert_array_equal(terminals, points.sum(1) >= 1.9)
    assert rewards.min() < -41
    assert terminals.any()
    assert (points.min(), points.max()) == (0, 1)


@pytest.mark.parametrize(
    ("name", "threshold"), [("cartpole", 200), ("acrobot", -200), ("puddle_world", -60)]
)
def test_sarsa_learns_with_the_defaults(name, threshold):
    """A random policy scores about 22, −500 and below −1,000."""
    results = js.Experiment(env=name, learners=[js.Sarsa()], episodes=1000, runs=4).run()
    assert results.dataset.final_return.mean() > threshold
