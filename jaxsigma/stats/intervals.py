"""Intervals and tests for means over runs, and the number of runs that a test needs."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsigma.errors import InputError

Scores = Float[np.ndarray, "*variants runs"]
MAX_RUN_COUNT = 10**12


class Interval(NamedTuple):
    """An estimate and the bounds of its confidence interval. All three have the same shape."""

    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def compute_t_interval(
    scores: Scores, level: float = 0.95, *, skip_missing: bool = False, extra_variance: float = 0
) -> Interval:
    """Compute the mean over runs, with its Student-t interval.

    Args:
        scores: An array [..., runs].
        level: The confidence level.
        skip_missing: Whether to omit NaN entries. Otherwise they make the result NaN.
        extra_variance: Added to the variance of the mean.

    Returns:
        Arrays [...]. With one run, the bounds are NaN.

    Raises:
        InputError: If `level` is not between 0 and 1.
    """
    scores = np.asarray(scores)
    is_used = ~np.isnan(scores) if skip_missing else np.ones(scores.shape, bool)
    count = is_used.sum(-1)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        mean = scores.sum(-1, where=is_used, dtype=float) / count
        variance = np.square(scores - mean[..., None]).sum(-1, where=is_used) / (count - 1)
        margin = compute_t_value(count - 1, level) * np.sqrt(variance / count + extra_variance)
        return Interval(mean, mean - margin, mean + margin)


def compute_tolerance_interval(
    samples: Scores, coverage: float = 0.9, level: float = 0.95
) -> Interval:
    """Compute the mean over runs, with distribution-free bounds on single runs.

    Args:
        samples: An array [..., runs].
        coverage: The fraction of all possible runs that the bounds contain.
        level: The confidence with which they contain that fraction.

    Returns:
        Arrays [...].

    Raises:
        InputError: If there are too few runs. The defaults need 46.
    """
    from scipy.stats import binom

    runs = samples.shape[-1]
    rank = int(runs - binom.ppf(level, runs, coverage)) // 2
    if rank < 1:
        raise InputError(
            f"{runs} runs are too few to cover {coverage:.0%} with {level:.0%} confidence"
        )
    ordered, mean = np.sort(samples, -1), samples.mean(-1, dtype=float)
    return Interval(
        mean, *(np.where(np.isnan(mean), np.nan, ordered[..., i]) for i in (rank - 1, -rank))
    )


class Comparison(NamedTuple):
    """Statistics of the per-run differences `first - second`.

    Attributes:
        difference: Their mean.
        low: The lower bound of its Student-t interval.
        high: The upper bound.
        effect_size: The mean divided by the standard deviation (Cohen's d for pairs).
        p_value: From the two-sided paired t-test.
    """

    difference: float
    low: float
    high: float
    effect_size: float
    p_value: float


def compare_paired(first: Scores, second: Scores, level: float = 0.95) -> Comparison:
    """Compare two variants run by run.

    Args:
        first: Scores [runs].
        second: Scores [runs], of the same runs.
        level: The confidence level.

    Returns:
        A comparison whose interval excludes 0 exactly when `p_value < 1 - level`.
    """
    from scipy.special import stdtr

    differences = np.asarray(first, float) - second
    runs = len(differences)
    with np.errstate(invalid="ignore", divide="ignore"):
        effect = differences.mean() / differences.std(ddof=1) if runs > 1 else np.nan
    p_value = 2 * stdtr(runs - 1, -abs(effect) * np.sqrt(runs))
    return Comparison(*map(float, (*compute_t_interval(differences, level), effect, p_value)))


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Adjust p-values for multiple comparisons by Holm's method.

    Args:
        p_values: One for each comparison. NaN counts as 1.

    Returns:
        An array [comparisons]. Rejecting those below α makes any false rejection with a
        probability of at most α.
    """
    raw = np.nan_to_num(np.asarray(p_values, float), nan=1)
    order = np.argsort(raw)
    adjusted = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]


def estimate_run_count(effect_size: float, power: float = 0.8, level: float = 0.95) -> int:
    """Compute how many runs a two-sided paired t-test needs to detect an effect.

    Args:
        effect_size: The true mean of the per-run differences, over their standard deviation.
        power: The required probability that the interval excludes 0 on the true side.
        level: The confidence level of that interval.

    Returns:
        The smallest sufficient number of runs, at least 2.

    Raises:
        InputError: If a probability is not between 0 and 1, or the effect is too small to detect.
    """
    from scipy.special import nctdtr

    _check_probability("power", power)

    def is_sufficient(run_count: int) -> bool:
        noncentrality = abs(effect_size) * np.sqrt(run_count)
        miss_probability = nctdtr(
            run_count - 1, noncentrality, compute_t_value(run_count - 1, level)
        )
        return not miss_probability > 1 - power  # NaN where it underflows

    if np.isnan(effect_size) or not is_sufficient(MAX_RUN_COUNT):
        raise InputError(
            f"an effect size of {effect_size:.3g} is not detected by {MAX_RUN_COUNT:,} runs"
        )
    return bisect.bisect_left(range(MAX_RUN_COUNT), True, lo=2, key=is_sufficient)


def compute_t_value(degrees_of_freedom: int | np.ndarray, level: float) -> np.ndarray:
    """The half-width of a Student-t interval, in standard errors."""
    # `scipy.stats.t` calls the same function, and adds 0.45 s of imports to every report.
    from scipy.special import stdtrit

    _check_probability("level", level)
    return stdtrit(degrees_of_freedom, (1 + level) / 2)


def _check_probability(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise InputError(f"{name}: must be between 0 and 1, not {value}")
