"""Selecting variants by their settings."""

import pytest
import xarray as xr

import jaxsigma as js

pytestmark = pytest.mark.unoptimized


@pytest.fixture(scope="module")
def results():
    learners = [js.QSigma(label="q", sigma=[0.5, "decay"], alpha=0.2), js.Sarsa(alpha=[0.1, 0.2])]
    env = js.WindyGridworld(noise=[0.1, 0.2])
    return js.Experiment(env=env, episodes=2, runs=3, learners=learners).run()


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({"block": "sarsa"}, ["sarsa/alpha=0.1", "sarsa/alpha=0.2"]),
        ({"sigma": [0.5, "count"]}, ["q/sigma=0.5"]),
        ({"sigma": "decay"}, ["q/decay"]),
        ({"alpha": 0.2}, ["q/sigma=0.5", "q/decay", "sarsa/alpha=0.2"]),
        ({"alpha": lambda alpha: alpha < 0.15, "lambda_": 0}, ["sarsa/alpha=0.1"]),
    ],
)
def test_swept_and_fixed_settings_select(results, conditions, expected):
    selected = results.select({"env.noise": 0.1}, **conditions)
    assert selected.labels == [f"{label}/env.noise=0.1" for label in expected]


def test_a_subset_is_complete_results(results, tmp_path):
    selected = results.select(block="sarsa", runs=2)
    assert (selected.scores() == results.scores()[4:, :2]).all()
    assert list(selected.settings) == ["env.noise", "alpha"]
    selected.save(tmp_path / "new")
    xr.testing.assert_identical(js.Results.load(tmp_path / "new").dataset, selected.dataset)


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"alfa": 0.1}, "unknown setting 'alfa'. Did you mean alpha"),
        ({"alpha": 0.3}, "no selected variant has alpha = 0.3. Its values include: 0.2, 0.1"),
        ({"runs": 4}, "runs: should be 1 to 3"),
    ],
)
def test_an_invalid_condition_is_refused(results, conditions, message):
    with pytest.raises(js.InputError, match=message):
        results.select(**conditions)
