"""The colors and the text that all figures share."""

import itertools
import textwrap
from collections.abc import Iterator
from typing import Any

import matplotlib
from matplotlib.cbook import is_math_text
from matplotlib.mathtext import MathTextParser

from jaxsigma.analysis.scores import get_metric
from jaxsigma.errors import InputError

#: Okabe & Ito's palette, which stays distinct with the common kinds of color blindness.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
)
BLACK, GRAY = "#000000", "#777777"
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK)
DASHES = ("-", "--", ":", "-.")

#: Properties of a `Line2D`.
Style = dict[str, Any]


def cycle_styles() -> Iterator[Style]:
    """Yield a distinct style for each line of a plot."""
    pairs = itertools.cycle(itertools.product(DASHES, PALETTE))
    return ({"color": color, "linestyle": dashes} for dashes, color in pairs)


def escape_text(text: str, width: int = 60) -> str:
    """Return `text` wrapped to `width` characters, with no `$` that would start a formula."""
    return textwrap.fill(text, width, max_lines=3).replace("$", r"\$")


def format_score_name(name: str) -> str:
    """Return a score's or a metric's name for an axis label. It is not escaped."""
    return name.replace("_", " ") + " per step" * (get_metric(name) == "reward")


def check_math(text: str) -> str:
    """Return the caller's `text`, or raise InputError now if drawing its math would fail later."""
    for line in filter(
        is_math_text, [] if matplotlib.rcParams["text.usetex"] else text.split("\n")
    ):
        try:
            MathTextParser("path").parse(line)
        except ValueError as error:
            reason = str(error).strip().splitlines()[-1]
            raise InputError(f"{text!r} is not valid Matplotlib math: {reason}") from None
    return text
