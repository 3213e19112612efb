"""Validation of settings against their annotations."""

from typing import Literal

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
