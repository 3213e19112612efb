"""Chapter 5, and the comparisons of Monte Carlo with TD in chapter 6."""

import functools
from functools import partial

import numpy as np
from jaxtyping import Bool, Float
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from jaxsigma import exact, plots
from jaxsigma.envs.blackjack import HIT, NATURAL, STICK, Blackjack
from jaxsigma.metrics.start_value import StartValue
from jaxsigma.plots import layout, style
from jaxsigma.reproductions.book.agreement import PublishedValue, ResultsLoader
from jaxsigma.reproductions.book.reference_means import Reference

_BLACKJACK, _HANDS = Blackjack(), ("no usable ace", "usable ace")
_SOFT_13 = Blackjack.get_state(13, 2, usable_ace=True)
#: The lowest total that the book's optimal policy sticks on, by usable ace and dealer's card.
_STICK_TOTALS = np.array([[17, 13, 13, 12, 12, 12, 17, 17, 17, 17], [19, *[18] * 7, 19, 19]])
_BOOK_STICKS = np.arange(12, 22)[:, None] >= _STICK_TOTALS[:, None]


def _reshape_states(values: np.ndarray) -> np.ndarray:
    """From [..., states] to [..., usable ace, player's total, dealer's card]."""
    return values[..., :NATURAL].reshape(*values.shape[:-1], 2, 10, 10)


@functools.cache
def _compute_policy_values() -> Float[np.ndarray, " states"]:
    return np.asarray(exact.policy_values(_BLACKJACK, _BLACKJACK.target_policy()))


def _load_estimates(load_results: ResultsLoader, episode: int) -> Float[np.ndarray, "runs 2 10 10"]:
    weights = load_results("fig5_1")["monte_carlo_prediction"].weight_history
    return _reshape_states(weights.sel(episode=episode).values[:, 0])


def _load_action_values(load_results: ResultsLoader) -> Float[np.ndarray, "runs 2 2 10 10"]:
    """The second axis is the action."""
    values = load_results("fig5_2")["monte_carlo_control"]["values"].values
    return _reshape_states(values.swapaxes(1, 2))


def _find_sticks(q: Float[np.ndarray, "runs 2 2 10 10"]) -> Bool[np.ndarray, "runs 2 10 10"]:
    return q[:, STICK] > q[:, HIT]


def _load_squared_errors(
    load_results: ResultsLoader, label: str
) -> Float[np.ndarray, "runs episodes"]:
    estimates = load_results("fig5_3")[label][StartValue.name].values
    return (estimates - _compute_policy_values()[_SOFT_13]) ** 2


def _draw_table(axes: Axes, table: Float[np.ndarray, "10 10"], title: str) -> ScalarMappable:
    axes.set(title=title, xlabel="dealer's card", ylabel="player's total")
    axes.set_xticks(range(1, 11), ["A", *map(str, range(2, 11))])
    axes.grid(visible=False)
    return axes.pcolormesh(range(1, 11), range(12, 22), table, cmap="RdBu", vmin=-1, vmax=1)


def _draw_prediction(load_results: ResultsLoader) -> Figure:
    grid = np.reshape(np.array(layout.create_axes(2, 2, size=(4.2, 3.1)), object), (2, 2))
    for column, episode in zip(grid.T, (10_000, 500_000), strict=True):
        tables = _load_estimates(load_results, episode)[0]
        for axes, table, hand in zip(column[::-1], tables, _HANDS, strict=True):
            colors = _draw_table(axes, table, f"{episode:,} episodes, {hand}")
    layout.add_colorbar(grid[0, 0], colors, "estimated value", ax=grid)
    layout.get_figure(grid[0, 0]).suptitle("Figure 5.1: sticking only on 20 or 21, one run")
    return layout.get_figure(grid[0, 0])


def _draw_control(load_results: ResultsLoader) -> Figure:
    grid, q = layout.create_axes(2, size=(4.6, 4)), _load_action_values(load_results)
    totals, cards = np.mgrid[12:22, 1:11]
    for ace, axes in enumerate(grid):
        colors = _draw_table(axes, q[0, :, ace].max(0), _HANDS[ace])
        sticks, edges = _find_sticks(q)[0, ace], np.arange(0.5, 11)
        axes.plot(cards[sticks], totals[sticks], ".", color=style.BLACK, label="learned: stick")
        lowest = _STICK_TOTALS[ace] - 0.5
        axes.stairs(lowest, edges, baseline=None, color=style.BLACK, label="optimal: stick above")
    figure = layout.get_figure(grid[0])
    layout.add_colorbar(grid[0], colors, "largest action value", ax=grid)
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.suptitle("Figure 5.2: exploring starts, one run of 500,000 episodes")
    return figure


