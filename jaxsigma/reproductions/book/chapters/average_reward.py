"""The average reward: Figure 10.5, and reward centering (Naik et al. 2024)."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from jaxsigma.envs.access_control import PRIORITIES
from jaxsigma.plots import layout, style
from jaxsigma.reproductions.book.agreement import PublishedValue, ResultsLoader
from jaxsigma.reproductions.book.reference_means import Reference

CENTERING_LABELS = ("uncentered", "centered", "centered, unbiased")


def _get_access_values(load_results: ResultsLoader) -> np.ndarray:
    """The final Q, as [runs, free servers, priorities, actions]."""
    values = load_results("fig10_5")["differential_sarsa"]["values"].values.copy()
    values[:, : len(PRIORITIES), 1] = -np.inf  # no server is free
    return values.reshape(len(values), -1, len(PRIORITIES), 2)


def _draw_access_control(load_results: ResultsLoader) -> Figure:
    q, (policy_axes, value_axes) = (
        _get_access_values(load_results),
        layout.create_axes(2, size=(5.4, 4)),
    )
    accepts = q.argmax(-1).mean(0)[1:].T
    image = policy_axes.imshow(
        accepts, cmap="Blues", clim=(0, 1), extent=(0.5, 10.5, 3.5, -0.5), aspect="auto"
    )
    layout.add_colorbar(
        policy_axes, image, f"fraction of {len(q)} runs that accept", ax=policy_axes
    )
    policy_axes.set_yticks(range(len(PRIORITIES)), map(str, PRIORITIES))
    policy_axes.set(title="Figure 10.5: greedy policy", xlabel="free servers", ylabel="priority")
    policy_axes.grid(False)
    for priority, values, color in zip(
        PRIORITIES, q.max(-1).mean(0).T, style.PALETTE, strict=False
    ):
        value_axes.plot(values, color=color, label=f"priority {priority}")
    value_axes.set(title="Differential value of the best action", xlabel="free servers")
    value_axes.set_ylabel(f"mean of {len(q)} runs")
    value_axes.legend(frameon=False)
    return layout.get_figure(value_axes)


def _format_centering_label(block: str, gamma: float, offset: int) -> str:
    return f"{block}/env.reward_offset={offset}/gamma={gamma}"


def _draw_centering(load_results: ResultsLoader) -> Figure:
    results, grid = load_results("reward_centering"), layout.create_axes(3, size=(3.8, 3.8))
    for axes, gamma in zip(grid, (0.9, 0.99, 0.999), strict=True):
        for block, color in zip(CENTERING_LABELS, style.PALETTE, strict=False):
            for offset, dashes in ((0, "-"), (8, ":")):
                reward = results[_format_centering_label(block, gamma, offset)].reward.mean("run")
                label = block + f", rewards + {offset}" * bool(offset)
                axes.plot(reward.step, reward - offset, dashes, color=color, label=label)
        axes.set(title=f"Q-learning on access control, γ = {gamma}", xlabel="step", ylim=(1.4, 2.7))
    grid[0].set_ylabel("reward per step, less the offset")
    grid[0].legend(frameon=False, fontsize="small", loc="lower right")
    return layout.get_figure(grid[0])


FIGURES: dict[str, Callable[[ResultsLoader], Figure]] = {
    "fig10_5": _draw_access_control,
    "reward_centering": _draw_centering,
}


def _measure_best_value(priority_index: int, load_results: ResultsLoader) -> np.ndarray:
    return _get_access_values(load_results)[:, 5, priority_index].max(-1)


def _define_rewards(block: str, *estimates: tuple[float, float]) -> list[PublishedValue]:
    def measure(gamma: float, offset: int, load_results: ResultsLoader) -> np.ndarray:
        label = _format_centering_label(block, gamma, offset)
        return load_results("reward_centering")[label].mean_reward.values - offset

    tasks = (0.9, 0), (0.99, 0), (0.999, 0), (0.9, 8)
    return [
        Reference(200, 48).define_value(
            "reward_centering",
            f"{block}, γ = {gamma}, offset {offset}: mean reward less the offset",
            *estimate,
            partial(measure, gamma, offset),
        )
        for (gamma, offset), estimate in zip(tasks, estimates, strict=True)
    ]


_ACCESS = Reference(100, 32)
PUBLISHED_VALUES = [
    _ACCESS.define_value(
        "fig10_5",
        "mean reward",
        2.6341,
        0.0002,
        lambda load: load("fig10_5")["differential_sarsa"].mean_reward.values,
    ),
    _ACCESS.define_value(
        "fig10_5",
        "R̄ in the last 2,000 steps, which is 2.31 at the end of the book's one run",
        2.65,
        0.02,
        lambda load: load("fig10_5")["differential_sarsa"].average_reward.isel(step=-1).values,
    ),
    *(
        _ACCESS.define_value(
            "fig10_5",
            f"best value of priority {PRIORITIES[index]} with 5 free servers",
            value,
            0.03,
            partial(_measure_best_value, index),
        )
        for index, value in enumerate((1.96, 2.58, 4.55, 8.51))
    ),
    *_define_rewards("uncentered", (2.478, 0.002), (2.278, 0.007), (2.185, 0.01), (2.28, 0.008)),
    *_define_rewards("centered", *((value, 0.001) for value in (2.536, 2.578, 2.582, 2.523))),
    *_define_rewards(
        "centered, unbiased", *((value, 0.001) for value in (2.538, 2.582, 2.583, 2.537))
    ),
]
