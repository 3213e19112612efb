"""Choosing between linear and logarithmic axes."""

from typing import Literal

import numpy as np
from jaxtyping import Float
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from jaxsigma.errors import InputError, create_unknown_name_error

type Scale = Literal["auto", "linear", "log"]

#: Means that span a larger ratio get a logarithmic axis.
LOG_RATIO = 10

type Values = Float[np.ndarray, " _"]


def fit_y_scale(axes: Axes, means: Values, scale: Scale, higher_is_better: bool | None) -> None:
    """Apply `scale`. "auto" is logarithmic if the better means are so near 0 as to look flat."""
    if scale not in (choices := ("auto", "linear", "log")):
        raise create_unknown_name_error("scale", scale, choices)
    means = means[np.isfinite(means)]
    if scale == "log":
        means = means[means != 0]  # as at the start of a cumulative sum
    if scale == "linear" or not len(means):
        return
    has_one_sign, is_positive = np.ptp(np.sign(means)) == 0, bool(means[0] > 0)
    smallest, largest = abs(means).min(), abs(means).max()
    if scale == "log" and not has_one_sign:
        raise InputError(
            f'scale = "log" needs means of one sign, not {means.min():.4g} to {means.max():.4g}'
        )
    is_flat = has_one_sign and largest > LOG_RATIO * smallest and is_positive != higher_is_better
    if scale == "log" or is_flat:
        limits = 0.85 * smallest, 1.3 * largest
        if is_positive:
            axes.set(yscale="log", ylim=limits)
            set_log_ticks(axes.yaxis, *limits)
        else:
            set_negative_log_scale(axes, *limits)


def clip_wide_bands(axes: Axes, means: Values, margins: Values) -> None:
    """Limit a linear y axis, so that a few very wide intervals do not flatten every line."""
    means, margins = means[np.isfinite(means)], margins[np.isfinite(margins)]
    if axes.get_yscale() == "linear" and len(margins):
        padding = max(np.ptp(means) / 2, 3 * np.median(margins))
        bottom, top = axes.get_ylim()
        if 0 < padding < margins.max():
            axes.set_ylim(max(bottom, means.min() - padding), min(top, means.max() + padding))


def set_negative_log_scale(axes: Axes, min_magnitude: float, max_magnitude: float) -> None:
    """Use a logarithmic y axis from −max_magnitude up to −min_magnitude."""
    axes.set_yscale("symlog", linthresh=min_magnitude)
    axes.set_ylim(-max_magnitude, -min_magnitude)
    set_log_ticks(axes.yaxis, min_magnitude, max_magnitude, sign=-1)


def set_log_ticks(axis: Axis, min_magnitude: float, max_magnitude: float, sign: int = 1) -> None:
    """Use plain tick labels, since Matplotlib's default parses a formula for each tick."""
    first, last = np.floor(np.log10(min_magnitude)), np.log10(max_magnitude)
    powers = 10.0 ** np.arange(first, last + 1e-9, 1 + (last - first) // 10)
    ratio = max_magnitude / min_magnitude
    multiples = range(1, 10) if ratio < 5 else (1, 2, 5) if ratio < 1000 else (1,)
    axis.set_major_locator(ticker.FixedLocator(list(sign * np.outer(powers, multiples).ravel())))
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_locator(ticker.NullLocator())


def fit_setting_scale(axis: Axis, values: Values) -> None:
    """Use a logarithmic `axis` if a setting's values are spaced more evenly on it."""
    values = np.unique(values[~np.isnan(values)])
    if len(values) > 2 and 0 < 5 * values[0] <= values[-1]:
        uniform = np.arange(len(values))
        linear_fit, log_fit = np.corrcoef([uniform, values, np.log(values)])[0, 1:]
        if log_fit > linear_fit:
            axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
            set_log_ticks(axis, values[0], values[-1])


def set_count_ticks(axis: Axis) -> None:
    """Label whole numbers of steps or episodes briefly, such as 250k, so that they do not touch."""
    axis.set_major_locator(
        ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
    )
    axis.set_major_formatter(ticker.EngFormatter(sep=""))
