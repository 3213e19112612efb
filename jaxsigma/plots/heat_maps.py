"""How a score depends on two settings."""

from __future__ import annotations  # so that inspect.signature need not import Results

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from jaxsigma.analysis.methods import TunedAxes
from jaxsigma.analysis.scores import get_direction
from jaxsigma.analysis.selector import Selector, Variants
from jaxsigma.errors import InputError, create_unknown_name_error
from jaxsigma.plots import layout, lines, scales, style
from jaxsigma.plots.output import attach_output_methods
from jaxsigma.plots.selection import (
    check_numeric_axes,
    group_variants,
    is_scattered,
    select_groups,
)

if TYPE_CHECKING:
    from jaxsigma.results import Results

MAX_PANEL_COUNT = 6
#: The colorbar is in the right margin.
MARGINS = layout.Margins(left=1.05, right=1.3, top=0.65, bottom=0.55, gaps=(1.1, 1.15))
#: By direction: the quantiles that the colors span, the colormap, and the end that is clipped.
#: The worst cells can be off by orders of magnitude, and would leave the rest one color.
COLOR_SCALES: dict[bool | None, tuple[tuple[float, float], str, str]] = {
    True: ((0.15, 1), "viridis", "min"),
    False: ((0, 0.85), "viridis_r", "max"),
    None: ((0, 1), "viridis", "neither"),
}


def heat_map(
    results: Results,
    across: str,
    up: str,
    score: str | None = None,
    *,
    over: TunedAxes = (),
    methods: lines.Names | None = None,
    colormap: str | None = None,
    size: tuple[float, float] | None = None,
    axes: Axes | Sequence[Axes] | None = None,
) -> Figure:
    """Plot a score's mean over two settings, with a panel for each method.

    Gray cells have no mean. The samples of a random or zipped axis are drawn as colored points.

    Args:
        results: The results to plot.
        across: The setting on the x axis.
        up: The setting on the y axis.
        score: The default is the main score.
        over: Other axes to tune. Each cell shows the best mean along them, without correction.
        methods: The panels, by their default titles. A mapping also gives new titles, which may
            have math. The default is the best methods, with a caption that states any omission.
        colormap: The name of a Matplotlib colormap.
        size: The exact width and height of a new figure, in inches.
        axes: Axes to draw on, one for each panel, instead of a new figure.

    Returns:
        The figure.

    Raises:
        InputError: If a name is unknown, no method has numbers on both axes, or `axes` are too few.
    """
    check_numeric_axes(results, [across, up])
    if across == up:
        raise InputError(f"across and up should be different axes, but both are {up}")
    score, caption = score or results.main_score, ""
    table = results.numeric_settings[[across, up]]
    is_swept = table.notna().all(axis=1).to_numpy()
    groups = group_variants(
        results, [across, up], list({*results.get_tuned_axes(over)} - {across, up})
    )
    groups = {name: variants for name, variants in groups.items() if is_swept[variants].all()}
    if not groups:
        raise InputError(f"no learner is swept along both {across} and {up}")
    if methods is None:
        max_count = MAX_PANEL_COUNT if axes is None else np.size(axes)  # type: ignore[arg-type]
        groups, caption = select_groups(results, groups, max_count, score, "panels", [across, up])
        if omitted_count := np.count_nonzero(~is_swept):
            caption += f" Variants without a number on both axes are omitted ({omitted_count:,})."
    titles = lines.format_names(list(groups) if methods is None else methods, 45)
    for name in titles.keys() - groups.keys():
        raise create_unknown_name_error("method", name, list(groups)[:200])

    selector, all_means = Selector.for_plot(results, score), Selector(results, score).means
    ranks, is_own_score = selector.rank_variants(), selector.sign and selector.score == score
    panels, ties = {}, dict[str, Variants]()
    for name in titles:
        variants = np.array(sorted(groups[name], key=ranks.__getitem__))
        index = pd.MultiIndex.from_frame(table.iloc[variants])
        means = pd.Series(all_means[variants], index)[~index.duplicated()]
        if not is_own_score and len(means) < len(variants):  # tied variants differ in `score`
            candidates = pd.Series(variants, index).groupby(level=[0, 1]).agg(list)
            is_tied = candidates.map(selector.is_tied)
            means = means.mask(is_tied)
            ties |= {name: candidates[is_tied].iloc[0]} if is_tied.any() else {}
        panels[name] = means
    if ties:
        caption += f" In some cells, {selector.describe_ties(ties)}."
    quantiles, default_colormap, extend = COLOR_SCALES[get_direction(results.dataset, score)]
    shown_means = np.concatenate(list(panels.values()))
    shown_means = shown_means[np.isfinite(shown_means)]
    norm = Normalize(*np.quantile(shown_means if len(shown_means) else [0], quantiles))
    colors = ScalarMappable(norm, colormap or default_colormap)

    has_fixed_margins = axes is None and size is None
    column_count = min(len(panels), 3)
    shape = column_count, math.ceil(len(panels) / column_count)
    if has_fixed_margins:
        grid = layout.create_axes(*shape, (4.6 + 1 / column_count, 4.1), MARGINS)
        for unused_axes in grid[len(panels) :]:
            unused_axes.set_visible(False)
    else:
        grid = layout.get_panel_axes(axes, size, len(panels), shape)
    for panel_axes, (name, cells) in zip(grid, panels.items(), strict=False):
        draw = _draw_samples if is_scattered(results, groups[name], [across, up]) else _draw_cells
        draw(panel_axes, cells, {"cmap": colors.cmap, "norm": norm})
        layout.set_axis_label(panel_axes.xaxis, across)
        layout.set_axis_label(panel_axes.yaxis, up)
        panel_axes.set_title(titles[name], fontsize=layout.get_font_size(panel_axes), y=1)

    figure = layout.get_figure(grid[0])
    position: dict[str, Any] = {"ax": grid[: len(panels)]}
    if has_fixed_margins:
        layout.add_figure_caption(figure, caption)
        bounds, inch = figure.subplotpars, 1 / figure.get_figwidth()
        left, height = bounds.right + 0.15 * inch, bounds.top - bounds.bottom
        position = {"cax": figure.add_axes((left, bounds.bottom, 0.18 * inch, height))}
    else:
        layout.add_axes_caption(grid[0], caption)
    has_gaps = any(cells.isna().any() for cells in panels.values())
    label = style.escape_text(style.format_score_name(score)) + "\n(gray: no mean)" * has_gaps
    layout.add_colorbar(grid[0], colors, label, extend=extend, **position)
    return attach_output_methods(figure)


def _draw_cells(axes: Axes, means: pd.Series, colors: dict[str, Any]) -> None:
    cells = means.unstack(0)
    axes.imshow(cells, origin="lower", aspect="auto", interpolation="none", **colors)
    for values, set_ticks in ((cells.columns, axes.set_xticks), (cells.index, axes.set_yticks)):
        indices = range(0, len(values), math.ceil(len(values) / 6))
        set_ticks(indices, [f"{values[index]:.3g}" for index in indices])
    axes.set_facecolor("lightgray")
    axes.grid(False)


def _draw_samples(axes: Axes, means: pd.Series, colors: dict[str, Any]) -> None:
    x, y = (means.index.get_level_values(level).to_numpy() for level in (0, 1))
    colormap = colors["cmap"].with_extremes(bad="lightgray")
    axes.scatter(x, y, 22, means.to_numpy(), plotnonfinite=True, **colors | {"cmap": colormap})
    scales.fit_setting_scale(axes.xaxis, x)
    scales.fit_setting_scale(axes.yaxis, y)
