"""Validation of settings against their annotations."""

from typing import Literal

import numpy as np
import pytest

import jaxsigma as js

pytestmark = pytest.mark.unoptimized


def test_a_size_of_zero_is_refused():
    class Sized(js.Schedule):
        width: js.Size = 0

        def sigma(self, at):
            return 1 / self.width

    for call in (
        lambda: js.check(Sized()),
        lambda: js.prepare("td", js.RandomWalk(states=0), steps=1),
        lambda: js.exact.optimal_return(js.RandomWalk(states=0)),
        lambda: js.exact.optimal_return(js.RandomWalk(jump=0)),
        lambda: js.exact.feature_matrix(js.RandomWalk(), js.TileCoding(tilings=0)),
    ):
        with pytest.raises(js.InputError, match="greater than or equal to 1, not 0"):
            call()


def test_a_setting_annotated_through_a_type_statement_keeps_its_meaning():
    type Side = Literal["low", "high"]
    type Level = js.Probability

    class Sided(js.Schedule):
        side: Side = "low"
        level: Level = 0.25

        def sigma(self, at):
            return self.level if self.side == "low" else 1 - self.level

    def run(schedule):
        learners = [js.QSigma(sigma=schedule)]
        return js.Experiment(env="cliff_walking", steps=10, runs=1, learners=learners).run()

    assert run(Sided(side="high")).dataset.mean_sigma_used.item() == 0.75
    with pytest.raises(js.InputError, match="level"):
        run(Sided(level=2))


def test_a_whole_number_may_be_written_as_a_float():
    learner = js.DQN(
        buffer_size=1e4, batch_size=np.float32(8), network=js.MLP(hidden_sizes=[1e2, 2])
    )
    experiment = js.Experiment(env="cartpole", steps=5e5, runs=2.0, seed=1e3, learners=[learner])
    (variant,) = experiment.variants
    settings = variant.describe_settings(experiment)["learner"]
    values = [settings["buffer_size"], settings["batch_size"], *settings["network"]["hidden_sizes"]]
    assert repr([*values, experiment.budget]) == "[10000, 8, 100, 2, 500000]"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"n": [1.0, 1e1]}, [1, 10]),
        ({"n": np.array([2.0, 4.0])}, [2, 4]),
        ({"n": {"log": [1e0, 1e2], "count": 3.0}}, [1, 10, 100]),
        ({"n": {"uniform": [1.0, 2e0]}, "samples": 3e1, "search_seed": 1.0}, [1, 2]),
    ],
)
def test_an_axis_may_have_whole_floats(settings, expected):
    learners = [{"name": "n_step_sarsa"} | settings]
    variants = js.Experiment(env="cliff_walking", steps=1, learners=learners).variants
    assert repr(sorted(variant.learner.n for variant in variants)) == repr(expected)


@pytest.mark.parametrize(
    "value",
    [2.5, True, np.inf, np.nan, 1e30, "2", [2.0, 2.5], {"linear": [True, 3], "count": 3}],
    ids=str,
)
def test_other_values_are_not_whole_numbers(value):
    with pytest.raises(js.InputError, match="n: "):
        js.NStepSarsa(n=value)


def test_a_list_setting_refuses_a_fraction_beside_a_whole_float():
    with pytest.raises(js.InputError, match=r"not 2\.5"):
        js.MLP(hidden_sizes=[2.0, 2.5])
