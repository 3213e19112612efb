"""Which variants a plot shows when they do not all fit, and the caption that says so."""

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from jaxsigma.analysis.methods import group_methods
from jaxsigma.analysis.selector import Selector
from jaxsigma.errors import InputError, create_unknown_name_error, format_names
from jaxsigma.labels import is_task_axis

if TYPE_CHECKING:
    from jaxsigma.results import Results

#: Variant indices by name. A group is one line or one panel of a plot.
Groups = dict[str, list[int]]


def check_numeric_axes(results: Results, axes: Sequence[str]) -> None:
    """Raise InputError unless each of `axes` is swept and has a number."""
    for axis in set(results.get_tuned_axes(axes)) - set(results.numeric_axes):
        raise InputError(f"{axis} is not a numeric axis")


def list_tunable_axes(results: Results) -> list[str]:
    """Return the axes that have numbers and do not change the task."""
    return [axis for axis in results.numeric_axes if not is_task_axis(axis)]


def is_scattered(results: Results, variants: Iterable[int], axes: Sequence[str]) -> bool:
    """Whether the variants of one block have a random or zipped axis among `axes`."""
    block = results.dataset.block.values[next(iter(variants))]
    return not set(axes).isdisjoint(results.search_axes[block])


def group_variants(
    results: Results, numeric_axes: Collection[str], tuned_axes: Sequence[str] = ()
) -> Groups:
    """Group the variants that differ only along search axes, `tuned_axes` and `numeric_axes`.

    On `numeric_axes`, each name has its own group.
    """
    block_axes = {block: {*tuned_axes, *axes} for block, axes in results.search_axes.items()}
    blocks = results.dataset.block.values.tolist()
    methods = group_methods(results.settings, blocks, block_axes, numeric_axes)
    return {name: method.variants for name, method in methods.items()}


def resolve_label(results: Results, name: str) -> str:
    """Return `name` if it is a label, and else the best variant's of that method or block."""
    if name in results.labels:
        return name
    blocks = pd.DataFrame({"block": results.dataset.block.values}).groupby("block").indices
    groups = blocks | results.methods("all") | results.methods()
    if name not in groups:
        raise create_unknown_name_error("label", name, [*groups, *results.labels][:200])
    selector = Selector(results, results.main_score)
    if message := selector.describe_ties({name: groups[name]}):
        raise InputError(f"{message}. Give labels instead, such as those of Results.best(score)")
    return results.labels[min(groups[name], key=selector.rank_variants().__getitem__)]


def select_groups(
    results: Results,
    groups: Groups,
    max_count: int,
    score: str | None,
    noun: str,
    plotted_axes: Sequence[str] = (),
) -> tuple[Groups, str]:
    """At most `max_count` of `groups`, in their order: the best methods at their best settings.

    Each group spans `plotted_axes`. If `score` has no direction, the main score ranks the groups.
    The second result is a caption that states any omission.
    """
    has_search = not plotted_axes and any(results.search_axes.values())
    if len(groups) <= max_count and not has_search:
        return groups, ""
    selector, tunable = Selector.for_plot(results, score), list_tunable_axes(results)
    # Tune the step sizes first, and the other numeric settings only if that leaves too many.
    first_axes = {*results.get_tuned_axes(), *plotted_axes}
    groupings = [group_variants(results, axes) for axes in (first_axes & {*tunable}, tunable)]
    tied = {k: v for methods in groupings[::-1] for k, v in methods.items() if selector.is_tied(v)}
    ranks = selector.rank_variants(list(tied.values()))
    leaders = {name: variants[ranks[variants].argmin()] for name, variants in groups.items()}
    ranked = sorted(groups, key=lambda name: ranks[leaders[name]])

    for methods in groupings:
        method_of = {variant: name for name, variants in methods.items() for variant in variants}
        best_groups: dict[str, str] = {}
        for name in ranked:
            best_groups.setdefault(method_of[leaders[name]], name)
        if len(best_groups) <= max_count:
            break
    shown = set(list(best_groups.values())[:max_count])

    if len(shown) == len(groups):
        return groups, ""
    rule = "the best methods"
    if len(best_groups) < len(groups):
        rule = "each method at its best settings"
    if len(shown) < len(best_groups) < len(groups):
        rule = f"the best {len(shown)} of {len(best_groups):,} methods, at their best settings"
    caption = f"Showing {len(shown)} of {len(groups):,} {noun}: {rule}, by {selector.score}."
    if tied:
        tie_breaker = selector.find_tie_breaker(list(tied.values()))
        order = f"{tie_breaker.score} orders them" if tie_breaker else "the first is shown"
        caption += (
            f" That score does not order the settings of {format_names([*tied])}, so {order}."
        )
    return {name: groups[name] for name in groups if name in shown}, caption


def select_variants(
    results: Results, max_count: int, score: str | None = None
) -> tuple[Groups, str]:
    """At most `max_count` variants, each in a group named by its label."""
    groups = {label: [index] for index, label in enumerate(results.labels)}
    return select_groups(results, groups, max_count, score, "variants")
