"""The built-in network."""

import jax
import numpy as np
import pytest
import scipy.stats

import jaxsigma as js

pytestmark = pytest.mark.unoptimized


def create_parameters(network, *sizes):
    create = jax.jit(lambda noise: network.create_parameters(noise, *sizes))
    return jax.device_get(create(js.Noise.of(0)))


@pytest.mark.parametrize(
    ("init", "distribution"),
    [("uniform", scipy.stats.uniform(-0.1, 0.2)), ("normal", scipy.stats.norm(0, 0.1))],
)
def test_initial_weights_scale_with_the_number_of_inputs(init, distribution):
    hidden, output = create_parameters(js.MLP(hidden_sizes=[100], init=init), 100, 30)
    for values in (hidden.weights, hidden.bias, output.weights):
        assert scipy.stats.kstest(np.ravel(values), distribution.cdf).pvalue > 0.001
    assert not np.isin(output.weights[0], hidden.weights).all()


def test_sparse_initialization_keeps_a_tenth_of_the_inputs_and_at_least_one():
    network = js.MLP(hidden_sizes=[32, 5], init="sparse")
    first, second, _ = create_parameters(network, 4, 2)
    assert np.count_nonzero(first.weights, 0).tolist() == [1] * 32
    assert np.count_nonzero(second.weights, 0).tolist() == [3] * 5
    assert not first.bias.any()


def test_hidden_sizes_is_one_network_unless_written_as_an_axis():
    def get_labels(sizes):
        learners = [js.DQN(network={"name": "mlp", "hidden_sizes": sizes})]
        return [v.label for v in js.Experiment(env="cartpole", learners=learners, steps=1).variants]

    assert get_labels([120, 84]) == ["dqn"]
    assert get_labels({"values": [[8], [4, 4]]})[1] == "dqn/network.hidden_sizes=[4, 4]"
    for sizes, message in ([[8], [4]], "to sweep, write"), ([0], "greater than or equal to 1"):
        with pytest.raises(js.InputError, match=message):
            get_labels(sizes)
