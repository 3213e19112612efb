"""Logs in the layouts of Gymnasium, Minari and D4RL give the values of the plain layout."""

import copy

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxsigma as js

pytestmark = pytest.mark.unoptimized

#: Two episodes: one terminates, and one is truncated.
STATES = np.array([[0.1, 0.0], [0.2, 0.01], [0.5, 0.02], [-0.5, 0.0], [-0.4, 0.03], [-0.3, 0.04]])
LOG = {
    "observations": STATES[[0, 1, 3, 4]],
    "actions": np.array([2, 1, 0, 2]),
    "rewards": np.array([1.0, 2, 3, 4]),
    "next_observations": STATES[[1, 2, 4, 5]],
    "terminals": np.array([0, 1, 0, 0]),
    "truncations": np.array([0, 0, 0, 1]),
}


@pytest.fixture(scope="module")
def learn():
    agent = js.Agent(js.QLearning(alpha=0.1), "mountain_car", js.Fourier(order=1), gamma=0.9)

    def learn(**changes):
        fresh = copy.copy(agent)
        return fresh.learn_transitions(**LOG | changes).td_error, fresh.weights

    return learn


@pytest.mark.parametrize(
    "changes",
    [
        {name: LOG[name][:, None] for name in ("actions", "rewards", "terminals", "truncations")},
        {"next_observations": np.where(LOG["terminals"][:, None], np.nan, STATES[[1, 2, 4, 5]])},
        {"observations": STATES, "next_observations": None},
    ],
    ids=["columns", "terminal NaN", "Minari"],
)
def test_another_layout_gives_the_same_updates(learn, changes):
    for actual, expected in zip(learn(**changes), learn(), strict=True):
        assert_array_equal(actual, expected)


def test_d4rls_time_outs_have_no_next_state(learn):
    errors, weights = learn(next_observations=None)
    expected = learn(**{name: column[:3] for name, column in LOG.items()})
    assert_array_equal(errors, [*expected[0], np.nan])
    assert_array_equal(weights, expected[1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"next_observations": np.full((4, 2), np.nan)}, r"next_observations\[0, 0\] = nan"),
        ({"observations": STATES[:5], "next_observations": None}, "one more for each of the 2"),
        ({"next_observations": None, "truncations": True, "terminals": False}, "no transition"),
        ({"autoreset": True}, "row 2 follows an episode's end, but is no reset"),
        ({"autoreset": "False"}, "should be True, False or None"),
    ],
)
def test_an_ambiguous_layout_is_refused(learn, changes, message):
    with pytest.raises(js.InputError, match=message):
        learn(**changes)


def test_a_vector_environments_reset_rows_are_refused_or_omitted():
    settings = {"desc": ["SFFG"], "is_slippery": False, "max_episode_steps": 4}
    envs, rng, rows = gymnasium.make_vec("FrozenLake-v1", **settings), np.random.default_rng(0), []
    observation, _ = envs.reset(seed=0)
    for action in rng.choice(4, (3000, 1), p=[0.1, 0.1, 0.7, 0.1]):
        next_observation, reward, terminal, truncated, _ = envs.step(action)
        rows.append((observation, action, reward, next_observation, terminal, truncated))
        observation = next_observation
    *columns, terminals, truncations = map(np.array, zip(*rows, strict=True))
    flags = {"terminals": terminals, "truncations": truncations}
    agent = js.Agent(
        js.QLearning(alpha=0.5), gymnasium.make("FrozenLake-v1", **settings), gamma=0.9
    )
    with pytest.raises(js.InputError, match="pass autoreset=True"):
        agent.learn_transitions(*columns, **flags)
    agent.learn_transitions(*columns, **flags, autoreset=True)
    assert_allclose(agent.values.max(1), [0.81, 0.9, 1, 0], atol=1e-6)


@pytest.mark.parametrize("flags", [{"terminal": "False"}, {"truncated": "no"}, {"terminal": 2}])
def test_a_flag_must_be_true_or_false(flags):
    agent = js.Agent("sarsa", "cliff_walking")
    agent.start(36)
    with pytest.raises(js.InputError, match=next(iter(flags))):
        agent.observe(-1, 24, **flags)


def test_a_log_of_another_policy_needs_its_probabilities():
    agent = js.Agent(js.TD(target=js.Fixed(table=[0.1, 0.9])), js.RandomWalk(states=5))
    log = np.zeros(400), np.arange(400) % 2, np.zeros(400), np.ones(400)
    with pytest.raises(js.InputError, match=r"action 0 200 times, but .* about 40 times"):
        agent.learn_transitions(*log, truncations=True)
