"""Chapter 8: planning and learning with tabular methods."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from jaxsigma import plots
from jaxsigma.metrics.planning import UpdatesToSolution
from jaxsigma.plots import layout, style
from jaxsigma.reproductions.book.agreement import PublishedValue, ResultsLoader
from jaxsigma.reproductions.book.reference_means import Reference
from jaxsigma.reproductions.book.trajectory_sampling import UPDATES_PER_STATE, compute_start_values

SWEEPING_LABELS = ("Dyna-Q", "prioritized sweeping")
#: The tasks of Figure 8.8, by states and branching factor. The book has 200 of each.
TASK_COUNTS = {(1000, 1): 200, (1000, 3): 60, (1000, 10): 30, (10_000, 1): 30}
MAZE_REFERENCES = {"fig8_4": Reference(1000, 200), "fig8_5": Reference(1000, 64)}
SAMPLING_LABELS = ("on-policy", "uniform")


def _draw_dyna_maze(load_results: ResultsLoader) -> Figure:
    (axes,) = layout.create_axes()
    labels = {f"dyna_q/planning_steps={n}": f"{n} planning steps" for n in (0, 5, 50)}
    figure = plots.curves(load_results("fig8_2"), labels, scale="linear", axes=axes)
    axes.set(title="Figure 8.2: Dyna-Q on the Dyna maze", xlim=(2, 50), ylim=(0, 800))
    return figure


def _draw_changing_maze(name: str, title: str, change: int, load_results: ResultsLoader) -> Figure:
    results, (axes,) = load_results(name), layout.create_axes()
    figure = plots.curves(results, results.labels, "reward", cumulative=True, axes=axes)
    axes.axvline(change, color=style.GRAY, linestyle="--", linewidth=1)
    axes.set_title(f"{title}, which changes at step {change:,}")
    return figure


def _get_update_counts(scale: int, label: str, load_results: ResultsLoader) -> np.ndarray:
    return load_results(f"example8_4_scale{scale}")[label][UpdatesToSolution.name].values


def _draw_sweeping(load_results: ResultsLoader) -> Figure:
    (axes,) = layout.create_axes()
    for label, offset, color in zip(SWEEPING_LABELS, (-0.2, 0.2), style.PALETTE, strict=False):
        means = [_get_update_counts(scale, label, load_results).mean() for scale in (1, 2)]
        axes.bar_label(
            axes.bar([offset, 1 + offset], means, 0.4, label=label, color=color), fmt="{:,.0f}"
        )
    axes.set_xticks([0, 1], ["6 × 9", "12 × 18"])
    axes.set(title="Example 8.4: prioritized sweeping", xlabel="size of the maze")
    axes.set_ylabel("mean updates until the greedy path is near-optimal")
    axes.legend(frameon=False)
    return layout.get_figure(axes)


def compute_sample_error(branching: int, update_count: np.ndarray) -> np.ndarray:
    """Return the RMS error after sample updates, if the successors' values have variance 1."""
    return np.sqrt((branching - 1) / (branching * update_count))


def _draw_update_errors(load_results: ResultsLoader) -> Figure:
    (axes,) = layout.create_axes()
    for branching, color in zip((2, 10, 100, 1000, 10_000), style.PALETTE, strict=False):
        counts = np.arange(1, 2 * branching + 1)
        x, errors = np.r_[0, counts / branching], np.r_[1, compute_sample_error(branching, counts)]
        axes.plot(x, errors, color=color, label=f"sample updates, b = {branching:,}")
    axes.plot([0, 1, 1, 2], [1, 1, 0, 0], color=style.GRAY, label="expected update")
    axes.set_xticks([0, 1, 2], ["0", "b", "2b"])
    axes.set(title="Figure 8.7: expected and sample updates", ylabel="RMS error")
    axes.set_xlabel("computations of max Q(s′, ·)")
    axes.legend(frameon=False)
    return layout.get_figure(axes)


def _draw_trajectory_sampling(load_results: ResultsLoader) -> Figure:
    grid = layout.create_axes(2, size=(5.4, 4.2))
    for ((states, branching), task_count), color in zip(
        TASK_COUNTS.items(), style.PALETTE, strict=False
    ):
        axes, means = (
            grid[states > 1000],
            compute_start_values(states, branching, task_count).mean(0),
        )
        for label, values, dashes in zip(SAMPLING_LABELS, means, style.DASHES, strict=False):
            text = f"b = {branching}, {label} ({task_count} tasks)"
            axes.plot(
                np.multiply(UPDATES_PER_STATE, states), values, dashes, color=color, label=text
            )
        axes.set(title=f"Figure 8.8: {states:,} states", xlabel="expected updates")
        axes.set_ylabel("start value of the greedy policy")
        axes.locator_params("x", nbins=5)
        axes.legend(frameon=False, fontsize="small", loc="center right", bbox_to_anchor=(1, 0.62))
    return layout.get_figure(grid[0])


FIGURES: dict[str, Callable[[ResultsLoader], Figure]] = {
    "fig8_2": _draw_dyna_maze,
    "fig8_4": partial(_draw_changing_maze, "fig8_4", "Figure 8.4: the blocking maze", 1000),
    "fig8_5": partial(_draw_changing_maze, "fig8_5", "Figure 8.5: the shortcut maze", 3000),
    "example8_4": _draw_sweeping,
    "fig8_7": _draw_update_errors,
    "fig8_8": _draw_trajectory_sampling,
}


