"""Chapter 2: multi-armed bandits."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from jaxsigma import plots
from jaxsigma.metrics.optimal_action import OptimalAction
from jaxsigma.plots import layout, style
from jaxsigma.reproductions.book.agreement import PublishedValue, ResultsLoader
from jaxsigma.reproductions.book.reference_means import Reference

_OPTIMAL = OptimalAction.name
_REFERENCES = {"fig2_6": Reference(10_000, 1000), "exercise2_5": Reference(2000, 500)}
_EPSILONS = [f"sample averages/behavior.epsilon={epsilon}" for epsilon in (0, 0.01, 0.1)]
_GRADIENTS = [f"{use} baseline/alpha={a}" for use in ("with", "without") for a in (0.1, 0.4)]
_GRADIENT_TEXTS = [label.replace("/alpha=", ", α = ") for label in _GRADIENTS]
#: Each method's setting, and that setting's symbol.
_PARAMETERS = {
    "ε-greedy": ("behavior.epsilon", "ε"),
    "gradient bandit": ("alpha", "α"),
    "UCB": ("behavior.c", "c"),
    "optimistic greedy": ("initial_weights", "Q₁"),
}


def _draw_curves(
    name: str, title: str, metrics: list[str], labels: dict[str, str], load_results: ResultsLoader
) -> Figure:
    grid = layout.create_axes(len(metrics))
    for axes, metric in zip(grid, metrics, strict=True):
        plots.curves(load_results(name), labels, metric, smoothing=1, scale="linear", axes=axes)
        axes.set_title(title)
        if metric == _OPTIMAL:
            axes.set(ylim=(0, 1), ylabel="fraction of actions that are optimal")
    return layout.get_figure(grid[0])


def _draw_parameter_study(load_results: ResultsLoader) -> Figure:
    results, (axes,) = load_results("fig2_6"), layout.create_axes()
    for (block, (key, symbol)), line in zip(
        _PARAMETERS.items(), style.cycle_styles(), strict=False
    ):
        is_member = results.dataset.block.values == block
        x, rewards = results.numeric_settings[key][is_member], results.scores("mean_reward")
        axes.plot(x, rewards[is_member].mean(1), marker="o", label=f"{block} ({symbol})", **line)
    axes.set_xscale("log", base=2)
    axes.set(title="Figure 2.6: a parameter study", xlabel="ε, α, c or Q₁")
    axes.set_ylabel("mean reward of the first 1,000 steps")
    axes.legend(frameon=False, fontsize="small")
    return layout.get_figure(axes)


FIGURES = {
    "fig2_2": partial(
        _draw_curves, "fig2_2", "Figure 2.2: the 10-armed testbed", ["reward", _OPTIMAL],
        dict(zip(_EPSILONS, ("ε = 0", "ε = 0.01", "ε = 0.1"), strict=True)),
    ),
    "fig2_3": partial(
        _draw_curves, "fig2_2", "Figure 2.3: optimistic initial values", [_OPTIMAL],
        {"optimistic": "Q₁ = 5, ε = 0", "realistic": "Q₁ = 0, ε = 0.1"},
    ),
    "fig2_4": partial(
        _draw_curves, "fig2_2", "Figure 2.4: upper confidence bounds", ["reward"],
        {"UCB": "UCB, c = 2", _EPSILONS[2]: "ε = 0.1"},
    ),
    "fig2_5": partial(
        _draw_curves, "fig2_5", "Figure 2.5: the gradient bandit", [_OPTIMAL],
        dict(zip(_GRADIENTS, _GRADIENT_TEXTS, strict=True)),
    ),
    "fig2_6": _draw_parameter_study,
    "exercise2_5": partial(
        _draw_curves, "exercise2_5", "Exercise 2.5: drifting arms", ["reward", _OPTIMAL],
        {label: label for label in ("sample averages", "α = 0.1")},
    ),
}  # fmt: skip


def _define_means(
    figure: str, metric: str, steps: tuple[int, int], values: dict[str, tuple[float, float]]
) -> list[PublishedValue]:
    """Each label's mean of `metric` over a range of steps, with the reference's standard error."""
    name = "fig2_2" if figure in ("fig2_3", "fig2_4") else figure
    reference = _REFERENCES.get(figure, Reference(10_000, 2000))
    span = f"at step {steps[0]}" if steps[0] == steps[1] else "in steps {:,} to {:,}".format(*steps)

    def measure(label: str, load_results: ResultsLoader) -> np.ndarray:
        return load_results(name)[label][metric].sel(step=slice(*steps)).mean("step").values

    quantity = f"{metric.replace('_', ' ')} {span}"
    return [
        reference.define_value(figure, f"{label}: {quantity}", *value, partial(measure, label))
        for label, value in values.items()
    ]


_ALL, _LAST = (1, 1000), (901, 1000)
PUBLISHED_VALUES = [
    *_define_means("fig2_2", "reward", _ALL, {
        _EPSILONS[0]: (1.022, 0.006), _EPSILONS[1]: (1.202, 0.006), _EPSILONS[2]: (1.306, 0.006),
    }),
    *_define_means("fig2_2", _OPTIMAL, _LAST, {
        _EPSILONS[0]: (0.354, 0.005), _EPSILONS[1]: (0.592, 0.005), _EPSILONS[2]: (0.798, 0.003),
    }),
    *_define_means("fig2_3", "reward", _ALL, {
        "optimistic": (1.305, 0.006), "realistic": (1.249, 0.005),
    }),
    *_define_means("fig2_3", _OPTIMAL, _LAST, {
        "optimistic": (0.859, 0.003), "realistic": (0.754, 0.003),
    }),
    *_define_means("fig2_3", _OPTIMAL, (11, 11), {"optimistic": (0.433, 0.005)}),
    *_define_means("fig2_3", _OPTIMAL, (12, 12), {"optimistic": (0.246, 0.004)}),
    *_define_means("fig2_4", "reward", _ALL, {"UCB": (1.396, 0.006)}),
    *_define_means("fig2_4", _OPTIMAL, _LAST, {"UCB": (0.857, 0.002)}),
    *_define_means("fig2_4", "reward", (11, 11), {"UCB": (1.095, 0.013)}),
    *_define_means("fig2_4", "reward", (12, 12), {"UCB": (0.923, 0.013)}),
    *_define_means("fig2_5", _OPTIMAL, _LAST, {
        _GRADIENTS[0]: (0.847, 0.003), _GRADIENTS[1]: (0.735, 0.004),
        _GRADIENTS[2]: (0.489, 0.005), _GRADIENTS[3]: (0.275, 0.004),
    }),
    *_define_means("fig2_6", "reward", _ALL, {
        f"{block}/{_PARAMETERS[block][0]}={parameter:g}": (reward, 0.007)
        for block, rewards in {
            "ε-greedy": {1 / 128: 1.173, 1 / 16: 1.320, 1 / 4: 1.107},
            "gradient bandit": {1 / 32: 1.088, 1 / 4: 1.403, 2: 1.113},
            "UCB": {1 / 16: 1.418, 1 / 2: 1.479, 4: 1.169},
            "optimistic greedy": {1 / 4: 1.325, 1: 1.450, 4: 1.326},
        }.items()
        for parameter, reward in rewards.items()
    }),
    *_define_means("exercise2_5", "reward", (9001, 10_000), {
        "sample averages": (1.054, 0.014), "α = 0.1": (1.312, 0.012),
    }),
    *_define_means("exercise2_5", _OPTIMAL, (9001, 10_000), {
        "sample averages": (0.451, 0.009), "α = 0.1": (0.762, 0.004),
    }),
]  # fmt: skip
