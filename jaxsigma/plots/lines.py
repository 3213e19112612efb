"""The names, colors and legend of a plot's lines."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.colors import is_color_like
from matplotlib.lines import Line2D

from jaxsigma.errors import InputError, create_unknown_name_error
from jaxsigma.plots import style
from jaxsigma.stats import Interval

#: Names from the results, or a mapping from them to the caller's own text.
Names = Iterable[str] | Mapping[str, str]
#: One color for each line, in order or by its name in the results.
Colors = Sequence[Any] | Mapping[str, Any]

MAX_LINE_COUNT = 14
#: The metrics that a task's optimum bounds, and the suffix of `mean_return` and `final_return`.
RETURN_METRICS = ("return", "episode_return", "greedy_return")


class Line(NamedTuple):
    """A line's name in the results, its legend text, and its `Line2D` properties."""

    name: str
    text: str
    properties: style.Style


def format_names(names: Names, width: int = 60) -> dict[str, str]:
    """Return the Matplotlib text of each name. Only the caller's own text may have math."""
    if isinstance(names, Mapping):
        texts = {name: style.check_math(str(text)) for name, text in names.items()}
    else:
        names = [names] if isinstance(names, str) else names
        texts = {name: style.escape_text(str(name), width) for name in names}
    if not texts:
        raise InputError("there is nothing to plot: give at least one name")
    return texts


def define_lines(
    names: Names, colors: Colors | None, styles: Sequence[style.Style] | None
) -> list[Line]:
    """Give each name its properties: the default, then those in `styles`, then its color."""
    texts = format_names(names)
    if not isinstance(colors, Mapping):
        colors = [colors] if isinstance(colors, str) else [] if colors is None else colors
        colors = dict(zip(texts, itertools.cycle(colors), strict=False))
    for name, color in colors.items():
        if name not in texts:
            raise create_unknown_name_error("line", name, texts)
        if not is_color_like(color):
            raise InputError(f"colors: {color!r} is not a Matplotlib color")
    defaults, overrides = style.cycle_styles(), itertools.cycle(styles or [{}])
    lines = []
    for name, text in texts.items():
        properties = next(defaults) | normalize_kwargs(next(overrides), Line2D)
        lines.append(
            Line(name, text, properties | {"color": colors.get(name, properties["color"])})
        )
    return lines


def draw_line_with_band(
    axes: Axes, x: np.ndarray, interval: Interval, text: str, properties: style.Style
) -> None:
    """Draw `interval.mean` against `x`, with a band between its bounds. `text` is not escaped."""
    # The space keeps a label that starts with an underscore from being hidden.
    defaults: style.Style = {"linewidth": 1.3, "label": f" {text}"}
    axes.plot(x, interval.mean, **defaults | properties)
    color = properties["color"]
    axes.fill_between(x, interval.low, interval.high, color=color, alpha=0.16, linewidth=0)


def mark_optimum(axes: Axes, optimum: np.ndarray) -> None:
    """Draw a line at the best possible return, if the variants share one."""
    if np.ptp(optimum) == 0:
        text = f" optimum ({optimum[0]:.4g})".replace("-", "−")
        axes.axhline(optimum[0], color=style.GRAY, linewidth=0.9, linestyle=(0, (6, 3)), label=text)
