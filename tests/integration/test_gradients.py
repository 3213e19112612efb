"""`jax.grad` through `Simulation.run` agrees with finite differences.

The policies are fixed, so a setting changes no action, and a run's score is smooth in it.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import jaxsigma as js
from tests.helpers import mark_slow

pytestmark = pytest.mark.unoptimized

WALK = {"env": js.RandomWalk(states=5), "steps": 200, "record_every": 7}
ERRORS = WALK | {"record": ["error"], "gamma": 0.9}
CAR = {"env": "mountain_car", "features": js.TileCoding(tilings=4, tiles=4), "steps": 150}
UNIFORM = {"target": "uniform", "alpha": 0.2}
CLIPPED_ADAMW = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1.0))

#: For each case: the learner as a function of one number, its value, the settings and the score.
CASES = {
    "td_alpha": (lambda x: js.TD(alpha=x), 0.2, WALK, "mean_error"),
    "optax_adam": (lambda x: js.TD(alpha=x, optimizer=optax.adam(1.0)), 0.02, WALK, "mean_error"),
    "sigma_with_traces": (
        lambda x: js.QSigma(sigma=x, lambda_=0.8, **UNIFORM),
        0.5,
        CAR,
        "final_td_error",
    ),
    "lambda": (lambda x: js.TD(lambda_=x), 0.5, WALK, "final_error"),
    "sigma": (lambda x: js.QSigma(sigma=x, **UNIFORM), 0.5, ERRORS, "mean_error"),
    "n_step": (lambda x: js.NStepQSigma(sigma=x, n=3, **UNIFORM), 0.5, ERRORS, "mean_error"),
    "lazy_traces": (
        lambda x: js.TD(alpha=x, lambda_=0.9),
        0.1,
        WALK | {"env": js.RandomWalk(states=61), "steps": 2000},
        "final_error",
    ),
    "network": (
        lambda x: js.TD(alpha=x, network=js.MLP(hidden_sizes=[4], activation="tanh")),
        0.05,
        WALK,
        "mean_error",
    ),
    "adam": (lambda x: js.TD(alpha=x, optimizer="adam"), 0.02, WALK, "mean_error"),
    "optax_chain": (lambda x: js.TD(alpha=x, optimizer=CLIPPED_ADAMW), 0.02, WALK, "mean_error"),
    "episodes": (
        lambda x: js.TD(alpha=x),
        0.2,
        {"env": "random_walk", "episodes": 5},
        "mean_error",
    ),
    "float64": (lambda x: js.TD(alpha=x), 0.2, WALK | {"precision": "float64"}, "mean_error"),
    "lambda_return": (
        lambda x: js.LambdaReturn(alpha=x, lambda_=0.5),
        0.2,
        WALK,
        "mean_error",
    ),
}


@pytest.mark.parametrize("case", [*list(CASES)[:2], *mark_slow(*list(CASES)[2:])])
def test_gradients_match_central_differences(case):
    create_learner, value, settings, score = CASES[case]

    def compute_score(x, run):
        return js.prepare(create_learner(x), **settings).run(0, run).get_score(score)

    differentiate = jax.jit(jax.vmap(jax.value_and_grad(compute_score)))
    offset, runs = 0.02 * value, jnp.repeat(jnp.arange(2), 3)
    points = jnp.tile(value + offset * jnp.array([-1, 0, 1]), 2)
    scores, gradients = (np.reshape(each, (2, 3)) for each in differentiate(points, runs))
    differences = (scores[:, 2] - scores[:, 0]) / (2 * offset)
    assert abs(differences).min() > 1e-3
    assert_allclose(gradients[:, 1], differences, rtol=0.01)


def test_a_derivative_by_a_number_inside_optax_is_refused():
    def compute_error(rate):
        return js.prepare(js.TD(optimizer=optax.adam(rate)), **WALK).run().get_score("mean_error")

    with pytest.raises(js.InputError, match="inside an optax transformation: use alpha"):
        jax.grad(compute_error)(0.02)


def test_a_mean_over_runs_has_a_gradient_for_each_number():
    """From w = 10, one update gives w + α·(2γ − 1)·w."""

    def compute_weight(alpha, weights):
        learner = js.TD(alpha=alpha, initial_weights=weights)
        simulation = js.prepare(
            learner, "w_to_2w", "native", steps=1, gamma=0.9, record=["weights"]
        )
        return jax.vmap(lambda run: simulation.run(0, run).measured.finals["weights"])(
            jnp.arange(2)
        ).mean()

    gradients = jax.grad(jax.jit(compute_weight), (0, 1))(0.1, jnp.array([10.0]))
    assert_allclose(np.hstack(gradients), [8, 1.08], rtol=1e-6)


@pytest.mark.slow
def test_unmeasured_points_and_evaluation_leave_a_gradient_finite():
    def compute_error(alpha):
        record = ["error", "episode_return", "evaluation_return"]
        settings = WALK | {"record": record, "record_every": 1}
        measured = js.prepare(js.Sarsa(alpha=alpha, behavior="uniform"), **settings).run().measured
        returns = measured.curves["episode_return"]
        return measured.scores["mean_error"] + jnp.nanmean(returns), jnp.isnan(returns).any()

    gradient, has_nan = jax.jit(jax.grad(compute_error, has_aux=True))(0.05)
    assert has_nan
    assert -np.inf < gradient < 0
