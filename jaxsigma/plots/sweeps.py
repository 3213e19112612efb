"""How a score depends on one setting."""

from __future__ import annotations  # so that inspect.signature need not import Results

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsigma import stats
from jaxsigma.analysis.failures import describe_failures, find_failed_runs
from jaxsigma.analysis.methods import TunedAxes
from jaxsigma.analysis.scores import get_direction, get_metric
from jaxsigma.analysis.selector import Selector, Variants
from jaxsigma.errors import create_unknown_name_error
from jaxsigma.plots import layout, lines, scales, style
from jaxsigma.plots.selection import (
    check_numeric_axes,
    group_variants,
    is_scattered,
    list_tunable_axes,
    select_groups,
)

if TYPE_CHECKING:
    from jaxsigma.results import Results

#: A line with more points has no markers.
MAX_MARKER_COUNT = 30


def sensitivity(
    results: Results,
    axis: str,
    score: str | None = None,
    *,
    over: TunedAxes = None,
    methods: lines.Names | None = None,
    scale: scales.Scale = "auto",
    colors: lines.Colors | None = None,
    styles: Sequence[style.Style] | None = None,
    size: tuple[float, float] | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Plot a score against one setting, with the other settings tuned at each point.

    A tuned point and its 95% band are corrected for the selection, as in `Results.best`. × marks a
    point at which every candidate has a diverged or untrained run. A variant with no number on
    `axis`, such as a named schedule, is a horizontal line. Random or zipped points are not joined.

    Args:
        results: The results to plot.
        axis: The setting on the x axis.
        score: The default is the main score.
        over: The other axes to tune. The default is every axis with numbers that does not change
            the task. With `[]`, each combination of the other settings has its own line.
        methods: The lines, by their default legend text. A mapping also gives new text, which may
            have math. The default is the best methods, with a caption that states any omission.
        scale: The y axis, as in `curves`.
        colors: A color for each line, in order or by its name in `methods`.
        styles: `Line2D` properties for each line, such as `{"linestyle": "--"}`.
        size: The exact width and height of a new figure, in inches.
        axes: Axes to draw on, instead of a new figure.

    Returns:
        The figure.

    Raises:
        InputError: If a name is unknown, `axis` has no numbers, or a color or formula is invalid.
    """
    check_numeric_axes(results, [axis])
    score, caption = score or results.main_score, ""
    if over is None:
        groups = group_variants(results, [axis, *list_tunable_axes(results)])
    else:
        groups = group_variants(results, [axis], list({*results.get_tuned_axes(over)} - {axis}))
    if methods is None:
        groups, caption = select_groups(
            results, groups, lines.MAX_LINE_COUNT, score, "lines", [axis]
        )
        methods = list(groups)
    plotted_lines = lines.define_lines(methods, colors, styles)
    for name in {line.name for line in plotted_lines} - groups.keys():
        raise create_unknown_name_error("method", name, list(groups)[:200])
    setting = results.numeric_settings[axis].to_numpy()
    selector, scores = Selector.for_plot(results, score), results.get_valid_scores(score)
    intervals = np.transpose(stats.compute_t_interval(scores))
    has_failed = find_failed_runs(results.dataset).any(1)

    def estimate_point(variants: np.ndarray) -> Sequence[float]:
        if len(variants) > 1 and selector.sign and selector.score == score:
            tuning = stats.tune_setting(scores[variants], selector.sign > 0)
            return list(map(float, tuning.compute_interval()))
        index = variants[0] if len(variants) == 1 else selector.select(variants)
        return [np.nan] * 3 if index is None else intervals[index]

    axes, is_resizable = layout.get_plot_axes(axes, size)
    means, margins, varied_axes, ties = [], [], dict[str, None](), dict[str, Variants]()
    failed_variants: list[int] = []
    for line in plotted_lines:
        variants = np.array(groups[line.name])
        x, point_indices = np.unique(setting[variants], return_inverse=True)
        points = [variants[point_indices == index] for index in range(len(x))]
        interval = stats.Interval(*np.transpose(list(map(estimate_point, points))))
        is_failed = np.array([has_failed[point].all() for point in points])
        failed_variants += variants[is_failed[point_indices]].tolist()
        for point in filter(selector.is_tied, points):
            ties[line.name] = point
        if np.isnan(x[0]):
            x = np.array([np.nanmin(setting), np.nanmax(setting)])
            interval, is_failed = stats.Interval(*np.tile(interval, 2)), is_failed.repeat(2)
            marker = {"marker": "_" if x[0] == x[1] else ""}
            lines.draw_line_with_band(axes, x, interval, line.text, marker | line.properties)
        else:
            _draw_points(axes, x, interval, line, is_scattered(results, variants, [axis]))
        if is_failed.any():
            heights = np.full(is_failed.sum(), 0.02)
            color, transform = line.properties["color"], axes.get_xaxis_transform()
            axes.plot(x[is_failed], heights, "x", color=color, transform=transform)
        means.append(interval.mean)
        margins.append((interval.high - interval.low) / 2)
        if len(points) < len(variants):
            is_varied = results.settings.iloc[max(points, key=len)].nunique() > 1
            varied_axes |= dict.fromkeys(is_varied.index[is_varied])
    if failed_variants:
        cause = describe_failures(results.dataset, failed_variants, score)
        axes.plot([], [], "x", color=style.GRAY, label=f" some runs {cause}")
    if ties:
        caption += f" At some points, {selector.describe_ties(ties)}."
    shown = np.concatenate([groups[line.name] for line in plotted_lines])
    if get_metric(score) in lines.RETURN_METRICS:
        means.append(results.dataset.optimum.values[shown])
        lines.mark_optimum(axes, means[-1])
    scales.fit_y_scale(axes, np.concatenate(means), scale, get_direction(results.dataset, score))
    scales.clip_wide_bands(axes, np.concatenate(means), np.concatenate(margins))
    scales.fit_setting_scale(axes.xaxis, setting[shown])
    layout.set_axis_label(axes.xaxis, axis, f"{', '.join(varied_axes)} tuned" * bool(varied_axes))
    layout.set_axis_label(axes.yaxis, style.format_score_name(score), "95% interval")
    return layout.finish_plot(axes, caption, is_resizable)


def _draw_points(
    axes: Axes, x: np.ndarray, interval: stats.Interval, line: lines.Line, is_search: bool
) -> None:
    marker = "o" if len(x) <= MAX_MARKER_COUNT or is_search else ""
    properties: style.Style = {"marker": marker, "markersize": 3} | line.properties
    if is_search:
        properties |= {"linestyle": "", "label": f" {line.text}"}
        axes.plot(x, interval.mean, **properties)
        axes.vlines(x, *interval[1:], color=properties["color"], alpha=0.35, linewidth=0.8)
    else:
        lines.draw_line_with_band(axes, x, interval, line.text, properties)
