"""Learners reach the exact fixed points."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsigma as js
from tests.helpers import random_mdp, run

pytestmark = pytest.mark.unoptimized


ENV = random_mdp()


@pytest.mark.parametrize("lam", [0.0, 0.8])
def test_lstd_reaches_the_exact_fixed_point(lam):
    features = js.Matrix(rows=np.random.default_rng(4).normal(size=(9, 3)))
    target, behavior = [0.5, 0.3, 0.2], [0.3, 0.3, 0.4]
    learner = js.LSTD(lambda_=lam, target=js.Fixed(table=target), behavior=js.Fixed(table=behavior))
    settings = {"gamma": 0.9, "episodes": 3000, "runs": 32, "record": ["weights"]}
    weights = run(learner, env=ENV, features=features, **settings).dataset.weights.values.squeeze()
    phi = js.exact.feature_matrix(ENV, features)
    fixed_point = js.exact.expected_update(ENV, phi, target, behavior, 0.9, lam).fixed_point
    error = weights.std(0, ddof=1) / np.sqrt(len(weights))
    assert np.all(abs(weights.mean(0) - fixed_point) < 4 * error)
    assert error.max() < 0.05 * abs(fixed_point).max()


@pytest.mark.parametrize("rule", ["td", "emphatic_td", "tdc", "gtd2"])
def test_expected_updates_stop_at_the_exact_fixed_point(rule):
    features = js.Matrix(rows=np.random.default_rng(4).normal(size=(9, 3)))
    target, behavior = [0.5, 0.3, 0.2], [0.3, 0.3, 0.4]
    policies = {"target": js.Fixed(table=target), "behavior": js.Fixed(table=behavior)}
    step_sizes = {"alpha": 0.05} | ({"beta": 0.05} if rule in ("tdc", "gtd2") else {})
    learner = js.ExpectedUpdates(rule={"name": rule, **step_sizes, **policies})
    settings = {
        "gamma": 0.9,
        "steps": 5000,
        "runs": 1,
        "record": ["weights", "projected_bellman_error"],
    }
    results = run(learner, env=ENV, features=features, **settings).dataset
    phi = js.exact.feature_matrix(ENV, features)
    update = js.exact.expected_update(
        ENV, phi, target, behavior, 0.9, emphatic=rule == "emphatic_td"
    )
    assert_allclose(results.weights.squeeze(), update.fixed_point, atol=1e-4)
    assert (results.projected_bellman_error[0, 0, -1] < 1e-4) == (rule != "emphatic_td")
