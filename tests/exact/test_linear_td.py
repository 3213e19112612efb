import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsigma as js
from jaxsigma import exact
from tests.helpers import run

pytestmark = pytest.mark.unoptimized


def test_instability_needs_all_of_the_deadly_triad():
    env = js.Baird()
    phi, target, behavior = exact.feature_matrix(env, js.Native()), [0, 1], [6 / 7, 1 / 7]
    assert not exact.expected_update(env, phi, target, behavior, 0.99).is_stable
    assert exact.expected_update(env, phi, behavior, behavior, 0.99).is_stable
    assert exact.expected_update(env, np.eye(7), target, behavior, 0.99).is_stable
    assert exact.expected_update(env, phi, target, behavior, 0.99, lambda_=1).is_stable
    assert exact.expected_update(env, phi, target, behavior, 0.99, emphatic=True).is_stable


def test_bairds_initial_errors():
    learner = js.TD(alpha=0, initial_weights=[1, 1, 1, 1, 1, 1, 10, 1])
    record = ["bellman_error", "projected_bellman_error"]
    results = run(learner, env="baird", features="native", steps=5, runs=1, record=record).dataset
    assert results.mean_error.item() == pytest.approx(5.318, abs=5e-4)
    assert_allclose([results.bellman_error, results.projected_bellman_error], 8.221, atol=5e-4)
