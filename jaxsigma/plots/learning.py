"""Learning curves."""

from __future__ import annotations  # so that inspect.signature need not import Results

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsigma.analysis.failures import format_failure_counts
from jaxsigma.analysis.scores import get_direction
from jaxsigma.errors import validate_integer
from jaxsigma.plots import layout, lines, scales, style
from jaxsigma.plots.selection import resolve_label, select_variants

if TYPE_CHECKING:
    from jaxsigma.results import Results

#: The reward per step is noisy, so by default it is averaged over 1 / this of the points.
REWARD_WINDOW_COUNT = 50


def curves(
    results: Results,
    labels: lines.Names | None = None,
    metric: str | None = None,
    *,
    band: str = "mean",
    smoothing: int | None = None,
    cumulative: bool = False,
    scale: scales.Scale = "auto",
    single_runs: int = 0,
    colors: lines.Colors | None = None,
    styles: Sequence[style.Style] | None = None,
    size: tuple[float, float] | None = None,
    axes: Axes | None = None,
) -> Figure:
    r"""Plot mean learning curves over runs, with bands.

    Args:
        results: The results to plot.
        labels: Labels of variants, or names of methods or blocks, which stand for their best
            variant. A mapping also gives the legend text, which may have math: `r"Q($\sigma$)"`.
            The default is the best methods, with a caption that states any omission.
        metric: The recorded metric. The default is that of the main score.
        band: "mean" for a 95% interval of the mean, or "tolerance" for bounds on 90% of runs.
        smoothing: The number of points in a centered moving average of each run. The default is 1,
            or a fiftieth of the points for the reward per step.
        cumulative: Whether to sum each run over its episodes or steps so far. With a budget of
            steps, the default metric is then `reward` instead of `episode_return`.
        scale: The y axis: "linear", "log", or "auto" for "log" if the better means are near 0
            and the others more than ten times as large.
        single_runs: The number of runs of each variant to add as thin lines.
        colors: A color for each line, in order or by its name in `labels`.
        styles: `Line2D` properties for each line, such as `{"linestyle": "--"}`.
        size: The exact width and height of a new figure, in inches.
        axes: Axes to draw on, instead of a new figure.

    Returns:
        The figure.

    Raises:
        InputError: If a name is unknown, a method's settings tie, or an option is invalid.
    """
    dataset, caption = results.dataset, ""
    unit, run_count = dataset.attrs["unit"], dataset.sizes["run"]
    if not metric:
        is_return_sum = cumulative and (unit, results.main_curve) == ("step", "episode_return")
        metric = "reward" if is_return_sum and "reward" in dataset else results.main_curve
    if smoothing is None:
        is_noisy = (unit, metric, cumulative) == ("step", "reward", False)
        smoothing = max(1, dataset.sizes.get(unit, 1) // REWARD_WINDOW_COUNT) if is_noisy else 1
    single_runs = validate_integer("single_runs", single_runs, 0)
    if labels is None:
        labels, caption = select_variants(results, lines.MAX_LINE_COUNT)
        labels = list(labels)
    plotted_lines = lines.define_lines(labels, colors, styles)
    labels = [resolve_label(results, line.name) for line in plotted_lines]
    intervals = [results.curve(label, metric, band, smoothing, cumulative) for label in labels]

    axes, is_resizable = layout.get_plot_axes(axes, size)
    notes, x = format_failure_counts(dataset), dataset[unit].values
    means = [interval.mean for interval in intervals]
    for line, label, interval in zip(plotted_lines, labels, intervals, strict=True):
        note = notes[results.index(label)]
        properties = {"marker": "o" if len(x) == 1 else ""} | line.properties
        lines.draw_line_with_band(
            axes, x, interval, line.text + f" ({note})" * bool(note), properties
        )
        if single_runs:
            run_curves = results.get_run_curves(label, metric, smoothing, cumulative)
            axes.plot(
                x, run_curves[:, :single_runs], color=properties["color"], alpha=0.3, linewidth=0.5
            )
    if metric in lines.RETURN_METRICS and not cumulative:
        means.append(dataset.optimum.values[list(map(results.index, labels))])
        lines.mark_optimum(axes, means[-1])
    scale = "linear" if cumulative and scale == "auto" else scale
    scales.fit_y_scale(axes, np.concatenate(means), scale, get_direction(dataset, metric))
    scales.set_count_ticks(axes.xaxis)
    average = f"moving average of {smoothing:.0f} points" * (smoothing > 1)
    layout.set_axis_label(axes.xaxis, unit, average)
    name = (
        f"cumulative {metric}".replace("_", " ") if cumulative else style.format_score_name(metric)
    )
    bands = "95% interval" if band == "mean" else "90% of runs"
    layout.set_axis_label(axes.yaxis, name, f"mean of {run_count:,} runs", bands)
    return layout.finish_plot(axes, caption, is_resizable)
