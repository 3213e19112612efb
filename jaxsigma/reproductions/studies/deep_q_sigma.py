"""Hernandez-Garcia & Sutton's three claims about n-step methods with replay."""

from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from jaxsigma import stats
from jaxsigma.plots import layout, style
from jaxsigma.reproductions.tables import format_difference, format_rows
from jaxsigma.results import Results

#: Each method's block and σ.
METHODS = {
    "Sarsa": ("uncorrected", 1),
    "Q(0.5)": ("uncorrected", 0.5),
    "Decaying σ": ("uncorrected", "linear(episodes=500)"),
    "Tree Backup": ("uncorrected", 0),
    "Retrace": ("retrace", None),
    "Q-learning": ("q_learning", None),
}
CORRECTED_METHODS, INSENSITIVE_METHODS = ("Sarsa", "Q(0.5)", "Decaying σ"), ("Sarsa", "Q-learning")
STEP_COUNTS, PERIODS = (1, 3, 20), (500, 1000, 2000)


def get_scores(
    results: Results, method: str, n: int = 20, period: int = 1000, is_corrected: bool = False
) -> Float[np.ndarray, " runs"]:
    """Return one variant's mean return in each run."""
    (block, sigma), settings = METHODS[method], results.settings
    is_match = results.dataset.block.values == ("corrected" if is_corrected else block)
    if sigma is not None:
        is_match &= settings.sigma == sigma
    if not is_corrected:
        is_match &= (settings.n == n) & (settings.target_update_period == period)
    (scores,) = results.scores()[is_match]
    return scores


def draw_claims(results: Results) -> Figure:
    """Plot the mean return against the correction, n and the target network's period."""
    grid = layout.create_axes(3, size=(4.2, 4.2))
    panels: tuple[tuple[str, Any, Any], ...] = (
        ("off-policy correction (n = 3)", ["without", "with"], CORRECTED_METHODS),
        ("n", STEP_COUNTS, METHODS),
        ("steps between target copies (n = 20)", PERIODS, METHODS),
    )
    conditions: tuple[list[dict[str, Any]], ...] = (
        [{"n": 3}, {"is_corrected": True}],
        [{"n": n} for n in STEP_COUNTS],
        [{"period": period} for period in PERIODS],
    )
    for axes, (title, ticks, methods), points in zip(grid, panels, conditions, strict=True):
        for index, method in enumerate(methods):
            scores = np.array([get_scores(results, method, **point) for point in points])
            mean, low, _ = stats.compute_t_interval(scores)
            x = np.arange(len(points)) + 0.04 * (index - (len(methods) - 1) / 2)
            axes.errorbar(x, mean, mean - low, marker="o", color=style.PALETTE[index], label=method)
        axes.set_xticks(range(len(ticks)), map(str, ticks))
        axes.set(xlabel=title, xmargin=0.12)
    grid[0].set_ylabel(f"mean return ({results.dataset.sizes['run']} runs, 95% interval)")
    grid[1].legend(frameon=False, fontsize="small")
    return layout.get_figure(grid[0])


def format_claim_table(results: Results) -> str:
    """Return a Markdown table of the paired differences that each claim is about."""

    def compare(first: np.ndarray, second: np.ndarray) -> str:
        return format_difference(*stats.compare_paired(first, second)[:3])

    def describe_method(method: str) -> dict[str, str]:
        by_n = {n: get_scores(results, method, n) for n in STEP_COUNTS}
        correction = "–"
        if method in CORRECTED_METHODS:
            correction = compare(get_scores(results, method, is_corrected=True), by_n[3])
        return {
            "Method": method,
            "Return at n = 1": f"{by_n[1].mean():.0f}",
            "With − without correction": correction,
            "n = 3 − n = 1": compare(by_n[3], by_n[1]),
            "n = 20 − n = 1": compare(by_n[20], by_n[1]),
            "Period 500 − 2,000": compare(changes[method], 0 * changes[method]),
        }

    changes = {
        method: get_scores(results, method, period=500) - get_scores(results, method, period=2000)
        for method in METHODS
    }
    insensitive, others = (
        np.mean([changes[m] for m in METHODS if (m in INSENSITIVE_METHODS) == flag], 0)
        for flag in (True, False)
    )
    return (
        f"{format_rows(map(describe_method, METHODS))}\nThe period's effect on the other four"
        f" methods, less that on Sarsa and Q-learning: {compare(others, insensitive)}.\n"
    )
