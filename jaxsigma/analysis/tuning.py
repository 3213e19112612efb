"""The table of each method's best setting."""

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jaxsigma import stats
from jaxsigma.analysis.failures import describe_failures, read_failures
from jaxsigma.analysis.methods import Methods
from jaxsigma.analysis.selector import Selector
from jaxsigma.errors import DivergenceWarning, InputError, TieWarning, format_names

if TYPE_CHECKING:
    from jaxsigma.results import Results

#: No better value of these settings can lie beyond 0 or 1.
UNIT_INTERVAL_SETTINGS = ("sigma", "lambda")

type Row = dict[str, float | str]


def find_best_variants(results: Results, methods: Methods, score: str) -> dict[str, int]:
    """Return the index of each method's best variant. One that has none is omitted with a warning.

    Raises:
        InputError: If no method has a best variant.
    """
    selector = Selector(results, score)
    selector.check_direction()
    groups = {name: method.variants for name, method in methods.items()}
    best = {name: i for name, group in groups.items() if (i := selector.select(group)) is not None}
    tie = selector.describe_ties(groups)
    failed = [name for name, group in groups.items() if selector.find_leader(group) is None]
    cause = describe_failures(results.dataset, [i for name in failed for i in groups[name]], score)
    if not best:
        raise InputError(tie or f"every variant has a run that {cause}")
    if tie:
        warnings.warn(tie, TieWarning, stacklevel=4)
    if failed:
        message = (
            f"{len(failed):,} of {len(methods):,} methods, such as {failed[0]}, are omitted: each"
            f" of their variants has a run that {cause}"
        )
        warnings.warn(message, DivergenceWarning, stacklevel=4)
    return best


def build_method_table(
    results: Results, variants: Mapping[str, int | None], rows: Sequence[Row]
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


def build_interval_columns(name: str, interval: Sequence[float | np.ndarray]) -> Row:
    """Return the columns `name`, `name_low` and `name_high`."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), map(float, interval), strict=True))


def build_best_table(
    selector: Selector, methods: Methods, baselines: Mapping[str, str] | None
) -> pd.DataFrame:
    """Return the table of `Results.best`. `baselines` names what each method is compared with."""
    selector.check_direction()
    results, scores = selector.results, selector.results.get_valid_scores(selector.score)
    tunings = {
        name: stats.tune_setting(scores[method.variants], selector.sign > 0)
        for name, method in methods.items()
    }
    best_variants, rows = dict[str, int | None](), []
    failures = read_failures(results.dataset)
    blocks = results.dataset.block.values
    columns = {str(axis): column.to_numpy() for axis, column in results.numeric_settings.items()}
    for name, tuning in tunings.items():
        variants = methods[name].variants
        index = best_variants[name] = selector.select(variants)
        row: Row = {selector.score: tuning.mean}
        row |= zip(("corrected", "low", "high"), map(float, tuning.compute_interval()), strict=True)
        if baselines is not None:
            difference = tuning.compute_difference(tunings[baselines[name]])
            row |= build_interval_columns("difference", difference)
        row |= {failure: int(mask[variants].sum()) for failure, mask in failures.items()}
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
    return f"the best setting is on the edge of its grid for {format_names(labels)}" * bool(labels)
