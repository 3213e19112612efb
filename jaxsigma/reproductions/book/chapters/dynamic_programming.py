"""Chapters 3 and 4: exact solutions, which need no experiment."""

import functools
from collections.abc import Callable
from typing import SupportsFloat

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsigma import exact, plots
from jaxsigma.envs import Gridworld
from jaxsigma.envs.dynamic_programming import CarRental, Gambler, TeleportGridworld
from jaxsigma.plots import layout, style
from jaxsigma.plots.agent_maps import COLORMAP
from jaxsigma.plots.grid import draw_cells
from jaxsigma.reproductions.book.agreement import PublishedValue, ResultsLoader

RANDOM_POLICY = [0.25] * 4
TELEPORT_GRID = TeleportGridworld()
SMALL_GRID = Gridworld(map=["G...", ".S..", "....", "...G"])


@functools.cache
def _evaluate_small_grid() -> list[np.ndarray]:
    return exact.run_policy_evaluation(SMALL_GRID, RANDOM_POLICY)


@functools.cache
def _solve_car_rental() -> tuple[np.ndarray, np.ndarray]:
    """Each iteration's cars moved and values, as [iterations, first site, second site]."""
    iterates = exact.run_policy_iteration(CarRental(), policy=np.arange(-5, 6) == 0)
    policies, values = map(np.array, zip(*iterates, strict=True))
    return policies.argmax(2).reshape(-1, 21, 21) - 5, values.reshape(-1, 21, 21)


@functools.cache
def _solve_gambler() -> tuple[list[np.ndarray], np.ndarray]:
    """Each sweep's values, and the smallest optimal stakes."""
    sweeps = exact.run_value_iteration(env := Gambler(), in_place=True)
    return sweeps, np.asarray(exact.compute_greedy_policy(env, sweeps[-1])).argmax(1)


def _draw_numbers(axes: Axes, gridworld: Gridworld, values: np.ndarray, title: str) -> None:
    draw_cells(axes, gridworld, None, title)
    cells = np.asarray(values).reshape(gridworld.grid().shape)
    axes.imshow(cells, cmap=COLORMAP, alpha=0.4)
    for (row, column), value in np.ndenumerate(cells):
        axes.text(column, row + 0.15, f"{value:z.1f}", ha="center", va="center")


def _draw_random_values(_: ResultsLoader) -> Figure:
    (axes,) = layout.create_axes(size=(4.2, 4.2))
    values = exact.policy_values(TELEPORT_GRID, RANDOM_POLICY)
    _draw_numbers(axes, TELEPORT_GRID.to_gridworld(), values, "Figure 3.2: the random policy")
    return layout.get_figure(axes)


def _draw_optimal_values(_: ResultsLoader) -> Figure:
    left, right = layout.create_axes(2, size=(4.2, 4.2))
    values = exact.optimal_values(TELEPORT_GRID)
    _draw_numbers(left, TELEPORT_GRID.to_gridworld(), values, "Figure 3.5: the optimal values")
    figure = plots.plot_policy(exact.compute_greedy_policy(TELEPORT_GRID, values), axes=right)
    right.set_title("Every optimal action", fontsize=layout.get_font_size(right))
    return figure


def _draw_policy_evaluation(_: ResultsLoader) -> Figure:
    grid = layout.create_axes(6, 2, size=(2.1, 2.3))
    for top, bottom, sweep in zip(grid[:6], grid[6:], (0, 1, 2, 3, 10, -1), strict=True):
        values = _evaluate_small_grid()[sweep]
        _draw_numbers(top, SMALL_GRID, values, f"sweep {sweep}" if sweep >= 0 else "limit")
        figure = plots.plot_policy(exact.compute_greedy_policy(SMALL_GRID, values), axes=bottom)
    figure.suptitle("Figure 4.1: iterative evaluation of the random policy")
    return figure


def _draw_car_rental(_: ResultsLoader) -> Figure:
    (moves, values), grid = _solve_car_rental(), layout.create_axes(3, 2, size=(3.2, 3.0))
    figure = layout.get_figure(grid[0])
    for index, (axes, policy) in enumerate(zip(grid[:-1], moves, strict=True)):
        image = axes.imshow(policy, origin="lower", cmap="RdBu", clim=(-5, 5))
        axes.set_title(f"policy {index}")
    figure.colorbar(image, ax=grid[2], label="cars moved to the second site", shrink=0.9)
    image = grid[-1].imshow(values[-1], origin="lower", cmap=COLORMAP)
    figure.colorbar(image, ax=grid[-1], shrink=0.9)
    grid[-1].set_title("optimal values")
    for axes in grid:
        axes.set(xticks=[0, 10, 20], yticks=[0, 10, 20])
        axes.grid(False)
    figure.supxlabel("cars at the second site", fontsize="medium")
    figure.supylabel("cars at the first site", fontsize="medium")
    figure.suptitle("Figure 4.2: policy iteration on Jack's car rental")
    return figure


