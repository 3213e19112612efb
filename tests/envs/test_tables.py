import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsigma as js

pytestmark = pytest.mark.unoptimized

UP, RIGHT, DOWN, LEFT = range(4)
NOISE = js.Noise.of(0)


def test_wind_comes_from_the_column_being_left():
    windy = js.WindyGridworld().tables
    assert windy.step(jnp.int32(38), jnp.int32(LEFT), NOISE).state == 27
    assert windy.step(jnp.int32(66), jnp.int32(DOWN), NOISE).state == 56


def test_sampled_outcomes_follow_the_tables():
    env, runs = js.WindyGridworld(noise=0.4).tables, jnp.arange(100_000)
    state, action = jnp.int32(34), jnp.int32(RIGHT)
    successors = jax.vmap(lambda run: env.step(state, action, js.Noise.of(0, run)).state)(runs)
    expected = np.zeros(70)
    expected[[23, 24, 25, 33, 35, 43, 44, 45]] = 0.05
    expected[25] += 0.6
    assert_allclose(np.bincount(successors, minlength=70) / len(runs), expected, atol=0.005)


def test_slips_and_cliffs():
    env = js.Gridworld(map="...\n.S.\n.CG", slip=0.2).tables
    outcomes = dict(
        zip(
            env.successor[4, RIGHT],
            zip(env.probability[4, RIGHT], env.reward[4, RIGHT], strict=True),
            strict=True,
        )
    )
    assert outcomes == {5: (0.8, -1), 1: (0.1, -1), 4: (0.1, -100)}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"transitions": [[[1, 0]], [[0.5, 0.575]]]}, "state 1, action 0 sum to 1.075"),
        ({"transitions": [[[1.5, -0.5]], [[0, 1]]]}, "state 0, action 0 include a negative"),
        ({"transitions": [[[np.nan, 1]], [[0, 1]]]}, "finite"),
        ({"transitions": [[[1, 0]], [[1]]]}, "rows of equal length"),
        ({"transitions": [[1, 0], [0, 1]]}, r"\[states, actions, states\]"),
        ({"rewards": [0, 0, 0]}, "rewards must be"),
        ({"start": 2}, "start state is 2"),
        ({"start": [0.5, 0.6]}, "sum to 1.1"),
        ({"terminal": [7]}, "terminal must list"),
    ],
)
def test_invalid_tables_are_refused(settings, message):
    valid = {"transitions": [[[1, 0]], [[0, 1]]], "rewards": [[0], [0]]}
    with pytest.raises(js.InputError, match=message):
        js.prepare("sarsa", js.MDP(**valid | settings), steps=1)
