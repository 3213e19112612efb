"""Monte Carlo and batch learners, against plain float64 versions and worked examples."""

import collections
import itertools

import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.learners.batch import BatchMonteCarlo, BatchTD
from jaxsigma.learners.monte_carlo import MonteCarloControl, MonteCarloPrediction
from jaxsigma.metrics.start_value import StartValue
from tests.helpers import create_dummy_task, mark_slow, random_mdp, rollout, run

pytestmark = pytest.mark.unoptimized
ENV, GAMMA, INITIAL_VALUE = random_mdp(states=5, actions=2), 0.9, 0.25
PI, MU = np.array([0.8, 0.2]), np.array([0.4, 0.6])
POLICIES = {"target": js.Fixed(table=PI), "behavior": js.Fixed(table=MU)}


def record_episodes(learner):
    """Episodes with repeated states, of which some terminate and some are truncated."""
    learner = learner.replace(initial_weights=INITIAL_VALUE)
    simulation = js.prepare(learner, ENV, episodes=1000, gamma=GAMMA, max_episode_steps=6)
    episodes, values = rollout(simulation, 400)
    assert {bool(episode[-1].discount) for episode in episodes} == {False, True}
    return episodes, values


def compute_return(episode, t, end_value):
    rewards = [float(step.reward) for step in episode[t + 1 :]]
    return np.polyval([end_value * bool(episode[-1].discount), *rewards[::-1]], GAMMA)


@pytest.mark.parametrize(
    ("visits", "sampling", "alpha"),
    [
        ("first", "weighted", None),
        pytest.param("every", "ordinary", None, marks=pytest.mark.slow),
        ("every", "ordinary", 0.1),
        pytest.param("first", "weighted", 0.1, marks=pytest.mark.slow),
    ],
)
def test_prediction_averages_the_weighted_returns(visits, sampling, alpha):
    settings = {"visits": visits, "importance_sampling": sampling, "alpha": alpha}
    episodes, values = record_episodes(MonteCarloPrediction(**settings, **POLICIES))
    v, samples = np.full(5, INITIAL_VALUE), collections.defaultdict(list)
    for episode in episodes:
        end_value, states = v[episode[-1].s], [int(step.s) for step in episode[:-1]]
        for t, state in enumerate(states):
            if visits == "first" and state in states[:t]:
                continue
            rho = np.prod([PI[step.action] / MU[step.action] for step in episode[t:-1]])
            total = compute_return(episode, t, end_value)
            target, weight = (total, rho) if sampling == "weighted" else (rho * total, 1)
            samples[state].append((target, weight))
            targets, weights = np.transpose(samples[state])
            average = np.average(targets, weights=weights)
            v[state] = v[state] + alpha * weight * (target - v[state]) if alpha else average
    np.testing.assert_allclose(values[:, 0], v, atol=2e-5)


@pytest.mark.parametrize("exploring_starts", [False, *mark_slow(True)])
def test_on_policy_control_averages_the_first_visits_of_each_pair(exploring_starts):
    episodes, values = record_episodes(MonteCarloControl(exploring_starts=exploring_starts))
    q, returns = np.full((5, 2), INITIAL_VALUE), collections.defaultdict(list)
    for episode in episodes:
        is_best = q == q.max(1, keepdims=True)
        pi = 0.05 + 0.9 * is_best / is_best.sum(1, keepdims=True)
        pairs, end = [(int(step.s), int(step.action)) for step in episode[:-1]], episode[-1].s
        end_value = pi[end] @ q[end]
        for t, pair in enumerate(pairs):
            expected = 0.5 if exploring_starts and t == 0 else pi[pair]
            assert episode[t].probability == pytest.approx(expected)
            if pair not in pairs[:t]:
                returns[pair].append(compute_return(episode, t, end_value))
                q[pair] = np.mean(returns[pair])
    np.testing.assert_allclose(values, q, atol=1e-5)


def test_off_policy_control_follows_section_5_7():
    learner = MonteCarloControl(target="greedy", behavior=POLICIES["behavior"], visits="every")
    episodes, values = record_episodes(learner)
    q, c = np.full((5, 2), INITIAL_VALUE), np.zeros((5, 2))
    for episode in episodes:
        total, weight = q[episode[-1].s].max() * bool(episode[-1].discount), 1.0
        for before, after in reversed(list(itertools.pairwise(episode))):
            pair, total = (before.s, before.action), GAMMA * total + float(after.reward)
            c[pair] += weight
            q[pair] += weight / c[pair] * (total - q[pair])
            if before.action != q[before.s].argmax():
                break
            weight /= MU[before.action]
    np.testing.assert_allclose(values, q, atol=1e-5)


