"""Every learner against every kind of features."""

import numpy as np
import pytest

import jaxsigma as js
from tests.helpers import mark_slow, run

BUILT_IN = [cls for cls in js.Learner.registry.values() if cls.__module__.startswith("jaxsigma.")]
FEATURES = [
    js.OneHot(),
    js.TileCoding(tilings=2, tiles=3),
    js.Aggregation(groups=4),
    js.Fourier(order=1),
    js.Polynomial(order=1),
    js.RadialBasis(centers=3),
    js.RandomFourier(count=2),
    js.Matrix(rows=np.tri(8, 3)),
    js.Native(),
]


class ContinuingCollision(js.Collision):
    """A terminal transition leads to its successor instead."""

    def build(self):
        tables = super().build()
        return js.tabulate(
            successor=tables.successor,
            probability=tables.probability,
            reward=tables.reward,
            start=tables.start,
            available=tables.available,
        )


def test_the_list_has_every_kind():
    built_in = {
        name for name, cls in js.Features.registry.items() if cls.__module__.startswith("jaxsigma.")
    }
    assert {features.name for features in FEATURES} == built_in


@pytest.mark.parametrize("extent", ["a sample", *mark_slow("all")])
@pytest.mark.parametrize(
    "cls",  # one that inherits its step mostly repeats its base's test
    [cls if "step" in vars(cls) else mark_slow(cls)[0] for cls in BUILT_IN],
    ids=lambda cls: cls.name,
)
def test_every_learner_learns_with_every_kind_of_features(cls, extent):
    kinds = FEATURES if extent == "all" else FEATURES[BUILT_IN.index(cls) % 9 :: 9]
    learner = cls(alpha=0.001) if issubclass(cls, js.Incremental) else cls()
    if isinstance(learner, js.DeepQSigma):
        learner = learner.replace(network=None, learning_starts=10)
    settings = {"env": "collision", "steps": 300, "runs": 1, "record": ["values"]}
    if cls.name in ("differential_q_sigma", "differential_sarsa"):
        settings["gamma"] = 1
    if cls is js.CenteredQSigma:
        settings |= {"env": ContinuingCollision(), "gamma": 0.5}
    for features in kinds:
        record = run(learner, features=features, **settings).dataset
        assert (record.steps.item(), record.diverged.item()) == (300, False), features.name
        assert 0 < abs(record["values"]).max() < 5, features.name  # true values lie in [0, 1]


@pytest.mark.parametrize(
    ("learner", "env", "features", "reason"),
    [
        ("sarsa", "mountain_car", "one_hot", "needs a finite task"),
        ("sarsa", "mountain_car", js.Matrix(rows=[[1]]), "needs a finite task"),
        ("sarsa", "cliff_walking", js.Matrix(rows=[[1]]), "48 states"),
        ("sarsa", "cliff_walking", "native", "no native features"),
        (
            js.Sarsa(lambda_=0.5, trace="replacing"),
            "cliff_walking",
            "fourier",
            "need binary features",
        ),
        (js.TD(target="greedy"), "mountain_car", "tile_coding", "or a policy of your own"),
        (js.TD(behavior="greedy"), "random_walk", "one_hot", "evaluates a given policy"),
        (js.TD(target=js.Fixed(table=[0, 0, 0, 1])), "cliff_walking", "one_hot", "never ends"),
        (js.TD(target=js.Fixed(table=[0, 1])), "collision", "one_hot", "which state 0 lacks"),
        ("lstd", js.RandomWalk(states=5000), "one_hot", "at most 2,048 features"),
        (js.Sarsa(initial_weights=[1, 2]), "cliff_walking", "one_hot", r"\[48\] or \[4, 48\]"),
    ],
)
def test_an_unsuitable_pair_is_refused_with_the_reason(learner, env, features, reason):
    with pytest.raises(js.InputError, match=reason):
        js.prepare(learner, env, features, episodes=1)