def _measure_length(steps: int, first: int, last: int, load_results: ResultsLoader) -> np.ndarray:
    lengths = load_results("fig8_2")[f"dyna_q/planning_steps={steps}"].episode_length
    return lengths.sel(episode=slice(first, last)).mean("episode").values


def _define_lengths(steps: int, *estimates: tuple[float, float]) -> list[PublishedValue]:
    windows = {
        "episode 2": (2, 2),
        "episode 3": (3, 3),
        "episode 10": (10, 10),
        "episodes 41-50": (41, 50),
    }
    return [
        Reference(2000, 200).define_value(
            "fig8_2",
            f"n = {steps}: steps in {name}",
            *estimate,
            partial(_measure_length, steps, *window),
        )
        for (name, window), estimate in zip(windows.items(), estimates, strict=True)
    ]


def _measure_total(name: str, label: str, step: int, load_results: ResultsLoader) -> np.ndarray:
    reward = load_results(name)[label].reward.sel(step=slice(step))
    return step * reward.mean("step").values


def _define_totals(
    figure: str, step: int, plotted: tuple[float, float], *estimates: tuple[float, float]
) -> list[PublishedValue]:
    return [
        MAZE_REFERENCES[figure].define_value(
            figure,
            f"{label}: cumulative reward at step {step:,}, which is {value} in the book's plot",
            *estimate,
            partial(_measure_total, figure, label, step),
        )
        for label, value, estimate in zip(("Dyna-Q", "Dyna-Q+"), plotted, estimates, strict=True)
    ]


def _measure_blocked(load_results: ResultsLoader) -> np.ndarray:
    reward = load_results("fig8_4")["Dyna-Q"].reward.sel(step=slice(2001, None))
    return 1.0 * (reward.sum("step") == 0).values


def _define_update_counts(scale: int, *estimates: tuple[float, float]) -> list[PublishedValue]:
    return [
        Reference(500, 64).define_value(
            "example8_4",
            f"{label}: updates at scale {scale}",
            *estimate,
            partial(_get_update_counts, scale, label),
        )
        for label, estimate in zip(SWEEPING_LABELS, estimates, strict=True)
    ]


def _define_start_values(
    states: int, branching: int, standard_error: float, *rows: tuple[float, ...]
) -> list[PublishedValue]:
    task_count = TASK_COUNTS[states, branching]

    def measure(method: int, multiple: int, load_results: ResultsLoader) -> np.ndarray:
        values = compute_start_values(states, branching, task_count)
        return values[:, method, UPDATES_PER_STATE.index(multiple)]

    return [
        Reference(1000, task_count).define_value(
            "fig8_8",
            f"{states:,} states, b = {branching}, {SAMPLING_LABELS[method]}: value after"
            f" {multiple * states:,} updates",
            value,
            standard_error,
            partial(measure, method, multiple),
        )
        for method, row in enumerate(rows)
        for multiple, value in zip((1, 5, 20), row, strict=True)
    ]


PUBLISHED_VALUES = [
    *_define_lengths(0, (699, 14), (526, 10), (131, 2), (17.89, 0.04)),
    *_define_lengths(5, (151.6, 1.5), (61.2, 0.9), (17.08, 0.06), (16.82, 0.03)),
    *_define_lengths(50, (39.2, 0.2), (17.68, 0.08), (16.97, 0.07), (16.74, 0.03)),
    PublishedValue(  # the standard deviation is about the mean
        "fig8_2", "steps in episode 1, exactly", 868.7, 185, partial(_measure_length, 0, 1, 1)
    ),
    *(
        # The book's 30 runs dominate the error: the standard deviations are 626, 67 and 9.
        PublishedValue(
            "fig8_2",
            f"n = {steps}: steps in episode 2, from the plot",
            value,
            tolerance,
            partial(_measure_length, steps, 2, 2),
        )
        for steps, value, tolerance in ((0, 830, 370), (5, 180, 39), (50, 40, 5.3))
    ),
    *_define_totals("fig8_4", 1000, (45, 77), (43.7, 0.8), (60.6, 0.3)),
    *_define_totals("fig8_4", 3000, (97, 150), (74.8, 1.3), (133.6, 0.5)),
    MAZE_REFERENCES["fig8_4"].define_value(
        "fig8_4",
        "Dyna-Q: fraction of runs with no reward in the last 1,000 steps",
        0.58,
        0.02,
        _measure_blocked,
    ),
    *_define_totals("fig8_5", 3000, (130, 144), (123.1, 1.0), (136.2, 0.1)),
    *_define_totals("fig8_5", 6000, (310, 400), (287.5, 1.0), (364.9, 0.3)),
    *_define_update_counts(1, (6960, 200), (1030, 50)),
    *_define_update_counts(2, (29_700, 700), (7970, 260)),
    PublishedValue(
        "fig8_7",
        "RMS error at b = t = 10",
        0.3,
        1e-9,
        lambda _: compute_sample_error(10, np.array(10)),
    ),
    *_define_start_values(1000, 1, 0.06, (5.53, 6.53, 7.21), (3.09, 6.86, 7.92)),
    *_define_start_values(1000, 3, 0.016, (1.87, 2.59, 2.88), (1.66, 3.25, 3.29)),
    *_define_start_values(1000, 10, 0.009, (0.93, 1.38, 1.54), (0.94, 1.75, 1.75)),
    *_define_start_values(10_000, 1, 0.045, (6.21, 6.92, 7.39), (3.03, 6.82, 7.82)),
]
