"""A behavior policy must take every action that the target can take."""

import numpy as np
import pytest

import jaxsigma as js
from tests.helpers import run

pytestmark = pytest.mark.unoptimized


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (js.TD(behavior=js.Fixed(table=[0, 1])), "never takes action 0 in state 9"),
        (js.QLearning(behavior=js.Fixed(table=[1, 0])), "never takes action 1 in state 0"),
        (js.NStepSarsa(behavior="greedy", target="uniform"), "behavior is greedy"),
        (js.QSigma(backup="importance_sampled", behavior="greedy"), "behavior is greedy"),
    ],
)
def test_a_behavior_without_coverage_is_refused(learner, message):
    with pytest.raises(js.InputError, match=message):
        js.prepare(learner, "random_walk", episodes=1)


def test_coverage_is_needed_only_where_the_behavior_goes():
    behavior, target = np.tile([0.0, 1.0], (2, 19, 1))
    target[:9] = 0.5
    learner = js.TD(target=js.Fixed(table=target), behavior=js.Fixed(table=behavior))
    assert run(learner, env="random_walk", episodes=1, runs=1).dataset.steps.item() == 10
