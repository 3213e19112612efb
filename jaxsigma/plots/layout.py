"""Creating figures, and positioning their legends, labels and captions."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from jaxsigma.errors import InputError
from jaxsigma.plots.output import DPI, attach_output_methods
from jaxsigma.plots.style import escape_text

#: A legend with more entries, or one that covers a line, is drawn beside the axes.
MAX_INSET_LEGEND_ENTRIES = 7
#: Relative to the font size: that of a legend, and a character's mean width.
LEGEND_FONT_SCALE = 0.833
CHARACTER_WIDTH = 0.53
#: In inches.
CAPTION_LINE_HEIGHT = 0.18
CAPTION_CHARACTER_WIDTH = 0.065
DIGIT_WIDTH = 0.09
Y_LABEL_WIDTH = 0.4


class Margins(NamedTuple):
    """The space around a figure's axes, in inches."""

    left: float
    right: float
    top: float
    bottom: float
    #: Between columns, and between rows.
    gaps: tuple[float, float] = (0, 0)


PLOT_MARGINS = Margins(left=0.85, right=0.25, top=0.35, bottom=0.55)


def create_figure(
    columns: int = 1, rows: int = 1, size: tuple[float, float] = (6.75, 2.5), font_size: float = 8
) -> tuple[Figure, list[Axes]]:
    """Create a figure at its printed size, to pass its axes to the plotting functions.

    Args:
        columns: The number of panels side by side.
        rows: The number of rows of panels.
        size: The width and height of the whole figure, in inches. The default width spans a page
            of two columns; one column is about 3.25 wide.
        font_size: The size of the labels, in points.

    Returns:
        The figure, and its axes row by row.

    Raises:
        InputError: If `size` is not two positive numbers.
    """
    if np.shape(size) != (2,) or not all(0 < length < 1000 for length in size):
        raise InputError(f"size: should be a width and a height in inches, not {size!r}")
    with matplotlib.rc_context({"font.size": font_size}):
        grid = create_axes(columns, rows, (size[0] / columns, size[1] / rows))
    for axes in grid:
        axes.tick_params(labelsize=font_size)
    return attach_output_methods(get_figure(grid[0])), grid


def get_panel_axes(
    axes: Axes | Sequence[Axes] | None,
    size: tuple[float, float] | None,
    count: int,
    shape: tuple[int, int],
) -> list[Axes]:
    """Return `count` of the caller's axes, or else those of a new figure of `size` and `shape`."""
    if axes is None:
        assert size is not None
        _, grid = create_figure(*shape, size)
        for unused_axes in grid[count:]:
            unused_axes.remove()
    elif size is not None:
        raise InputError("size: applies to a new figure, so it cannot be given with axes")
    elif len(grid := list(np.ravel(np.array(axes, object)))) < count:
        raise InputError(f"axes: this plot has {count} panels, but {len(grid)} axes were given")
    return grid[:count]


def get_plot_axes(axes: Axes | None, size: tuple[float, float] | None) -> tuple[Axes, bool]:
    """Return the axes of a plot with one panel, and whether its figure may be resized."""
    if axes is None and size is None:
        return create_axes(margins=PLOT_MARGINS)[0], True
    return get_panel_axes(axes, size, 1, (1, 1))[0], False


def get_font_size(axes: Axes) -> float:
    """Return the size of the labels of `axes`, in points."""
    return float(axes.xaxis.label.get_fontsize())


def _count_fitting_characters(axes: Axes) -> np.ndarray:
    """About how many characters of a label fit along the width and the height of `axes`."""
    points = np.multiply(axes.bbox.size, 72 / get_figure(axes).dpi)
    return (points / (CHARACTER_WIDTH * get_font_size(axes))).astype(int)


