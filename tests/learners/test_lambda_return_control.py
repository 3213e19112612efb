"""λ-return control, against a float64 version and a worked example."""

import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.learners.lambda_return import LambdaReturnControl
from tests.helpers import create_dummy_task, run
from tests.learners import reference as ref
from tests.learners.test_against_reference import ALPHA, PI, assert_matches

pytestmark = pytest.mark.unoptimized


def test_it_matches_a_float64_version():
    learner = LambdaReturnControl(alpha=ALPHA, lambda_=0.7, behavior=PI)
    assert_matches(
        learner, lambda *given: ref.offline_compound(*given, ALPHA, lambda n: 0.3 * 0.7 ** (n - 1))
    )


def test_it_learns_from_a_log():
    learner = LambdaReturnControl(alpha=0.5, lambda_=0.5)
    agent = js.Agent(learner, create_dummy_task(3, actions=2))
    agent.learn_transitions([0, 1, 2], [1, 0, 1], [0, 0, 8], [1, 2, 0], terminals=[0, 0, 1])
    np.testing.assert_allclose(agent.values, [[0, 1], [2, 0], [0, 4]])


def test_its_actions_improve():
    results = run(LambdaReturnControl(), env=js.Gridworld(map="S....G"), episodes=200, runs=8)
    assert results.scores("final_return").mean() > -7  # optimal: −5; the uniform policy: −60


@pytest.mark.slow
def test_it_passes_the_checks():
    js.check(LambdaReturnControl(lambda_=0.5))


def test_the_prediction_learner_recommends_it():
    learner = js.LambdaReturn(values_of="actions", behavior="epsilon_greedy")
    with pytest.raises(js.InputError, match="for control, use lambda_return_control"):
        js.prepare(learner, "cliff_walking", episodes=1)