def _draw_importance_sampling(load_results: ResultsLoader) -> Figure:
    results, (axes,) = load_results("fig5_3"), layout.create_axes()
    for label, line in zip(results.labels, style.cycle_styles(), strict=False):
        errors = _load_squared_errors(load_results, label).mean(0)
        axes.plot(results.dataset.episode, errors, label=label, **line)
    axes.set(title="Figure 5.3: importance sampling", xscale="log", ylim=(-0.1, 5))
    axes.set(xlabel="episode", ylabel="mean squared error of 100 runs")
    axes.legend(frameon=False)
    return layout.get_figure(axes)


def _draw_infinite_variance(load_results: ResultsLoader) -> Figure:
    runs, (axes,) = load_results("fig5_4")["ordinary"], layout.create_axes()
    axes.set_prop_cycle(color=style.PALETTE)
    axes.plot(runs.episode, runs[StartValue.name].T, linewidth=1)
    axes.axhline(1, color=style.GRAY, linestyle="--")
    axes.set(title="Figure 5.4: ordinary importance sampling", xscale="log", ylim=(0, 3))
    axes.set(xlabel="episode (the book continues to 10⁸)", ylabel="estimate of v = 1, in ten runs")
    return layout.get_figure(axes)


def _draw_random_walk(load_results: ResultsLoader) -> Figure:
    results, (left, right) = load_results("example6_2"), layout.create_axes(2)
    history = results["TD/alpha=0.1"].weight_history.isel(run=0, output=0)
    estimates = {0: np.full(5, 0.5)} | {n: history.sel(episode=n).values for n in (1, 10, 100)}
    for (episode, values), line in zip(estimates.items(), style.cycle_styles(), strict=False):
        left.plot(values, marker="o", label=f"after episode {episode}", **line)
    left.plot(np.arange(1, 6) / 6, color=style.BLACK, label="true values")
    left.set(title="Example 6.2: one run of TD(0), α = 0.1", xlabel="state", ylabel="value")
    left.set_xticks(range(5), list("ABCDE"))
    left.legend(frameon=False, fontsize="small")
    labels = {each: each.replace("/alpha=", ", α = ") for each in results.labels if "/" in each}
    styles = [{"linestyle": "-" if label.startswith("TD") else "--"} for label in labels]
    plots.curves(results, labels, "error", scale="linear", styles=styles, axes=right)
    right.set(title="Example 6.2: TD(0) and Monte Carlo", ylim=(0, 0.25))
    return layout.get_figure(left)


def _draw_batch(load_results: ResultsLoader) -> Figure:
    (axes,), labels = layout.create_axes(), ["batch TD", "batch MC"]
    plots.curves(load_results("example6_2"), labels, "error", scale="linear", axes=axes)
    axes.set(title="Figure 6.2: batch updating", ylim=(0, 0.25))
    return layout.get_figure(axes)


FIGURES = {
    "fig5_1": _draw_prediction,
    "fig5_2": _draw_control,
    "fig5_3": _draw_importance_sampling,
    "fig5_4": _draw_infinite_variance,
    "example6_2": _draw_random_walk,
    "fig6_2": _draw_batch,
}


def _define_exact_value(figure: str, name: str, state: int | None, value: float) -> PublishedValue:
    def measure(_: ResultsLoader) -> float:
        values = _compute_policy_values()
        return float(_BLACKJACK.tables.start @ values if state is None else values[state])

    return PublishedValue(figure, f"exact value of {name}", value, 5e-6, measure)


def _define_rms_error(episode: int, ace: int, mean: float, error: float) -> PublishedValue:
    def measure(load_results: ResultsLoader) -> np.ndarray:
        errors = _load_estimates(load_results, episode) - _reshape_states(_compute_policy_values())
        return np.sqrt(np.mean(errors[:, ace] ** 2, (1, 2)))

    quantity = f"RMS error at {episode:,}, {_HANDS[ace]}"
    return Reference(100, 8).define_value("fig5_1", quantity, mean, error, measure)


