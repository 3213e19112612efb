"""How much of each lead in a pilot remains when the selected settings run on fresh seeds."""

from typing import Any

import numpy as np
import pandas as pd

from jaxsigma import stats
from jaxsigma.analysis.methods import Methods
from jaxsigma.analysis.result_set import ResultSet
from jaxsigma.analysis.tuning import build_interval_columns, build_method_table, find_best_variants

SIGNIFICANCE_LEVEL = 0.05


def build_confirmation_table(
    pilot: ResultSet, rerun: ResultSet, methods: Methods, score: str, baselines: dict[str, str]
) -> pd.DataFrame:
    """Return `Confirmation.table`. `rerun` has the best variant of each of `methods`, by label."""
    best_variants = find_best_variants(pilot, methods, score)
    pilot_means = pilot.get_valid_scores(score).mean(1, dtype=float)
    rerun_scores = rerun.get_valid_scores(score)
    means = dict.fromkeys(methods, np.nan)
    scores = dict.fromkeys(methods, np.full(rerun_scores.shape[1], np.nan))
    for name, index in best_variants.items():
        if index is not None:
            means[name] = pilot_means[index]
            scores[name] = rerun_scores[rerun.index(pilot.labels[index])]
    comparisons = {
        name: stats.compare_paired(scores[name], scores[baseline])
        for name, baseline in baselines.items()
        if name != baseline
    }
    p_values = stats.holm([comparison.p_value for comparison in comparisons.values()])
    adjusted_p_values = dict(zip(comparisons, p_values, strict=True))

    def build_row(name: str) -> dict[str, Any]:
        row = {"pilot": means[name]}
        row |= build_interval_columns(score, stats.compute_t_interval(scores[name]))
        lead, difference = np.nan, [np.nan] * 3
        if name in comparisons:
            lead, difference = means[name] - means[baselines[name]], list(comparisons[name][:3])
        row |= {"pilot_difference": lead} | build_interval_columns("difference", difference)
        row["retained"] = difference[0] / lead if lead else np.nan
        row["p_value"] = adjusted_p_values.get(name, np.nan)
        if name not in comparisons:
            verdict = "baseline"
        elif np.isnan(difference[0]):
            verdict = "diverged"
        elif row["p_value"] >= SIGNIFICANCE_LEVEL:
            verdict = "unresolved"
        else:
            verdict = "reversed" if row["retained"] < 0 else "confirmed"
        return row | {"verdict": verdict}

    return build_method_table(pilot, best_variants, list(map(build_row, methods)))
