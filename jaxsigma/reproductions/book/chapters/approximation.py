"""Chapters 9 to 11: aggregation, coarse coding, mountain car and the residual gradient."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsigma import exact, plots
from jaxsigma.agent import Agent
from jaxsigma.envs import FiniteTask, MountainCar, RandomWalk
from jaxsigma.envs.approximation import SquareWave
from jaxsigma.experiment import Experiment
from jaxsigma.features import Aggregation
from jaxsigma.features.base import Features, evaluate_eagerly
from jaxsigma.plots import layout, style
from jaxsigma.plots.agent_maps import COLORMAP
from jaxsigma.random import Noise
from jaxsigma.reproductions.book.agreement import PublishedValue, ResultsLoader
from jaxsigma.reproductions.book.reference_means import Reference

WALK, WALK_POLICY = RandomWalk(states=1000), [0.5, 0.5]
MONTE_CARLO, TD = "gradient Monte Carlo", "semi-gradient TD"
WIDTHS, EXAMPLE_COUNTS = ("narrow", "medium", "broad"), [10, 40, 160, 640, 2560, 10_240]
WAVE_INPUTS = np.arange(0.005, 2, 0.01)
WAVE_TARGETS = abs(WAVE_INPUTS - 1) < 0.5
CAR_EPISODES = (12, 104, 1000, 9000)
CAR_GRID = np.meshgrid(*np.linspace(MountainCar.low, MountainCar.high, 40).T)
#: The limit of B's weight. A's is 1/2, and C's is 1 minus B's.
SPLIT_LIMITS = {
    ("a_split", "td"): 1.0,
    ("a_split", "naive_residual_gradient"): 0.75,
    ("a_split", "residual_gradient"): 1.0,
    ("a_presplit", "td"): 1.0,
    ("a_presplit", "naive_residual_gradient"): 0.75,
    ("a_presplit", "residual_gradient"): 0.75,
}


def _compute_feature_matrix(env: FiniteTask, features: Features) -> np.ndarray:
    """Like `exact.feature_matrix`, but as one program, which compiles sooner."""
    return evaluate_eagerly(lambda: features.matrix(env.tables, Noise.of(0))).astype(float)


@functools.cache
def _solve_walk() -> tuple[np.ndarray, np.ndarray]:
    """The true values and the on-policy distribution."""
    return exact.policy_values(WALK, WALK_POLICY), exact.state_distribution(WALK, WALK_POLICY)


@functools.cache
def _compute_walk_limit(label: str) -> Float[np.ndarray, " states"]:
    matrix, lambda_ = _compute_feature_matrix(WALK, Aggregation(groups=10)), label == MONTE_CARLO
    update = exact.expected_update(WALK, matrix, WALK_POLICY, WALK_POLICY, lambda_=float(lambda_))
    return matrix @ update.fixed_point


def _read_walk_values(load_results: ResultsLoader, label: str) -> Float[np.ndarray, " states"]:
    return load_results("fig9_1")[label]["values"].values[0, :, 0]


def _draw_walk(axes: Axes, load_results: ResultsLoader, label: str, number: str) -> None:
    states = np.arange(1, 1001)
    axes.plot(states, _solve_walk()[0], color=style.VERMILION, label="true value")
    axes.plot(states, _read_walk_values(load_results, label), color=style.BLUE, label=label)
    axes.set(title=f"Figure {number}: state aggregation", xlabel="state", ylabel="value")
    axes.set_ylim(-1, 1)
    axes.legend(frameon=False, loc="upper left")


def _draw_gradient_monte_carlo(load_results: ResultsLoader) -> Figure:
    (axes,) = layout.create_axes()
    _draw_walk(axes, load_results, MONTE_CARLO, "9.1")
    twin = axes.twinx()
    twin.fill_between(np.arange(1, 1001), _solve_walk()[1], color=style.GRAY, alpha=0.4)
    twin.set(ylabel="state distribution (gray)", ylim=(0, 0.015))
    twin.grid(False)
    return layout.get_figure(axes)


def _draw_bootstrapping(load_results: ResultsLoader) -> Figure:
    left, right = layout.create_axes(2)
    _draw_walk(left, load_results, TD, "9.2")
    results = load_results("fig9_2")
    names = {f"n_step_td/n={2**power}": f"n = {2**power}" for power in range(10)}
    figure = plots.sensitivity(results, "alpha", over=[], methods=names, scale="linear", axes=right)
    right.set(title="n-step TD with 20 groups", ylim=(0.25, 0.56))
    right.legend(fontsize="small", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


@functools.cache
def _compute_wave_features(label: str) -> Float[np.ndarray, "states features"]:
    variant = Experiment.bundled("book/fig9_8").variants[WIDTHS.index(label)]
    return _compute_feature_matrix(SquareWave(), variant.features)


def _read_wave_fits(
    load_results: ResultsLoader, label: str, count: int
) -> Float[np.ndarray, "runs states"]:
    weights = load_results("fig9_8")[label].weight_history.sel(episode=count).values
    matrix = _compute_wave_features(label)
    return weights[:, 0, : matrix.shape[1]] @ matrix.T


def _draw_coarse_coding(load_results: ResultsLoader) -> Figure:
    grid, offsets = layout.create_axes(3, size=(3.0, 5.6)), -1.5 * np.arange(len(EXAMPLE_COUNTS))
    for axes, label in zip(grid, WIDTHS, strict=True):
        for offset, count in zip(offsets, EXAMPLE_COUNTS, strict=True):
            fit = _read_wave_fits(load_results, label, count)[0]
            axes.plot(WAVE_INPUTS, WAVE_TARGETS + offset, color=style.GRAY, linewidth=0.6)
            axes.plot(WAVE_INPUTS, fit + offset, color=style.BLUE)
        axes.set(title=f"{label} features", xlabel="x", yticks=[])
    grid[0].set_yticks(offsets + 0.5, [f"{count:,}" for count in EXAMPLE_COUNTS])
    grid[0].set_ylabel("examples")
    grid[0].grid(False, axis="y")
    layout.get_figure(grid[0]).suptitle("Figure 9.8: coarse coding")
    return layout.get_figure(grid[0])


@functools.cache
def _compute_costs_to_go() -> dict[str, Float[np.ndarray, "40 40"]]:
    """One run's −maxₐ q on `CAR_GRID`, at each time that the figure shows."""
    (variant,) = Experiment.bundled("book/fig10_1").variants
    agent = Agent(variant.learner, variant.task.env, variant.features)

    def predict_costs() -> np.ndarray:
        return -agent.predict_values(np.reshape(CAR_GRID, (2, -1)).T).max(1).reshape(40, 40)

    agent.train(steps=428)
    costs = {"step 428": predict_costs()}
    for count in CAR_EPISODES:
        agent.train(episodes=count - int(agent.clock.episode))
        costs[f"episode {count:,}"] = predict_costs()
    return costs


