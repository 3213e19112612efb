"""The bandit's distributions, and the metric of optimal actions."""

import jax
import numpy as np
import pytest
from scipy import stats

import jaxsigma as js
from jaxsigma.envs.bandit import Bandit
from jaxsigma.metrics.optimal_action import OptimalAction
from tests.helpers import run

pytestmark = pytest.mark.unoptimized


@jax.jit
def sample_pulls(env):
    """The initial means of 4,000 runs, and the outcome of pulling arm 1 in each."""

    def sample_pull(run_number):
        noise = js.Noise.of(0, run_number)
        means = env.reset(noise)
        return means, env.step(means, 1, noise.advance())

    return jax.vmap(sample_pull)(np.arange(4000))


def test_means_rewards_and_drift_are_normal_with_the_given_parameters():
    means, outcome = sample_pulls(Bandit(arms=3, mean=4, drift=0.5, initial_sd=2, reward_sd=3))
    for standardized in (
        (means - 4) / 2,
        (outcome.state - means) / 0.5,
        (outcome.reward - means[:, 1]) / 3,
    ):
        assert stats.kstest(np.ravel(standardized), "norm").pvalue > 0.001


def test_arms_start_equal_only_if_they_drift():
    means, outcome = sample_pulls(Bandit(arms=3))
    assert np.array_equal(outcome.state, means)
    assert np.std(means) == pytest.approx(1, abs=0.03)
    assert not sample_pulls(Bandit(arms=3, drift=0.01))[0].any()


def test_arms_last_for_the_run_and_the_metric_finds_the_best():
    learners = [js.Sarsa(behavior=js.Fixed(table=row)) for row in np.eye(2)]
    learners = [learner.replace(label=str(arm)) for arm, learner in enumerate(learners)]
    settings = {"steps": 20, "max_episode_steps": 3, "runs": 16, "record": [OptimalAction()]}
    results = run(*learners, env=Bandit(arms=2, reward_sd=0), **settings)
    rewards = results.scores("mean_reward")
    assert np.array_equal(results.scores("mean_optimal_action"), rewards == rewards.max(0))


def test_tied_actions_of_a_finite_task_are_all_optimal():
    env = js.tabulate(
        successor=[[[1]] * 3, [[1]] * 3],
        reward=[[[1], [1], [0]], [[0], [0], [1]]],
        terminal=[[[False]], [[True]]],
        start=0,
    )
    tables = [[0, 1, 0], [0, 1, 0]], [[1, 0, 0], [0, 0, 1]], [[0, 0, 1], [1, 0, 0]]
    learner = js.Sarsa(behavior=[js.Fixed(table=np.add(table, 0.0)) for table in tables])
    results = run(learner, env=env, episodes=2, runs=1, record=[OptimalAction()])
    assert results.scores("mean_optimal_action").ravel().tolist() == [0.5, 1, 0]


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        ("mountain_car", "a bandit or a finite task"),
        (js.MDP(transitions=[[[1.0], [1.0]]], rewards=[[0, 1]]), "finite optimal values"),
    ],
)
def test_the_metric_refuses_a_task_without_known_optimal_actions(env, reason):
    with pytest.raises(js.InputError, match=reason):
        js.prepare("sarsa", env, steps=1, record=[OptimalAction()])


@pytest.mark.slow
def test_the_task_and_the_metric_pass_the_check():
    js.check(Bandit(drift=0.1))
    js.check(OptimalAction(), env="bandit")
