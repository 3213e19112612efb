"""An agent's values, policy and eligibility trace, over a gridworld or a plane of observations."""

from typing import Any, Literal, NamedTuple, Protocol, cast

import numpy as np
import pandas as pd
from jaxtyping import Float, Shaped
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from mpl_toolkits.mplot3d import Axes3D
from numpy.typing import ArrayLike

from jaxsigma import exact
from jaxsigma.envs import Environment, Gridworld, convert_environment
from jaxsigma.envs.base import UNBOUNDED
from jaxsigma.envs.gridworld import NamedGridworld
from jaxsigma.errors import InputError, create_unknown_name_error, validate_integer
from jaxsigma.features import Features, OneHot
from jaxsigma.plots import layout, style
from jaxsigma.plots.grid import draw_arrows, draw_cells
from jaxsigma.plots.output import attach_output_methods

DEFAULT_RESOLUTION, MAX_RESOLUTION = 80, 1000
DEFAULT_SIZE, DEFAULT_FONT_SIZE = (5.6, 4.0), 10
#: The longest arrow, in cells.
ARROW_LENGTH = 0.45
COLORMAP, TIE_COLOR = "YlGnBu", "#DDDDDD"


class AgentView(Protocol):
    """The part of `Agent` that plots use."""

    env: Environment
    features: Features

    @property
    def clock(self) -> tuple[int, int]: ...

    @property
    def trace(self) -> np.ndarray: ...

    def predict_values(self, observations: ArrayLike) -> np.ndarray: ...

    def predict_policy(self, observations: ArrayLike, greedy: bool = ...) -> np.ndarray: ...

    def run_episodes(
        self, count: int, greedy: bool = ..., *, max_steps: int | None = ..., seed: int = ...
    ) -> pd.DataFrame: ...

    def train(self, *, episodes: int | None = ..., steps: int | None = ...) -> None: ...


class SolutionView(NamedTuple):
    """An exact solution [states] or [states, actions], read like an agent."""

    env: Environment
    table: Float[np.ndarray, "states outputs"]

    def predict_values(self, states: np.ndarray) -> Float[np.ndarray, "count outputs"]:
        return self.table[states]

    def predict_policy(self, states: np.ndarray, _: bool) -> Float[np.ndarray, "count outputs"]:
        return self.table[states]


def _convert_source(source: AgentView | np.ndarray, is_policy: bool) -> AgentView | SolutionView:
    if hasattr(source, "predict_values"):
        return cast(AgentView, source)
    _, env, holds_policy = getattr(source, "description", None) or (None, None, None)
    if holds_policy != is_policy:
        raise InputError(
            f"agent: should be an Agent, or the unmodified result of"
            f" js.exact.optimal_{'policy' if is_policy else 'values'}, which records its task"
        )
    table = np.asarray(source)
    return SolutionView(convert_environment(env), table.reshape(len(table), -1))


class StateGrid(NamedTuple):
    """The observations that a picture shows, row by row.

    Attributes:
        gridworld: The task if it is a gridworld, or else None.
        observations: State indices [cells], or the centers [cells, 2] of a plane's cells.
        is_shown: Whether each cell can be reached, [rows, columns].
        extent: A plane's left, right, bottom and top.
    """

    gridworld: Gridworld | None
    observations: np.ndarray
    is_shown: np.ndarray
    extent: Any = None

    @classmethod
    def create(cls, env: Environment, resolution: int = DEFAULT_RESOLUTION) -> StateGrid:
        """Cover `env`, with `resolution` cells along each side if it is continuous."""
        resolution = validate_integer("resolution", resolution, 2, MAX_RESOLUTION)
        env = env.to_gridworld() if isinstance(env, NamedGridworld) else env
        if isinstance(env, Gridworld):
            is_shown = exact.reachable(env).reshape(env.grid().shape)
            return cls(env, np.arange(is_shown.size), is_shown)
        bounds = np.empty((2, 0)) if env.is_finite else np.array(env.bind().get_feature_bounds())
        if bounds.shape != (2, 2) or abs(bounds).max() >= UNBOUNDED:
            raise InputError(
                "this plot needs a gridworld, or a continuous task with two bounded dimensions,"
                f" which {env.name} is not"
            )
        centers = bounds[0] + np.outer(
            (np.arange(resolution) + 0.5) / resolution, np.diff(bounds.T)
        )
        observations = np.stack(np.meshgrid(*centers.T), -1).reshape(-1, 2)
        return cls(None, observations, np.ones((resolution,) * 2, bool), tuple(bounds.T.flat))

    def compute_values(
        self, agent: AgentView | SolutionView, cost_to_go: bool
    ) -> Float[np.ndarray, "rows columns"]:
        """Return the largest value in each cell, or its negative; NaN where none is shown."""
        values = agent.predict_values(self.observations).max(1).reshape(self.is_shown.shape)
        return np.where(self.is_shown, 0 - values if cost_to_go else values, np.nan)

    def draw_values(
        self,
        axes: Axes,
        values: Float[np.ndarray, "rows columns"],
        label: str,
        limits: tuple[float | None, float | None] = (None, None),
    ) -> None:
        """Draw `values` as the last image of `axes`, with a colorbar named `label`."""
        if self.gridworld is None:
            self.draw_plane(axes, values, cmap=COLORMAP, clim=limits)
            layout.add_colorbar(axes, axes.images[-1], "", ax=axes)
        else:
            draw_cells(axes, self.gridworld, values, "", limits)
        colorbar: Any = axes.images[-1].colorbar
        colorbar.set_label(label)

    def draw_plane(
        self, axes: Axes, cells: Shaped[np.ndarray, "rows columns"], **options: Any
    ) -> None:
        """Draw an image over a continuous task. `options` are those of `imshow`."""
        axes.imshow(cells, origin="lower", extent=self.extent, aspect="auto", **options)
        axes.grid(False)
        _label_dimensions(axes)

    def draw_actions(self, axes: Axes, weights: Float[np.ndarray, "states actions"]) -> None:
        """Draw an arrow for each action in a gridworld, as long as its weight in [0, 1]."""
        assert self.gridworld is not None
        states, actions = np.nonzero((weights > 0.02) & self.is_shown.reshape(-1, 1))
        draw_arrows(axes, self.gridworld, states, actions, ARROW_LENGTH * weights[states, actions])

    def draw_policy(self, axes: Axes, policy: Float[np.ndarray, "states actions"]) -> None:
        """Draw each action's probability, relative to the largest in its state."""
        self.draw_actions(axes, policy / policy.max(1, keepdims=True))


