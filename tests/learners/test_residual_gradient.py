"""The residual-gradient algorithms, against a float64 version and their objectives' minima."""

from itertools import pairwise

import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.learners.residual_gradient import NaiveResidualGradient, ResidualGradient
from tests.helpers import run
from tests.learners.test_against_reference import ALPHA, OFF_POLICY, RHO, assert_matches

pytestmark = pytest.mark.unoptimized


def test_the_naive_algorithm_matches_a_float64_version():
    def learn(episodes, phi, w):
        for episode in episodes:
            for old, new in pairwise(episode):
                direction = phi[old.s] - new.discount * phi[new.s]
                w = w + ALPHA * RHO[old.action] * (new.reward - w @ direction) * direction
        return w

    assert_matches(NaiveResidualGradient(alpha=ALPHA, **OFF_POLICY), learn)


@pytest.mark.parametrize(("env", "limit"), [("a_split", 1.0), ("a_presplit", 0.75)])
def test_the_second_successor_is_independent_given_the_state(env, limit):
    settings = {"env": env, "episodes": 5000, "runs": 100, "record": ["weights"]}
    weights = run(ResidualGradient(alpha=0.005), **settings).dataset.weights.mean("run")
    np.testing.assert_allclose(weights[0, 0], [0.5, limit, 1 - limit], atol=0.014)


def test_off_policy_learning_minimizes_the_target_policys_bellman_error():
    """State 0 leads to 1 with reward 1, or terminates; state 1 terminates. One weight: (w, 2w)."""
    env = js.tabulate(
        successor=1, reward=[[[1], [0]], [[0], [0]]], terminal=[[[0], [1]], [[1], [1]]], start=0
    )
    policies = {"target": js.Fixed(table=[0.8, 0.2]), "behavior": js.Fixed(table=[0.4, 0.6])}
    learner = ResidualGradient(alpha=0.002, features=js.Matrix(rows=[[1], [2]]), **policies)
    weights = run(learner, env=env, episodes=3000, runs=100, record=["weights"]).dataset.weights
    # BE ∝ (0.8 + 0.6w)² + 0.4·(2w)².
    assert weights.mean() == pytest.approx(-0.48 / 1.96, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("learner", [ResidualGradient(), NaiveResidualGradient()])
def test_a_learner_passes_the_checks(learner):
    js.check(learner)


def test_the_true_algorithm_needs_a_model():
    with pytest.raises(js.InputError, match="finite task's model, which mountain_car lacks"):
        js.prepare(ResidualGradient(), "mountain_car", steps=1)
