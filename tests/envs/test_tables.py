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


def create_gambler(**changes):
    capital, stake = np.arange(5)[:, None, None], np.arange(1, 3)[:, None]
    successor = capital + stake * np.array([1, -1])
    arrays = {
        "successor": successor,
        "probability": [0.4, 0.6],
        "reward": successor == 4,
        "terminal": np.isin(successor, [0, 4]),
        "available": (stake <= np.minimum(capital, 4 - capital))[..., 0],
        "start": 1,
    }
    return js.tabulate(**arrays | changes)


def test_a_state_that_only_terminal_outcomes_enter_needs_no_action():
    gambler = create_gambler()
    probability = gambler.probability * gambler.available[..., None]
    probability[[0, 4]] = 0
    arrays = {name: getattr(gambler, name) for name in ("successor", "reward", "terminal")}
    by_zeros = create_gambler(**arrays, probability=probability, available=None)
    for task in (gambler, by_zeros):
        np.testing.assert_allclose(js.exact.optimal_values(task), [0, 0.16, 0.4, 0.64, 0])


@pytest.mark.parametrize("changes", [{"start": 0}, {"terminal": False}])
def test_a_state_in_which_the_agent_must_act_needs_an_action(changes):
    with pytest.raises(js.InputError, match="state 0 has no available action"):
        create_gambler(**changes)
