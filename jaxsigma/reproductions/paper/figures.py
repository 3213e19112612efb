"""A figure of the paper: learning curves, a close-up of their end, and paired differences."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsigma import stats
from jaxsigma.plots import layout, lines, scales, style
from jaxsigma.reproductions.paper.claims import FIGURES, Finding, combine_verdicts
from jaxsigma.results import Results

COLORS = {
    "decay": style.BLUE,
    "count": style.VERMILION,
    "random": style.GREEN,
    "explore": style.PURPLE,
    "naive": style.BLACK,
}
DASHES = {"on_policy": "-", "off_policy_backup": "--", "unified": ":", "off_policy_acting": "-."}
#: Curves average each run between these episodes: singly at first, while the return changes fast.
FULL_BIN_EDGES, CLOSE_UP_BIN_EDGES = np.r_[0:10, 10:30:2, 30:501:10], np.r_[200:501:20]
MARGINS = layout.Margins(left=0.87, right=0.15, top=0.78, bottom=0.52)
TITLES = ("All episodes", "Episodes 201 to 500", "Paired differences")


def _parse_label(label: str) -> tuple[str, str]:
    """A label's backup and schedule."""
    naive = {"naive_on_policy": "on_policy", "naive_off_policy": "off_policy_backup"}
    _, *parts = label.split("/")
    return (naive[parts[0]], "naive") if len(parts) == 1 else (parts[0], parts[1])


def _get_style(label: str) -> style.Style:
    backup, schedule = _parse_label(label)
    return {"color": COLORS[schedule], "linestyle": DASHES[backup]}


def draw_figures(
    findings: dict[int, list[Finding]], results: Results
) -> Iterator[tuple[int, Figure]]:
    """Each figure with its number. One Figure is redrawn, so save it before taking the next.

    Creating axes and ticks and measuring text would otherwise take most of the time.
    """
    grid = full_range, close_up, differences = layout.create_axes(
        3, size=(4.5, 4.2), margins=MARGINS
    )
    canvas = layout.get_figure(full_range)
    scales.set_negative_log_scale(full_range, 13, 2000)
    full_range.set(xlabel="episode", ylabel="return (log scale; means of up to 10 episodes)")
    close_up.set(xlabel="episode", ylabel="return (means of 20 episodes)")
    differences.set_xlabel("difference in mean return")
    for axes, title in zip(grid, TITLES, strict=True):
        axes.set_title(title, y=1)
        axes.locator_params("x", nbins=6)
    close_up.locator_params("y", nbins=8, steps=[1, 2, 5, 10])
    runs = f"{results.dataset.sizes['run']:,} runs, with 95% intervals"

    for figure in FIGURES:
        has_one_backup = len({_parse_label(label)[0] for label in figure.labels}) == 1
        names = {
            label: _parse_label(label)[1]
            if has_one_backup
            else ", ".join(_parse_label(label)).replace("_", " ")
            for label in figure.labels
        }
        _reset_panels(grid, has_one_backup)
        _draw_curves(full_range, names, FULL_BIN_EDGES, results)
        full_range.legend(fontsize="small", frameon=False, loc="lower right")
        _draw_curves(close_up, names, CLOSE_UP_BIN_EDGES, results)
        _draw_differences(differences, findings[figure.number], names)
        claim = "No claim"
        if figure.claim:
            claim = f"Claim: {figure.claim}. Verdict: {combine_verdicts(findings[figure.number])}"
        canvas.suptitle(f"Figure {figure.number}. {figure.title} ({runs})\n{claim}")
        yield figure.number, canvas


def _reset_panels(grid: list[Axes], has_one_backup: bool) -> None:
    """Remove the data, and leave a gap before the last panel that fits its tick labels."""
    figure_width = layout.get_figure(grid[0]).get_figwidth()
    gaps = np.array([0, 0.95, 1.0 if has_one_backup else 2.0])
    width = (figure_width - MARGINS.left - MARGINS.right - gaps.sum()) / 3
    lefts = MARGINS.left + gaps.cumsum() + width * np.arange(3)
    for axes, left in zip(grid, lefts, strict=True):
        for artist in [*axes.lines, *axes.collections]:
            artist.remove()
        axes.relim()
        _, bottom, _, height = axes.get_position().bounds
        axes.set_position((left / figure_width, bottom, width / figure_width, height))
        layout.fix_label_positions(axes, y_label_offset=0.65)


def _draw_curves(axes: Axes, names: dict[str, str], edges: np.ndarray, results: Results) -> None:
    for label, name in names.items():
        returns = results.dataset.episode_return.values[results.index(label)]
        means = np.add.reduceat(returns, edges[:-1], 1) / np.diff(edges)
        bin_centers = (edges[:-1] + 1 + edges[1:]) / 2
        lines.draw_line_with_band(
            axes, bin_centers, stats.compute_t_interval(means.T), name, _get_style(label)
        )
    lines.mark_optimum(axes, results.dataset.optimum.values)


def _draw_differences(axes: Axes, findings: list[Finding], names: dict[str, str]) -> None:
    kinds = (
        ("overall", -0.1, style.BLACK, "o", "all episodes"),
        ("final", 0.1, style.GRAY, "s", "last 100"),
    )
    for kind, shift, color, marker, name in kinds:
        difference, low, high = np.transpose([getattr(finding, kind)[:3] for finding in findings])
        positions = np.arange(len(findings)) + shift
        axes.hlines(positions, low, high, color=color)
        axes.plot(difference, positions, marker, color=color, markersize=5, label=name)
    axes.axvline(0, color=style.BLACK, linewidth=0.8)
    pairs = [f"{names[first]}\n− {names[second]}" for (first, second), *_ in findings]
    axes.set_yticks(range(len(findings)), pairs, fontsize="small")
    axes.set_ylim(len(findings) - 0.5, -1)
    axes.legend(loc="upper center", ncols=2, fontsize="small", framealpha=1)
