"""Ranking the methods on each task, and stating the outcome in sentences."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int

from jaxsigma.analysis.directions import get_direction
from jaxsigma.analysis.methods import Methods, find_baselines, list_tasks
from jaxsigma.analysis.result_set import ResultSet
from jaxsigma.analysis.tables import format_interval
from jaxsigma.analysis.tuning import build_best_table
from jaxsigma.labels import is_task_axis


class Ranking(NamedTuple):
    """Methods, task by task and the best first, and their rows of `Results.best`."""

    methods: Methods
    #: Differences are from the best method on the same task.
    table: pd.DataFrame


def rank_variants(results: ResultSet, score: str) -> Int[np.ndarray, " variants"]:
    """Each variant's rank, from 0. Every task's best variant precedes any task's second best."""
    sign = -1 if get_direction(results.dataset, score) else 1
    with np.errstate(invalid="ignore"):
        losses = sign * results.get_valid_scores(score).mean(1, dtype=float)
    task_ranks = np.zeros(len(losses))
    if task_axes := list(filter(is_task_axis, results.settings)):
        tasks = results.settings.assign(_loss=losses).groupby(task_axes, dropna=False, sort=False)
        task_ranks = tasks["_loss"].rank(method="first").to_numpy()
    return np.argsort(np.lexsort((losses, task_ranks)))  # NaN sorts last


def rank_methods(results: ResultSet, methods: Methods, max_count: int) -> Ranking:
    """Rank the best `max_count` of `methods` by the main score."""
    ranks = rank_variants(results, results.main_score)
    names = sorted(methods, key=lambda name: ranks[methods[name].variants].min())[:max_count]
    tasks = {task: index for index, task in enumerate(list_tasks(methods))}
    names.sort(key=lambda name: tasks[methods[name].task])
    ranked = {name: methods[name] for name in names}
    baselines = find_baselines(ranked, None) if len(methods) > len(tasks) else None
    return Ranking(ranked, build_best_table(results, ranked, results.main_score, baselines))


def describe_winner(results: ResultSet, ranking: Ranking, task: str) -> str:
    """State the best method on `task`, and whether its lead over the second is resolved."""
    names = [name for name, method in ranking.methods.items() if method.task == task]
    first, score = ranking.table.loc[names[0]], results.main_score.replace("_", " ")
    prefix = f"On {task}: " if task else ""
    if pd.isna(first.label):
        return f"{prefix}No variant has a {score}: each has a diverged run, or no such score."
    estimate = format_interval(first.corrected, first.low, first.high)
    verb = "has a" if len(results.labels) == 1 else "ranks first, with a"
    text = f"{prefix}{first.label} {verb} {score} of {estimate}."
    if len(names) == 1 or pd.isna((second := ranking.table.loc[names[1]]).label):
        return text
    is_tuned = any(len(ranking.methods[name].variants) > 1 for name in names[:2])
    remark = ", corrected for tuning," if is_tuned else ""
    sign = -1 if get_direction(results.dataset, results.main_score) else 1
    low, high = np.sort(sign * np.array([second.difference_low, second.difference_high]))
    text += f" Its lead over {second.label}{remark} is " + format_interval(
        sign * second.difference, low, high
    )
    if np.isnan(low):
        return f"{text}; one run gives no interval."
    return f"{text}." if low > 0 else f"{text}, so these runs do not show which is better."
