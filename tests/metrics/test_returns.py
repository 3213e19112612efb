"""What each score means, on tasks that can be solved by hand."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxsigma as js
from tests.helpers import create_dummy_task, run

pytestmark = pytest.mark.unoptimized


class EndsTwice(js.Environment):
    """Pays −1 a step. Its episodes take 2 steps, then 3, and then never end."""

    actions, low, high = 1, (0.0,), (1.0,)

    def reset(self, noise):
        return jnp.zeros(1)

    def step(self, state, action, noise):
        # Each episode's start takes one tick of `time`.
        return js.Outcome(state, -1.0, (noise.time == 3) | (noise.time == 7))


class Falls(js.Metric):
    higher_is_better = False

    def measure(self, now):
        return now.step.reward < -50


class UndirectedFalls(js.Metric):
    measure = Falls.measure


def test_an_unfinished_episode_counts():
    row = run("sarsa", env=EndsTwice(), steps=10, runs=1).runs().iloc[0]
    assert (row.episodes, row.mean_return, row.final_return) == (2, -3.8, -5)


def test_a_stuck_run_does_not_win():
    learner = js.ActorCritic(actor_alpha=[0.01, 0.3])
    results = run(learner, env="short_corridor", features="native", steps=20_000)
    with pytest.warns(js.EdgeWarning):
        assert results.best().label.item() == "actor_critic/actor_alpha=0.01"


def test_a_task_that_cannot_end_is_scored_by_its_reward(tmp_path):
    env = js.MDP(transitions=[[[1, 0], [0, 1]], [[0, 1], [1, 0]]], rewards=[[1, 0], [2, 0]])
    policies = [js.Fixed(table=[1, 0]), js.Fixed(table=[[0, 1], [1, 0]])]
    results = run(*(js.Sarsa(behavior=each) for each in policies), env=env, steps=100, runs=2)
    assert results.main_score == "mean_reward"
    assert results.scores().tolist() == [[1, 1], [1.98, 1.98]]
    assert results.scores("final_reward").tolist() == [[1, 1], [2, 2]]
    assert np.isnan(results.scores("mean_return")).all()
    assert np.isfinite(results.curve(results.labels[1]).mean).all()
    results.report(tmp_path)


@pytest.mark.parametrize(("limit", "score"), [(None, "mean_reward"), (5, "mean_return")])
def test_episodes_end_only_if_a_goal_or_a_time_limit_can_be_reached(limit, score):
    env = js.Gridworld(map="S#G")
    assert run("sarsa", env=env, steps=20, max_episode_steps=limit, runs=1).main_score == score


def test_reward_per_step_under_a_budget_of_episodes():
    data = run("sarsa", env="cliff_walking", episodes=20, runs=3).dataset.isel(variant=0)
    returns, lengths = data.episode_return.values, data.episode_length.values
    np.testing.assert_allclose(data.mean_reward, returns.sum(1) / lengths.sum(1), 1e-6)
    expected = returns[:, -4:].sum(1) / lengths[:, -4:].sum(1)
    np.testing.assert_allclose(data.final_reward, expected, 1e-6)


def test_a_metric_declares_its_direction():
    learner = js.QLearning(behavior=js.EpsilonGreedy(epsilon=[0.01, 0.1, 0.5]))
    results = run(learner, env="cliff_walking", episodes=200, record=[Falls(), UndirectedFalls()])
    with pytest.warns(js.EdgeWarning):
        assert results.best("mean_Falls").label.item().endswith("=0.01")
    with pytest.raises(js.InputError, match="higher_is_better"):
        results.best("mean_UndirectedFalls")


def test_the_stored_optimum_respects_the_time_limit():
    env = js.Gymnasium(id="FrozenLake-v1")
    results = run("sarsa", env=env, episodes=1, runs=1, max_episode_steps=[100, 10_000])
    assert results.dataset.optimum.values == pytest.approx([0.7442, 0.8235], abs=1e-4)


@pytest.mark.cpu
def test_returns_count_past_float32():
    steps, forever = 2**24 + 1, js.MDP(transitions=[[[1]]], rewards=[[-1]])
    results = run(js.Sarsa(alpha=0), env=forever, episodes=1, max_episode_steps=steps, runs=1)
    row = results.runs().iloc[0]
    assert (row.mean_return, row.final_return, row.steps) == (-16_777_217, -16_777_217, steps)


def test_steps_add_up_past_32_bits():
    results = run(js.TD(alpha=0), env=create_dummy_task(1), gamma=0.5, steps=16, runs=4096)
    results.dataset.steps.values[:] *= 2**16  # in place, which keeps the sweep's dtype
    assert results.summary().steps.item() == results.runs().steps.sum() == 4_294_967_296


@pytest.mark.parametrize("learner", [js.Sarsa(alpha=0.5), js.NStepSarsa(alpha=0.5)])
def test_a_budget_of_steps_scores_each_step_with_its_episode(learner):
    by_steps = run(learner, env="windy_gridworld", steps=6000, runs=4).dataset.isel(variant=0)
    returns = (
        run(learner, env="windy_gridworld", episodes=400, runs=4).dataset.episode_return[0].values
    )
    for index, curve in enumerate(returns.astype(float)):
        ended = curve[np.cumsum(-curve) <= 6000]
        found = by_steps.isel(run=index)
        assert (found.episodes, found.steps) == (len(ended), 6000)
        lengths = np.append(-ended, 6000 + ended.sum()).astype(int)
        by_step = np.repeat(-lengths, lengths)
        assert found.mean_return == pytest.approx(by_step.mean())
        assert found.final_return == pytest.approx(by_step[-1200:].mean())
