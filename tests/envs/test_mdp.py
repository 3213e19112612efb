"""Finite tasks from arrays, and their optimum under a time limit."""

import json

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import jaxsigma as js
from jaxsigma import exact

# The forest example of Chadès et al. (2014), [action, state, state]: wait (0) or cut (1).
FOREST = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
FOREST_REWARDS = np.array([[0, 0], [0, 1], [4, 2]])
CHAIN = np.eye(5)[[1, 2, 3, 4, 4], None]


def parse_task(env):
    """The task after parsing, and a round trip through the JSON that results store."""
    experiment = js.Experiment(env=env, learners=["sarsa"], steps=1)
    rebuilt = js.Experiment(**json.loads(json.dumps(experiment.as_data())))
    (variant,) = rebuilt.variants
    assert variant.compute_key(rebuilt) == experiment.variants[0].compute_key(experiment)
    return variant.task.env


@pytest.mark.parametrize(
    "convert",
    [
        np.array,
        lambda array: [sparse.csr_matrix(matrix) for matrix in array],
        lambda array: np.array([sparse.csc_array(matrix) for matrix in array], object),
        sparse.coo_array,
    ],
)
def test_action_major_arrays(convert):
    by_successor = np.broadcast_to(FOREST_REWARDS.T[..., None], FOREST.shape)
    for rewards in (FOREST_REWARDS, convert(by_successor)):
        task = js.MDP(transitions=convert(FOREST), rewards=rewards, layout="action_state_state")
        for each in (task, parse_task(task)):
            # Always waiting is optimal: v = r + 0.9·P[0]·v.
            assert_allclose(exact.optimal_values(each, 0.9), [26.244, 29.484, 33.484])
    with pytest.raises(js.InputError, match='set layout = "action_state_state"'):
        parse_task(js.MDP(transitions=convert(FOREST), rewards=FOREST_REWARDS)).bind()


@pytest.mark.parametrize("action_count", [2, 4])
def test_rewards_in_each_shape(action_count):
    rng = np.random.default_rng(0)
    transitions = rng.dirichlet(np.ones(4), (action_count, 4))
    for shape, subscripts in [((4,), "s"), ((4, action_count), "sa"), (transitions.shape, "ast")]:
        rewards = rng.normal(size=shape)
        task = js.MDP(transitions=transitions, rewards=rewards, layout="action_state_state")
        expected = np.einsum(f"ast,{subscripts}->sa", transitions, rewards)
        assert_allclose(exact.action_values(task, np.zeros(4)), expected)


def test_a_large_sparse_task_is_never_made_dense():
    count = 100_000
    forward = sparse.eye_array(count, k=1, format="csr")
    task = js.MDP(
        transitions=[forward, sparse.eye_array(count)],
        rewards=-1,
        terminal=[count - 1],
        layout="action_state_state",
    )
    assert exact.policy_values(task, [1, 0])[0] == pytest.approx(1 - count)


@pytest.mark.parametrize("terminal", [[False] * 4 + [True], np.arange(5) == 4, [4], 4, {4}])
def test_terminal_states_as_a_list_or_a_mask(terminal):
    task = js.MDP(transitions=CHAIN, rewards=[-1] * 5, terminal=terminal)
    assert exact.optimal_return(task) == exact.optimal_return(parse_task(task)) == -4


