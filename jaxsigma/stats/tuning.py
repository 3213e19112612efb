"""Selecting the best of several settings, and correcting its score for the selection."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxsigma.stats.intervals import Interval, compute_t_interval

RESAMPLE_COUNT = 2000
#: `tune_setting` resamples more runs than this in this many groups, which bounds its cost.
MAX_GROUP_COUNT = 1000
#: Settings ranked below this win no resample, and would only cost memory.
MAX_CANDIDATE_COUNT = 5000


class Tuning(NamedTuple):
    """The best of several settings."""

    #: Its index, or None if every setting has a missing score.
    setting: int | None
    #: Its scores, whose mean is optimistic because it was selected for that mean.
    selected_scores: Float[np.ndarray, " runs"]
    #: Each run's score, averaged over the settings selected by the resamples that omit that run.
    held_out_scores: Float[np.ndarray, " runs"]
    #: Each resample's score on its omitted runs, minus the mean of their `held_out_scores`.
    selection_errors: Float[np.ndarray, " resamples"]

    @property
    def mean(self) -> float:
        """The mean score of the selected setting, which is optimistic."""
        return float(self.selected_scores.mean())

    @property
    def corrected(self) -> float:
        """The mean score without selection bias."""
        return float(self.held_out_scores.mean())

    def compute_interval(self, level: float = 0.95) -> Interval:
        """Estimate the true mean of the selected setting.

        Args:
            level: The confidence level.

        Returns:
            `corrected` and its bounds, as scalars.
        """
        return _compute_tuned_interval(*self[1:], level)

    def compute_difference(self, other: Tuning, level: float = 0.95) -> Interval:
        """Estimate the paired difference of two methods, corrected for both selections.

        Args:
            other: The method that is subtracted, tuned on the same runs.
            level: The confidence level.

        Returns:
            The difference and its bounds, as scalars.
        """
        return _compute_tuned_interval(
            self.selected_scores - other.selected_scores,
            self.held_out_scores - other.held_out_scores,
            self.selection_errors - other.selection_errors,
            level,
        )


def _compute_tuned_interval(
    selected_scores: Float[np.ndarray, " runs"],
    held_out_scores: Float[np.ndarray, " runs"],
    selection_errors: Float[np.ndarray, " resamples"],
    level: float,
) -> Interval:
    held_out = compute_t_interval(held_out_scores, level, extra_variance=selection_errors.var())
    # A resample holds 63% of the runs and selects worse than all of them do, so `held_out` is
    # biased towards bad scores. `selected` is biased the other way; the result spans both.
    selected = compute_t_interval(selected_scores, level)
    low, high = np.minimum(held_out.low, selected.low), np.maximum(held_out.high, selected.high)
    return Interval(held_out.mean, low, high)


@functools.lru_cache(maxsize=4)
def _sample_counts(group_count: int) -> Float[np.ndarray, "resamples groups"]:
    """How often each resample draws each group. All methods share these, so runs stay paired."""
    probabilities = np.full(group_count, 1 / group_count)
    counts = np.random.default_rng(0).multinomial(group_count, probabilities, RESAMPLE_COUNT)
    return counts[(counts == 0).any(1)].astype(float)


def rank_settings(
    scores: Float[np.ndarray, "settings runs"], higher_is_better: bool = True
) -> Int[np.ndarray, " candidates"]:
    """Order the settings whose scores are all finite by their means.

    Args:
        scores: An array [settings, runs].
        higher_is_better: The direction of the score.

    Returns:
        Their indices, the best first. Equal means keep their order.
    """
    candidates = np.flatnonzero(np.isfinite(scores).all(1))
    means = scores[candidates].mean(1, dtype=float)
    return candidates[np.argsort(-means if higher_is_better else means, kind="stable")]


def tune_setting(
    scores: Float[np.ndarray, "settings runs"], higher_is_better: bool = True
) -> Tuning:
    """Select the setting with the best mean, and estimate the bias of selecting it.

    Each bootstrap resample of the runs selects again, and is scored on the runs that it omits.

    Args:
        scores: An array [settings, runs]. A setting with a NaN is never selected.
        higher_is_better: The direction of the score.

    Returns:
        The selection, and the scores from which its corrected mean and interval follow.
    """
    scores, sign = np.asarray(scores, float), 1 if higher_is_better else -1
    run_count = scores.shape[1]
    candidates = rank_settings(scores, higher_is_better)[:MAX_CANDIDATE_COUNT]
    if not len(candidates):
        return Tuning(None, np.full(run_count, np.nan), np.full(run_count, np.nan), np.zeros(1))
    setting, scores = int(candidates[0]), scores[candidates]
    if run_count == 1 or len(candidates) == 1:
        return Tuning(setting, scores[0], scores[0], np.zeros(1))

    edges = np.linspace(0, run_count, min(run_count, MAX_GROUP_COUNT) + 1).astype(int)
    group_sizes, group_sums = np.diff(edges), np.add.reduceat(scores, edges[:-1], 1)
    counts = _sample_counts(len(group_sizes))
    selections, omissions = np.argmax(counts @ (sign * group_sums.T), 1), 1.0 * (counts == 0)
    order = np.argsort(selections)
    winners, starts = np.unique(selections[order], return_index=True)
    # For each winner and group, its share of the resamples that omit the group.
    frequencies = np.add.reduceat(omissions[order], starts)
    frequencies /= frequencies.sum(0)
    held_out_scores = (np.repeat(frequencies, group_sizes, 1) * scores[winners]).sum(0)
    residuals = (group_sums - np.add.reduceat(held_out_scores, edges[:-1]))[selections]
    selection_errors = np.vecdot(residuals, omissions) / (omissions @ group_sizes)
    return Tuning(setting, scores[0], held_out_scores, selection_errors)
