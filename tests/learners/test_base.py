"""Default step sizes, and what all learners share."""

import json

import pytest

import jaxsigma as js
from tests.helpers import run

pytestmark = pytest.mark.unoptimized


def test_no_default_diverges_on_mountain_car():
    learners = ["retrace", "tree_backup", js.Sarsa(lambda_=0.9), js.Sarsa(features="fourier")]
    results = run(*learners, env="mountain_car", episodes=30, runs=8)
    assert not results.dataset.diverged.any()
    assert (results.scores("final_return").mean(1) > -1000).all()
    alphas = [json.loads(each)["learner"]["alpha"] for each in results.dataset.settings.values]
    assert alphas == [0.1 / 8] * 3 + [0.1 / 36]


@pytest.mark.parametrize(
    ("learner", "env", "features", "expected"),
    [
        (js.Sarsa(), "cliff_walking", "one_hot", {"alpha": 0.1}),
        (js.TDC(alpha=0.5), "baird", "native", {"alpha": 0.5, "beta": 0.01}),
        (
            js.ActorCritic(),
            "cliff_walking",
            "random_fourier",
            {"alpha": 0.025, "actor_alpha": 0.0025},
        ),
    ],
)
def test_only_unset_step_sizes_are_scaled(learner, env, features, expected):
    assert js.prepare(learner, env, features, steps=1).learner.get_step_sizes() == pytest.approx(
        expected
    )


def test_a_continuous_task_has_no_table_of_values():
    agent = js.Agent(js.Sarsa(initial_weights=1.0), "mountain_car")
    with pytest.raises(js.InputError, match="needs a finite task"):
        _ = agent.values