def get_value_label(cost_to_go: bool) -> str:
    """Return the name of what `StateGrid.compute_values` returns."""
    return "cost to go" if cost_to_go else "value"


def get_map_axes(grid: StateGrid, axes: Axes | None, size: tuple[float, float] | None) -> Axes:
    """Return the caller's `axes`, or those of a new figure that suits `grid`."""
    if axes is None and size is None:
        (rows, columns), (width, height) = grid.is_shown.shape, DEFAULT_SIZE
        size = width, min(height, 0.7 + 0.8 * width * rows / columns)
        return layout.create_figure(size=size, font_size=DEFAULT_FONT_SIZE)[1][0]
    return layout.get_panel_axes(axes, size, 1, (1, 1))[0]


def plot_values(
    agent: AgentView | Float[np.ndarray, "states *actions"],
    *,
    cost_to_go: bool = False,
    view: Literal["map", "surface"] = "map",
    resolution: int = DEFAULT_RESOLUTION,
    size: tuple[float, float] | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Plot the largest action value, or the state value, over a two-dimensional task.

    Args:
        agent: An agent on a gridworld, or on a continuous task with two dimensions; or a
            gridworld's values from `exact`.
        cost_to_go: Whether to plot the value's negative, as for mountain car.
        view: A "map" of colors, or a three-dimensional "surface" over a continuous task. The
            surface replaces two-dimensional `axes`; three-dimensional ones always get a surface.
        resolution: The number of points along each dimension of a continuous task.
        size: The exact width and height of a new figure, in inches.
        axes: Axes to draw on, instead of a new figure.

    Returns:
        The figure.

    Raises:
        InputError: If the task is not two-dimensional, or `view` does not apply to it.
    """
    if view not in ("map", "surface"):
        raise create_unknown_name_error("view", view, ("map", "surface"))
    source = _convert_source(agent, is_policy=False)
    grid = StateGrid.create(source.env, resolution)
    is_surface = view == "surface" or isinstance(axes, Axes3D)
    if is_surface and grid.gridworld is not None:
        raise InputError('a surface needs a continuous task: use view = "map" for a gridworld')
    values, axes = grid.compute_values(source, cost_to_go), get_map_axes(grid, axes, size)
    figure = layout.get_figure(axes)
    if is_surface:
        _draw_surface(axes, grid, values, get_value_label(cost_to_go))
    else:
        grid.draw_values(axes, values, get_value_label(cost_to_go))
    return attach_output_methods(figure)


def plot_policy(
    agent: AgentView | Float[np.ndarray, "states actions"],
    *,
    greedy: bool = True,
    action_names: list[str] | None = None,
    resolution: int = DEFAULT_RESOLUTION,
    size: tuple[float, float] | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Plot a policy: as arrows on a gridworld, or as the color of the most probable action.

    Args:
        agent: An agent on a gridworld, or on a continuous task with two dimensions; or a
            gridworld's policy from `exact`.
        greedy: The policy, as in `Agent.predict_policy`.
        action_names: The legend's text for each action of a continuous task.
        resolution: The number of points along each dimension of a continuous task.
        size: The exact width and height of a new figure, in inches.
        axes: Axes to draw on, instead of a new figure.

    Returns:
        The figure.

    Raises:
        InputError: If the task is not two-dimensional, or the agent lacks this policy.
    """
    source = _convert_source(agent, is_policy=True)
    grid = StateGrid.create(source.env, resolution)
    policy = source.predict_policy(grid.observations, greedy)
    action_count, axes = policy.shape[1], get_map_axes(grid, axes, size)
    names = [f"action {i}" for i in range(action_count)] if action_names is None else action_names
    if len(names) != action_count:
        raise InputError(f"action_names: should have {action_count} entries, not {len(names)}")
    if grid.gridworld is not None:
        draw_cells(axes, grid.gridworld, None, "greedy policy" if greedy else "acting policy")
        grid.draw_policy(axes, policy)
    else:
        _draw_regions(axes, grid, policy, names)
    return attach_output_methods(layout.get_figure(axes))


def plot_trace(
    agent: AgentView, *, size: tuple[float, float] | None = None, axes: Axes | None = None
) -> Figure:
    """Plot the eligibility trace after an agent's last transition on a gridworld.

    A cell's color is the sum over its actions. An arrow's length is proportional to its action's
    entry.

    Args:
        agent: A linear agent with `lambda` > 0 and one-hot features.
        size: The exact width and height of a new figure, in inches.
        axes: Axes to draw on, instead of a new figure.

    Returns:
        The figure.

    Raises:
        InputError: If the task is not a gridworld, or the agent has no trace for each state.
    """
    grid, trace = StateGrid.create(agent.env), agent.trace.T
    is_tabular = isinstance(agent.features, OneHot) and len(trace) == grid.is_shown.size
    if grid.gridworld is None or not is_tabular:
        raise InputError("plot_trace needs a gridworld, one_hot features and no network")
    axes, totals = get_map_axes(grid, axes, size), trace.sum(1).reshape(grid.is_shown.shape)
    limits = 0, max(totals.max(), 1)
    grid.draw_values(axes, np.where(grid.is_shown, totals, np.nan), "eligibility trace", limits)
    if trace.shape[1] > 1 and trace.any():
        grid.draw_actions(axes, trace / trace.max())
    return attach_output_methods(layout.get_figure(axes))


def _label_dimensions(axes: Axes) -> None:
    font_size = layout.get_font_size(axes)
    axes.set_xlabel("observation[0]", fontsize=font_size)
    axes.set_ylabel("observation[1]", fontsize=font_size)


def _draw_surface(
    axes: Any, grid: StateGrid, values: Float[np.ndarray, "rows columns"], label: str
) -> None:
    font_size = layout.get_font_size(axes)
    if not isinstance(axes, Axes3D):
        figure, position = axes.figure, axes.get_subplotspec() or axes.get_position().bounds
        axes.remove()
        add_axes = figure.add_axes if isinstance(position, tuple) else figure.add_subplot
        axes = add_axes(position, projection="3d")
    x, y = grid.observations.T.reshape(2, *values.shape)
    axes.plot_surface(x, y, values, cmap=COLORMAP, rcount=len(x), ccount=len(x), antialiased=False)
    axes.xaxis.label.set_fontsize(font_size)
    _label_dimensions(axes)
    axes.set_title(label, fontsize=font_size)  # the layout would not measure a z label
    axes.tick_params(labelsize=font_size, pad=0)
    axes.locator_params(nbins=4)
    axes.set_box_aspect(None, zoom=0.9)


def _draw_regions(
    axes: Axes, grid: StateGrid, policy: Float[np.ndarray, "cells actions"], names: list[str]
) -> None:
    is_tied = (policy == policy.max(1, keepdims=True)).sum(1) != 1
    indices = np.where(is_tied, len(names), policy.argmax(1))
    has_few_actions = len(names) <= len(style.PALETTE)
    colors = style.PALETTE if has_few_actions else colormaps["turbo"](np.linspace(0, 1, len(names)))
    colormap = ListedColormap([*colors[: len(names)], TIE_COLOR])
    options = {"cmap": colormap, "clim": (-0.5, len(names) + 0.5), "interpolation": "nearest"}
    grid.draw_plane(axes, indices.reshape(grid.is_shown.shape), **options)
    labels = [*(style.escape_text(str(name)) for name in names), *["tie"] * bool(is_tied.any())]
    axes.legend(
        [Patch(color=colormap(index)) for index in range(len(labels))],
        labels,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=min(len(labels), 5),
        frameon=False,
        fontsize=layout.LEGEND_FONT_SCALE * layout.get_font_size(axes),
        handlelength=1,
        columnspacing=1,
    )
