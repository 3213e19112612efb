"""Default step sizes, and what all learners share."""

import inspect
import json

import pytest

import jaxsigma as js
from jaxsigma.execution.plan import Plan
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


BUILT_IN_LEARNERS = list(js.Learner.registry.values())


@pytest.mark.parametrize("cls", BUILT_IN_LEARNERS)
def test_a_built_in_learner_is_flat_and_declares_its_capabilities(cls):
    assert sum(base.__module__.startswith("jaxsigma.learners") for base in cls.__mro__) <= 6
    assert cls().allows_compact_storage() == cls.adds_only_features
    if issubclass(cls, js.Incremental):
        with pytest.raises(js.InputError, match="alpha_per has no effect"):
            js.Experiment(env="cliff_walking", learners=[cls(alpha_per="step")], steps=1)


def test_a_copy_of_a_built_in_learner_compiles_to_the_same_program():
    copy = {"__name__": "copy_of_q_sigma"}
    exec(inspect.getsource(inspect.getmodule(js.QSigma)).replace(', name="q_sigma"', ""), copy)
    settings = {"env": "windy_gridworld", "features": "random_fourier", "episodes": 5}
    learners = [
        cls(lambda_=0.5, backup=["unified", "on_policy"]) for cls in (js.QSigma, copy["QSigma"])
    ]
    original, copied = Plan(js.Experiment(learners=learners, **settings)).groups
    assert copied.program.fingerprint == original.program.fingerprint


def test_settings_read_the_same_after_binding():
    learner = js.QSigma(backup="unified", sigma=js.Count(threshold=2), label="mine", features="rbf")
    bound = js.prepare(learner, "cliff_walking", steps=1).learner
    for name in ("backup", "sigma", "label", "features", "lambda_", "behavior"):
        assert getattr(bound, name) == getattr(learner, name)


def test_a_subclass_of_a_preset_has_its_settings_and_any_that_it_defines():
    class Mine(js.Sarsa):
        bonus: js.Positive = 1.0
        lambda_, sigma = 0.5, 0.25

    assert (Mine().lambda_, Mine().sigma) == (0.5, js.Constant(value=0.25))
    assert Mine(sigma=1, bonus=2).bonus == 2
    with pytest.raises(js.InputError, match="unknown Mine setting 'backup'"):
        Mine(backup="unified")
