"""Each optimizer against its equations in float64, on supervised transitions."""

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import jaxsigma as js
from jaxsigma.execution.programs import count_compilations
from tests.helpers import create_dummy_task, run

pytestmark = pytest.mark.unoptimized

RNG, ALPHA = np.random.default_rng(0), 0.2
PHI, STATES, REWARDS = RNG.normal(size=(5, 3)), RNG.integers(5, size=60), RNG.normal(1, 1, 60)


def step_adagrad(s, delta, x):
    s["sum"] += (delta * x) ** 2
    return ALPHA * delta * x / np.sqrt(s["sum"] + 1e-8)


def step_centered_rmsprop(s, delta, x):
    s["mean"] += 0.1 * (delta * x - s["mean"])
    s["sum"] += 0.1 * ((delta * x) ** 2 - s["sum"])
    s["h"] = 0.5 * s["h"] + delta * x / np.sqrt(s["sum"] - s["mean"] ** 2 + 0.01)
    return ALPHA * s["h"]


def step_obgd(s, delta, x):
    return ALPHA * delta * x / max(1, ALPHA * 3 * max(abs(delta), 1) * abs(x).sum())


def step_idbd(s, delta, x):
    s["alpha"] *= np.exp(0.02 * delta * x * s["h"])
    s["h"] = s["h"] * np.maximum(0, 1 - s["alpha"] * x**2) + s["alpha"] * delta * x
    return s["alpha"] * delta * x


def step_autostep(s, delta, x):
    g, v = delta * x * s["h"], s["sum"]
    s["sum"] = v = np.maximum(abs(g), v + s["alpha"] * x**2 / 10 * (abs(g) - v))
    s["alpha"] *= np.exp(0.1 * np.divide(g, v, out=np.zeros(3), where=v != 0))
    s["alpha"] /= max(s["alpha"] @ x**2, 1)
    s["h"] = s["h"] * (1 - s["alpha"] * x**2) + s["alpha"] * delta * x
    return s["alpha"] * delta * x


def step_clipped(s, delta, x):
    return ALPHA * 0.5 * np.clip(delta * x, -0.3, 0.3)


@pytest.mark.parametrize(
    ("optimizer", "compute_step"),
    [
        (js.Adagrad(), step_adagrad),
        (js.RMSProp(decay=0.9, momentum=0.5, epsilon=0.01, centered=True), step_centered_rmsprop),
        (js.ObGD(kappa=3), step_obgd),
        (js.IDBD(meta_step_size=0.02), step_idbd),
        (js.Autostep(meta_step_size=0.1, tau=10), step_autostep),
        (optax.chain(optax.clip(0.3), optax.sgd(0.5)), step_clipped),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_updates_follow_the_equations(optimizer, compute_step):
    learner = js.TD(optimizer=optimizer, alpha=ALPHA)
    agent = js.Agent(learner, create_dummy_task(5), js.Matrix(rows=PHI), gamma=0.5)
    w, state = np.zeros(3), {name: np.zeros(3) for name in ("sum", "mean", "h")}
    state["alpha"] = np.full(3, ALPHA)
    for s, reward in zip(STATES.tolist(), REWARDS, strict=True):
        agent.start(s)  # which must not move the weights by momentum
        agent.observe(reward, 0, terminal=True)
        w += compute_step(state, reward - w @ PHI[s], PHI[s])
    assert_allclose(agent.weights[0], w, atol=1e-4)


def test_optax_transformations_can_be_an_axis(tmp_path):
    learners = [js.Sarsa(optimizer=[optax.sgd(0.1), optax.sgd(0.5)]), js.Sarsa(alpha=[0.1, 0.5])]
    experiment = js.Experiment(env="cliff_walking", learners=learners, steps=50, runs=1)
    errors = experiment.run(tmp_path).scores("mean_td_error").reshape(2, 2)
    assert errors[0, 0] != errors[0, 1]
    assert_allclose(errors[0], errors[1], rtol=1e-5)
    rebuilt = [js.Sarsa(optimizer=[optax.sgd(0.1), optax.sgd(0.5)]), learners[1]]
    assert experiment.replace(learners=rebuilt).run(tmp_path).simulated == 0


def test_an_optimizers_numbers_share_one_program():
    compiled = count_compilations()
    learner = js.Sarsa(optimizer=js.Adam(beta1=[0.5, 0.9], epsilon=[1e-8, 0.1]))
    results = run(learner, env="cliff_walking", steps=201, runs=1)
    assert len(set(results.scores("mean_td_error").ravel())) == 4
    assert count_compilations() == compiled + 1


@pytest.mark.slow
def test_adagrad_gives_the_published_errors_on_the_five_state_walk():
    published = [[0.046, 0.051, 0.024], [0.048, 0.047, 0.026], [0.063, 0.052, 0.033]]
    results = js.Experiment.bundled("studies/adagrad").run()
    errors = results.scores("mean_projected_bellman_error").mean(1)
    assert_allclose(errors.reshape(3, 3), published, atol=0.002)


@pytest.mark.parametrize(
    "optimizer",
    [
        optax.lbfgs(),
        optax.polyak_sgd(),
        optax.lookahead(optax.sgd(0.1), 5, 0.5),
        optax.chain(optax.adam(0.1), optax.contrib.reduce_on_plateau()),
        optax.contrib.momo(),
    ],
    ids=["lbfgs", "polyak_sgd", "lookahead", "reduce_on_plateau", "momo"],
)
def test_a_transformation_that_needs_more_than_gradients_is_refused(optimizer):
    with pytest.raises(js.InputError, match=r"must run as update\(gradients, state, params\)"):
        run(js.Sarsa(optimizer=optimizer), env="cliff_walking", steps=1, runs=1)


def test_differentiating_leaves_a_weight_with_no_gradient_unchanged():
    optimizer = js.Sarsa(optimizer=optax.sign_sgd(1.0)).optimizer
    w = np.ones(2, np.float32)

    def update(alpha):
        return optimizer.apply_direction(optimizer.create_state(w), w, np.float32([0, 3]), alpha)[0]

    assert_allclose(jax.jit(lambda: jax.jvp(update, (0.5,), (1.0,))[0])(), [1, 1.5])