def _draw_cost_to_go(_: ResultsLoader) -> Figure:
    figure = Figure((15, 3.4))
    figure.subplots_adjust(left=0, right=0.97, bottom=0.08, top=0.84, wspace=0.1)
    for index, (title, costs) in enumerate(_compute_costs_to_go().items(), 1):
        axes: Any = figure.add_subplot(1, 5, index, projection="3d")
        axes.plot_surface(*CAR_GRID, costs, cmap=COLORMAP, antialiased=False)
        axes.set(title=title, xlabel="position", ylabel="velocity")
        axes.locator_params(nbins=3)
    figure.suptitle("Figure 10.1: the cost to go on mountain car")
    return figure


def _draw_episode_lengths(title: str, names: dict[str, str], load_results: ResultsLoader) -> Figure:
    (axes,) = layout.create_axes()
    figure = plots.curves(load_results("fig10_2"), names, "episode_length", scale="log", axes=axes)
    axes.set(title=title, ylim=(100, 1000))
    return figure


def _read_split_weights(load_results: ResultsLoader, env: str, learner: str) -> Any:
    results = load_results("example11_2").select(block=learner, env=env)
    return results[results.labels[0]].weight_history.isel(output=0)


def _draw_splits(load_results: ResultsLoader) -> Figure:
    grid = layout.create_axes(3, 2, size=(3.6, 2.7))
    for axes, (env, learner) in zip(grid, SPLIT_LIMITS, strict=True):
        weights = _read_split_weights(load_results, env, learner).mean("run")
        for name, curve, color in zip("ABC", weights.values.T, style.PALETTE, strict=False):
            axes.plot(weights.episode, curve, color=color, label=name)
        axes.set(ylim=(-0.15, 1.05), yticks=np.linspace(0, 1, 5), xlabel="episode")
        axes.set_title(f"{learner} on {env}", fontsize="medium")
    grid[0].legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 0.17))
    layout.get_figure(grid[0]).suptitle("Examples 11.2 and 11.3: the mean value of each state")
    return layout.get_figure(grid[0])


def _summarize_walk(values: Float[np.ndarray, " states"]) -> dict[str, float]:
    true_values, distribution = _solve_walk()
    error = np.sqrt(distribution @ (values - true_values) ** 2)
    return {"first weight": values[0], "last weight": values[-1], "√VE": error}


def _define_walk_values(
    figure: str, label: str, name: str, limit: float, value: float, error: float
) -> Iterator[PublishedValue]:
    yield PublishedValue(
        figure, f"{label}: limit of the {name}", limit, 5e-5,
        lambda _: _summarize_walk(_compute_walk_limit(label))[name],
    )  # fmt: skip
    yield Reference(50, 1).define_value(
        figure, f"{label}: final {name}", value, error,
        lambda load: _summarize_walk(_read_walk_values(load, label))[name],
    )  # fmt: skip


def _measure_n_step_error(label: str, load_results: ResultsLoader) -> np.ndarray:
    return load_results("fig9_2")[f"n_step_td/{label}"].mean_error.values


