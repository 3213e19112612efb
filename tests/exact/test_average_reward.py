"""Reward rates and differential values, against enumeration and worked examples."""

import itertools

import numpy as np
import pytest

import jaxsigma as js
from jaxsigma import exact


def test_differential_values_of_a_periodic_chain():
    """Sutton & Barto's Exercise 10.7: a ring of three states that pays 1 on arrival in A."""
    ring = js.tabulate(successor=[[[1]], [[2]], [[0]]], reward=[[[0]], [[0]], [[1]]], start=0)
    assert exact.compute_reward_rate(ring, [1]) == pytest.approx(1 / 3)
    values = exact.compute_differential_values(ring, [1])
    np.testing.assert_allclose(values, [-1 / 3, 0, 1 / 3], atol=1e-12)


def test_an_episodic_task_restarts():
    env = js.Gridworld(map="S..G", step_reward=0, rewards={"G": 6})
    assert exact.compute_optimal_reward_rate(env) == pytest.approx(2)


@pytest.mark.parametrize("seed", range(12))
def test_multichain_tasks_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    successor = rng.integers(5, size=(5, 2, 2))
    successor[3:] = np.array([3, 4])[:, None, None]  # two absorbing states
    reward, start = rng.normal(size=(5, 2, 1)), rng.dirichlet(np.ones(5))
    env = js.tabulate(successor=successor, probability=0.5, reward=reward, start=start)
    transitions, identity, rates = np.eye(5)[successor].mean(2), np.eye(5), []
    for actions in itertools.product(range(2), repeat=5):
        chain, rewards = transitions[range(5), actions], reward[range(5), actions, 0]
        limit = np.linalg.matrix_power((chain + identity) / 2, 2**14)
        rates.append(start @ limit @ rewards)
    assert exact.compute_optimal_reward_rate(env) == pytest.approx(max(rates), abs=1e-9)

    policy = np.eye(2)[list(actions)]
    expected = np.linalg.solve(identity - chain + limit, rewards - limit @ rewards)
    assert exact.compute_reward_rate(env, policy) == pytest.approx(rates[-1], abs=1e-9)
    np.testing.assert_allclose(exact.compute_differential_values(env, policy), expected, atol=1e-8)
    q = exact.compute_differential_action_values(env, policy)
    np.testing.assert_allclose(q[:, 1], expected, atol=1e-8)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([1, 0, 0], r"policy must be \[actions\] = \[2\]"),
        ([0.5, 0], "sum to 0.5"),
        ([0.5, 0.5], "action 1, which is unavailable in state 0"),
    ],
)
def test_an_invalid_policy_is_refused(policy, message):
    with pytest.raises(js.InputError, match=message):
        exact.compute_reward_rate(js.Collision(), policy)
