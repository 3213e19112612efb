"""The gain of each backup and σ schedule over Sarsa, with every method's step size tuned."""

import itertools
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from jaxsigma import stats
from jaxsigma.plots import layout, style
from jaxsigma.reproductions.paper.figures import COLORS
from jaxsigma.reproductions.tables import format_difference, format_rows
from jaxsigma.results import Results

BACKUPS = ("on_policy", "unified")
CONSTANTS = ("sigma=1", "sigma=0.5", "sigma=0")
#: Sarsa(λ), or n-step Sarsa.
BASELINE = ("on_policy", "sigma=1")

Method = tuple[str, str]


class Design(NamedTuple):
    """The parts of an experiment's labels. Its axes are the backup, σ, `alpha` and the task."""

    families: tuple[str, ...]
    schedules: tuple[str, ...]
    #: The title of each task.
    tasks: dict[str, str]

    @property
    def sigmas(self) -> tuple[str, ...]:
        return CONSTANTS + self.schedules


class TaskTuning(NamedTuple):
    """One family on one task: each method with its step size tuned."""

    family: str
    task: str
    tuned: dict[Method, stats.Tuning]
    #: The number of methods whose best step size is the first or the last.
    edge_count: int
    #: Tuned over the methods too, so that the interval accounts for selecting the method.
    best: stats.Tuning
    best_method: Method
    #: The on-policy backup, tuned over the constant σ and the step size together.
    best_constant: stats.Tuning

    def compute_gain(self, method: Method, baseline: Method = BASELINE) -> stats.Interval:
        """Return the paired difference of two tuned methods."""
        return self.tuned[method].compute_difference(self.tuned[baseline])


def tune_methods(design: Design, results: Results) -> list[TaskTuning]:
    """Tune every method, for each family and task."""
    rows, scores = results.methods(["alpha"]), results.scores()

    def tune_task(family: str, task: str) -> TaskTuning:
        methods = itertools.product(BACKUPS, design.sigmas)
        grids = {method: rows["/".join([family, *method, task])] for method in methods}
        tuned = {method: stats.tune_setting(scores[grid]) for method, grid in grids.items()}
        edge_count = sum(tuned[m].setting in (0, len(grid) - 1) for m, grid in grids.items())
        best = stats.tune_setting(scores[np.concatenate(list(grids.values()))])
        best_method = list(tuned)[np.nanargmax([choice.mean for choice in tuned.values()])]
        constants = np.concatenate([grids["on_policy", sigma] for sigma in CONSTANTS])
        best_constant, title = stats.tune_setting(scores[constants]), design.tasks[task]
        return TaskTuning(family, title, tuned, edge_count, best, best_method, best_constant)

    return list(itertools.starmap(tune_task, itertools.product(design.families, design.tasks)))


def draw_gains(design: Design, results: Results) -> Figure:
    """Plot each method's gain over Sarsa, with a panel for each family and task."""
    width = max(3.5, 10 / len(design.tasks))
    grid = layout.create_axes(len(design.tasks), len(design.families), size=(width, 3.4))
    names = [sigma.partition("(")[0] for sigma in design.sigmas]
    positions, colors = np.arange(len(names)), [COLORS.get(name, style.GRAY) for name in names]
    for axes, tuning in zip(grid, tune_methods(design, results), strict=True):
        # One collapsed run can stretch an interval so far that the rest would be unreadable.
        means = [tuning.compute_gain(method).mean for method in tuning.tuned]
        left, right = np.min(means) - np.ptp(means), np.max(means) + np.ptp(means)
        for backup, shift, marker in zip(BACKUPS, (-0.15, 0.15), "os", strict=True):
            gain, low, high = np.transpose(
                [tuning.compute_gain((backup, s)) for s in design.sigmas]
            )
            faces = colors if backup == "on_policy" else "white"
            axes.hlines(positions + shift, low.clip(left), high.clip(max=right), colors=colors)
            for edge, is_clipped, arrow in ((left, low < left, "<"), (right, high > right, ">")):
                for index in np.flatnonzero(is_clipped):
                    axes.plot(edge, index + shift, arrow, color=colors[index])
            axes.scatter(
                gain, positions + shift, marker=marker, c=faces, edgecolors=colors, zorder=3
            )
        axes.axvline(0, color=style.BLACK, linewidth=0.8)
        axes.set_yticks(positions, [name.replace("sigma=", "σ = ") for name in names])
        axes.set(title=f"{tuning.task}, {tuning.family}", xlabel="gain in mean return over Sarsa")
        axes.invert_yaxis()
    figure = layout.get_figure(grid[0])
    figure.suptitle(
        "Step sizes tuned; 95% intervals, with an arrow where clipped."
        " Filled: on-policy backup. Hollow: unified backup."
    )
    return figure


def format_gain_table(design: Design, results: Results) -> str:
    """Return a Markdown table that counts the paired differences whose interval excludes 0."""

    def format_counts(gains: list[stats.Interval]) -> str:
        _, low, high = np.transpose(gains)
        return f"{np.sum(low > 0)} ahead, {np.sum(high < 0)} behind"

    def describe_task(tuning: TaskTuning) -> dict[str, str]:
        unified = [tuning.compute_gain(("unified", s), ("on_policy", s)) for s in design.sigmas[1:]]
        schedules = [
            tuning.tuned["on_policy", sigma].compute_difference(tuning.best_constant)
            for sigma in design.schedules
        ]
        baseline = tuning.tuned[BASELINE]
        return {
            "Task": tuning.task,
            "Family": tuning.family,
            "Sarsa's return": f"{baseline.corrected:.1f}",
            "Best method": ", ".join(tuning.best_method),
            "Its gain": format_difference(*tuning.best.compute_difference(baseline)),
            f"Unified against on-policy (of {len(unified)})": format_counts(unified),
            f"Schedules against the best constant σ (of {len(schedules)})": format_counts(
                schedules
            ),
            f"Best α on the grid's edge (of {len(tuning.tuned)})": str(tuning.edge_count),
        }

    return format_rows(map(describe_task, tune_methods(design, results)))