def _draw_gambler(_: ResultsLoader) -> Figure:
    (sweeps, stakes), (left, right) = _solve_gambler(), layout.create_axes(2, size=(5.2, 3.8))
    capital = np.arange(1, 100)
    for sweep, line_style in zip((1, 2, 3, -1), style.cycle_styles(), strict=False):
        label = f"sweep {sweep}" if sweep > 0 else "limit"
        left.plot(capital, sweeps[sweep][capital], label=label, **line_style)
    left.set(title="Figure 4.3: value iteration for the gambler", xlabel="capital", ylabel="value")
    left.legend(frameon=False)
    right.step(capital, stakes[capital], where="mid", color=style.BLUE)
    right.set(title="The smallest optimal stake", xlabel="capital", ylabel="stake")
    return layout.get_figure(left)


def _define_entries[Key](
    figure: str,
    quantity: str,
    digits: int,
    read: Callable[[Key], SupportsFloat],
    values: dict[Key, float],
) -> list[PublishedValue]:
    """Exact entries of a table, whose tolerance is that of rounding to `digits` decimals."""

    def define_entry(key: Key, value: float) -> PublishedValue:
        return PublishedValue(
            figure, f"{quantity} {key}", value, 0.5 * 10**-digits, lambda _: float(read(key))
        )

    return [define_entry(*item) for item in values.items()]


FIGURES = {
    "fig3_2": _draw_random_values,
    "fig3_5": _draw_optimal_values,
    "fig4_1": _draw_policy_evaluation,
    "fig4_2": _draw_car_rental,
    "fig4_3": _draw_gambler,
}
PUBLISHED_VALUES = [
    *_define_entries(
        "fig3_2", "value of cell", 4,
        lambda cell: exact.policy_values(TELEPORT_GRID, RANDOM_POLICY).reshape(5, 5)[cell],
        {(0, 0): 3.3090, (0, 1): 8.7893, (0, 3): 5.3224, (4, 4): -1.9752},
    ),
    *_define_entries(
        "fig3_5", "optimal value of cell", 4,
        lambda cell: exact.optimal_values(TELEPORT_GRID).reshape(5, 5)[cell],
        {(0, 0): 21.9775, (0, 1): 24.4194, (0, 3): 19.4194, (4, 4): 11.6797},
    ),
    *_define_entries(
        "fig4_1", "value of cell (0, 1) after sweep", 4,
        lambda sweep: _evaluate_small_grid()[sweep][1], {2: -1.75, 3: -2.4375, 10: -6.1380},
    ),
    *_define_entries(
        "fig4_1", "limit in the top row, column", 4,
        lambda column: _evaluate_small_grid()[-1][column], {1: -14, 2: -20, 3: -22},
    ),
    *_define_entries(
        "fig4_2", "states whose action changes in improvement", 0,
        lambda number: np.count_nonzero(np.diff(_solve_car_rental()[0], axis=0)[number - 1]),
        {1: 318, 2: 272, 3: 79, 4: 8},
    ),
    *_define_entries(
        "fig4_2", "optimal value with cars", 3, lambda cars: _solve_car_rental()[1][-1][cars],
        {(0, 0): 421.414, (10, 10): 574.948, (20, 20): 636.990},
    ),
    *_define_entries(
        "fig4_3", "value after one sweep, with capital", 6,
        lambda capital: _solve_gambler()[0][1][capital], {99: 0.953344},
    ),
    *_define_entries(
        "fig4_3", "optimal value with capital", 6, lambda capital: _solve_gambler()[0][-1][capital],
        {1: 0.002066, 25: 0.16, 50: 0.4, 75: 0.64, 99: 0.964333},
    ),
    *_define_entries(
        "fig4_3", "smallest optimal stake with capital", 0,
        lambda capital: _solve_gambler()[1][capital], {25: 25, 50: 50, 51: 1, 75: 25},
    ),
]  # fmt: skip
