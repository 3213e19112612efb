"""Preparing each run's curve for averaging: filling its gaps, summing it, and smoothing it."""

import numpy as np
import xarray as xr
from jaxtyping import Bool, Real

from jaxsigma.errors import InputError, validate_integer

Curves = Real[np.ndarray, "points runs"]

#: The unit of which a metric is a mean. Any other is summed over the budget's unit.
METRIC_UNITS = {"reward": "step"} | dict.fromkeys(
    ("episode_return", "discounted_return", "episode_length", "first_action"), "episode"
)


def find_diverged_points(dataset: xr.Dataset, index: int) -> Bool[np.ndarray, "points runs"]:
    """Return whether each point of a variant's runs lies after that run diverged."""
    stored, unit = dataset.variables, dataset.attrs["unit"]
    is_after_end = stored[unit].values[:, None] > stored[f"{unit}s"].values[index]
    return is_after_end & stored["diverged"].values[index]


def accumulate_curves(curves: Curves, dataset: xr.Dataset, metric: str) -> Curves:
    """Return the sums up to each point. A point is the mean of the steps or episodes before it."""
    unit = dataset.attrs["unit"]
    if METRIC_UNITS.get(metric, unit) != unit:
        raise InputError(
            f"cumulative: {metric} is a mean over {METRIC_UNITS[metric]}s, and the budget counts"
            f' {unit}s: record and plot "{"reward" if unit == "step" else "episode_return"}"'
        )
    return np.cumsum(curves * np.diff(dataset[unit].values, prepend=0)[:, None], 0)


def fill_missing_points(variant: xr.Dataset, metric: str) -> Curves:
    """Return the curves of a variant with a budget of steps, with a value at every point.

    An episode's metric is stored at the point where the episode ends. Omitting the runs that end
    none would leave only those with short episodes, so each gap gets the value of the episode in
    progress. An unfinished last episode repeats the previous value, unless it is long.
    """
    curves, points = variant[metric].values.T, variant.step.values
    is_measured = ~np.isnan(curves)
    if is_measured.all():
        return curves
    indices, runs = np.arange(len(points))[:, None], np.arange(curves.shape[1])
    last_indices = np.where(is_measured, indices, -1).max(0)
    last_steps = np.append(points, 0)[last_indices]
    unfinished = curves[last_indices, runs]
    # An episode that spans the last fifth of the budget is scored as in `final_return`: so far.
    is_spanning = last_steps <= points[-1] - max(1, points[-1] // 5)
    is_spanning &= ~variant.diverged.values
    if metric == "episode_length":
        unfinished = np.where(is_spanning, points[-1] - last_steps, unfinished)
    elif metric == "episode_return" and variant.attrs.get("format_version") != 1:
        unfinished = np.where(is_spanning, variant.final_return.values, unfinished)
    elif metric == "discounted_return" and "final_discounted_return" in variant:
        final = variant.final_discounted_return.values
        unfinished = np.where(is_spanning & ~np.isnan(final), final, unfinished)
    next_indices = np.minimum.accumulate(np.where(is_measured, indices, len(points))[::-1])[::-1]
    return np.vstack([curves, unfinished])[next_indices, runs]


def smooth_curves(curves: Curves, window: int) -> Curves:
    """Return centered moving averages over `window` points, or over fewer near the ends and NaN."""
    if (window := validate_integer("smoothing", window, 1)) == 1:
        return curves
    from scipy.ndimage import correlate1d

    is_measured, weights = ~np.isnan(curves), np.ones(min(window, 2 * len(curves)))
    sums, counts = (
        correlate1d(values, weights, 0, float, mode="constant")
        for values in (np.where(is_measured, curves, 0), is_measured)
    )
    return np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=is_measured)
