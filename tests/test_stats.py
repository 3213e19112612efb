"""Statistics of score arrays."""

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

import jaxsigma as js
from jaxsigma import stats

RNG = np.random.default_rng(0)
SAMPLES = RNG.normal(size=(2, 50))


def test_t_statistics_agree_with_scipy():
    assert_allclose(
        stats.compute_t_interval(SAMPLES)[1:],
        scipy.stats.ttest_1samp(SAMPLES, 0, 1).confidence_interval(),
    )
    assert stats.compare_paired(*SAMPLES).p_value == pytest.approx(
        scipy.stats.ttest_rel(*SAMPLES).pvalue
    )


def test_pairing_removes_shared_variance():
    shared = 100 * SAMPLES[0]
    comparison = stats.compare_paired(shared + 1 + SAMPLES[1], shared)
    assert 0 < comparison.low < 1 < comparison.high < 2


def test_holm_matches_a_worked_example():
    assert_allclose(stats.holm([0.01, 0.04, 0.03, 0.005]), [0.03, 0.06, 0.06, 0.02])


def test_tolerance_bands_need_46_runs():
    assert stats.compute_tolerance_interval(np.arange(46.0))[1:] == (0, 45)
    with pytest.raises(js.InputError, match="too few"):
        stats.compute_tolerance_interval(np.arange(45.0))
    _, low, high = stats.compute_tolerance_interval(np.random.default_rng(2).random((4000, 200)))
    assert 0.95 <= np.mean(high - low >= 0.9) < 0.99


def test_the_best_of_equal_settings_has_a_corrected_mean_of_zero():
    tuned = [
        stats.tune_setting(scores) for scores in np.random.default_rng(3).normal(size=(200, 20, 25))
    ]
    assert np.mean([each.mean for each in tuned]) > 0.3
    assert abs(np.mean([each.corrected for each in tuned])) < 0.04
    _, low, high = np.transpose([each.compute_interval() for each in tuned])
    assert np.mean((low < 0) & (high > 0)) > 0.9


def test_a_setting_with_a_diverged_run_is_never_selected():
    assert np.isnan(stats.compute_t_interval([1, 2, np.nan])).all()
    assert stats.tune_setting(np.array([[-1, np.nan], [-20, -20], [-15, -15]])).setting == 2
    assert stats.tune_setting(np.array([[np.nan, 0]])).setting is None


@pytest.mark.parametrize(
    ("effect_size", "power", "expected"), [(0.2, 0.8, 199), (-0.5, 0.8, 34), (0.5, 0.95, 54)]
)
def test_run_counts_equal_the_standard_tables(effect_size, power, expected):
    assert stats.estimate_run_count(effect_size, power) == expected


def test_the_estimated_run_count_gives_the_required_power():
    run_count = stats.estimate_run_count(0.8, power=0.9, level=0.99)
    differences = np.random.default_rng(0).normal(0.8, 1, (40_000, run_count))
    powers = [
        np.mean(scipy.stats.ttest_1samp(differences[:, :count], 0, 1).pvalue < 0.01)
        for count in (run_count - 1, run_count)
    ]
    assert powers[0] < 0.9 <= powers[1]


def test_run_counts_of_extreme_effects():
    assert stats.estimate_run_count(np.inf) == stats.estimate_run_count(1e3) == 2
    assert stats.estimate_run_count(1e-3) == pytest.approx((1.95996 + 0.84162) ** 2 * 1e6, rel=1e-4)
    with pytest.raises(js.InputError, match="effect size of 0"):
        stats.estimate_run_count(0)
    with pytest.raises(js.InputError, match="power: must be between 0 and 1, not 80"):
        stats.estimate_run_count(1, power=80)


@pytest.mark.parametrize("run_count", [5, 8, 50])
def test_the_interquartile_mean_agrees_with_scipy(run_count):
    scores = SAMPLES[:, :run_count]
    expected = scipy.stats.trim_mean(scores.ravel(), 0.25)
    assert stats.compute_interquartile_mean(scores).mean == pytest.approx(expected)


def test_the_interquartile_mean_of_one_task_has_scipys_interval():
    expected = scipy.stats.mstats.trimmed_mean_ci(SAMPLES[0, :48], (0.25, 0.25))
    assert_allclose(stats.compute_interquartile_mean(SAMPLES[:1, :48])[1:], expected)


def test_the_improvement_probability_counts_all_pairs_of_runs():
    first, second = np.random.default_rng(0).integers(5, size=(2, 3, 12))
    expected = np.mean((1 + np.sign(first[:, :, None] - second[:, None])) / 2)
    assert stats.compute_improvement_probability(first, second).mean == pytest.approx(expected)


def test_the_improvement_probability_takes_unequal_run_counts():
    first, second = SAMPLES[:1, :10] + 0.5, SAMPLES[1:, :5]
    expected = scipy.stats.mannwhitneyu(first[0], second[0]).statistic / 50
    forward = stats.compute_improvement_probability(first, second)
    backward = stats.compute_improvement_probability(second, first)
    assert forward.mean == pytest.approx(expected)
    assert_allclose(forward, 1 - np.array([backward.mean, backward.high, backward.low]))
    with pytest.raises(js.InputError, match="first has 1 tasks, and second has 2"):
        stats.compute_improvement_probability(first.tolist(), SAMPLES.tolist())


def test_the_interval_of_unequal_run_counts_covers():
    expected, samples = scipy.stats.norm.cdf(0.5 / np.sqrt(2)), RNG.normal(size=(400, 1, 15))
    intervals = [stats.compute_improvement_probability(s[:, :10] + 0.5, s[:, 10:]) for s in samples]
    assert np.mean([low < expected < high for _, low, high in intervals]) >= 0.95


def test_winning_every_run_does_not_give_certainty():
    probability, low, high = stats.compute_improvement_probability(SAMPLES + 100, SAMPLES)
    assert (probability, high) == pytest.approx((1, 1))
    assert 0.9 < low < 0.95


def test_aggregates_of_a_missing_score_are_missing():
    scores = np.array([[1, 2, 3, 4, 5, 6, 7, np.nan]])
    assert np.isnan(stats.compute_interquartile_mean(scores)).all()
    assert np.isnan(stats.compute_improvement_probability(scores, np.zeros((1, 8)))).all()
