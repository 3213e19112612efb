"""How much of each lead in a pilot remains when the selected settings run on fresh seeds."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jaxsigma import stats
from jaxsigma.analysis.failures import list_failures
from jaxsigma.analysis.methods import Methods
from jaxsigma.analysis.selector import Selector
from jaxsigma.analysis.tuning import Row, build_interval_columns, build_method_table

if TYPE_CHECKING:
    from jaxsigma.results import Results

SIGNIFICANCE_LEVEL = 0.05


def build_confirmation_table(
    pilot: Results, rerun: Results, methods: Methods, score: str, baselines: dict[str, str]
) -> pd.DataFrame:
    """Return `Confirmation.table`. `rerun` has the best variant of each of `methods`, by label."""
    selector = Selector(pilot, score)
    best_variants = {name: selector.select(method.variants) for name, method in methods.items()}
    rerun_scores = rerun.get_valid_scores(score)
    means = dict.fromkeys(methods, np.nan)
    scores = dict.fromkeys(methods, np.full(rerun_scores.shape[1], np.nan))
    causes = {}  # why a method has no mean on the fresh runs
    for name, index in best_variants.items():
        if index is not None:
            rerun_index = rerun.index(pilot.labels[index])
            means[name], scores[name] = selector.means[index], rerun_scores[rerun_index]
            causes[name] = list_failures(rerun.dataset, [rerun_index])
        elif selector.is_tied(variants := methods[name].variants):
            causes[name] = ["tied"]
        else:
            causes[name] = list_failures(pilot.dataset, variants)
    comparisons = {
        name: stats.compare_paired(scores[name], scores[baseline])
        for name, baseline in baselines.items()
        if name != baseline
    }
    p_values = stats.holm([comparison.p_value for comparison in comparisons.values()])
    adjusted_p_values = dict(zip(comparisons, p_values, strict=True))

    def build_row(name: str) -> Row:
        row: Row = {"pilot": means[name]}
        row |= build_interval_columns(score, stats.compute_t_interval(scores[name]))
        lead, difference = np.nan, [np.nan] * 3
        if name in comparisons:
            lead, difference = means[name] - means[baselines[name]], list(comparisons[name][:3])
        row |= {"pilot_difference": lead} | build_interval_columns("difference", difference)
        retained = difference[0] / lead if lead else np.nan
        p_value = adjusted_p_values.get(name, np.nan)
        if name not in comparisons:
            verdict = "baseline"
        elif np.isnan(difference[0]):
            verdict = [*causes[name], *causes[baselines[name]], "diverged"][0]
        elif p_value >= SIGNIFICANCE_LEVEL:
            verdict = "unresolved"
        else:
            verdict = "reversed" if retained < 0 else "confirmed"
        return row | {"retained": retained, "p_value": p_value, "verdict": verdict}

    return build_method_table(pilot, best_variants, list(map(build_row, methods)))
