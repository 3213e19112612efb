"""Choosing between linear and logarithmic axes."""

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

#: Means that span a larger ratio get a logarithmic axis.
LOG_RATIO = 10


def fit_y_scale(axes: Axes, means: np.ndarray) -> None:
    """Use a logarithmic y axis if the means span so much that their better end would look flat."""
    means = means[np.isfinite(means)]
    magnitudes = abs(means)
    has_one_sign = len(means) and abs(np.sign(means).sum()) == len(means)
    if has_one_sign and magnitudes.max() > LOG_RATIO * magnitudes.min():
        min_magnitude, max_magnitude = 0.85 * magnitudes.min(), 1.3 * magnitudes.max()
        if means[0] > 0:
            axes.set(yscale="log", ylim=(min_magnitude, max_magnitude))
            set_log_ticks(axes.yaxis, min_magnitude, max_magnitude)
        else:
            set_negative_log_scale(axes, min_magnitude, max_magnitude)


def clip_wide_bands(axes: Axes, means: np.ndarray, margins: np.ndarray) -> None:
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
    multiples = (1, 2, 5) if max_magnitude < 1000 * min_magnitude else (1,)
    axis.set_major_locator(ticker.FixedLocator(list(sign * np.outer(powers, multiples).ravel())))
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_locator(ticker.NullLocator())


def fit_setting_scale(axis: Axis, values: np.ndarray) -> None:
    """Use a logarithmic `axis` if a setting's values are spaced more evenly on it."""
    values = np.unique(values[~np.isnan(values)])
    if len(values) > 2 and 0 < 5 * values[0] <= values[-1]:
        uniform = np.arange(len(values))
        linear_fit, log_fit = np.corrcoef([uniform, values, np.log(values)])[0, 1:]
        if log_fit > linear_fit:
            axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
            set_log_ticks(axis, values[0], values[-1])
