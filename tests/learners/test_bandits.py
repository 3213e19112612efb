"""Bandit learners, against plain float64 versions."""

import itertools

import numpy as np
import pytest
from scipy.special import softmax

import jaxsigma as js
from jaxsigma.envs.bandit import Bandit
from jaxsigma.learners.bandits import UCB, ActionValueBandit, GradientBandit
from tests.helpers import mark_slow, rollout, run

pytestmark = pytest.mark.unoptimized
ENV = Bandit(arms=4, mean=1.0)


def record_pulls(learner, features=None):
    """Each pull's decision and reward, and the final values."""
    simulation = js.prepare(learner, ENV, features, steps=60, max_episode_steps=30)
    episodes, values = rollout(simulation, 62)
    pairs = [pair for episode in episodes for pair in itertools.pairwise(episode)]
    assert len(pairs) == 60
    return [(before, float(after.reward)) for before, after in pairs], values[0]


@pytest.mark.parametrize("features", ["one_hot", *mark_slow(js.TileCoding(tilings=4, tiles=1))])
def test_ucb_maximizes_the_bound_on_sample_averages(features):
    pulls, values = record_pulls(ActionValueBandit(behavior=UCB(c=1.5)), features)
    rewards = [[] for _ in range(4)]
    for t, (decision, reward) in enumerate(pulls, start=1):
        bounds = [np.mean(r) + 1.5 * np.sqrt(np.log(t) / len(r)) if r else np.inf for r in rewards]
        assert bounds[decision.action] == max(bounds)
        assert decision.probability == pytest.approx(1 / bounds.count(max(bounds)))
        rewards[decision.action].append(reward)
    np.testing.assert_allclose(values, list(map(np.mean, rewards)), atol=1e-5)


def test_a_constant_step_size_starts_from_the_optimistic_values():
    pulls, values = record_pulls(ActionValueBandit(alpha=0.3, initial_weights=5))
    q = np.full(4, 5.0)
    for decision, reward in pulls:
        is_best = q == q.max()
        expected = 0.025 + 0.9 * is_best[decision.action] / is_best.sum()
        assert decision.probability == pytest.approx(expected)
        q[decision.action] += 0.3 * (reward - q[decision.action])
    np.testing.assert_allclose(values, q, atol=1e-5)


@pytest.mark.parametrize("baseline", [True, *mark_slow(False)])
def test_the_gradient_bandit_follows_equation_2_12(baseline):
    pulls, preferences = record_pulls(GradientBandit(alpha=0.2, baseline=baseline))
    h, rewards = np.zeros(4), []
    for decision, reward in pulls:
        rewards.append(reward)
        pi, advantage = softmax(h), reward - baseline * np.mean(rewards)
        assert decision.probability == pytest.approx(pi[decision.action], abs=1e-5)
        h += 0.2 * advantage * (np.eye(4)[decision.action] - pi)
    np.testing.assert_allclose(preferences, h, atol=1e-5)


@pytest.mark.slow
def test_the_gradient_bandit_weights_a_logged_action_by_its_importance_ratio():
    agent = js.Agent(GradientBandit(alpha=1, baseline=False), Bandit(arms=2))
    agent.learn_transitions([0], [1], [3.0], [0], probabilities=0.25)
    assert agent.values[0].tolist() == [-3, 3]  # (0.5 / 0.25)·3·(∓0.5)


def test_the_main_score_is_the_mean_reward():
    assert run("action_value_bandit", env="bandit", steps=5, runs=1).main_score == "mean_reward"


@pytest.mark.parametrize(
    ("learner", "features", "reason"),
    [
        (js.Sarsa(behavior=UCB()), None, "ucb needs the count"),
        (js.QSigma(target=UCB()), None, "ucb needs the count"),
        (js.TD(behavior=UCB()), None, "ucb needs the count"),
        (ActionValueBandit(), "fourier", "not fourier: set alpha"),
        (ActionValueBandit(alpha=0.1, behavior=UCB()), "fourier", "counts of ucb need sparse"),
        (ActionValueBandit(alpha_decay=0.9), None, "alpha is not set"),
    ],
)
def test_unsuitable_settings_are_refused(learner, features, reason):
    with pytest.raises(js.InputError, match=reason):
        js.prepare(learner, "bandit", features, steps=1)


@pytest.mark.slow
@pytest.mark.parametrize("env", ["bandit", "maximization_bias"])
@pytest.mark.parametrize("learner", [ActionValueBandit(behavior=UCB()), GradientBandit()])
def test_a_bandit_learner_passes_the_check(learner, env):
    js.check(learner, env)


def test_preferences_have_no_error_against_true_values():
    with pytest.raises(js.InputError, match="gradient_bandit learns action preferences"):
        js.Experiment(
            env="dyna_maze", learners=["gradient_bandit"], steps=9, record=["error"]
        ).run()
