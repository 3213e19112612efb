"""Each learner and its sweep against a plain float64 version that is fed the same transitions."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.special import softmax

import jaxsigma as js
from tests.helpers import random_mdp, rollout
from tests.learners import reference as ref

pytestmark = pytest.mark.unoptimized

ENV, ALPHA, LAMBDA = random_mdp(), 0.05, 0.7
EPISODE_COUNT = 50
RNG = np.random.default_rng(1)
FEATURES = {
    "gram": js.Matrix(rows=RNG.normal(size=(9, 12)) / 3),
    "dense": js.Matrix(rows=RNG.normal(size=(9, 5)) / 2),
    "binary": js.Matrix(rows=RNG.random((9, 5)) < 0.5),
    "table": js.OneHot(),
    "lazy tiles": js.TileCoding(tilings=4, tiles=150),
    "deferred tiles": js.TileCoding(tilings=4, tiles=2500),
}
PI, MU = js.Boltzmann(temperature=0.5), js.Boltzmann(temperature=2.0)
TARGET, BEHAVIOR = np.array([0.5, 0.3, 0.2]), np.array([0.3, 0.3, 0.4])
OFF_POLICY = {"target": js.Fixed(table=TARGET), "behavior": js.Fixed(table=BEHAVIOR)}
RHO = TARGET / BEHAVIOR


def assert_matches(learner, expected, features="gram"):
    """Compare plain JAX, and then a sweep on the compiled kernel, with the `expected` weights."""
    phi = js.exact.feature_matrix(ENV, FEATURES[features])
    start = np.full((learner.count_outputs(ENV.tables), phi.shape[1]), 0.25)
    if "behavior" in learner.list_unused_settings():
        learner = learner.replace(behavior=type(learner).behavior)
    experiment = js.Experiment(
        learners=[learner.replace(initial_weights=0.25)],
        env=ENV,
        features=FEATURES[features],
        episodes=EPISODE_COUNT,
        max_episode_steps=12,
        gamma=0.9,
        runs=1,
        record=["values"],
    )
    episodes, values = rollout(experiment.simulations()[0], iterations=25 * EPISODE_COUNT)
    assert len(episodes) == EPISODE_COUNT
    assert {bool(episode[-1].discount) for episode in episodes} == {True, False}  # both endings
    assert abs(values - phi @ start.T).max() > 0.05
    expected_values = phi @ expected(episodes, phi, start).T
    np.testing.assert_allclose(values, expected_values, atol=2e-5)
    swept = experiment.run(backend="llvm").dataset["values"]
    np.testing.assert_allclose(swept[0, 0], expected_values, atol=2e-5)


@pytest.mark.parametrize("lam", [0.0, LAMBDA])
@pytest.mark.parametrize("backup", ref.ROLES)
def test_q_sigma(backup, lam):
    learner = js.QSigma(backup=backup, sigma=0.4, alpha=ALPHA, lambda_=lam, target=PI, behavior=MU)
    assert_matches(learner, lambda *given: ref.q_sigma(*given, ALPHA, lam, backup))


@pytest.mark.parametrize(
    ("features", "trace"),
    [(name, "accumulating") for name in FEATURES]
    + [(name, "replacing") for name in ("binary", "table", "lazy tiles", "deferred tiles")],
)
def test_every_stored_form_equals_explicit_weights(features, trace):
    learner = js.QSigma(sigma="random", alpha=ALPHA, lambda_=LAMBDA, trace=trace, target=PI)
    assert_matches(
        learner, lambda *given: ref.q_sigma(*given, ALPHA, LAMBDA, "on_policy", trace), features
    )


@pytest.mark.parametrize(
    ("learner", "cut"),
    [
        (js.TreeBackup(), "omega"),
        (js.Retrace(), "retrace"),
        (js.QSigma(backup="off_policy_acting", sigma=0, continuation="importance"), "importance"),
        (js.QSigma(backup="off_policy_acting", sigma=0, continuation="one"), "one"),
    ],
)
def test_off_policy_traces(learner, cut):
    learner = learner.replace(alpha=ALPHA, lambda_=LAMBDA, target=PI, behavior=MU)
    assert_matches(
        learner, lambda *given: ref.q_sigma(*given, ALPHA, LAMBDA, "off_policy_acting", cut=cut)
    )


@pytest.mark.parametrize("method", ["sarsa", "expected_sarsa", "q_learning"])
def test_presets_follow_the_textbook_updates(method):
    def learn(episodes, phi, w):
        for old, new in (pair for episode in episodes for pair in pairwise(episode)):
            q = w @ phi[new.s]
            value = {"sarsa": q[new.action], "expected_sarsa": softmax(q / 0.5) @ q}.get(method)
            target = new.reward + new.discount * (q.max() if value is None else value)
            w[old.action] += ALPHA * (target - w[old.action] @ phi[old.s]) * phi[old.s]
        return w

    assert_matches(js.Learner.registry[method](alpha=ALPHA, behavior=PI), learn)


@pytest.mark.parametrize(
    ("backup", "lam"), [*((backup, 0.0) for backup in ref.ROLES), ("on_policy", LAMBDA)]
)
def test_actor_critic(backup, lam):
    learner = js.ActorCritic(
        backup=backup, sigma=0.4, alpha=ALPHA, lambda_=lam, actor_alpha=0.2, behavior=MU
    )
    assert_matches(learner, lambda *given: ref.q_sigma(*given, ALPHA, lam, backup, actor=0.2))


@pytest.mark.parametrize("backup", ["on_policy", "off_policy_acting"])
def test_double_q_sigma(backup):
    learner = js.DoubleQSigma(backup=backup, sigma=0.4, alpha=ALPHA, target=PI, behavior=MU)
    assert_matches(learner, lambda *given: ref.double_q_sigma(*given, ALPHA, backup))


@pytest.mark.parametrize("n", [1, 3, 16])
@pytest.mark.parametrize(
    ("learner", "target"),
    [
        (js.NStepQSigma(backup="unified", sigma="random"), ref.de_asis_return("unified")),
        (
            js.NStepQSigma(backup="importance_sampled", sigma=0.4),
            ref.de_asis_return("importance_sampled"),
        ),
        (
            js.NStepQSigma(backup="off_policy_acting", sigma=0.4, form="control_variates"),
            ref.control_variate_return,
        ),
        (js.NStepSarsa(), ref.sarsa_return),
        (js.NStepExpectedSarsa(), ref.expected_sarsa_return),
    ],
)
def test_n_step_control(learner, target, n):
    learner = learner.replace(n=n, alpha=ALPHA, target=PI, behavior=MU)
    assert_matches(learner, lambda *given: ref.n_step(*given, ALPHA, n, target))


def test_n_step_td():
    learner = js.NStepTD(n=3, alpha=ALPHA, **OFF_POLICY)
    assert_matches(learner, lambda *given: ref.n_step(*given, ALPHA, 3, ref.td_return(RHO)))


@pytest.mark.parametrize("lam", [0.0, LAMBDA])
@pytest.mark.parametrize(
    ("learner", "beta"),
    [
        (js.TD(), 0),
        (js.EmphaticTD(), 0),
        (js.TDC(beta=0.1), 0.1),
        (js.GTD2(beta=0.1), 0.1),
        (js.TDRC(), ALPHA),
    ],
)
def test_off_policy_prediction(learner, beta, lam):
    assert_matches(
        learner.replace(alpha=ALPHA, lambda_=lam, **OFF_POLICY),
        lambda *given: ref.linear_prediction(*given, ALPHA, lam, RHO, learner.name, beta),
    )


@pytest.mark.parametrize(
    ("settings", "share"),
    [
        ({"lambda_": 0.0}, lambda n: n == 1),
        ({"lambda_": 1.0}, lambda n: 0),
        ({"lambda_": LAMBDA}, lambda n: 0.3 * 0.7 ** (n - 1)),
        ({"lambda_": LAMBDA, "values_of": "actions"}, lambda n: 0.3 * 0.7 ** (n - 1)),
        ({"compound": [0, 0.5, 0, 0.5]}, lambda n: 0.5 * (n in (2, 4))),
    ],
)
def test_offline_returns(settings, share):
    learner = js.LambdaReturn(alpha=ALPHA, **settings)
    assert_matches(learner, lambda *given: ref.offline_compound(*given, ALPHA, share))


@pytest.mark.parametrize("features", ["gram", "lazy tiles", "deferred tiles"])
@pytest.mark.parametrize("learner", [js.TrueOnlineTD(), js.TrueOnlineSarsa(behavior=PI)])
def test_true_online_equals_the_online_lambda_return(learner, features):
    learner = learner.replace(alpha=0.2, lambda_=LAMBDA)
    assert_matches(learner, lambda *given: ref.online_lambda_return(*given, 0.2, LAMBDA), features)


def test_lstd():
    learner = js.LSTD(lambda_=LAMBDA, regularization=1e-6, **OFF_POLICY)
    assert_matches(
        learner, lambda episodes, phi, _: ref.lstd(episodes, phi, LAMBDA, RHO, 1e-6), "dense"
    )
