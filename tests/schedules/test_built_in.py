"""The named σ schedules."""

import pytest
from numpy.testing import assert_allclose

import jaxsigma as js
from tests.helpers import create_dummy_task, run

pytestmark = pytest.mark.unoptimized


@pytest.mark.parametrize(
    ("over", "expected"), [("episode", [0, 0, 1, 1, 0, 1]), ("run", [0, 0, 1, 1, 1, 1])]
)
def test_count_includes_this_arrival_and_the_start(over, expected):
    agent, sigmas = (
        js.Agent(js.QSigma(sigma=js.Count(threshold=2, over=over)), create_dummy_task(2)),
        [],
    )
    for path in ([1, 0, 0, 0], [0, 0]):
        agent.start(0)
        sigmas += [
            agent.observe(0, s, truncated=i == len(path) - 1).sigma for i, s in enumerate(path)
        ]
    assert sigmas == expected


def test_count_on_continuous_states_counts_cells():
    agent = js.Agent(js.QSigma(sigma=js.Count(threshold=1, cells=2)), "mountain_car")
    agent.start([-1.0, -0.05])
    assert [agent.observe(-1, point).sigma for point in ([0.4, -0.05], [-0.5, -0.01])] == [0, 1]


def test_the_mean_sigma_of_each_schedule():
    schedules = [0.3, js.Decay(rate=0.5), js.Random(p=0.2), "explore"]
    learner = js.QSigma(sigma=schedules, target=js.EpsilonGreedy(epsilon=0.4, decay=0.5))
    results = run(learner, env=create_dummy_task(1, 2), episodes=3, max_episode_steps=5000, runs=20)
    expected = [[0.3] * 3, [1, 0.5, 0.25], [0.2] * 3, [0.6, 0.8, 0.9]]
    assert_allclose(results.dataset.sigma_used.mean("run"), expected, atol=0.006)


def test_explore_takes_the_behaviors_epsilon_if_the_target_has_none():
    learner = js.QSigma(sigma="explore", target="greedy", behavior=js.EpsilonGreedy(epsilon=1))
    agent = js.Agent(learner, create_dummy_task(1, 2))
    assert agent.start(0).sigma == 0
