"""Comparing algorithms over several tasks."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from jaxsigma import stats
from jaxsigma.analysis.methods import Methods, list_tasks
from jaxsigma.analysis.result_set import ResultSet
from jaxsigma.analysis.tuning import build_interval_columns, find_best_variants, get_sign
from jaxsigma.errors import InputError, create_unknown_name_error


def build_aggregate_table(
    results: ResultSet,
    methods: Methods,
    score: str,
    against: str | None,
    bounds: Mapping[str, tuple[float, float]] | None,
) -> pd.DataFrame:
    """Return the table of `Results.aggregate_tasks`."""
    algorithms = list(dict.fromkeys(method.algorithm for method in methods.values()))
    tasks = list_tasks(methods)
    if against is not None and against not in algorithms:
        raise create_unknown_name_error("algorithm", against, algorithms[:200])
    best_variants = find_best_variants(results, methods, score)
    variants = {(each.algorithm, each.task): best_variants[name] for name, each in methods.items()}
    sign = get_sign(results, score)
    signed_scores = sign * results.get_valid_scores(score).astype(float)
    scores = np.full((len(algorithms), len(tasks), signed_scores.shape[1]), np.nan)
    for row, column in np.ndindex(scores.shape[:2]):
        if (key := (algorithms[row], tasks[column])) not in variants:
            raise InputError(f"{key[0]!r} did not run on the task {key[1]!r}: select without it")
        if variants[key] is not None:
            scores[row, column] = signed_scores[variants[key]]

    if bounds is None:
        worst, best = (extreme.reduce(scores, (0, 2)) for extreme in (np.fmin, np.fmax))
    else:
        worst, best = _read_bounds(bounds, tasks, sign)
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
) -> np.ndarray:
    """An array [2, tasks] of the worst and the best score, multiplied by `sign`."""
    for task in bounds.keys() - tasks:
        raise create_unknown_name_error("task", task, tasks)
    for task in tasks:
        if np.shape(bounds.get(task, ())) != (2,) or not sign * np.diff(bounds[task])[0] > 0:
            raise InputError(
                f"bounds[{task!r}]: should be a bad score and then a good one, not"
                f" {bounds.get(task)}"
            )
    return sign * np.transpose([bounds[task] for task in tasks])
