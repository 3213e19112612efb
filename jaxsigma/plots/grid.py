"""A gridworld's values, greedy path and σ by state."""

from __future__ import annotations  # so that inspect.signature need not import Results

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsigma import exact
from jaxsigma.components.base import parse_value
from jaxsigma.components.paths import ConfigPath
from jaxsigma.envs import Environment, Gridworld
from jaxsigma.envs.gridworld import MOVES, NamedGridworld
from jaxsigma.errors import InputError, validate_integer
from jaxsigma.plots import layout, style
from jaxsigma.plots.output import attach_output_methods
from jaxsigma.storage.provenance import read_experiments

if TYPE_CHECKING:
    from jaxsigma.results import Results

MAX_LETTER_COUNT = 500


def rebuild_gridworld(results: Results, label: str) -> Gridworld | None:
    """Return the gridworld in a variant's stored settings, or None for another task."""
    settings = json.loads(results[label].settings.item())["env"]
    if not issubclass(
        Environment.registry.find_class(settings["name"]) or object, Gridworld | NamedGridworld
    ):
        return None
    if isinstance(settings.get("wind"), str):  # a digest of a long one
        experiments, indices = read_experiments(results.dataset)
        settings["wind"] = experiments[indices[results.index(label)]]["env"]["wind"]
    env = parse_value(Environment, settings, ConfigPath())
    return env.to_gridworld() if isinstance(env, NamedGridworld) else env


def gridworld(
    results: Results,
    label: str,
    run: int = 0,
    *,
    size: tuple[float, float] | None = None,
    axes: Axes | Sequence[Axes] | None = None,
) -> Figure:
    """Plot one run's final values and greedy path, and beside them σ by state if it is recorded.

    Args:
        results: Results of a gridworld, with `values` in `record`.
        label: The variant.
        run: An index along the dimension `run`. σ is the mean over all runs.
        size: The exact width and height of a new figure, in inches.
        axes: Axes to draw on, instead of a new figure. With only one, σ is omitted.

    Returns:
        The figure.

    Raises:
        InputError: If the task is not a gridworld, its values were not recorded, or the label or
            the run is unknown.
    """
    env, variant = rebuild_gridworld(results, label), results[label]
    if env is None or "values" not in variant:
        raise InputError('this plot needs a gridworld, and "values" in record')
    run = validate_integer("run", run, 0, variant.sizes["run"] - 1)
    shape, tables = env.grid().shape, env.tables
    q = variant["values"][run, : tables.states].dropna("output", how="all").values
    has_sigma = "sigma_by_state" in variant and variant.sigma_by_state.notnull().any()
    count = 2 if has_sigma and (axes is None or np.size(np.array(axes, object)) > 1) else 1
    if axes is None and size is None:
        grid = layout.create_axes(count, size=(6.0, min(6.0, 1.2 + 4.6 * shape[0] / shape[1])))
        layout.get_figure(grid[0]).suptitle(style.escape_text(label, 90))
    else:
        grid = layout.get_panel_axes(axes, size, count, (count, 1))
    is_reachable = exact.reachable(env)
    values = np.where(is_reachable, q.max(1, initial=-np.inf), np.nan)
    draw_cells(grid[0], env, values, f"value, with the greedy path (run {run})")
    if q.shape[1] > 1:
        draw_arrows(grid[0], env, np.flatnonzero(is_reachable), q.argmax(1)[is_reachable], 0.3)
        rows, columns = np.unravel_index(_find_greedy_path(env, q), shape)
        grid[0].plot(columns, rows, color=style.VERMILION, linewidth=2.5, marker="o", markersize=4)
    if count == 2:
        sigma = variant.sigma_by_state.mean("run").values[: tables.states]
        draw_cells(grid[1], env, np.where(is_reachable, sigma, np.nan), "mean σ on arrival", (0, 1))
    return attach_output_methods(layout.get_figure(grid[0]))


def _find_greedy_path(env: Gridworld, q: np.ndarray) -> list[int]:
    """The likeliest outcome of each greedy action, until the episode ends or a state repeats."""
    tables = env.tables
    path = [int(tables.start_states[0])]
    while True:
        index = path[-1], q[path[-1]].argmax(), 0
        path.append(int(tables.successor[index]))
        if tables.terminal[index] or path[-1] in path[:-1]:
            return path


def draw_cells(
    axes: Axes,
    env: Gridworld,
    values: np.ndarray | None,
    title: str,
    limits: tuple[float | None, float | None] = (None, None),
) -> None:
    """Draw the grid with its letters and walls, colored by a value for each state if given."""
    letters = env.grid()
    axes.imshow(letters == "#", cmap="Greys", vmin=0, vmax=1.3)
    if values is not None:
        image = axes.imshow(values.reshape(letters.shape), cmap="YlGnBu", clim=limits, alpha=0.75)
        layout.add_colorbar(axes, image, "", ax=axes, shrink=0.8)
    # The rarest letters come first, so that a long cliff never displaces the start or the goal.
    names, counts = np.unique(letters[~np.isin(letters, [".", "#"])], return_counts=True)
    cells = [cell for name in names[np.argsort(counts)] for cell in np.argwhere(letters == name)]
    for row, column in cells[:MAX_LETTER_COUNT]:
        axes.text(
            column - 0.42,
            row - 0.42,
            style.escape_text(letters[row, column]),
            va="top",
            weight="bold",
            size=layout.get_font_size(axes),
        )
    if len(cells) > MAX_LETTER_COUNT:
        axes.set_xlabel(f"Showing {MAX_LETTER_COUNT} of {len(cells):,} letters.", fontsize="small")
    axes.set(xticks=np.arange(letters.shape[1] + 1) - 0.5, yticks=np.arange(len(letters) + 1) - 0.5)
    axes.tick_params(length=0, labelleft=False, labelbottom=False)
    axes.spines[:].set_visible(True)
    axes.set_title(title, fontsize=layout.get_font_size(axes))


def draw_arrows(
    axes: Axes,
    env: Gridworld,
    states: np.ndarray,
    actions: np.ndarray,
    lengths: float | np.ndarray,
) -> None:
    """Draw an arrow from the middle of each state's cell, for its action; lengths are in cells."""
    rows, columns = np.unravel_index(states, env.grid().shape)
    down, right = MOVES[actions].T * lengths
    axes.quiver(columns, rows, right, down, angles="xy", scale_units="xy", scale=1, width=0.006)
