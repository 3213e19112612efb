"""How each of the book's figures is drawn."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxsigma import plots
from jaxsigma.agent import Agent
from jaxsigma.envs import Gridworld
from jaxsigma.experiment import Experiment
from jaxsigma.plots import layout, style
from jaxsigma.plots.grid import draw_arrows, draw_cells
from jaxsigma.plots.scales import Scale
from jaxsigma.reproductions.book.agreement import ResultsLoader
from jaxsigma.reproductions.book.published_values import compute_corridor_value


def _draw_sensitivity(
    name: str, title: str, score: str, y_limits: tuple[float, float], load_results: ResultsLoader
) -> Figure:
    (axes,) = layout.create_axes(size=(8.4, 4.2))
    figure = plots.sensitivity(
        load_results(name), "alpha", score, over=[], scale="linear", axes=axes
    )
    axes.set(title=title, ylim=y_limits)
    axes.legend(fontsize="small", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _draw_curves(
    name: str, title: str, metric: str, properties: dict[str, Any], load_results: ResultsLoader
) -> Figure:
    (axes,) = layout.create_axes()
    scale: Scale = "linear" if "ylim" in properties else "log"
    figure = plots.curves(load_results(name), metric=metric, scale=scale, axes=axes)
    axes.set(title=title, **properties)
    return figure


def _draw_cliff_walking(load_results: ResultsLoader) -> Figure:
    grid, methods = layout.create_axes(2), ["expected_sarsa", "sarsa", "q_learning"]
    for axes, name, count in zip(grid, ("fig6_3", "fig6_3_long"), (100, 100_000), strict=True):
        plots.sensitivity(load_results(name), "alpha", methods=methods, scale="linear", axes=axes)
        axes.set(title=f"Figure 6.3: cliff walking, {count:,} episodes", ylim=(-160, 0))
    return layout.get_figure(grid[0])


def _draw_baird(name: str, title: str, load_results: ResultsLoader) -> Figure:
    results = load_results(name)
    grid = layout.create_axes(len(results.labels))
    for axes, label in zip(grid, results.labels, strict=True):
        run = results[label].isel(run=0, output=0)
        for number, (weight, line_style) in enumerate(
            zip(run.weight_history.T, style.cycle_styles(), strict=False), 1
        ):
            axes.plot(run.step, weight, label=f"w{number}", linewidth=1, **line_style)
        axes.plot(run.step, run.error, "--", color=style.BLACK, linewidth=2, label="√VE")
        axes.plot(
            run.step, run.projected_bellman_error, ":", color=style.BLACK, linewidth=2, label="√PBE"
        )
        axes.set(title=f"{title}, {label}", xlabel="sweep" if label == "expected" else "step")
        axes.set_ylabel("weight or error")
    grid[-1].legend(fontsize="small", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return layout.get_figure(grid[0])


def _draw_w_to_2w(load_results: ResultsLoader) -> Figure:
    results, (axes,) = load_results("w_to_2w"), layout.create_axes()
    for label, line_style in zip(results.labels, style.cycle_styles(), strict=False):
        run = results[label]
        axes.plot(
            run.episode, run.weight_history.squeeze(), label=f"γ = {run.gamma.item()}", **line_style
        )
    axes.set(title="w → 2w diverges when γ > 0.5", xlabel="update", ylabel="w")
    axes.legend(frameon=False)
    return layout.get_figure(axes)


def _draw_traces(load_results: ResultsLoader) -> Figure:
    variants = Experiment.bundled("book/traces").variants
    gridworld = variants[0].task.env
    assert isinstance(gridworld, Gridworld)
    actions = np.array(["URDL".index(move) for move in "RURRURRDRDRDDLLU"])
    states = [int(gridworld.tables.start_states[0])]
    for action in actions:
        states.append(int(gridworld.tables.successor[states[-1], action, 0]))
    lengths = {"Path taken": np.ones(len(actions))}
    for variant in variants:
        agent = Agent(variant.learner, gridworld)
        agent.start(states[0], actions[0])
        for state, action in zip(states[1:-1], actions[1:], strict=True):
            agent.observe(0, state, action)
        agent.observe(1, states[-1], terminal=True)
        lengths[variant.label] = agent.values[states[:-1], actions] / agent.values.max()
    grid = layout.create_axes(len(lengths), size=(3.4, 2.9))
    for axes, (title, length) in zip(grid, lengths.items(), strict=True):
        draw_cells(axes, gridworld, None, title)
        draw_arrows(
            axes,
            gridworld,
            np.array(states[:-1])[length > 0],
            actions[length > 0],
            0.9 * length[length > 0],
        )
    layout.get_figure(grid[0]).suptitle("The action values that one rewarded episode raises")
    return layout.get_figure(grid[0])


def _draw_corridor(load_results: ResultsLoader) -> Figure:
    (axes,), probabilities = layout.create_axes(), np.linspace(0.03, 0.97, 95)
    axes.plot(probabilities, list(map(compute_corridor_value, probabilities)), color=style.BLUE)
    axes.set(
        title="Example 13.1: the short corridor",
        xlabel="probability of moving right",
        ylabel="start value",
    )
    return layout.get_figure(axes)


_WALK_LIMITS = (0.24, 0.56)
#: Each figure's title, score and y limits.
_SENSITIVITY_FIGURES = {
    "fig7_2": ("Figure 7.2: n-step TD", "mean_error", _WALK_LIMITS),
    "fig10_4": ("Figure 10.4: n-step Sarsa", "mean_episode_length", (210, 310)),
    "fig12_3": ("Figure 12.3: off-line λ-return", "mean_error", _WALK_LIMITS),
    "fig12_6": ("Figure 12.6: TD(λ)", "mean_error", _WALK_LIMITS),
    "fig12_8": ("Figure 12.8: true online TD(λ)", "mean_error", _WALK_LIMITS),
    "fig12_10": ("Figure 12.10: Sarsa(λ)", "mean_episode_length", (165, 310)),
    "fig12_11": ("Figure 12.11: kinds of trace", "mean_return", (-550, -150)),
    "dumke": ("Dumke: stochastic windy gridworld", "mean_return", (-110, -10)),
    "collision": ("Ghiassian & Sutton: Collision", "mean_error", (0, 0.8)),
}
#: Each figure's title, metric and `Axes` properties. Without y limits, the scale is logarithmic.
_CURVE_FIGURES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "example6_5": ("Example 6.5: Sarsa on the windy gridworld", "episode_length", {}),
    "fig6_5": (
        "Figure 6.5: maximization bias",
        "first_action",
        {"ylim": (0, 1), "ylabel": "fraction of runs that go left"},
    ),
    "fig9_5": ("Figure 9.5: polynomial and Fourier bases", "error", {"ylim": (0, 0.42)}),
    "fig9_10": ("Figure 9.10: one tiling and fifty", "error", {"ylim": (0, 0.42)}),
    "de_asis": ("De Asis et al.: 19-state random walk", "error", {"ylim": (0, 0.33)}),
}

FIGURES: dict[str, Callable[[ResultsLoader], Figure]] = {
    "fig6_3": _draw_cliff_walking,
    **{name: partial(_draw_curves, name, *row) for name, row in _CURVE_FIGURES.items()},
    **{name: partial(_draw_sensitivity, name, *row) for name, row in _SENSITIVITY_FIGURES.items()},
    "fig11_2": partial(_draw_baird, "fig11_2", "Figure 11.2: semi-gradient TD"),
    "fig11_5": partial(_draw_baird, "fig11_5", "Figure 11.5: TDC"),
    "fig11_6": partial(_draw_baird, "fig11_6", "Figure 11.6: emphatic TD"),
    "w_to_2w": _draw_w_to_2w,
    "traces": _draw_traces,
    "example13_1": _draw_corridor,
}
