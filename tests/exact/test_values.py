import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

import jaxsigma as js
from jaxsigma import exact
from tests.helpers import random_mdp, run

pytestmark = pytest.mark.unoptimized

UP, RIGHT, DOWN, LEFT = range(4)


@pytest.mark.parametrize(
    ("env", "optimum"),
    [
        (js.WindyGridworld(), -15),
        (js.WindyGridworld(kings_moves=True), -7),
        (js.CliffWalking(), -13),
        (js.Gymnasium(id="CliffWalking-v1"), -13),
        (js.Gymnasium(id="FrozenLake-v1"), 14 / 17),
        (js.Gymnasium(id="FrozenLake-v1", is_slippery=False), 1),
        (js.Gymnasium(id="Taxi-v4"), 7.93),
        (js.Gridworld(map="S#G\n.m.", rewards={"g": 10, "M": -5}), 3),
        (js.Gridworld(map="SG", step_reward=0, rewards={"G": -1}), 0),  # better never to end
        (js.Gridworld(map="S#G"), -np.inf),
        (js.MaximizationBias(), 0),
    ],
)
def test_optimal_returns(env, optimum):
    assert exact.optimal_return(env) == pytest.approx(optimum, abs=1e-6)


@given(st.integers(0, 1000), st.sampled_from([0.5, 0.99, 1.0]))
def test_optimal_values_are_the_best_of_all_policies(seed, gamma):
    env = random_mdp(4, 2, seed)
    policies = [np.eye(2)[list(actions)] for actions in itertools.product(range(2), repeat=4)]
    nonterminal = env.transitions.copy()
    nonterminal[:, :, -1] = 0
    rewards = (env.transitions * env.rewards).sum(-1)
    values = [
        np.linalg.solve(
            np.eye(4) - gamma * np.einsum("sa,sat->st", pi, nonterminal), (pi * rewards).sum(1)
        )
        for pi in policies
    ]
    assert_allclose(exact.optimal_values(env, gamma)[:3], np.max(values, 0)[:3], atol=1e-7)


def test_a_nonterminating_policy_has_value_minus_infinity():
    assert exact.policy_values(js.CliffWalking(), np.eye(4)[LEFT])[36] == -np.inf


def test_known_values_and_distributions():
    assert_allclose(
        exact.policy_values(js.RandomWalk(), [0.5, 0.5]), np.arange(-9, 10) / 10, atol=1e-12
    )
    for right in (0.2, 2 - 2**0.5):
        value = exact.policy_values(js.ShortCorridor(), [1 - right, right])[0]
        assert value == pytest.approx((2 * right - 4) / (right * (1 - right)))
    collision = js.Collision()
    distribution = exact.state_distribution(collision, collision.behavior_policy())
    assert_allclose(distribution * 35, [2, 4, 6, 8, 8, 4, 2, 1], rtol=1e-7)
    assert_allclose(exact.state_distribution(js.Baird(), [6 / 7, 1 / 7]), 1 / 7, rtol=1e-6)


def test_a_run_records_its_exact_greedy_return_and_error():
    env = js.WindyGridworld(noise=0.1)
    optimal = exact.action_values(env, exact.optimal_values(env))
    learners = js.QLearning(alpha=0, initial_weights=js.sweep(optimal.T, np.eye(4)[[LEFT] * 70].T))
    results = run(
        learners,
        env=env,
        episodes=1,
        max_episode_steps=777,
        runs=1,
        record=["greedy_return", "error"],
    )
    best, always_left = results.dataset.greedy_return.values.ravel()
    assert best == pytest.approx(exact.optimal_return(env), abs=1e-3)
    assert always_left == pytest.approx(-777, abs=0.1)
    assert results.scores("mean_error")[0, 0] < 1e-5 < results.scores("mean_error")[1, 0]


class Cycle(js.FiniteTask):
    """Action 0 pays 1 and continues. Action 1 pays 20 and terminates."""

    gamma = 0.9

    def build(self):
        return js.tabulate(successor=[[[0], [0]]], reward=[[1], [20]], terminal=[[0], [1]], start=0)


def test_solutions_default_to_the_tasks_discount_but_returns_do_not():
    env, stay = Cycle(), [1, 0]
    assert_allclose(exact.policy_values(env, stay), [10])
    assert_allclose(exact.optimal_policy(env), [[0, 1]])
    assert_allclose(exact.action_values(env, exact.optimal_values(env)), [[19, 20]])
    assert_allclose(exact.follow_on(env, stay, stay), [10])
    assert_allclose(exact.expected_update(env, np.eye(1), stay, stay).fixed_point, [10])
    assert_allclose(exact.policy_values(env, stay, gamma=0), [1])
    assert exact.optimal_values(env, gamma=1) == exact.optimal_return(env) == np.inf
    assert exact.optimal_return(env, max_episode_steps=5) == 24
    with pytest.raises(js.InputError, match="gamma should be from 0 to 1, not 99"):
        exact.optimal_values(env, 99)
