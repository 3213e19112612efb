"""The tables of `runs.csv` and `summary.csv`."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxsigma import stats
from jaxsigma.analysis.failures import format_failure_counts, read_failures
from jaxsigma.analysis.scores import get_metric, list_scores

if TYPE_CHECKING:
    from jaxsigma.results import Results

#: Columns of `runs.csv` also where they are not recorded.
FIXED_SCORES = ("mean_return", "final_return", "mean_error", "final_error")
#: Metrics of every default record. Tables and reports omit them, unless one is the main score's.
ROUTINE_METRICS = ("episode_length", "sigma_used", "td_error")


def _list_table_scores(results: Results) -> list[str]:
    omitted = {*ROUTINE_METRICS} - {get_metric(results.main_score)}
    stored = [
        name for name in list_scores(results.dataset) if get_metric(name) not in (name, *omitted)
    ]
    rewards = [name for name in ("mean_reward", "final_reward") if name in stored]
    return [
        name for name in dict.fromkeys([*FIXED_SCORES, *stored]) if name not in rewards
    ] + rewards


def build_run_table(results: Results) -> pd.DataFrame:
    """Return the table of `Results.runs`."""
    dataset, stored = results.dataset, results.dataset.variables
    variant_count, run_count = dataset.diverged.shape
    columns: dict[str, ArrayLike] = {
        name: np.repeat(np.asarray(values), run_count)
        for name, values in {"label": dataset.label.values, **results.settings}.items()
    }
    for name in ("run", "seed", "seed_run") if "seed_run" in stored else ("run",):
        columns[name] = np.tile(dataset[name].values, variant_count)
    counts = ("episodes", "steps", "truncated", *read_failures(dataset))
    for name in (*counts, *_list_table_scores(results)):
        columns[name] = stored[name].values.ravel() if name in stored else np.nan
    return pd.DataFrame(columns)


def build_summary_table(results: Results, level: float) -> pd.DataFrame:
    """Return the table of `Results.summary`."""
    dataset, run_count = results.dataset, results.dataset.sizes["run"]
    columns: dict[str, ArrayLike] = {"label": results.labels, **results.settings, "runs": run_count}
    for name in (*read_failures(dataset), "truncated", "steps"):
        columns[name] = dataset[name].values.sum(1)
    reward_columns: dict[str, ArrayLike] = {}
    for name in filter(dataset.__contains__, _list_table_scores(results)):
        scores = results.get_valid_scores(name)
        mean, low, high = stats.compute_t_interval(scores, level)
        with np.errstate(invalid="ignore"):
            deviation = scores.std(1, ddof=1, dtype=float) if run_count > 1 else np.nan
        target = reward_columns if get_metric(name) == "reward" else columns
        target |= {name: mean, f"{name}_low": low, f"{name}_high": high}
        target |= {f"{name}_sd": deviation, f"{name}_median": np.median(scores, 1)}
    return pd.DataFrame(columns | {"note": format_failure_counts(dataset)} | reward_columns)
