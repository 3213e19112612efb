"""Mean curves under a budget of steps, and smoothing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxsigma as js
from jaxsigma.analysis.curves import smooth_curves
from tests.helpers import run
from tests.synthetic_results import build_results, expand_grid

pytestmark = pytest.mark.unoptimized

NAN = np.nan


def build_step_results(curves, final_returns):
    """One variant with points at steps 10, 20, ..., 100."""
    scores = dict.fromkeys(["mean_return", "final_return"], (final_returns,))
    dataset = build_results(expand_grid("a"), scores).dataset.drop_dims("episode")
    dataset["episode_return"] = ("variant", "run", "step"), [curves]
    return js.Results(dataset.assign_coords(step=np.arange(10, 101, 10)).assign_attrs(unit="step"))


def test_a_point_has_the_return_of_the_episode_in_progress():
    curves = [
        [NAN, NAN, -25, NAN, -20, NAN, NAN, NAN, -40, NAN],
        [-5, *[NAN] * 9],
        [NAN] * 10,
    ]
    results = build_step_results(curves, [-30, -95, -100])
    expected = [[-25] * 3 + [-20] * 2 + [-40] * 5, [-5] + [-95] * 9, [-100] * 10]
    assert_allclose(results.curve("a").mean, np.mean(expected, 0))


def test_a_filled_curve_stops_where_a_run_diverges():
    results = build_step_results([[NAN, -15, *[NAN] * 8], [-5] * 10], [NAN, -5])
    assert_allclose(results.curve("a").mean, [-10] * 5 + [NAN] * 5)  # the run took 50 steps


def test_a_curve_of_every_step_averages_to_the_mean_return():
    """The simulation computes `mean_return` separately, with the same definition."""
    results = run(js.Sarsa(alpha=0.5), env="windy_gridworld", steps=1000, record_every=1, runs=30)
    curves = results.get_run_curves("sarsa")
    assert np.isfinite(results.curve("sarsa")).all()
    # Only an episode that starts in the last fifth and does not end is estimated.
    is_exact = np.isnan(results["sarsa"].episode_return.values[:, 800:]).all(1)
    assert 0 < is_exact.sum() < 30
    assert_allclose(curves.mean(0)[is_exact], results.scores()[0, is_exact], rtol=1e-5)
    assert_allclose(
        results.get_run_curves("sarsa", "episode_length")[:, is_exact], -curves[:, is_exact]
    )


@pytest.mark.parametrize("window", [1, 2, 5, 100])
def test_smoothing_equals_pandas_centered_mean(window):
    curves = np.random.default_rng(0).normal(size=(12, 3))
    curves[8:, 0] = NAN
    expected = pd.DataFrame(curves).rolling(window, 1, center=True).mean().to_numpy()
    assert_allclose(smooth_curves(curves, window), np.where(np.isnan(curves), NAN, expected))


def test_the_band_is_that_of_the_smoothed_runs():
    results = build_step_results([[1, -1] * 5, [-1, 1] * 5], [0, 0])
    assert_allclose(np.array(results.curve("a", smoothing=2))[:, 1:], 0)


@pytest.mark.parametrize("window", [0, 0.9])
def test_an_invalid_window_is_refused(window):
    with pytest.raises(js.InputError, match="smoothing: should be 1 to"):
        smooth_curves(np.zeros((3, 1)), window)
