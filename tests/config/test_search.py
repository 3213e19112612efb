"""Random and zipped axes."""

import json

import numpy as np
import pytest
import scipy.stats

import jaxsigma as js

SETTINGS = {"env": "cliff_walking", "steps": 50, "runs": 3}


def get_swept(*learners, **settings):
    return [each.swept for each in js.Experiment(learners=learners, **SETTINGS | settings).variants]


def test_random_axes_follow_their_distributions():
    learner = js.NStepQSigma(
        alpha=js.log_uniform(0.01, 1), sigma=js.uniform(0.2, 0.4), n=js.uniform(1, 4), samples=1000
    )
    alpha, sigma, n = np.array([[s["alpha"], s["sigma"], s["n"]] for s in get_swept(learner)]).T
    assert scipy.stats.kstest(alpha, scipy.stats.loguniform(0.01, 1).cdf).pvalue > 0.001
    assert scipy.stats.kstest(sigma, scipy.stats.uniform(0.2, 0.2).cdf).pvalue > 0.001
    assert scipy.stats.chisquare(np.bincount(n.astype(int))[1:], [250] * 4).pvalue > 0.001
    assert abs(np.corrcoef(np.log(alpha), sigma)[0, 1]) < 0.12


def test_more_samples_keep_the_earlier_ones_and_a_seed_changes_them():
    learner = js.Sarsa(alpha=js.uniform(0, 1), samples=3)
    assert get_swept(learner.replace(samples=5))[:3] == get_swept(learner)
    assert get_swept(learner, seed=1) != get_swept(learner)


def test_a_search_seed_keeps_the_points_under_any_seed():
    learner = js.Sarsa(alpha=js.uniform(0, 1), samples=3)
    assert get_swept(learner.replace(search_seed=4), seed=1) == get_swept(learner, seed=4)


def test_a_file_and_python_give_the_same_search():
    policy = {"name": "epsilon_greedy", "epsilon": {"uniform": [0, 1]}}
    table = {"name": ["sarsa"], "Samples": 4, "behavior": policy, "lambda": [0, 0.5]}
    learner = js.Sarsa(
        behavior=js.EpsilonGreedy(epsilon=js.uniform(0, 1)), lambda_=[0, 0.5], samples=4
    )
    experiment = js.Experiment(learners=[learner], **SETTINGS)
    rebuilt = js.Experiment(**json.loads(json.dumps(experiment.as_data())))
    assert len(experiment.variants) == 8
    for other in (rebuilt, experiment.replace(learners=[table])):
        assert [v.learner for v in other.variants] == [v.learner for v in experiment.variants]


def test_zipped_axes_vary_together_and_form_one_method():
    learner = js.Sarsa(alpha=[0.1, 0.2, 0.3], lambda_=[0.9, 0.5, 0.1], zip=["alpha", "lambda"])
    assert [tuple(s.values()) for s in get_swept(learner)] == [(0.1, 0.9), (0.2, 0.5), (0.3, 0.1)]
    assert js.Experiment(learners=[learner], **SETTINGS).run().methods() == {"sarsa": [0, 1, 2]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": {"uniform": [0, 1]}}, "alpha: a random axis needs samples"),
        ({"search_seed": 5}, "search_seed has no effect"),
        ({"alpha": {"uniform": [0, 1]}, "samples": 2, "search_seed": -1}, "search_seed: should"),
        ({"samples": 5}, "samples has no effect"),
        ({"alpha": {"uniform": [0, 1]}, "samples": 0}, "samples: should be greater"),
        ({"alpha": {"log_uniform": [0, 1]}, "samples": 2}, "positive ends"),
        ({"alpha": {"uniform": [1, 0]}, "samples": 2}, "low < high"),
        ({"lambda": {"uniform": [0, 2]}, "samples": 2}, "lambda: should be less"),
        ({"alpha": {"uniform": [0, 1], "count": 3}}, "with samples in its block"),
        ({"alpha": [0.1, 0.2], "lambda": [0.5], "zip": ["alpha", "lambda"]}, "equal length"),
        ({"alpha": [0.1, 0.2], "zip": ["alpha", "lamda"]}, "unknown axis 'lamda'"),
    ],
)
def test_an_invalid_search_is_refused(settings, message):
    with pytest.raises(js.InputError, match=message):
        get_swept({"name": "sarsa"} | settings)


def test_a_random_axis_outside_a_learner_is_refused():
    with pytest.raises(js.InputError, match=r"gamma: random axes.* belong to a block"):
        get_swept("sarsa", gamma=js.uniform(0.5, 1))
