"""Statistics over runs. The run is the unit, and the last axis.

A missing score, as from a diverged run, is never dropped: it makes the mean missing too.
"""

from jaxsigma.stats.aggregates import compute_improvement_probability, compute_interquartile_mean
from jaxsigma.stats.intervals import (
    Comparison,
    Interval,
    compare_paired,
    compute_t_interval,
    compute_tolerance_interval,
    estimate_run_count,
    holm,
)
from jaxsigma.stats.tuning import Tuning, rank_settings, tune_setting

__all__ = [
    "Comparison",
    "Interval",
    "Tuning",
    "compare_paired",
    "compute_improvement_probability",
    "compute_interquartile_mean",
    "compute_t_interval",
    "compute_tolerance_interval",
    "estimate_run_count",
    "holm",
    "rank_settings",
    "tune_setting",
]
