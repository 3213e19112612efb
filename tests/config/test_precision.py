"""The choice between float32 and float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsigma as js
from tests.helpers import run

pytestmark = pytest.mark.unoptimized


FOREVER = js.MDP(transitions=[[[1]]], rewards=[[1]])


#: The same value of 1,000 with no discount: an episode ends with probability 0.001.
RARELY_ENDS = js.MDP(transitions=[[[0.999, 0.001]], [[0, 1]]], rewards=[[1], [0]], terminal=[1])


@pytest.mark.cpu
@pytest.mark.parametrize(("precision", "expected"), [("auto", 999.95), ("float32", 969.5)])
def test_precision_is_raised_where_float32_stalls(precision, expected):
    settings = {"gamma": 0.999, "steps": 10**7, "runs": 1, "record": ["values"]}
    results = run(js.TD(alpha=0.001), env=FOREVER, precision=precision, **settings)
    assert results.dataset["values"].item() == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(
    ("learner", "env", "expected"),
    [
        (js.Sarsa(alpha=0.01), "windy_gridworld", "float32"),
        (js.Sarsa(alpha=1e-5), "windy_gridworld", "float64"),
        (js.TD(alpha=0.01), RARELY_ENDS, "float64"),
        (js.TDC(alpha=0.1, beta=1e-6), "collision", "float64"),
        (js.LSTD(), RARELY_ENDS, "float32"),
    ],
)
def test_each_variant_gets_its_own_precision(learner, env, expected):
    assert js.prepare(learner, env, steps=1).precision == expected


class NamesFloat32(js.Schedule):
    def sigma(self, at):
        draw = jax.random.uniform(at.step.noise.jax_key("sigma"), dtype=jnp.float32)
        return jax.lax.cond(
            at.step.moved, lambda: draw * jnp.tanh(at.values[0]) ** 2, lambda: np.float32(0)
        )


@pytest.mark.parametrize("backend", ["llvm", "xla"])
def test_float64_runs_users_parts_with_the_same_random_numbers(backend):
    learners = [js.QSigma(sigma=NamesFloat32(), target="boltzmann")]
    experiment = js.Experiment(env="windy_gridworld", learners=learners, steps=200, runs=2)
    double = experiment.replace(precision="float64").run(backend=backend).dataset
    single = experiment.run().dataset
    assert (single.td_error.dtype, double.td_error.dtype) == (np.float32, np.float64)
    np.testing.assert_allclose(double.td_error, single.td_error, atol=1e-5)


def test_the_pure_function_uses_float64_under_transformations():
    """Each update is 10⁻⁹ of the value, which float32 would drop."""
    learner = js.TD(alpha=js.sweep(1e-9, 0.5), initial_weights=1.0)
    experiment = js.Experiment(
        env=FOREVER, learners=[learner], gamma=0.5, steps=1000, record=["values"]
    )
    values = jax.jit(jax.vmap(lambda each: each.run().measured.finals["values"]))(
        js.stack(experiment.simulations())
    )
    assert values.ravel().tolist() == pytest.approx([1 + 5e-7, 2], abs=1e-7)
