"""Comparing algorithms over several tasks."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from jaxtyping import Real

from jaxsigma import stats
from jaxsigma.analysis.methods import Methods, list_tasks
from jaxsigma.analysis.selector import Selector
from jaxsigma.analysis.tuning import build_interval_columns
from jaxsigma.errors import InputError, create_unknown_name_error


def build_aggregate_table(
    selector: Selector,
    methods: Methods,
    against: str | None,
    bounds: Mapping[str, tuple[float, float]] | None,
) -> pd.DataFrame:
    """Return the table of `Results.aggregate_tasks`."""
    algorithms = list(dict.fromkeys(method.algorithm for method in methods.values()))
    tasks = list_tasks(methods)
    if against is not None and against not in algorithms:
        raise create_unknown_name_error("algorithm", against, algorithms[:200])
    selector.check_direction()
    # The table names no setting, so any of those that tie can stand for their method.
    variants = {(m.algorithm, m.task): selector.find_leader(m.variants) for m in methods.values()}
    signed_scores = selector.sign * selector.results.get_valid_scores(selector.score).astype(float)
    scores = np.full((len(algorithms), len(tasks), signed_scores.shape[1]), np.nan)
    for row, column in np.ndindex(scores.shape[:2]):
        if (key := (algorithms[row], tasks[column])) not in variants:
            raise InputError(f"{key[0]!r} did not run on the task {key[1]!r}: select without it")
        if variants[key] is not None:
            scores[row, column] = signed_scores[variants[key]]

    if bounds is None:
        worst, best = (extreme.reduce(scores, (0, 2)) for extreme in (np.fmin, np.fmax))
    else:
        worst, best = _read_bounds(bounds, tasks, selector.sign)
    normalized = (scores - worst[:, None]) / np.where(best > worst, best - worst, 1)[:, None]
    rows = []
    for index in range(len(algorithms)):
        columns = build_interval_columns("iqm", stats.compute_interquartile_mean(normalized[index]))
        if against is not None:
            baseline = scores[algorithms.index(against)]
            probability = stats.compute_improvement_probability(scores[index], baseline)
            is_baseline = algorithms[index] == against
            columns |= build_interval_columns(
                "improvement_probability", [np.nan] * 3 if is_baseline else probability
            )
        rows.append(columns)
    return pd.DataFrame(rows, pd.Index(algorithms, name="method"))


def _read_bounds(
    bounds: Mapping[str, tuple[float, float]], tasks: list[str], sign: int
) -> Real[np.ndarray, "2 tasks"]:
    """The worst and the best score, multiplied by `sign`."""
    for task in bounds.keys() - tasks:
        raise create_unknown_name_error("task", task, tasks)
    for task in tasks:
        if np.shape(bounds.get(task, ())) != (2,) or not sign * np.diff(bounds[task])[0] > 0:
            raise InputError(
                f"bounds[{task!r}]: should be a bad score and then a good one, not"
                f" {bounds.get(task)}"
            )
    return sign * np.transpose([bounds[task] for task in tasks])
