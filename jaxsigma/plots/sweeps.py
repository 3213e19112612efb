"""How a score depends on one setting."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsigma import stats
from jaxsigma.analysis.directions import get_direction
from jaxsigma.analysis.ranking import rank_variants
from jaxsigma.analysis.result_set import ResultSet, TunedAxes
from jaxsigma.errors import create_unknown_name_error
from jaxsigma.plots import layout, lines, scales, style
from jaxsigma.plots.selection import (
    check_numeric_axes,
    group_variants,
    is_scattered,
    list_tunable_axes,
    select_groups,
)

#: A line with more points has no markers.
MAX_MARKER_COUNT = 30


def sensitivity(
    results: ResultSet,
    axis: str,
    score: str | None = None,
    *,
    over: TunedAxes = None,
    methods: lines.Names | None = None,
    colors: lines.Colors | None = None,
    styles: Sequence[style.Style] | None = None,
    size: tuple[float, float] | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Plot a score against one setting, with the other settings tuned at each point.

    A tuned point and its 95% band are corrected for the selection, as in `Results.best`. × marks a
    point at which every candidate has a diverged run. A variant with no number on `axis`, such as
    a named schedule, is a horizontal line. Points of a random or zipped axis are not joined.

    Args:
        results: The results to plot.
        axis: The setting on the x axis.
        score: The default is the main score.
        over: The other axes to tune. The default is every axis with numbers that does not change
            the task. With `[]`, each combination of the other settings has its own line.
        methods: The lines, by their default legend text. A mapping also gives new text, which may
            have math. The default is the best methods, with a caption that states any omission.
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
    estimator = _PointEstimator(results, score)

    axes, is_resizable = layout.get_plot_axes(axes, size)
    means, margins, varied_axes, has_divergence = [], [], dict[str, None](), False
    for line in plotted_lines:
        variants = np.array(groups[line.name])
        x, point_indices = np.unique(setting[variants], return_inverse=True)
        points = [variants[point_indices == index] for index in range(len(x))]
        interval = stats.Interval(*np.transpose(list(map(estimator.estimate_point, points))))
        is_diverged = np.array([estimator.has_diverged[point].all() for point in points])
        if np.isnan(x[0]):
            x = np.array([np.nanmin(setting), np.nanmax(setting)])
            interval, is_diverged = stats.Interval(*np.tile(interval, 2)), is_diverged.repeat(2)
            marker = {"marker": "_" if x[0] == x[1] else ""}
            lines.draw_line_with_band(axes, x, interval, line.text, marker | line.properties)
        else:
            _draw_points(axes, x, interval, line, is_scattered(results, variants, [axis]))
        if is_diverged.any():
            has_divergence, heights = True, np.full(is_diverged.sum(), 0.02)
            color, transform = line.properties["color"], axes.get_xaxis_transform()
            axes.plot(x[is_diverged], heights, "x", color=color, transform=transform)
        means.append(interval.mean)
        margins.append((interval.high - interval.low) / 2)
        if len(points) < len(variants):
            is_varied = results.settings.iloc[max(points, key=len)].nunique() > 1
            varied_axes |= dict.fromkeys(is_varied.index[is_varied])
    if has_divergence:
        axes.plot([], [], "x", color=style.GRAY, label=" some runs diverged")
    shown = np.concatenate([groups[line.name] for line in plotted_lines])
    if score.partition("_")[2] in lines.RETURN_METRICS:
        means.append(results.dataset.optimum.values[shown])
        lines.mark_optimum(axes, means[-1])
    scales.fit_y_scale(axes, np.concatenate(means))
    scales.clip_wide_bands(axes, np.concatenate(means), np.concatenate(margins))
    scales.fit_setting_scale(axes.xaxis, setting[shown])
    tuning = f" ({', '.join(varied_axes)} tuned)" if varied_axes else ""
    axes.set_xlabel(style.escape_text(axis + tuning))
    layout.set_y_label(axes, score, "95% interval")
    return layout.finish_plot(axes, caption, is_resizable)


class _PointEstimator:
    """Estimates the score of the best of several variants."""

    def __init__(self, results: ResultSet, score: str) -> None:
        self.has_diverged = results.dataset.diverged.values.any(1)
        self._scores = results.get_valid_scores(score)
        self._intervals = np.transpose(stats.compute_t_interval(self._scores))
        self._direction = get_direction(results.dataset, score)
        self._ranks = rank_variants(results, results.main_score)

    def estimate_point(self, variants: np.ndarray) -> Sequence[float]:
        if len(variants) == 1 or self._direction is None:  # the main score selects instead
            return self._intervals[variants[self._ranks[variants].argmin()]]
        tuning = stats.tune_setting(self._scores[variants], self._direction)
        return list(map(float, tuning.compute_interval()))


def _draw_points(
    axes: Axes, x: np.ndarray, interval: stats.Interval, line: lines.Line, is_search: bool
) -> None:
    has_few_points = len(x) <= MAX_MARKER_COUNT
    properties: style.Style = {
        "marker": "o" if has_few_points or is_search else "",
        "markersize": 3,
    }
    properties |= line.properties
    if is_search:
        properties |= {"linestyle": "", "label": f" {line.text}"}
        axes.plot(x, interval.mean, **properties)
        axes.vlines(x, *interval[1:], color=properties["color"], alpha=0.35, linewidth=0.8)
    else:
        lines.draw_line_with_band(axes, x, interval, line.text, properties)