@pytest.mark.parametrize("unused_reward", [100, -np.inf, np.nan])
def test_a_row_of_zeros_is_an_unavailable_action(unused_reward):
    transitions = np.concatenate([CHAIN, CHAIN], 1)
    transitions[1, 0] = transitions[4] = 0
    rewards = np.tile([-1.0, -2.0], (5, 1))
    rewards[1, 0] = unused_reward
    task = js.MDP(transitions=transitions, rewards=rewards, terminal=[4])
    assert task.tables.uniform_policy()[:2].tolist() == [[0.5, 0.5], [0, 1]]
    assert exact.optimal_return(task) == exact.optimal_return(task, max_episode_steps=9) == -5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"terminal": [0, 0, 0, 0, 1]}, "may be states or a mask"),
        ({"terminal": [0, 4]}, "would start in a terminal state, 0"),
        ({"terminal": [False, True]}, "mask needs 5 entries"),
        ({"transitions": np.eye(5, k=1)[:, None]}, "state 4 has no available action"),
        ({"rewards": [0, np.inf, 0, 0, 0]}, "reward of state 1, action 0 should be finite"),
        ({"layout": "action_state_state"}, 'set layout = "state_action_state"'),
        ({"transitions": [sparse.eye_array(2)] * 2}, "fit either layout"),
        ({"transitions": [sparse.eye_array(2), sparse.eye_array(3)]}, "differ in shape"),
    ],
)
def test_ambiguous_or_invalid_arrays_are_refused(settings, message):
    with pytest.raises(js.InputError, match=message):
        js.prepare("sarsa", js.MDP(**{"transitions": CHAIN, "rewards": -1} | settings), steps=1)


def test_tabulated_arrays_are_a_task():
    successor = np.array([1, 2, 2])[:, None, None]
    tables = js.tabulate(successor=successor, reward=-1, terminal=successor == 2, start=0)
    assert exact.optimal_return(parse_task(tables)) == -2
    agent = js.Agent(js.TD(alpha=0.5), tables)
    agent.start(0)
    assert agent.observe(reward=-1, observation=1).td_error == -1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"successor": [[0, 1], [1, 0]]}, r"must broadcast to \[states, actions, outcomes\]"),
        ({"reward": np.zeros((3, 1, 1))}, "their shapes are"),
        ({"successor": np.full((2, 1, 1), 0.5)}, "leads outside the 2 states, to 0.5"),
        ({"reward_sd": [1, 2, 3]}, "reward_sd must broadcast"),
        ({"coordinates": [[0, 0]]}, "coordinates must be"),
    ],
)
def test_invalid_arguments_of_tabulate_are_refused(arguments, message):
    with pytest.raises(js.InputError, match=message):
        js.tabulate(**{"successor": np.zeros((2, 1, 1)), "start": 0} | arguments)


@given(st.integers(0, 10**6), st.sampled_from([1, 7, 60, 1500]), st.sampled_from([0.9, 1.0]))
def test_the_optimum_under_a_time_limit_matches_backward_induction(seed, step_count, gamma):
    """Mostly deterministic tasks, which have cycles and several recurrent classes."""
    rng = np.random.default_rng(seed)
    transitions = np.eye(8)[rng.integers(8, size=(8, 2))]
    transitions[0, 0] = rng.dirichlet(np.ones(8))
    rewards = rng.integers(-3, 2, (8, 2)) - 100 * transitions[..., 7]
    values = np.zeros(8)
    for _ in range(step_count):
        values[:7] = (rewards + gamma * transitions @ values).max(1)[:7]
    task = js.MDP(transitions=transitions, rewards=rewards, terminal=[7])
    assert exact.optimal_return(task, gamma, step_count) == pytest.approx(values[0], abs=1e-8)


@pytest.mark.parametrize(
    ("task", "step_count", "optimum"),
    [
        (js.WindyGridworld(), 10, -10),
        (js.WindyGridworld(), 10**9, -15),
        (js.Gridworld(map="S#G"), 10**9, -(10**9)),
        (js.Gridworld(map="SG", rewards={"G": -(10**6)}), 10**3, -(10**3)),
        (js.Gridworld(map="SG", rewards={"G": -(10**6)}), 10**9, -(10**6)),
        (
            js.MDP(transitions=np.roll(np.eye(7), 1, 1)[:, None], rewards=np.eye(7)[0]),
            10**9,
            142857143,
        ),
        (js.Gymnasium(id="FrozenLake-v1"), 10**9, 14 / 17),
    ],
)
def test_the_optimum_under_a_long_time_limit(task, step_count, optimum):
    actual = exact.optimal_return(task, max_episode_steps=step_count)
    assert actual == pytest.approx(optimum, rel=1e-10)
