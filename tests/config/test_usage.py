"""A setting that has no effect is refused."""

import pytest

import jaxsigma as js

pytestmark = pytest.mark.unoptimized


CLIFF = {"env": "cliff_walking", "steps": 30, "runs": 2}


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (js.QSigma(behavior=js.EpsilonGreedy(epsilon=[0.01, 0.3])), "behavior .* target chooses"),
        (js.ActorCritic(behavior="greedy"), "behavior .* the actor chooses"),
        (js.QSigma(backup="unified", behavior="greedy"), "behavior .* sigma is 1"),
        (js.QSigma(backup="off_policy_acting", target="greedy"), "target .* sigma is 1"),
        (js.Sarsa(trace=["accumulating", "replacing"]), "trace .* lambda is 0"),
        (js.QSigma(continuation="retrace"), "continuation .* lambda is 0"),
        (js.TD(alpha_per="step"), "alpha_per .* alpha_decay is 1"),
        (
            js.Sarsa(behavior=js.EpsilonGreedy(epsilon=0, decay=0.9)),
            r"behavior\.decay .* epsilon is 0",
        ),
    ],
)
def test_a_setting_that_no_variant_uses_is_refused(learner, message):
    with pytest.raises(js.InputError, match=message):
        js.Experiment(learners=[learner], **CLIFF)


def test_features_that_every_learner_replaces_are_refused():
    with pytest.raises(js.InputError, match="features has no effect"):
        js.Experiment(learners=[js.Sarsa(features="rbf")], features=["fourier", "one_hot"], **CLIFF)


@pytest.mark.parametrize(
    ("learner", "count"),
    [
        (js.QSigma(backup=["on_policy", "off_policy_acting"], behavior="greedy"), 2),
        (js.QSigma(sigma="explore", target="boltzmann", behavior="epsilon_greedy"), 1),
        (js.Sarsa(lambda_=[0, 0.5], trace="replacing"), 2),
    ],
)
def test_a_setting_that_some_variant_uses_is_accepted(learner, count):
    assert len(js.Experiment(learners=[learner], **CLIFF).variants) == count
