"""The table of each method's best setting."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxsigma import stats
from jaxsigma.analysis.directions import get_direction
from jaxsigma.analysis.methods import Methods
from jaxsigma.analysis.result_set import ResultSet
from jaxsigma.errors import InputError

MAX_LISTED_LABELS = 5
#: No better value of these settings can lie beyond 0 or 1.
UNIT_INTERVAL_SETTINGS = ("sigma", "lambda")


def get_sign(results: ResultSet, score: str) -> int:
    """Return 1 if higher values of `score` are better and -1 if lower ones are."""
    results.scores(score)  # refuses an unknown name
    if (higher_is_better := get_direction(results.dataset, score)) is None:
        raise InputError(
            f"score {score!r} has no declared direction, so it has no best value: set"
            " higher_is_better = True or False in the class of its metric"
        )
    return 1 if higher_is_better else -1


def find_best_variants(results: ResultSet, methods: Methods, score: str) -> dict[str, int | None]:
    """Return the index of each method's best variant, or None if none of them has a mean."""
    sign, scores = get_sign(results, score), results.get_valid_scores(score)
    best_variants: dict[str, int | None] = {}
    for name, method in methods.items():
        ranking = stats.rank_settings(scores[method.variants], sign > 0)
        best_variants[name] = method.variants[ranking[0]] if len(ranking) else None
    return best_variants


def build_method_table(
    results: ResultSet, variants: Mapping[str, int | None], rows: Sequence[dict[str, Any]]
) -> pd.DataFrame:
    """Return a table by method: the label and settings of its variant, then its item of `rows`."""
    statistics = pd.DataFrame(rows)
    reserved = {"method", *statistics}
    settings = results.settings.rename(
        columns=lambda axis: f"learner.{axis}" if axis in reserved else axis
    )
    settings.insert(0, "label", results.labels)
    settings = settings.reindex([-1 if index is None else index for index in variants.values()])
    table = settings.reset_index(drop=True).join(statistics)
    return table.set_axis(pd.Index(list(variants), name="method"))


def build_interval_columns(name: str, interval: Sequence[Any]) -> dict[str, float]:
    """Return the columns `name`, `name_low` and `name_high`."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), map(float, interval), strict=True))


def build_best_table(
    results: ResultSet, methods: Methods, score: str, baselines: Mapping[str, str] | None
) -> pd.DataFrame:
    """Return the table of `Results.best`. `baselines` names what each method is compared with."""
    sign, scores = get_sign(results, score), results.get_valid_scores(score)
    tunings = {
        name: stats.tune_setting(scores[method.variants], sign > 0)
        for name, method in methods.items()
    }
    best_variants, rows = dict[str, int | None](), []
    diverged_counts = results.dataset.diverged.values.sum(1)
    blocks = results.dataset.block.values
    columns = {str(axis): column.to_numpy() for axis, column in results.numeric_settings.items()}
    for name, tuning in tunings.items():
        variants = methods[name].variants
        index = best_variants[name] = None if tuning.setting is None else variants[tuning.setting]
        row: dict[str, Any] = {score: tuning.mean}
        row |= zip(("corrected", "low", "high"), map(float, tuning.compute_interval()), strict=True)
        if baselines is not None:
            difference = tuning.compute_difference(tunings[baselines[name]])
            row |= build_interval_columns("difference", difference)
        row["diverged"] = int(diverged_counts[variants].sum())
        row["edge"] = ", ".join(
            axis
            for axis, column in columns.items()
            if index is not None
            and axis not in results.search_axes[blocks[index]]
            and _is_on_edge(axis, column[index], column[variants])
        )
        rows.append(row)
    return build_method_table(results, best_variants, rows)


def _is_on_edge(axis: str, value: float, values: np.ndarray) -> bool:
    if axis in UNIT_INTERVAL_SETTINGS and value in (0, 1):
        return False
    grid = np.unique(values[~np.isnan(values)])
    return len(grid) > 1 and value in (grid[0], grid[-1])


def describe_edges(best: pd.DataFrame) -> str:
    """Return a sentence that lists the settings of `best` on the edge of their grid, or ""."""
    labels = best.label[best.edge != ""].tolist()
    if not labels:
        return ""
    listed = ", ".join(labels[:MAX_LISTED_LABELS])
    if len(labels) > MAX_LISTED_LABELS:
        listed += f" and {len(labels) - MAX_LISTED_LABELS} more"
    return f"the best setting is on the edge of its grid for {listed}"
