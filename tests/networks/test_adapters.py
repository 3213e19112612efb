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


@pytest.fixture(scope="module")
def built_in_weights():
    built_in = js.MLP(hidden_sizes=[], bias=False, init="zeros")
    return run(create_learner(built_in), **SETTINGS).dataset.weights.values[0]


@pytest.mark.parametrize("name", ZERO_NETWORKS)
def test_a_linear_layer_from_each_library_learns_as_the_built_in_one(name, built_in_weights):
    actual = run(create_learner(ZERO_NETWORKS[name]), **SETTINGS).dataset.weights.values[0]
    assert abs(built_in_weights).max() > 0.1
    assert_allclose(
        actual if name in ("pair", "equinox") else actual.mT, built_in_weights, atol=1e-5
    )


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


def bind_network(network):
    return js.Sarsa(network=network).network.bind(4, 2)


def draw_code(key):
    return jax.random.bits(key, (2,), jnp.uint8)


class LinenOffset(linen.Module):
    @linen.compact
    def __call__(self, x):
        code = self.variable("codes", "code", lambda: jnp.float32(draw_code(self.make_rng())))
        x = linen.BatchNorm(use_running_average=True, use_bias=False, use_scale=False)(x)
        return self.param("w", linen.initializers.zeros, (2, 4)) @ x + code.value


class NNXOffset(nnx.Module):
    def __init__(self, key):
        self.w, self.code = nnx.Param(jnp.zeros((2, 4))), nnx.Variable(jnp.float32(draw_code(key)))
        self.scale = jnp.ones(4)
        self.dropout = nnx.Dropout(0.5, deterministic=True, rngs=nnx.Rngs(key))

    def __call__(self, x):
        return self.w @ self.dropout(self.scale * x) + self.code


class EquinoxOffset(equinox.Module):
    w: jax.Array
    code: object

    def __call__(self, x):
        return self.w @ x + (self.code() if callable(self.code) else self.code)


def create_with_closure(key):
    code = draw_code(key)
    return EquinoxOffset(jnp.zeros((2, 4)), lambda: code)


OFFSET_NETWORKS = {
    "linen": LinenOffset(),
    "linen in a pair": (
        lambda key, x: {"body": LinenOffset().init(key, x)},
        lambda w, x: LinenOffset().apply(w["body"], x),
    ),
    "pair": (
        lambda key, x: {"params": draw_code(key), "w": jnp.zeros((2, 4))},
        lambda w, x: w["w"] @ x + w["params"],
    ),
    "nnx": lambda key: NNXOffset(key),
    "equinox": lambda key: EquinoxOffset(jnp.zeros((2, 4)), draw_code(key)),
    "closure": create_with_closure,
}


@pytest.mark.parametrize("name", OFFSET_NETWORKS)
def test_other_arrays_are_not_parameters_and_come_from_the_runs_key(name):
    network = bind_network(OFFSET_NETWORKS[name])

    def evaluate(run_index):
        noise = js.Noise.of(0, run_index)
        parameters = network.create_parameters(noise, 4, 2)
        return parameters, network.sample_constants(noise).apply(parameters, jnp.ones(4))

    parameters, outputs = jax.jit(jax.vmap(evaluate))(np.arange(2))
    assert [leaf.shape for leaf in jax.tree.leaves(parameters)] == [(2, 2, 4)]
    assert not np.array_equal(*outputs)


class Tied(nnx.Module):
    def __init__(self):
        self.a = self.b = nnx.Param(jnp.float32(3))

    @nnx.remat  # a transform, which replaces the module's arrays with equal ones
    def __call__(self, x):
        return self.a * self.b * x[:2]


def test_tied_weights_are_one_parameter():
    network = bind_network(Tied())
    parameters = network.create_parameters(js.Noise.of(0), 4, 2)
    assert jax.grad(lambda w: network.apply(w, jnp.ones(4))[0])(parameters) == [6]


class NeedsTrain(linen.Module):
    def __call__(self, x, train):
        return x


def create_nnx(create_layer):
    return lambda key: nnx.Sequential(
        nnx.Linear(4, 2, rngs=nnx.Rngs(key)), create_layer(nnx.Rngs(key))
    )


def create_linen(layer):
    return linen.Sequential([linen.Dense(2), layer])


UNBATCHED = r"one unbatched observation of shape \(4,\)"


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (lambda key: equinox.nn.Linear(4, 3, key=key), r"shape \(3,\), but must have \(2,\)"),
        (lambda key: equinox.nn.Linear(5, 2, key=key), UNBATCHED),
        (NeedsTrain(), f"{UNBATCHED}.*'train'"),
        (create_linen(lambda x: x - x.mean(axis=1)), UNBATCHED),
        (create_linen(linen.Dropout(0.5, deterministic=False)), "needs PRNG"),
        (create_linen(linen.BatchNorm(use_running_average=False)), "batch_stats"),
        (create_nnx(lambda rngs: nnx.Dropout(0.5, rngs=rngs)), r"updates .*count.*eval\(\)"),
        (create_nnx(lambda rngs: nnx.BatchNorm(2, rngs=rngs)), "updates layers.1.mean"),
        (lambda key: equinox.nn.Dropout(), "requires a key"),
        (lambda key: EquinoxOffset(jnp.zeros((2, 4), complex), 0), "complex"),
        (lambda key: linen.Dense(2), "Dense is not an Equinox or Flax NNX module"),
    ],
)
def test_a_network_that_is_not_a_function_of_one_observation_is_refused(network, message):
    with pytest.raises(js.InputError, match=message):
        bind_network(network)


def test_a_sweep_gives_each_run_its_own_constants():
    learner = js.TD(network=lambda key: EquinoxOffset(jnp.zeros(5), draw_code(key)[0]), alpha=0)
    experiment = js.Experiment(env=js.RandomWalk(states=5), learners=[learner], steps=1, runs=3)
    errors = experiment.run().scores("mean_error").ravel()
    assert len(set(errors)) == 3
    single = jax.jit(lambda: experiment.simulations()[0].run(0, 2).get_score("mean_error"))()
    assert errors[2] == pytest.approx(single)
