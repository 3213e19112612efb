"""Greedy episodes during training."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jaxsigma as js
from jaxsigma.metrics import EvaluationReturn
from tests.helpers import mark_slow, run

pytestmark = pytest.mark.unoptimized


@pytest.mark.parametrize("backend", ["llvm", *mark_slow("xla")])
def test_training_is_bit_identical_with_and_without_evaluation(backend):
    learner = js.QSigma(sigma="random", lambda_=0.9, alpha=0.05, trace="replacing")
    settings = {"env": "mountain_car", "steps": 10_000, "record_every": 1000, "runs": 3}
    plain, evaluated = (
        js.Experiment(learners=[learner], record=["weights", "td_error", *extra], **settings)
        .run(backend=backend)
        .dataset
        for extra in ([], [EvaluationReturn(episodes=2, max_steps=400)])
    )
    for name in plain.data_vars:
        assert_array_equal(evaluated[name], plain[name], name)
    assert -400 <= evaluated.evaluation_return.min() < evaluated.evaluation_return.max() < -80


def test_sampled_returns_agree_with_the_exact_greedy_return():
    record = ["greedy_return", EvaluationReturn(episodes=200)]
    env = js.Gridworld(map=["S..", "..G"], slip=0.2)
    data = run(js.QLearning(), env=env, episodes=6, max_episode_steps=20, record=record).dataset
    errors = (data.evaluation_return - data.greedy_return).values.ravel()
    # A return lies in [−20, 0], so its deviation is at most 10.
    assert abs(errors).max() < 4 * 10 / 200**0.5 < np.ptp(data.greedy_return.values)
    assert abs(errors.mean()) < 4 * errors.std() / len(errors) ** 0.5


def test_a_learner_of_state_values_is_not_evaluated():
    simulation = js.prepare("td", "random_walk", episodes=1, record=["evaluation_return"])
    assert list(simulation.recorder.metrics) == ["error"]
