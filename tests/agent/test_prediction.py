"""An agent's values, policies and episodes, with nothing learned."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import jaxsigma as js

pytestmark = pytest.mark.unoptimized


@pytest.fixture(scope="module")
def optimal_agent():
    env = js.CliffWalking()
    q = js.exact.action_values(env, js.exact.optimal_values(env))
    return js.Agent(js.Sarsa(initial_weights=q.T, behavior=js.EpsilonGreedy(epsilon=0.2)), env)


@pytest.fixture(scope="module")
def car_agent():
    """Order 1 has the features 1, cos πv, cos πx and cos π(x + v), in the unit square."""
    weights = np.outer([1, 0, -1], [0, 1, 0, 0])
    learner = js.QLearning(initial_weights=weights, behavior=js.Boltzmann(temperature=2))
    return js.Agent(learner, "mountain_car", js.Fourier(order=1))


def test_values_and_policies_take_raw_observations(car_agent):
    observations = [[-0.5, -0.07], [0.3, 0.035], [0.0, 0.07]]
    values = np.outer([1, -(0.5**0.5), -1], [1, 0, -1])
    assert_allclose(car_agent.predict_values(observations), values, atol=1e-6)
    assert_array_equal(car_agent.predict_policy(observations), np.eye(3)[[0, 2, 2]])
    acting = car_agent.predict_policy(observations, greedy=False)
    assert_allclose(acting, softmax(values / 2, axis=1), rtol=1e-5)
    with pytest.raises(js.InputError, match=r"shape \[rows ≥ 1, 2\], not \[2\]"):
        car_agent.predict_values([-0.5, 0])


def test_episodes_follow_the_dynamics(car_agent):
    table = car_agent.run_episodes(3)
    x, v = table.observation_0, table.observation_1
    velocity = np.clip(v + 0.001 * (table.action - 1) - 0.0025 * np.cos(3 * x), -0.07, 0.07)
    is_free = table.next_observation_0 > -1.2
    assert_allclose(table.next_observation_1[is_free], velocity[is_free], atol=1e-7)
    assert table.terminal.sum() == 3
    assert x[table.step == 0].nunique() == 3
    assert_array_equal(table.step, table.groupby("episode").cumcount())
    assert table[table.episode < 2].equals(car_agent.run_episodes(2))


def test_the_optimal_policy_earns_the_optimal_return(optimal_agent):
    before = optimal_agent.weights
    returns = optimal_agent.run_episodes(3).groupby("episode").reward.sum()
    assert returns.tolist() == [-13] * 3
    assert_array_equal(optimal_agent.weights, before)
    assert optimal_agent.run_episodes(3, max_steps=2).truncated.tolist() == [False, True] * 3


def test_exploring_episodes_earn_the_exact_value_of_their_policy(optimal_agent):
    policy = optimal_agent.predict_policy(range(48), greedy=False)
    assert_allclose(policy[36], [0.85, 0.05, 0.05, 0.05], rtol=1e-6)
    table = optimal_agent.run_episodes(2048, greedy=False)
    assert_allclose(table.probability, policy[table.observation, table.action], rtol=1e-6)
    returns = table.groupby("episode").reward.sum().astype(float)
    expected = js.exact.policy_values(js.CliffWalking(), policy)[36]
    assert len(returns) == 2048
    assert returns.mean() == pytest.approx(expected, abs=4 * returns.sem())


def test_the_greedy_policy_splits_ties_among_available_actions():
    agent = js.Agent("sarsa", "maximization_bias")
    assert_allclose(agent.predict_policy([0, 1]), agent.env.tables.uniform_policy()[:2])


def test_true_online_sarsa_reports_its_acting_policy():
    learner = js.TrueOnlineSarsa(initial_weights=np.outer([0, 1], np.ones(19)))
    policy = js.Agent(learner, "random_walk").predict_policy([3], greedy=False)
    assert_allclose(policy, [[0.05, 0.95]], rtol=1e-6)


def test_a_learner_of_state_values_has_only_its_behavior_policy():
    agent = js.Agent("td", "baird")
    assert_allclose(sorted(agent.predict_policy([0], greedy=False)[0]), [1 / 7, 6 / 7], rtol=1e-6)
    with pytest.raises(js.InputError, match="no greedy policy: use greedy=False"):
        agent.run_episodes(1)
    with pytest.raises(js.InputError, match="count: should be 1 to"):
        agent.run_episodes(0, greedy=False)
