"""The plots of a report: every kind that the results allow."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from jaxsigma.analysis.summary import ROUTINE_METRICS
from jaxsigma.labels import is_task_axis
from jaxsigma.plots.grid import gridworld, rebuild_gridworld
from jaxsigma.plots.heat_maps import heat_map
from jaxsigma.plots.learning import curves
from jaxsigma.plots.selection import is_scattered, select_variants
from jaxsigma.plots.sweeps import sensitivity

if TYPE_CHECKING:
    from jaxsigma.results import Results

MAX_SENSITIVITY_COUNT = 3
MAX_GRIDWORLD_COUNT = 4


def _has_line(results: Results, axis: str) -> bool:
    """Whether `axis` varies within a block on one task, which it does not after `from_best`."""
    task_axes = [each for each in results.settings if is_task_axis(each) and each != axis]
    keys = [results.dataset.block.values, *(results.settings[each] for each in task_axes)]
    groups = results.numeric_settings[axis].groupby(keys, dropna=False, sort=False)
    return bool(groups.nunique().max() > 1)


def draw_overview(results: Results, captions: list[str]) -> Iterator[tuple[str, Figure]]:
    """Yield each plot with its file name, of which a label is never a part.

    A sentence about each kind of plot that is omitted is appended to `captions`.
    """
    main_curve, omitted = results.main_curve, {*ROUTINE_METRICS}
    # Prediction does not change the returns, and a task that never ends has none.
    if main_curve == "error" or np.isnan(results.dataset.get("mean_return", 0)).all():
        omitted.add("episode_return")
    metrics = [name for name in results.curve_names if name == main_curve or name not in omitted]
    metrics.sort(key=lambda name: name != main_curve)
    for number, metric in enumerate(metrics or results.curve_names):
        name = metric if metric.isidentifier() else number
        yield f"curves_{name}", curves(results, metric=metric)

    settings, tuned_axes = results.numeric_settings, results.get_tuned_axes()
    axes = [axis for axis in results.numeric_axes if _has_line(results, axis)]
    axes.sort(key=lambda axis: axis not in tuned_axes)
    for axis in axes[:MAX_SENSITIVITY_COUNT]:
        yield f"sensitivity_{axis}", sensitivity(results, axis)
    if omitted_axes := axes[MAX_SENSITIVITY_COUNT:]:
        captions.append(f"Sensitivity plots are omitted for {', '.join(omitted_axes)}.")
    pairs = {
        pair: variants
        for pair in itertools.combinations(axes, 2)
        if len(variants := np.flatnonzero(settings[list(pair)].notna().all(axis=1)))
    }
    for pair, variants in itertools.islice(pairs.items(), 1):
        name = "samples" if is_scattered(results, variants, pair) else "heat_map"
        yield name, heat_map(results, *pair)
    if len(pairs) > 1:
        captions.append(f"The plot over two settings shows 1 of {len(pairs)} pairs of axes.")

    if "values" in results.dataset:
        labels, caption = select_variants(results, MAX_GRIDWORLD_COUNT)
        drawable = [
            label
            for label in labels
            if rebuild_gridworld(results, label) and np.isfinite(results[label]["values"][0]).any()
        ]
        for number, label in enumerate(drawable, start=1):
            yield f"gridworld_{number}", gridworld(results, label)
        if drawable and caption:
            captions.append(f"Gridworlds. {caption}")
