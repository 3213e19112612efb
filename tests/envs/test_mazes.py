"""The mazes of chapter 8, and gridworlds whose map changes."""

import jax
import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.envs.mazes import BlockingMaze, ChangingGridworld, DynaMaze, ShortcutMaze
from tests.helpers import rollout

pytestmark = pytest.mark.unoptimized
RIGHT = js.Fixed(table=[0, 1, 0, 0])


def count_shortest_path(gridworld):
    value = js.exact.policy_values(gridworld, js.exact.optimal_policy(gridworld, 0.5), 0.5)
    return 1 + round(-np.log2(value[gridworld.tables.start_states[0]]))


def test_the_shortest_paths_are_those_of_the_book():
    gridworlds = [DynaMaze(), *BlockingMaze().gridworlds, *ShortcutMaze().gridworlds]
    assert list(map(count_shortest_path, gridworlds)) == [14, 10, 16, 16, 10]
    assert (BlockingMaze().change_step, ShortcutMaze().change_step) == (1000, 3000)


def test_scaling_keeps_one_start_and_enlarges_the_goal():
    grid = DynaMaze(scale=2).to_gridworld().grid()
    assert np.argwhere(grid == "S").tolist() == [[4, 0]]
    assert (grid.shape, (grid == "G").sum(), (grid == "#").sum()) == ((12, 18), 4, 28)


@pytest.mark.parametrize(
    ("change_step", "expected"),
    [
        (0, [[2, 3], [2, 3], [2, 3]]),
        (2, [[0, 1, 2, 3], [2, 3], [2, 3]]),
        (4, [[0, 1, 2, 3, 4], [2, 3], [2, 3]]),
        (5, [[0, 1, 2, 3, 4], [0, 1, 2, 3], [2, 3]]),  # it moves out of the new wall in cell 1
    ],
)
def test_the_map_changes_right_after_the_given_step(change_step, expected):
    env = ChangingGridworld(map="S...G", next_map=".#SG.", change_step=change_step)
    episodes, _ = rollout(js.prepare(js.Sarsa(behavior=RIGHT), env, steps=100), 20)
    assert [[step.s for step in episode] for episode in episodes[:3]] == expected


def test_a_new_wall_blocks_and_the_change_step_is_traced():
    envs = [ChangingGridworld(map="S..G", next_map="S.#G", change_step=n) for n in (1, 2)]
    assert jax.tree.structure(envs[0].bind()) == jax.tree.structure(envs[1].bind())
    cells = []
    for env in envs:
        state = env.reset(noise := js.Noise.of(0))
        for _ in range(2):
            state = env.step(state, 1, noise).state
        cells.append(env.observe(state))
    assert cells == [1, 2]


@pytest.mark.parametrize(
    ("next_map", "message"),
    [("S.G", r"shape of map, \[1, 2\], not \[1, 3\]"), (".G", "next_map.*no start")],
)
def test_an_invalid_next_map_is_refused(next_map, message):
    with pytest.raises(js.InputError, match=message):
        ChangingGridworld(map="SG", next_map=next_map, change_step=1)


@pytest.mark.slow
def test_a_changing_maze_passes_the_conformance_check():
    js.check(BlockingMaze(change_step=100))