@pytest.mark.parametrize("alpha", mark_slow(None, 1.0))
def test_an_episode_that_exceeds_the_buffer_updates_its_latest_visits(alpha, monkeypatch):
    monkeypatch.setattr("jaxsigma.learners.monte_carlo.MAX_CAPACITY", 64)
    learner = MonteCarloPrediction(alpha=alpha, initial_weights=10)
    agent, states = js.Agent(learner, js.RandomWalk(states=70), max_episode_steps=70), np.arange(70)
    agent.learn_transitions(states, [1] * 70, [1] * 70, np.roll(states, -1), terminals=states == 69)
    assert agent.values.ravel().tolist() == [10] * 7 + list(range(63, 0, -1))


@pytest.mark.slow
def test_an_abandoned_episode_bootstraps_once():
    agent = js.Agent(MonteCarloPrediction(alpha=0.5, initial_weights=10), js.RandomWalk(states=3))
    with pytest.warns(js.DivergenceWarning, match="no update"):
        agent.train(steps=1)
    for _ in range(2):
        agent.learn_transitions([0], [1], [2], [1], terminals=True)
    assert agent.values.ravel().tolist() == [4, 10, 10]


@pytest.mark.parametrize(("learner", "expected"), [(BatchTD, 0.75), (BatchMonteCarlo, 0)])
def test_batch_methods_on_example_6_4(learner, expected):
    """A, 0, B, 0; six times B, 1; and B, 0. The third state is never visited."""
    agent = js.Agent(learner(initial_weights=0.5), create_dummy_task(3), gamma=0.9999)
    rewards, terminals = [0, 0, *[1] * 6, 0], [False, *[True] * 8]
    agent.learn_transitions([0, *[1] * 8], [0] * 9, rewards, [1] * 9, terminals=terminals)
    np.testing.assert_allclose(agent.values.ravel(), [expected, 0.75, 0.5], atol=1e-3)


def test_the_start_value_weights_the_values_by_the_start_distribution():
    env = js.tabulate(
        successor=[[[0]]] * 3, reward=[[[2]], [[0]], [[6]]], terminal=True, start=[0.25, 0, 0.75]
    )
    results = run(MonteCarloPrediction(), env=env, episodes=60, runs=1, record=[StartValue()])
    assert results.dataset.start_value.values.ravel()[-1] == 5


@pytest.mark.parametrize(
    ("learner", "env", "reason"),
    [
        (MonteCarloControl(features="fourier"), "blackjack", "not fourier: set alpha"),
        (MonteCarloControl(importance_sampling="ordinary"), "blackjack", "no target policy"),
        (MonteCarloControl(target="uniform", behavior="greedy"), "blackjack", "never takes"),
        (MonteCarloControl(), "baird", "before its first update"),
    ],
)
def test_unsuitable_settings_are_refused(learner, env, reason):
    with pytest.raises(js.InputError, match=reason):
        run(learner, env=env, steps=10)


@pytest.mark.parametrize(
    "case",
    mark_slow(
        (MonteCarloControl(), "windy_gridworld"),
        (MonteCarloControl(alpha=0.01, target="greedy"), "mountain_car"),
        (MonteCarloControl(exploring_starts=True), "maximization_bias"),
        (MonteCarloPrediction(), "collision"),
        (BatchTD(), "random_walk"),
        (BatchMonteCarlo(), js.RandomWalk(states=5)),
    ),
)
def test_a_learner_passes_the_check(case):
    js.check(*case)


@pytest.mark.parametrize("name", ["monte_carlo_control", "lambda_return_control", "reinforce"])
def test_a_given_episode_must_fit_the_buffer(name):
    agent = js.Agent(name, "dyna_maze", max_episode_steps=3)
    with pytest.raises(js.InputError, match="max_episode_steps = 3, but one has 4 steps"):
        agent.learn_transitions([0] * 4, [0] * 4, [1.0] * 4, [0] * 4)
    agent.learn_transitions(
        [0] * 6, [0] * 6, [1.0] * 6, [0] * 6, truncations=[0, 0, 1] * 2, autoreset=False
    )
    agent.start(0)
    for _ in range(3):
        agent.observe(1.0, 0)
    with pytest.raises(js.InputError, match="one has 4 steps"):
        agent.observe(1.0, 0)


def test_only_the_first_visit_counts_in_a_log_that_an_acyclic_task_could_not_give():
    agent = js.Agent("monte_carlo_control", js.Blackjack())
    agent.learn_transitions([0] * 3, [1] * 3, [1.0] * 3, [0] * 3, terminals=[0, 0, 1])
    assert agent.values[0, 1] == 3
