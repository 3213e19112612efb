"""The coverage of 95% intervals, by seeded simulation."""

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

import jaxsigma as js
from jaxsigma import stats
from tests.helpers import mark_slow
from tests.synthetic_results import build_results, expand_grid

RUN_COUNTS = [3, 5, 10, 20]
#: Enough that 94% is more than four standard errors below 95%.
TRIAL_COUNT = 10_000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def get_coverage(low, high, truth):
    return np.mean((low <= truth) & (truth <= high))


def summarize_scores(scores):
    variants = expand_grid(["sarsa"], alpha=range(len(scores)))
    return build_results(variants, {"mean_return": scores}).summary()


@pytest.mark.parametrize("run_count", RUN_COUNTS)
def test_summary_covers_a_normal_mean(rng, run_count):
    summary = summarize_scores(rng.normal(-20, 3, (TRIAL_COUNT, run_count)))
    assert 0.94 <= get_coverage(summary.mean_return_low, summary.mean_return_high, -20) <= 0.97


def test_summary_covers_an_exponential_mean(rng):
    summary = summarize_scores(rng.exponential(size=(TRIAL_COUNT, 20)))
    assert get_coverage(summary.mean_return_low, summary.mean_return_high, 1) >= 0.9


@pytest.mark.parametrize(
    ("distribution", "run_count", "min_coverage"),
    [
        *(("normal", count, 0.94) for count in (3, 20)),
        *(pytest.param("normal", count, 0.94, marks=pytest.mark.slow) for count in (5, 10)),
        ("exponential", 20, 0.9),
    ],
)
def test_compare_covers_and_agrees_with_its_p_value(rng, distribution, run_count, min_coverage):
    shared = rng.normal(0, 10, (TRIAL_COUNT, run_count))
    first = shared + getattr(rng, distribution)(1, size=shared.shape)
    _, low, high, _, p_value = np.transpose(
        list(map(stats.compare_paired, first, shared, strict=True))
    )
    assert min_coverage <= get_coverage(low, high, 1) <= 0.97
    assert np.array_equal(p_value < 0.05, (low > 0) | (high < 0))


def test_compare_equals_scipys_paired_test(rng):
    scores = rng.normal(size=(2, 4))
    results = build_results(expand_grid("ab"), {"mean_return": scores})
    comparison, expected = results.compare("a", "b"), scipy.stats.ttest_rel(*scores)
    assert_allclose(comparison[1:3], expected.confidence_interval())
    assert comparison.p_value == pytest.approx(expected.pvalue)


@pytest.mark.parametrize("run_count", [3, 20, *mark_slow(5, 10)])
@pytest.mark.parametrize("lead", [0, 2.5], ids=["equal_settings", "close_settings"])
def test_tuned_intervals_cover(rng, run_count, lead):
    """One of ten settings leads by `lead` standard errors."""
    means = np.eye(10)[0] * lead / np.sqrt(run_count)
    trials = rng.normal(means[:, None], size=(800, 10, run_count))
    tuned = list(map(stats.tune_setting, trials))
    truth = means[[choice.setting for choice in tuned]]
    _, low, high = np.transpose([choice.compute_interval() for choice in tuned])
    assert get_coverage(low, high, truth) >= 0.94
    assert get_coverage(low, high, means.max()) >= 0.94
    _, low, high = np.transpose(
        [tuned[i].compute_difference(tuned[i - 1]) for i in range(len(tuned))]
    )
    assert get_coverage(low, high, truth - np.roll(truth, 1)) >= 0.94


@pytest.mark.parametrize("run_count", [*RUN_COUNTS, 1500])
def test_best_equals_summary_and_compare_when_the_selection_is_certain(rng, run_count):
    means = np.array([[-100], [0], [-100], [-100], [1], [-100]])
    variants = expand_grid("ab", alpha=[0.1, 0.2, 0.3])
    results = build_results(variants, {"mean_return": rng.normal(means, size=(6, run_count))})
    best = results.best(against="a").loc["b"]
    expected = results.summary().loc[4, ["mean_return", "mean_return_low", "mean_return_high"]]
    assert best[["corrected", "low", "high"]].tolist() == pytest.approx(expected.tolist())
    assert best[["difference", "difference_low", "difference_high"]].tolist() == pytest.approx(
        results.compare("b/alpha=0.2", "a/alpha=0.2")[:3]
    )


def test_tuning_is_symmetric_in_the_direction(rng):
    scores = rng.normal(size=(6, 5))
    mean, low, high = stats.tune_setting(scores).compute_interval()
    assert_allclose(
        stats.tune_setting(-scores, higher_is_better=False).compute_interval(), [-mean, -high, -low]
    )


def test_one_run_has_no_interval():
    for interval in (
        stats.compute_t_interval([2.0]),
        stats.tune_setting(np.array([[1.0], [2.0]])).compute_interval(),
    ):
        assert_allclose(interval, [2, np.nan, np.nan])


def test_a_percentage_is_refused_as_a_level():
    with pytest.raises(js.InputError, match="level: must be between 0 and 1, not 95"):
        build_results(expand_grid("a"), {"mean_return": [0]}).summary(level=95)


def sample_task_scores(rng, trial_count, run_count):
    """Two algorithms on four tasks: [trials, 2, tasks, runs], of unit variance and correlated."""
    shared = rng.normal(size=(trial_count, 1, 1, run_count))
    noise = 0.5 * shared + np.sqrt(0.75) * rng.normal(size=(trial_count, 2, 4, run_count))
    return noise + np.array([[-1, -0.5, 0.5, 1], [-1.5, -1.5, 0.5, 0]])[..., None]


@pytest.mark.parametrize("run_count", [5, 20])
def test_aggregate_intervals_cover(rng, run_count):
    trials = sample_task_scores(rng, 1500, run_count)
    _, low, high = np.transpose([stats.compute_interquartile_mean(each[0]) for each in trials])
    assert 0.92 <= get_coverage(low, high, 0) <= 0.99  # the scores are symmetric about 0
    truth = scipy.stats.norm.cdf(np.array([0.5, 1, 0, 1]) / np.sqrt(2)).mean()
    _, low, high = np.transpose([stats.compute_improvement_probability(*each) for each in trials])
    assert 0.92 <= get_coverage(low, high, truth) <= 0.99
