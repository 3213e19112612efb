"""Pictures of an agent show each state's quantity at that state's position."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import jaxsigma as js
from tests.plots.helpers import get_legend_labels

pytestmark = pytest.mark.unoptimized

CORRIDOR = js.Gridworld(map=["S..", "#.G"])


@pytest.fixture(scope="module")
def car_agent():
    """Action 0 is worth 2·cos πv and action 2 is worth cos πx, in the unit square."""
    weights = [[0, 2, 0, 0], [-9, 0, 0, 0], [0, 0, 1, 0]]
    return js.Agent(js.Sarsa(initial_weights=weights), "mountain_car", js.Fourier(order=1))


def create_grid_agent():
    return js.Agent(js.Sarsa(alpha=0.5, lambda_=0.5), CORRIDOR)


def test_a_plane_has_position_across_and_velocity_up(car_agent):
    axes = js.plots.plot_values(car_agent, cost_to_go=True, resolution=2).axes[0]
    assert_allclose(axes.images[0].get_array(), -(0.5**0.5) * np.array([[2, 2], [1, -1]]), 1e-5)
    assert_allclose([axes.get_xlim(), axes.get_ylim()], [[-1.2, 0.5], [-0.07, 0.07]])
    figure = js.plots.plot_policy(car_agent, action_names=["$a$", "_b", "c"], resolution=2)
    assert_array_equal(figure.axes[0].images[0].get_array(), [[0, 0], [2, 2]])
    assert get_legend_labels(figure) == [r"\$a\$", "_b", "c"]


def test_a_surface_replaces_only_its_own_panel(car_agent):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert js.plots.plot_values(car_agent, view="surface", resolution=2, axes=right) is figure
    assert figure.axes[0] is left
    assert [axes.name for axes in figure.axes] == ["rectilinear", "3d"]
    assert figure.axes[1].get_subplotspec().colspan == range(1, 2)


def test_a_trace_decays_along_the_path_and_is_cleared_by_a_start():
    agent = create_grid_agent()
    agent.start(0, action=1)
    agent.observe(0, 1, action=2)
    agent.observe(0, 4, truncated=True)
    axes = js.plots.plot_trace(agent).axes[0]
    assert_allclose(axes.images[-1].get_array().filled(-1), [[0.5, 1, 0], [-1, 0, -1]])
    (arrows,) = axes.collections
    assert_allclose([arrows.X, arrows.U / 0.45, arrows.V / 0.45], [[0, 1], [0.5, 0], [0, 1]])
    agent.start(0)
    assert not js.plots.plot_trace(agent).axes[0].collections


def test_learning_is_animated_on_a_copy_of_the_agent(tmp_path):
    agent, (_, (axes,)) = create_grid_agent(), js.plots.create_figure(size=(3, 2))
    path = js.plots.animate_learning(agent, tmp_path / "a.gif", episodes=9, frames=3, axes=axes)
    assert agent.clock == (0, 0)
    agent.train(episodes=9)
    assert_allclose(axes.images[-1].get_array()[0], agent.values.max(1)[:3])
    with Image.open(path) as image:
        assert (image.n_frames, image.info["duration"]) == (3, 250)


def test_an_episode_is_animated_from_the_start_to_the_goal(tmp_path):
    q = js.exact.action_values(CORRIDOR, js.exact.optimal_values(CORRIDOR))
    agent = js.Agent(js.Sarsa(initial_weights=q.T), CORRIDOR)
    _, (axes,) = js.plots.create_figure(size=(3, 2))
    path = js.plots.animate_episode(agent, tmp_path / "a.gif", axes=axes)
    points = axes.lines[0].get_xydata()
    assert points[[0, -1]].tolist() == [[0, 0], [2, 1]]
    with Image.open(path) as image:
        assert image.n_frames == len(points) == 4
    assert list(tmp_path.iterdir()) == [path]


def test_unsuitable_tasks_and_options_are_refused(car_agent, tmp_path):
    plots, agent = js.plots, create_grid_agent()
    calls = {
        "which random_walk is not": lambda: plots.plot_values(js.Agent("td", "random_walk")),
        "a surface needs a continuous task": lambda: plots.plot_values(agent, view="surface"),
        "resolution: should be 2": lambda: plots.plot_values(car_agent, resolution=0),
        "keeps no eligibility trace": lambda: plots.plot_trace(car_agent),
        "should end in .gif": lambda: plots.animate_episode(agent, tmp_path / "a.png"),
        "one positive integer": lambda: plots.animate_learning(agent, tmp_path / "a.gif"),
    }
    for message, call in calls.items():
        with pytest.raises(js.InputError, match=message):
            call()