def _measure_wave_error(label: str, count: int, load_results: ResultsLoader) -> np.ndarray:
    return np.sqrt(np.mean((_read_wave_fits(load_results, label, count) - WAVE_TARGETS) ** 2, 1))


def _measure_peak_cost(time: str, _: ResultsLoader) -> float:
    return _compute_costs_to_go()[time].max()


def _measure_length(label: str, first: int, last: int, load_results: ResultsLoader) -> np.ndarray:
    return load_results("fig10_2")[label].episode_length.values[:, first - 1 : last].mean(1)


def _measure_split_weight(env: str, learner: str, index: int, load: ResultsLoader) -> np.ndarray:
    return _read_split_weights(load, env, learner).values[:, -1, index]


FIGURES = {
    "fig9_1": _draw_gradient_monte_carlo,
    "fig9_2": _draw_bootstrapping,
    "fig9_8": _draw_coarse_coding,
    "fig10_1": _draw_cost_to_go,
    "fig10_2": functools.partial(
        _draw_episode_lengths,
        "Figure 10.2: semi-gradient Sarsa",
        {f"n = 1/alpha={alpha / 8}": f"α = {alpha}/8" for alpha in (0.1, 0.2, 0.5)},
    ),
    "fig10_3": functools.partial(
        _draw_episode_lengths,
        "Figure 10.3: one-step and 8-step Sarsa",
        {"n = 1/alpha=0.0625": "n = 1, α = 0.5/8", "n = 8": "n = 8, α = 0.3/8"},
    ),
    "example11_2": _draw_splits,
}
PUBLISHED_VALUES = [
    PublishedValue("fig9_1", "true value of state 1,000", 0.92196, 5e-6,
                   lambda _: _solve_walk()[0][999]),
    PublishedValue("fig9_1", "μ of state 500", 0.01369, 5e-6, lambda _: _solve_walk()[1][499]),
    *_define_walk_values("fig9_1", MONTE_CARLO, "first weight", -0.8301, -0.8236, 0.0007),
    *_define_walk_values("fig9_1", MONTE_CARLO, "last weight", 0.8301, 0.8238, 0.0006),
    *_define_walk_values("fig9_1", MONTE_CARLO, "√VE", 0.0544, 0.0561, 0.0002),
    *_define_walk_values("fig9_2", TD, "first weight", -0.6932, -0.6973, 0.0005),
    *_define_walk_values("fig9_2", TD, "last weight", 0.7305, 0.7273, 0.0004),
    *_define_walk_values("fig9_2", TD, "√VE", 0.1167, 0.1142, 0.0002),
    *(
        Reference(5000, 100).define_value(
            "fig9_2", f"{label}: mean error", value, error,
            functools.partial(_measure_n_step_error, label),
        )
        for label, value, error in [
            ("n=1/alpha=0.8", 0.3523, 0.0003), ("n=4/alpha=0.4", 0.2891, 0.0006),
            ("n=16/alpha=0.1", 0.3418, 0.0005),
        ]
    ),
    *(
        Reference(1000, 8).define_value(
            "fig9_8", f"{label}: error after {count:,}", value, error,
            functools.partial(_measure_wave_error, label, count),
        )
        for count, values, error in [
            (10, (0.593, 0.512, 0.414), 0.002), (160, (0.1423, 0.1643, 0.1831), 0.0003),
            (10_240, (0.1058, 0.1068, 0.1055), 0.0002),
        ]
        for label, value in zip(WIDTHS, values, strict=True)
    ),
    *(
        Reference(30, 1).define_value(
            "fig10_1", f"largest cost to go at episode {count:,}", value, 0.3,
            functools.partial(_measure_peak_cost, f"episode {count:,}"),
        )
        for count, value in zip(CAR_EPISODES, (34.7, 82.0, 113.1, 116.2), strict=True)
    ),
    *(
        Reference(200, 100).define_value(
            figure, f"{label}: steps in episodes {first}–{last}", *reference,
            functools.partial(_measure_length, label, first, last),
        )
        for figure, label, *references in [
            ("fig10_2", "n = 1/alpha=0.0125", (569.0, 0.6), (136.9, 0.3)),
            ("fig10_2", "n = 1/alpha=0.025", (407.6, 0.4), (127.0, 0.4)),
            ("fig10_2", "n = 1/alpha=0.0625", (284.5, 0.3), (117.3, 0.2)),
            ("fig10_3", "n = 8", (239.3, 1.2), (110.9, 0.6)),
        ]
        for (first, last), reference in zip([(1, 50), (401, 500)], references, strict=True)
    ),
    # At α = 0.005 a weight's standard deviation is below 0.046: three standard errors are 0.014.
    *(
        PublishedValue("example11_2", f"{learner} on {env}: value of {'ABC'[index]}",
                       (0.5, limit, 1 - limit)[index], 0.014,
                       functools.partial(_measure_split_weight, env, learner, index))
        for ((env, learner), limit), index in itertools.product(SPLIT_LIMITS.items(), range(3))
    ),
]  # fmt: skip
