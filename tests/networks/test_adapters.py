"""Networks from other libraries."""

import equinox
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen, nnx
from numpy.testing import assert_allclose

import jaxsigma as js
from tests.helpers import run

pytestmark = pytest.mark.unoptimized

SETTINGS = {"env": "cartpole", "steps": 60, "runs": 2, "record": ["weights"]}
ZERO_NETWORKS = {
    "pair": (lambda key, x: jnp.zeros((2, len(x))), lambda w, x: w @ x),
    "linen": linen.Dense(2, use_bias=False, kernel_init=linen.initializers.zeros),
    "nnx": nnx.Linear(4, 2, use_bias=False, kernel_init=nnx.initializers.zeros, rngs=nnx.Rngs(0)),
    "equinox": jax.tree.map(
        jnp.zeros_like, equinox.nn.Linear(4, 2, use_bias=False, key=jax.random.key(0))
    ),
}


def create_learner(network):
    return js.Sarsa(network=network, alpha=0.1, lambda_=0.5, behavior="boltzmann")


@pytest.mark.parametrize("name", ZERO_NETWORKS)
def test_a_linear_layer_from_each_library_learns_as_the_built_in_one(name):
    built_in = js.MLP(hidden_sizes=[], bias=False, init="zeros")
    expected, actual = (
        run(create_learner(network), **SETTINGS).dataset.weights.values[0]
        for network in (built_in, ZERO_NETWORKS[name])
    )
    assert abs(expected).max() > 0.1
    assert_allclose(actual if name in ("pair", "equinox") else actual.mT, expected, atol=1e-5)


def test_a_function_of_a_key_gives_each_run_its_own_parameters(tmp_path):
    learner = js.Sarsa(network=lambda key: equinox.nn.MLP(4, 2, 8, 1, key=key), alpha=0)
    experiment = js.Experiment(learners=[learner], **SETTINGS)
    first, second = experiment.run(tmp_path).dataset.weights.squeeze().values
    assert first.shape == (4 * 8 + 8 + 8 * 2 + 2,)
    assert not np.any(first == second)
    assert experiment.run(tmp_path).simulated == 0


def test_changed_parameters_of_a_module_are_not_resumed(tmp_path):
    def run_module(seed):
        learner = create_learner(equinox.nn.Linear(4, 2, key=jax.random.key(seed)))
        js.Experiment(learners=[learner], **SETTINGS).run(tmp_path)

    run_module(0)
    with pytest.raises(js.InputError, match="has changed"):
        run_module(1)


@pytest.mark.parametrize(
    ("sizes", "message"), [((4, 3), r"shape \(3,\), but must have \(2,\)"), ((5, 2), "cannot take")]
)
def test_a_network_of_the_wrong_size_is_refused(sizes, message):
    with pytest.raises(js.InputError, match=message):
        run(create_learner(equinox.nn.Linear(*sizes, key=jax.random.key(0))), **SETTINGS)
