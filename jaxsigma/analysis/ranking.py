"""Ranking the methods on each task, and stating the outcome in sentences."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxsigma.analysis.failures import describe_failures
from jaxsigma.analysis.methods import Methods, find_baselines, list_tasks
from jaxsigma.analysis.selector import Selector
from jaxsigma.analysis.tables import format_interval
from jaxsigma.analysis.tuning import build_best_table


class Ranking(NamedTuple):
    """Methods, task by task and the best first, and their rows of `Results.best`."""

    methods: Methods
    #: Differences are from the best method on the same task.
    table: pd.DataFrame


def rank_methods(selector: Selector, methods: Methods, max_count: int) -> Ranking:
    """Rank the best `max_count` of `methods`."""
    ranks = selector.rank_variants()
    names = sorted(methods, key=lambda name: ranks[methods[name].variants].min())[:max_count]
    tasks = {task: index for index, task in enumerate(list_tasks(methods))}
    names.sort(key=lambda name: tasks[methods[name].task])
    ranked = {name: methods[name] for name in names}
    baselines = find_baselines(ranked, None) if len(methods) > len(tasks) else None
    return Ranking(ranked, build_best_table(selector, ranked, baselines))


def describe_winner(selector: Selector, ranking: Ranking, task: str) -> str:
    """State the best method on `task`, and whether its lead over the second is resolved."""
    methods = {name: each.variants for name, each in ranking.methods.items() if each.task == task}
    variants = [variant for group in methods.values() for variant in group]
    table = ranking.table.loc[list(methods)].dropna(subset="corrected")
    prefix, score = f"On {task}: " * bool(task), selector.score.replace("_", " ")
    if table.empty:
        cause = describe_failures(selector.results.dataset, variants, score)
        return f"{prefix}No variant has a {score}: each has a run that {cause}."
    if selector.is_tied(variants):
        return f"{prefix}No variant ranks first: {selector.describe_tie([variants])}."
    # A method whose settings tie has no label.
    names = [name if pd.isna(label) else label for name, label in table.label.items()]
    estimate = format_interval(*table[["corrected", "low", "high"]].iloc[0])
    verb = "has a" if len(selector.means) == 1 else "ranks first, with a"
    text = f"{prefix}{names[0]} {verb} {score} of {estimate}."
    if len(table) == 1:
        return text
    remark = ", corrected for tuning," * any(len(methods[name]) > 1 for name in table.index[:2])
    lead, *bounds = (
        -selector.sign * table[["difference", "difference_low", "difference_high"]].iloc[1]
    )
    low, high = np.sort(bounds)
    text += f" Its lead over {names[1]}{remark} is {format_interval(lead, low, high)}"
    if np.isnan(low):
        return f"{text}; one run gives no interval."
    return f"{text}." if low > 0 else f"{text}, so these runs do not show which is better."
