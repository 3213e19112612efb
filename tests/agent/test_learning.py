"""An agent learns from logs, and by acting in its task."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxsigma as js
from jaxsigma.agent.agent import MAX_XLA_ROW_COUNT
from tests.helpers import mark_slow, run

pytestmark = pytest.mark.unoptimized

#: Three states and two actions. Logs do not use its dynamics.
TASK = js.MDP(transitions=np.full((3, 2, 3), 1 / 3), rewards=np.zeros((3, 2)))
LOG = {
    "observations": [0, 1],
    "actions": [0, 1],
    "rewards": [1.0, 2.0],
    "next_observations": [1, 2],
}


def test_logged_probabilities_weight_td_lambda():
    learner = js.TD(alpha=0.1, lambda_=0.5, target=js.Fixed(table=[0.8, 0.2]), behavior="uniform")
    agent = js.Agent(learner.replace(initial_weights=[0, 1, 4]), TASK, gamma=0.5)
    decisions = agent.learn_transitions(**LOG, probabilities=[0.4, 0.8])
    # ρ = 2, then 1/4. The last row is truncated, so δ = 1 + 0.5·1 − 0, then 2 + 0.5·4 − 1.
    assert_allclose(decisions.td_error, [1.5, 3])
    # z = (2, 0, 0), then (0.25·2, 1, 0)/4.
    assert_allclose(agent.trace, [[0.125, 0.25, 0]])
    assert_allclose(agent.weights, [[0.3 + 0.3 * 0.125, 1 + 0.3 * 0.25, 4]], rtol=1e-6)


def test_the_next_rows_probability_weights_a_sampled_backup():
    learner = js.QSigma(
        backup="importance_sampled",
        sigma=0.5,
        alpha=1,
        target=js.Fixed(table=[0.8, 0.2]),
        initial_weights=[[0, 10, 7], [0, 20, 7]],
    )
    agent = js.Agent(learner, TASK, gamma=0.5)
    agent.learn_transitions(**LOG, probabilities=[0.9, 0.1], terminals=[False, True])
    # 1 + 0.5·(0.5·(0.2/0.1)·20 + 0.5·(0.8·10 + 0.2·20)), and then a terminal transition.
    assert_allclose(agent.values, [[14, 0], [10, 2], [7, 7]], rtol=1e-6)


def test_a_busy_learner_finishes_each_episode_before_the_next():
    agent = js.Agent(js.NStepSarsa(n=4, alpha=1), TASK, gamma=0.5)
    log = {name: [*column, column[1]] for name, column in LOG.items()} | {"rewards": [1, 2, 8]}
    decisions = agent.learn_transitions(**log, terminals=[False, True, True])
    assert_allclose(agent.values, [[2, 0], [0, 8], [0, 0]])
    assert_allclose(decisions.td_error, [1, 2, 6])
    assert agent.clock == (2, 3)


@pytest.mark.parametrize(
    "learner",
    [
        js.QSigma(backup="importance_sampled", sigma="random", lambda_=0.7, alpha_decay=0.9),
        *mark_slow(js.NStepQSigma(n=3), js.Sarsa(network="mlp", normalize_observations=True)),
    ],
)
def test_a_log_equals_its_transitions_one_at_a_time(learner):
    rng, count = np.random.default_rng(0), 30
    starts, ends = rng.uniform([-1.2, -0.07], [0.5, 0.07], (2, count, 2))
    actions, rewards = rng.integers(3, size=count), rng.normal(size=count)
    probabilities, (terminals, truncations) = (
        rng.uniform(0.3, 1, count),
        rng.random((2, count)) < 0.15,
    )
    truncations[-1] = True
    is_last = terminals | truncations
    starts[1:] = np.where(is_last[:-1, None], starts[1:], ends[:-1])

    batched, single = (js.Agent(learner, "mountain_car", "fourier", gamma=0.9) for _ in range(2))
    flags = {"terminals": terminals, "truncations": truncations}
    decisions = batched.learn_transitions(
        starts, actions, rewards, ends, probabilities=probabilities, **flags
    )
    errors = []
    for t in range(count):
        if is_last[t - 1]:
            single.start(starts[t], actions[t], probability=probabilities[t])
        if is_last[t]:
            options = {"terminal": terminals[t], "truncated": truncations[t]}
        else:
            options = {"action": actions[t + 1], "probability": probabilities[t + 1]}
        errors.append(single.observe(rewards[t], ends[t], **options).td_error)
    assert_allclose(decisions.td_error, errors, rtol=1e-4, atol=1e-6)
    assert_allclose(batched.weights, single.weights, rtol=1e-4, atol=1e-6)
    assert batched.clock == single.clock == (is_last.sum(), count)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observations": []}, r"observations: should have shape \[rows ≥ 1\], not \[0\]"),
        ({"observations": [0, 3]}, r"states are 0 to 2, but observations\[1\] = 3"),
        ({"observations": [0, 2]}, r"observations\[1\] = 2 differs from next_observations\[0\]"),
        ({"actions": [0.5, 1]}, r"actions are 0 to 1, but actions\[0\] = 0.5"),
        ({"actions": ["up", "up"]}, "actions: should hold numbers"),
        ({"rewards": [1.0]}, r"rewards: should have shape \[2\], not \[1\]"),
        ({"rewards": [0, np.nan]}, r"finite, but rewards\[1\] = nan"),
        ({"rewards": [0, [1, 2]]}, "rewards: should be an array"),
        ({"terminals": [0, 2]}, r"true or false, but terminals\[1\] = 2"),
        ({"probabilities": [0.5, 0]}, r"\(0, 1\], but probabilities\[1\] = 0"),
    ],
)
def test_an_invalid_log_is_refused_before_any_learning(changes, message):
    agent = js.Agent(js.NStepSarsa(), TASK)
    with pytest.raises(js.InputError, match=message):
        agent.learn_transitions(**LOG | changes)
    assert agent.clock == (0, 0)


def test_a_log_that_diverges_warns():
    agent = js.Agent(js.NStepSarsa(n=4), TASK)
    with pytest.warns(js.DivergenceWarning, match=r"td_error\[1\] = 1e\+20"):
        agent.learn_transitions(**LOG | {"rewards": [0, 1e20]})


def test_a_long_log_of_episodes_reproduces_the_updates_of_n_step_td():
    env, alpha = js.RandomWalk(states=5), 0.1
    log = js.Agent("td", env).run_episodes(400, greedy=False)
    assert len(log) > 3 * MAX_XLA_ROW_COUNT
    expected = np.zeros(5)
    for _, episode in log.groupby("episode"):
        states, rewards = episode.observation.to_numpy(), episode.reward.to_numpy()
        for t, state in enumerate(states):
            target = rewards[t : t + 3].sum() + expected[states[t + 3 : t + 4]].sum()
            expected[state] += alpha * (target - expected[state])
    agent = js.Agent(js.NStepTD(n=3, alpha=alpha), env)
    columns = log.observation, log.action, log.reward, log.next_observation
    decisions = agent.learn_transitions(*columns, terminals=log.terminal)
    assert_allclose(agent.values[:, 0], expected, atol=1e-5)
    assert_array_equal(decisions.action[:-1][~log.terminal[:-1]], log.action[log.step > 0])


def test_training_in_parts_equals_the_sweeps_run():
    learner = js.NStepSarsa(n=3, alpha=0.5)
    results = run(learner, env="cliff_walking", episodes=4, runs=1, seed=3, record=["values"])
    agent = js.Agent(learner, "cliff_walking", seed=3)
    agent.train(steps=7)
    assert agent.clock == (0, 7)
    agent.train(episodes=4)
    assert agent.clock == (4, results.dataset.steps.item())
    assert_allclose(agent.values, results.dataset["values"][0, 0], rtol=1e-5)


def test_an_unfinished_episode_from_start_blocks_other_learning():
    agent = js.Agent(js.NStepSarsa(), TASK)
    agent.start(0)
    for call in (lambda: agent.train(steps=1), lambda: agent.learn_transitions(**LOG)):
        with pytest.raises(js.InputError, match="end the episode first"):
            call()
    assert_array_equal(agent.clock, (0, 0))


def test_a_learner_that_stays_busy_is_refused():
    class AlwaysBusy(js.TD):
        def busy(self, state):
            return True

    with pytest.raises(js.InputError, match="AlwaysBusy stayed busy"):
        js.Agent(AlwaysBusy(), TASK).learn_transitions(**LOG)
