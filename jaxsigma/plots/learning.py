"""Learning curves."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsigma.analysis.result_set import ResultSet
from jaxsigma.plots import layout, lines, scales, style
from jaxsigma.plots.selection import resolve_label, select_variants


def curves(
    results: ResultSet,
    labels: lines.Names | None = None,
    metric: str | None = None,
    *,
    band: str = "mean",
    smoothing: int = 1,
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
        smoothing: The number of points in a centered moving average of each run.
        single_runs: The number of runs of each variant to add as thin lines.
        colors: A color for each line, in order or by its name in `labels`.
        styles: `Line2D` properties for each line, such as `{"linestyle": "--"}`.
        size: The exact width and height of a new figure, in inches.
        axes: Axes to draw on, instead of a new figure.

    Returns:
        The figure.

    Raises:
        InputError: If a name is unknown, or a color or a formula is invalid.
    """
    metric, caption = metric or results.main_curve, ""
    if labels is None:
        labels, caption = select_variants(results, lines.MAX_LINE_COUNT)
        labels = list(labels)
    unit, run_count = results.dataset.attrs["unit"], results.dataset.sizes["run"]
    plotted_lines = lines.define_lines(labels, colors, styles)
    labels = [resolve_label(results, line.name) for line in plotted_lines]
    intervals = [results.curve(label, metric, band, smoothing) for label in labels]

    axes, is_resizable = layout.get_plot_axes(axes, size)
    diverged_counts = results.dataset.diverged.values.sum(1)
    x, means = results.dataset[unit].values, [interval.mean for interval in intervals]
    for (_, text, properties), label, interval in zip(
        plotted_lines, labels, intervals, strict=True
    ):
        if diverged_count := diverged_counts[results.index(label)]:
            text += f" ({diverged_count} of {run_count} diverged)"
        marker = {"marker": "o" if len(x) == 1 else ""}
        lines.draw_line_with_band(axes, x, interval, text, marker | properties)
        if single_runs > 0:
            run_curves = results.get_run_curves(label, metric, smoothing)[:, :single_runs]
            axes.plot(x, run_curves, color=properties["color"], alpha=0.3, linewidth=0.5)
    if metric in lines.RETURN_METRICS:
        optimum = results.dataset.optimum.values[list(map(results.index, labels))]
        lines.mark_optimum(axes, optimum)
        means.append(optimum)
    scales.fit_y_scale(axes, np.concatenate(means))
    axes.set_xlabel(unit + f" (moving average of {smoothing} points)" * (smoothing > 1))
    bands = "95% interval" if band == "mean" else "90% of runs"
    layout.set_y_label(axes, metric, f"mean of {run_count:,} runs, {bands}")
    return layout.finish_plot(axes, caption, is_resizable)