def set_axis_label(axis: Axis, name: str, *remarks: str) -> None:
    """Label `axis` with `name`, then `remarks` and its scale, on a second line if they need one."""
    remark = ", ".join(filter(None, [*remarks, "log scale" * (axis.get_scale() != "linear")]))
    # A label may extend into the margins.
    max_length = _count_fitting_characters(axis.axes)[int(axis is axis.axes.yaxis)] + 4
    separator = " " if len(f"{name} ({remark})") <= max_length else "\n"
    remark = escape_text(f"({remark})", max(max_length, len(remark) // 2 + 10)) * bool(remark)
    axis.set_label_text(f"{escape_text(name)}{separator}{remark}".strip())


def add_axes_caption(axes: Axes, caption: str) -> None:
    """Append `caption`, unless it is empty, to the x label of `axes`."""
    if caption := caption.strip():
        width = max(_count_fitting_characters(axes)[0], len(caption) // 3 + 10)
        axes.set_xlabel(f"{axes.get_xlabel()}\n{escape_text(caption, width)}")


def add_colorbar(axes: Axes, colors: ScalarMappable, label: str, **options: Any) -> None:
    """Add a colorbar in the font size of `axes`. `options` are those of `Figure.colorbar`."""
    colorbar = get_figure(axes).colorbar(colors, **options)
    colorbar.set_label(label, fontsize=get_font_size(axes))
    colorbar.ax.tick_params(labelsize=get_font_size(axes))


def create_axes(
    columns: int = 1,
    rows: int = 1,
    size: tuple[float, float] = (6.4, 4.2),
    margins: Margins | None = None,
) -> list[Axes]:
    """Return the axes of a new figure, each of `size` inches.

    Without `margins` Matplotlib computes the layout, which takes longer than drawing.
    """
    width, height = size[0] * columns, size[1] * rows
    layout: Any = "none" if margins else "constrained"
    figure = Figure((width, height), DPI, layout=layout)
    FigureCanvasAgg(figure)  # keeps one renderer, and with it the cache of text sizes
    if margins:
        left, right, top, bottom, (column_gap, row_gap) = margins
        figure.subplots_adjust(
            left=left / width,
            right=1 - right / width,
            top=1 - top / height,
            bottom=bottom / height,
            wspace=column_gap * columns / (width - left - right - column_gap * (columns - 1)),
            hspace=row_gap * rows / (height - top - bottom - row_gap * (rows - 1)),
        )
    grid = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25, linewidth=0.5)
        if margins:
            axes.set_title("", y=1)  # without `y`, each draw measures every tick label
    return grid


def fix_label_positions(axes: Axes, y_label_offset: float) -> None:
    """Put the axis labels at fixed offsets, in inches, so that no draw measures the tick labels."""
    width, height = np.divide(axes.bbox.size, DPI)
    axes.xaxis.set_label_coords(0.5, -0.3 / height)
    axes.yaxis.set_label_coords(-y_label_offset / width, 0.5)


def extend_margins(figure: Figure, left: float = 0, right: float = 0, bottom: float = 0) -> None:
    """Enlarge a figure by this many inches, and keep the size of its axes."""
    (width, height), bounds = figure.get_size_inches(), figure.subplotpars
    new_width, new_height = width + left + right, height + bottom
    figure.set_size_inches(new_width, new_height)
    figure.subplots_adjust(
        left=(bounds.left * width + left) / new_width,
        right=(bounds.right * width + left) / new_width,
        top=(bounds.top * height + bottom) / new_height,
        bottom=(bounds.bottom * height + bottom) / new_height,
    )


def add_figure_caption(figure: Figure, caption: str) -> None:
    """Write `caption`, unless it is empty, below the axes of a figure with fixed margins."""
    if lines := textwrap.wrap(
        caption.strip(), int(figure.get_figwidth() / CAPTION_CHARACTER_WIDTH)
    ):
        extend_margins(figure, bottom=CAPTION_LINE_HEIGHT * len(lines) + 0.05)
        figure.supxlabel("\n".join(lines), fontsize="small", parse_math=False)


def finish_plot(axes: Axes, caption: str, is_resizable: bool) -> Figure:
    """Add the legend and `caption`. Only a resizable figure is enlarged to fit them."""
    figure = attach_output_methods(get_figure(axes))
    font_size = LEGEND_FONT_SCALE * get_font_size(axes)
    legend = axes.legend(fontsize=font_size, edgecolor="none")
    if not is_resizable:
        add_axes_caption(axes, caption)
        return figure
    tick_labels = axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
    left = Y_LABEL_WIDTH + DIGIT_WIDTH * max(map(len, tick_labels), default=0)
    left += CAPTION_LINE_HEIGHT * axes.get_ylabel().count("\n")
    extend_margins(figure, left=max(left - PLOT_MARGINS.left, 0))
    if len(legend.texts) > MAX_INSET_LEGEND_ENTRIES or _covers_line(legend, axes):
        legend.set_loc("upper left")
        legend.set_bbox_to_anchor((1, 1))
        width, height = np.divide(legend.get_window_extent().size, figure.dpi)
        overflow = height + PLOT_MARGINS.top + 0.1 - figure.get_figheight()
        extend_margins(figure, right=width, bottom=max(overflow, 0))
    add_figure_caption(figure, caption)
    return figure


def _covers_line(legend: Legend, axes: Axes) -> bool:
    extent = legend.get_window_extent()
    paths = (line.get_transform().transform_path(line.get_path()) for line in axes.lines)
    return any(path.intersects_bbox(extent, filled=False) for path in paths)


def get_figure(axes: Axes) -> Figure:
    """Return the top-level figure of `axes`."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure
