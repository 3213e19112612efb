"""An episode, and the course of learning, as GIF files."""

import copy
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.axes import Axes

from jaxsigma.errors import InputError, validate_integer
from jaxsigma.plots import layout, style
from jaxsigma.plots.agent_maps import AgentView, StateGrid, get_map_axes, get_value_label
from jaxsigma.storage.files import write_atomically

DPI = 80
MAX_FRAME_COUNT = 1000
#: A GIF's frame lasts a whole number of centiseconds, and browsers lengthen those below 2.
MIN_FPS, MAX_FPS = 0.01, 50


def animate_episode(
    agent: AgentView,
    path: str | Path,
    *,
    greedy: bool = True,
    max_steps: int | None = None,
    seed: int = 0,
    frames: int = 60,
    fps: float = 10,
    size: tuple[float, float] | None = None,
    axes: Axes | None = None,
) -> Path:
    """Write a GIF of one episode, drawn over the agent's values. Nothing is learned.

    Args:
        agent: An agent on a gridworld, or on a continuous task with two dimensions.
        path: The file to write or replace, with the suffix `.gif`.
        greedy: As in `Agent.run_episodes`.
        max_steps: As in `Agent.run_episodes`.
        seed: As in `Agent.run_episodes`.
        frames: The most frames. In a longer episode, each advances several steps.
        fps: The frames per second.
        size: The exact width and height of a new figure, in inches.
        axes: Axes to draw on, instead of a new figure. Their whole figure is recorded.

    Returns:
        `path`.

    Raises:
        InputError: If the task is not two-dimensional, or an argument is invalid.
    """
    (path, frames), grid = _check_options(path, frames, fps), StateGrid.create(agent.env)
    table = agent.run_episodes(1, greedy, max_steps=max_steps, seed=seed)
    before, after = (table.filter(regex=f"^{name}observation").to_numpy() for name in ("", "next_"))
    points, returns = np.concatenate([before[:1], after]), np.r_[0, table.reward.cumsum()]
    if grid.gridworld is not None:
        points = np.column_stack(np.unravel_index(points[:, 0], grid.is_shown.shape)[::-1])
    steps = np.linspace(0, len(table), min(frames, len(points))).round().astype(int)

    panel = get_map_axes(grid, axes, size)
    grid.draw_values(panel, grid.compute_values(agent, False), get_value_label(False))
    (line,) = panel.plot(
        [], [], "o-", color=style.VERMILION, markersize=9, markevery=[-1], clip_on=False
    )

    def draw_frame(index: int) -> str:
        line.set_data(*points[: steps[index] + 1].T)
        return f"step {steps[index]:,}, return {returns[steps[index]]:,.6g}"

    return _write_gif(panel, draw_frame, len(steps), path, fps)


def animate_learning(
    agent: AgentView,
    path: str | Path,
    *,
    episodes: int | None = None,
    steps: int | None = None,
    cost_to_go: bool = False,
    frames: int = 30,
    fps: float = 4,
    size: tuple[float, float] | None = None,
    axes: Axes | None = None,
) -> Path:
    """Train a copy of an agent, and write a GIF of its values. `agent` is unchanged.

    All frames have one color scale. On a gridworld they also show the greedy policy.

    Args:
        agent: An agent on a gridworld, or on a continuous task with two dimensions.
        path: The file to write or replace, with the suffix `.gif`.
        episodes: The number of episodes to train for.
        steps: The number of steps, instead of `episodes`.
        cost_to_go: Whether to show the value's negative.
        frames: The most frames, evenly spaced from the start of training to its end.
        fps: The frames per second.
        size: The exact width and height of a new figure, in inches.
        axes: Axes to draw on, instead of a new figure. Their whole figure is recorded.

    Returns:
        `path`.

    Raises:
        InputError: If the task is not two-dimensional, or an argument is invalid.
    """
    (path, frames), grid = _check_options(path, frames, fps), StateGrid.create(agent.env)
    unit, budget = ("episodes", episodes) if steps is None else ("steps", steps)
    if (episodes is None) == (steps is None):
        raise InputError(f"give one positive integer, not {episodes = } and {steps = }")
    budget = validate_integer(unit, budget, 1)
    snapshots = [agent]
    for count in np.diff(np.linspace(0, budget, min(frames, budget + 1)).round().astype(int)):
        snapshots.append(copy.copy(snapshots[-1]))  # an agent's arrays are immutable
        snapshots[-1].train(**{unit: count})
    values = np.ma.masked_invalid([grid.compute_values(each, cost_to_go) for each in snapshots])
    has_arrows = grid.gridworld is not None and agent.predict_values([0]).size > 1

    panel = get_map_axes(grid, axes, size)
    grid.draw_values(panel, values[0], get_value_label(cost_to_go), (values.min(), values.max()))
    image, collection_count = panel.images[-1], len(panel.collections)

    def draw_frame(index: int) -> str:
        image.set_data(values[index])
        for arrows in panel.collections[collection_count:]:
            arrows.remove()
        if has_arrows:
            grid.draw_policy(panel, snapshots[index].predict_policy(grid.observations))
        return "episodes: {:,}, steps: {:,}".format(*snapshots[index].clock)

    return _write_gif(panel, draw_frame, len(snapshots), path, fps)


def _check_options(path: str | Path, frames: int, fps: float) -> tuple[Path, int]:
    path = Path(path)
    if path.suffix.lower() != ".gif" or not path.parent.is_dir():
        raise InputError(f"path: should end in .gif and be in an existing directory, not {path}")
    if not MIN_FPS <= fps <= MAX_FPS:
        raise InputError(f"fps: should be {MIN_FPS} to {MAX_FPS}, not {fps!r}")
    return path, validate_integer("frames", frames, 2, MAX_FRAME_COUNT)


def _write_gif(
    axes: Axes, draw_frame: Callable[[int], str], frame_count: int, path: Path, fps: float
) -> Path:
    """Record the figure after each call of `draw_frame`, which returns the frame's title."""
    figure, writer = layout.get_figure(axes), PillowWriter(fps=fps)  # type: ignore[arg-type]
    engine = figure.get_layout_engine()
    # Pillow takes the format from the suffix, which an atomic write's temporary path lacks.
    with tempfile.TemporaryDirectory() as directory, write_atomically(path) as temporary_path:
        with writer.saving(figure, gif_path := Path(directory, "frames.gif"), DPI):
            for index in range(frame_count):
                axes.set_title(draw_frame(index), fontsize=layout.get_font_size(axes))
                writer.grab_frame()
                figure.set_layout_engine("none")  # keeps the first frame's layout, and saves time
        shutil.copyfile(gif_path, temporary_path)
    figure.set_layout_engine(engine)
    return path
