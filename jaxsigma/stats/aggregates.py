"""Statistics over several tasks."""

import numpy as np
from jaxtyping import Float, Real

from jaxsigma.errors import InputError
from jaxsigma.stats.intervals import Interval, compute_t_value


def compute_interquartile_mean(
    scores: Float[np.ndarray, "tasks runs"], level: float = 0.95
) -> Interval:
    """Compute the mean of the middle half of the scores of all tasks.

    The interval is Tukey and McLaughlin's, from the variance of the winsorized scores. That
    variance is taken over runs, so the tasks are fixed and may share each run's random streams.

    Args:
        scores: An array [tasks, runs], on a scale that is common to the tasks.
        level: The confidence level.

    Returns:
        Scalars, which are NaN if any score is.
    """
    scores = np.atleast_2d(np.asarray(scores, float))
    run_count, trimmed_count = scores.shape[1], scores.size // 4
    middle = np.sort(scores, None)[trimmed_count : scores.size - trimmed_count]
    mean = np.nan if np.isnan(scores).any() else middle.mean()
    influences = scores.clip(middle[0], middle[-1]).mean(0) * scores.size / middle.size
    t_value = compute_t_value(min(run_count, middle.size) - 1, level)
    margin = t_value * np.sqrt(_compute_variance_of_mean(influences))
    return Interval(*np.array([mean, mean - margin, mean + margin]))


def compute_improvement_probability(
    first: Real[np.ndarray, "tasks runs"],
    second: Real[np.ndarray, "tasks other_runs"],
    level: float = 0.95,
) -> Interval:
    """Compute the probability that a run of `first` beats one of `second` on a random task.

    This is the Mann-Whitney statistic, averaged over tasks; a tie counts as half. The interval is
    Wilson's, for the sample size that DeLong's variance over runs implies.

    Args:
        first: Scores [tasks, runs], of which higher is better.
        second: Scores of the same tasks. With equal run counts, the runs are paired by index;
            otherwise they are independent.
        level: The confidence level.

    Returns:
        Scalars, which are NaN if any score is.

    Raises:
        InputError: If the numbers of tasks differ.
    """
    from scipy.stats import rankdata

    first, second = np.atleast_2d(first, second)
    if len(first) != len(second):
        raise InputError(f"first has {len(first)} tasks, and second has {len(second)}")
    first_count, second_count = first.shape[1], second.shape[1]
    run_count, ranks = min(first_count, second_count), rankdata(np.hstack([first, second]), axis=1)
    wins = (ranks[:, :first_count] - rankdata(first, axis=1)).mean(0) / second_count
    losses = (ranks[:, first_count:] - rankdata(second, axis=1)).mean(0) / first_count
    samples = [wins - losses] if first_count == second_count else [wins, losses]
    probability, variance = wins.mean(), sum(map(_compute_variance_of_mean, samples))
    spread = probability * (1 - probability)
    # If every run gives the same outcome, each counts as one trial.
    trial_count = spread / variance if variance > 1e-20 else run_count
    shrinkage = compute_t_value(run_count - 1, level) ** 2 / trial_count
    center, margin = probability + shrinkage / 2, np.sqrt(shrinkage * (spread + shrinkage / 4))
    return Interval(probability, *np.array([center - margin, center + margin]) / (1 + shrinkage))


def _compute_variance_of_mean(values: Float[np.ndarray, " runs"]) -> float:
    return values.var(ddof=1) / len(values) if len(values) > 1 else np.nan
