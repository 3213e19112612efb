"""Chapter 13: REINFORCE on the short corridor."""

from functools import partial

import numpy as np
from jaxtyping import Bool, Float
from matplotlib.figure import Figure

from jaxsigma import stats
from jaxsigma.plots import layout, lines, style
from jaxsigma.reproductions.book.agreement import Measurement, PublishedValue, ResultsLoader
from jaxsigma.reproductions.book.published_values import (
    OPTIMAL_RIGHT_PROBABILITY,
    compute_corridor_value,
)
from jaxsigma.reproductions.book.reference_means import Reference
from jaxsigma.results import Results

#: The variants of the experiment, in order.
NAMES = ("α = 2⁻¹²", "α = 2⁻¹³", "α = 2⁻¹⁴", "with a baseline, α = 2⁻⁹")
#: A run has collapsed if its mean return in any of these windows of episodes is below the limit.
WINDOWS, COLLAPSE_LIMIT = ((1, 100), (101, 200), (901, 1000)), -200
REFERENCE_RUN_COUNT = 5000
REFERENCE = Reference(REFERENCE_RUN_COUNT, 400)


def _compute_window_means(results: Results, index: int) -> Float[np.ndarray, "windows runs"]:
    returns = results[results.labels[index]].episode_return
    return np.array([returns.sel(episode=slice(*window)).mean("episode") for window in WINDOWS])


def _find_collapsed_runs(results: Results, index: int) -> Bool[np.ndarray, " runs"]:
    return (_compute_window_means(results, index) < COLLAPSE_LIMIT).any(0)


def _draw_returns(title: str, indices: tuple[int, ...], load_results: ResultsLoader) -> Figure:
    results, (axes,) = load_results("fig13_1"), layout.create_axes()
    for index in indices:
        run, is_collapsed = results[results.labels[index]], _find_collapsed_runs(results, index)
        interval = stats.compute_t_interval(run.episode_return.values[~is_collapsed].T)
        text = f"{NAMES[index]} ({is_collapsed.sum()} of {len(is_collapsed)} runs collapsed)"
        properties = {"color": style.PALETTE[index], "linestyle": style.DASHES[index]}
        lines.draw_line_with_band(axes, run.episode.values, interval, text, properties)
    lines.mark_optimum(axes, np.array([compute_corridor_value(OPTIMAL_RIGHT_PROBABILITY)]))
    axes.set(title=title, xlabel="episode", ylabel="mean return, without collapsed runs")
    axes.legend(frameon=False, loc="lower right")
    return layout.get_figure(axes)


def _define_values(
    figure: str, index: int, collapsed_fraction: float, *means: tuple[float, float]
) -> list[PublishedValue]:
    """The reference's values. Each of `means` is a window's mean return and its standard error."""

    def measure_collapse(load_results: ResultsLoader) -> float:
        return float(_find_collapsed_runs(load_results("fig13_1"), index).mean())

    def measure_return(window_index: int, load_results: ResultsLoader) -> np.ndarray:
        results = load_results("fig13_1")
        is_collapsed = _find_collapsed_runs(results, index)
        return _compute_window_means(results, index)[window_index, ~is_collapsed]

    def define_value(
        quantity: str, value: float, error: float, measure: Measurement
    ) -> PublishedValue:
        return REFERENCE.define_value(figure, f"{NAMES[index]}: {quantity}", value, error, measure)

    error = (collapsed_fraction * (1 - collapsed_fraction) / REFERENCE_RUN_COUNT) ** 0.5
    return [
        define_value("fraction collapsed", collapsed_fraction, error, measure_collapse),
        *(
            define_value(f"return in episodes {a}-{b}", *means[k], partial(measure_return, k))
            for k, (a, b) in enumerate(WINDOWS)
        ),
    ]


FIGURES = {
    "fig13_1": partial(_draw_returns, "Figure 13.1: REINFORCE", (0, 1, 2)),
    "fig13_2": partial(_draw_returns, "Figure 13.2: REINFORCE with a baseline", (1, 3)),
}
PUBLISHED_VALUES = [
    *_define_values("fig13_1", 1, 0.005, (-47.72, 0.11), (-25.54, 0.06), (-12.36, 0.02)),
    *_define_values("fig13_1", 2, 0.0, (-59.35, 0.08), (-37.61, 0.08), (-14.94, 0.02)),
    *_define_values("fig13_2", 3, 0.004, (-20.65, 0.11), (-12.10, 0.02), (-12.03, 0.02)),
]
