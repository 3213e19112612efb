"""What a plot's axes show and say: scales, sums, smoothing and ticks."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsigma as js
from jaxsigma.plots.overview import draw_overview
from tests.synthetic_results import build_results, build_step_results, expand_grid

REWARDS = np.random.default_rng(0).random((2, 3, 1000))
ENDLESS = build_step_results(REWARDS, np.arange(1, 1001) * 500)


@pytest.mark.parametrize(
    ("score", "means", "scale", "is_logarithmic"),
    [
        ("return", [20, 500], "auto", False),
        ("return", [20, 500], "log", True),
        ("return", [-20, -500], "auto", True),
        ("return", [-20, -500], "linear", False),
        ("error", [20, 500], "auto", True),
        ("error", [20, 30], "auto", False),
    ],
)
def test_a_logarithmic_axis_says_so(score, means, scale, is_logarithmic):
    name, curve = f"mean_{score}", score.replace("return", "episode_return")
    results = build_results(expand_grid("a", alpha=[0.1, 0.2]), {name: means}, name, curve)
    for plot, arguments in ((js.plots.curves, ()), (js.plots.sensitivity, ("alpha",))):
        axes = plot(results, *arguments, scale=scale).axes[0]
        assert (axes.get_yscale() != "linear") == is_logarithmic
        assert ("log scale" in axes.get_ylabel()) == is_logarithmic


def test_a_logarithmic_setting_says_so():
    results = build_results(expand_grid("a", alpha=[0.01, 0.1, 1]), {"mean_return": [1, 2, 3]})
    assert js.plots.sensitivity(results, "alpha").axes[0].get_xlabel() == "alpha (log scale)"


@pytest.mark.parametrize(("scale", "message"), [("log", "one sign"), ("symlog", "unknown scale")])
def test_an_impossible_scale_is_refused(scale, message):
    with pytest.raises(js.InputError, match=message):
        js.plots.curves(build_results(expand_grid("ab"), {"mean_return": [-5, 5]}), scale=scale)


def test_a_task_that_never_ends_shows_its_smoothed_reward_per_step():
    assert_allclose(ENDLESS.curve("m0").mean, REWARDS[0].mean(0))
    ((name, figure),) = draw_overview(ENDLESS, [])
    (axes,) = figure.axes
    assert (name, axes.get_xlabel()) == ("curves_reward", "step (moving average of 20 points)")
    assert axes.get_ylabel().startswith("reward per step")
    assert axes.lines[0].get_ydata()[500] == pytest.approx(REWARDS[0, :, 490:510].mean())


@pytest.mark.parametrize("size", [None, (3.25, 2.2)])
def test_step_ticks_are_apart(size):
    figure = js.plots.curves(ENDLESS, size=size)
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert all(right.x0 - left.x1 > left.width / 2 for left, right in itertools.pairwise(boxes))


def test_a_legend_covers_no_line():
    results = build_step_results(REWARDS[:, :1], np.arange(1, 1001))  # no band leaves free space
    figure = js.plots.curves(results, smoothing=1)
    figure.draw_without_rendering()
    assert figure.axes[0].get_legend().get_window_extent().x0 >= figure.axes[0].bbox.x1


def test_a_cumulative_curve_weights_each_point_by_its_steps():
    rewards = np.array([[[1, 2, 4], [3, 2, 0]]], float)
    results = build_step_results(rewards, [10, 20, 25], main_score="mean_return")
    (axes,) = js.plots.curves(results, cumulative=True, single_runs=1).axes
    assert [line.get_ydata().tolist() for line in axes.lines] == [[20, 40, 50], [10, 30, 50]]
    assert axes.get_ylabel().startswith("cumulative reward")
    with pytest.raises(js.InputError, match='record and plot "reward"'):
        js.plots.curves(results, metric="episode_return", cumulative=True)


def test_a_cumulative_curve_sums_episodes():
    results = build_results(expand_grid("a"), {"mean_return": [2]})
    assert_allclose(results.curve("a", cumulative=True).mean, np.cumsum(2 - 1 / np.arange(1, 6)))


def test_exact_solutions_are_plotted_like_an_agent():
    env = js.Gridworld(map="S..\n#.G")
    values, policy = js.exact.optimal_values(env), js.exact.optimal_policy(env)
    for solution in (values, js.exact.action_values(env, values)):
        image = js.plots.plot_values(solution).axes[0].images[-1].get_array()
        assert (image[0].tolist(), image[1, 1]) == ([-3, -2, -1], -1)
    (arrows,) = js.plots.plot_policy(policy).axes[0].collections
    assert (arrows.X[0], arrows.Y[0], arrows.U[0] > 0, arrows.V[0]) == (0, 0, True, 0)
    for other in (values + 1, policy):
        with pytest.raises(js.InputError, match=r"unmodified result of js\.exact\.optimal_values"):
            js.plots.plot_values(other)
