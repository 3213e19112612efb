"""Updates small enough to do by hand, each where an implementation can easily go wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsigma as js
from tests.helpers import create_dummy_task, run

pytestmark = pytest.mark.unoptimized

ONE_STEP = [
    js.QSigma(),
    js.QSigma(sigma=0),
    js.Sarsa(),
    js.ExpectedSarsa(),
    js.QLearning(),
    js.ActorCritic(),
    js.TrueOnlineSarsa(),
    js.NStepQSigma(),
    js.NStepQSigma(form="control_variates"),
    js.NStepSarsa(),
    js.NStepExpectedSarsa(),
    js.TD(),
    js.EmphaticTD(),
    js.TDC(),
    js.TDRC(),
    js.NStepTD(),
    js.TrueOnlineTD(),
    js.LambdaReturn(lambda_=0.5),
    js.LambdaReturn(lambda_=1.0),
]
TRACED = [
    js.QSigma(),
    js.Sarsa(),
    js.Sarsa(trace="replacing"),
    js.QLearning(),
    js.Retrace(),
    js.ActorCritic(),
    js.TrueOnlineSarsa(),
    js.TD(),
    js.TDC(),
    js.TrueOnlineTD(),
    js.LambdaReturn(),
]


def name(learner):
    return learner.name


@pytest.mark.parametrize("learner", ONE_STEP, ids=name)
def test_a_time_out_bootstraps_from_the_last_state(learner):
    """With V(start) = 2 and V(last) = 10, the target is never 1 + 0.9·2."""
    for ending, target in (("truncated", 10), ("terminal", 1)):
        agent = js.Agent(
            learner.replace(alpha=1, initial_weights=[2, 10]), create_dummy_task(2), gamma=0.9
        )
        agent.start(0)
        agent.observe(1, 1, **{ending: True})
        assert_allclose(agent.values[0], target, rtol=1e-6)


def test_the_loop_keeps_the_last_state_of_a_cut_episode():
    onward = js.MDP(transitions=[[[0, 1]], [[0, 1]]], rewards=[[1], [1]])
    learner = js.Sarsa(alpha=1, initial_weights=[2, 10])
    settings = {"episodes": 1, "max_episode_steps": 1, "gamma": 0.9, "record": ["values"]}
    results = run(learner, env=onward, runs=1, **settings).dataset
    assert_allclose(results["values"].squeeze(), [10, 10])
    assert (results.episodes.item(), results.truncated.item()) == (1, 1)


@pytest.mark.parametrize("learner", TRACED, ids=name)
def test_traces_do_not_cross_episodes(learner):
    agent = js.Agent(learner.replace(alpha=0.1, lambda_=0.8), create_dummy_task(3), gamma=0.9)
    agent.start(0)
    agent.observe(0, 1, truncated=True)
    agent.start(2)
    agent.observe(1, 2, terminal=True)
    assert_allclose(agent.weights[0], [0, 0, 0.1], atol=1e-7)


@pytest.mark.parametrize(
    "learner",
    [
        *(each.replace(lambda_=1) for each in TRACED),
        js.NStepSarsa(n=3),
        js.NStepQSigma(n=5),
        js.NStepTD(n=3),
    ],
    ids=name,
)
def test_the_last_reward_reaches_every_state(learner):
    agent = js.Agent(learner.replace(alpha=0.1), create_dummy_task(3), gamma=0.9)
    agent.start(0)
    agent.observe(0, 1)
    agent.observe(0, 2)
    agent.observe(1, 2, terminal=True)
    assert_allclose(agent.weights[0], [0.081, 0.09, 0.1], rtol=1e-5)


def test_watkins_cuts_the_trace_at_an_exploratory_action():
    learner = js.QLearning(alpha=0.1, lambda_=1, initial_weights=[[0, 1], [0, 0]])
    agent = js.Agent(learner, create_dummy_task(2, 2))
    agent.start(0, action=0)
    agent.observe(0, 1, action=1)
    agent.observe(1, 1, terminal=True)
    assert_allclose(agent.values, [[0.1, 0], [1, 0.1]], rtol=1e-6)


def test_each_step_has_its_own_ratio():
    policies = {
        "target": js.Fixed(table=[2 / 3, 1 / 3]),
        "behavior": js.Fixed(table=[1 / 3, 2 / 3]),
    }
    agent = js.Agent(
        js.TD(alpha=0.1, lambda_=1, **policies), create_dummy_task(2, 2), gamma=1 - 1e-9
    )
    agent.start(0, action=0)
    agent.observe(0, 1, action=1)
    agent.observe(1, 1, terminal=True)
    assert_allclose(agent.weights[0], [0.1, 0.05], rtol=1e-6)


def test_the_follow_on_trace():
    learner = js.EmphaticTD(target=js.Fixed(table=[1, 0]), behavior="uniform")
    agent = js.Agent(learner, create_dummy_task(1, 2), gamma=0.9)
    agent.start(0, action=0)
    follow_ons = [float(agent.state.follow_on)]
    for action in (1, 0):
        agent.observe(0, 0, action)
        follow_ons.append(float(agent.state.follow_on))
    assert_allclose(follow_ons, [1, 2.8, 1], rtol=1e-6)


def test_the_sign_of_the_gradient_correction():
    agent = js.Agent(js.TDC(alpha=0.1, beta=0.1), create_dummy_task(2), gamma=0.9)
    agent.start(0)
    agent.state = agent.state._replace(h=np.float32([[1], [0]]))
    agent.observe(1, 1)
    assert_allclose(agent.weights[0], [0.1, -0.09], rtol=1e-6)
    assert_allclose(agent.state.h[:, 0], [1, 0])


def test_lambda_returns_are_not_off_by_one():
    agent = js.Agent(
        js.LambdaReturn(alpha=1, lambda_=0.5, initial_weights=[0, 1, 2, 4]), create_dummy_task(4)
    )
    agent.start(0)
    agent.observe(0, 1)
    agent.observe(0, 2)
    agent.observe(0, 3, truncated=True)
    assert_allclose(agent.weights[0, :3], [2, 3, 4], rtol=1e-6)


def test_w_to_2w():
    agent = js.Agent(js.TD(alpha=0.1, initial_weights=10), "w_to_2w", "native")
    for delta, weight in ((8, 10.8), (8.64, 11.664)):
        agent.start(0)
        assert agent.observe(0, 1, truncated=True).td_error == pytest.approx(delta, rel=1e-6)
        assert agent.weights.item() == pytest.approx(weight, rel=1e-6)


@pytest.mark.parametrize(("timing", "action"), [("before", 0), ("after", 1)])
def test_the_next_action_can_come_from_the_updated_weights(timing, action):
    learner = js.QLearning(
        alpha=1, behavior="greedy", initial_weights=[[1], [0]], choose_action=timing
    )
    agent = js.Agent(learner, create_dummy_task(1, 2))
    assert agent.start(0).action == 0
    assert agent.observe(-5, 0).action == action


def test_the_actor_without_a_baseline_is_equation_7():
    learner = js.ActorCritic(actor_alpha=0.1, baseline=False, initial_weights=[[3], [1]])
    agent = js.Agent(learner, create_dummy_task(1, 2))
    agent.start(0, action=0)
    agent.observe(0, 0)
    assert_allclose(agent.state.actor.w[0], [0.15, -0.15], rtol=1e-6)


def test_step_sizes_decay():
    agent = js.Agent(
        js.Sarsa(alpha=1, alpha_decay=0.5, alpha_per="step"), create_dummy_task(3), gamma=0
    )
    agent.start(0)
    for state in (1, 2, 2):
        agent.observe(1, state)
    assert_allclose(agent.weights[0], [1, 0.5, 0.25], rtol=1e-6)


def test_feeding_by_hand_checks_its_input():
    agent = js.Agent("sarsa", create_dummy_task(2))
    with pytest.raises(js.InputError, match="call start"):
        agent.observe(0, 0)
    with pytest.raises(js.InputError, match="states are 0 to 1"):
        agent.start(2)
    with pytest.raises(js.InputError, match="actions are 0 to 0"):
        agent.start(0, action=1)