def _count_exact_differences(_: ResultsLoader) -> int:
    sticks = _reshape_states(np.asarray(exact.optimal_policy(_BLACKJACK))[:, STICK] == 1)
    return int(np.sum(sticks != _BOOK_STICKS))


def _count_learned_differences(load_results: ResultsLoader) -> np.ndarray:
    return np.sum(_find_sticks(_load_action_values(load_results)) != _BOOK_STICKS, (1, 2, 3))


def _define_weighted_error(episode: int, mean: float, error: float) -> PublishedValue:
    def measure(load_results: ResultsLoader) -> np.ndarray:
        return _load_squared_errors(load_results, "weighted")[:, episode - 1]

    quantity = f"weighted: squared error at {episode:,}"
    return Reference(10_000, 100).define_value("fig5_3", quantity, mean, error, measure)


def _define_median(name: str, run_count: int, episode: int, median: float) -> PublishedValue:
    def measure(load_results: ResultsLoader) -> float:
        return float(load_results(name)["ordinary"][StartValue.name].sel(episode=episode).median())

    quantity = f"median of {run_count:,} runs at {episode:,}"
    return Reference(100_000, run_count).define_value("fig5_4", quantity, median, 0.001, measure)


def _define_walk_errors(figure: str, label: str, *means: float) -> list[PublishedValue]:
    def measure(episode: int, load_results: ResultsLoader) -> np.ndarray:
        return load_results("example6_2")[label].error.sel(episode=episode).values

    return [
        Reference(5000, 1000).define_value(
            figure, f"{label}: error at {episode}", mean, 0.0008, partial(measure, episode)
        )
        for episode, mean in zip((25, 100), means, strict=True)
    ]


PUBLISHED_VALUES = [
    _define_exact_value("fig5_1", "hard 20 against 10", Blackjack.get_state(20, 10), 0.43496),
    _define_exact_value("fig5_1", "hard 21 against an ace", Blackjack.get_state(21, 1), 0.63844),
    _define_exact_value("fig5_1", "the deal", None, -0.35011),
    _define_rms_error(10_000, 0, 0.0665, 0.0006),
    _define_rms_error(10_000, 1, 0.274, 0.003),
    _define_rms_error(500_000, 0, 0.00953, 0.00007),
    _define_rms_error(500_000, 1, 0.0358, 0.0003),
    PublishedValue(
        "fig5_2", "states where the exact policy differs from the book's", 0, 0,
        _count_exact_differences,
    ),
    Reference(50, 8).define_value(
        "fig5_2", "states where the learned policy differs", 2.6, 0.2, _count_learned_differences
    ),
    _define_exact_value("fig5_3", "soft 13 against 2", _SOFT_13, -0.27720),
    # The squares of 100 normal errors have a mean whose relative standard error is √(2/100).
    PublishedValue(
        "fig5_3", "ordinary: squared error at 10,000", 0.0010156, 0.00043,
        lambda load_results: _load_squared_errors(load_results, "ordinary")[:, -1],
    ),
    _define_weighted_error(1, 0.194, 0.004),
    _define_weighted_error(10, 0.514, 0.006),
    _define_weighted_error(100, 0.0890, 0.0012),
    _define_weighted_error(10_000, 0.000952, 0.000014),
    _define_median("fig5_4_short", 1000, 100, 0.421),
    _define_median("fig5_4_short", 1000, 10_000, 0.687),
    _define_median("fig5_4", 10, 1_000_000, 0.829),
    *_define_walk_errors("example6_2", "TD/alpha=0.05", 0.1096, 0.0351),
    *_define_walk_errors("example6_2", "TD/alpha=0.15", 0.0581, 0.0703),
    *_define_walk_errors("example6_2", "MC/alpha=0.01", 0.1827, 0.0972),
    *_define_walk_errors("example6_2", "MC/alpha=0.04", 0.1346, 0.1063),
    *_define_walk_errors("fig6_2", "batch TD", 0.0753, 0.0375),
    *_define_walk_errors("fig6_2", "batch MC", 0.1132, 0.0568),
]  # fmt: skip
