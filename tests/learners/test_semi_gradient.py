"""Online learners with networks."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import jaxsigma as js
from tests.helpers import random_mdp, rollout, run
from tests.learners import numpy_networks as ref

pytestmark = pytest.mark.unoptimized

LINEAR = js.MLP(hidden_sizes=[], bias=False, init="zeros")
SOFT = js.Boltzmann(temperature=0.5)


@pytest.mark.parametrize(
    ("learner", "features"),
    [
        (js.QSigma(sigma="count", backup="unified", lambda_=0.7, target=SOFT), None),
        (js.ExpectedSarsa(behavior=SOFT, optimizer="adam", alpha=0.02), "tile_coding"),
        (js.ActorCritic(actor_alpha=0.3, sigma=0.5), js.Fourier(order=2)),
        (js.NStepSarsa(behavior=SOFT), None),
        (js.TD(lambda_=0.5, behavior=js.Fixed(table=[0.2, 0.3, 0.5])), "rbf"),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_network_without_hidden_layers_is_the_linear_learner(learner, features):
    settings = {"steps": 300, "gamma": 0.9, "runs": 2, "record": ["weights", "values"]}
    learners = learner, learner.replace(network=LINEAR, label="network")
    dataset = run(*learners, env=random_mdp(), features=features, **settings).dataset
    assert abs(dataset["values"]).max() > 0.1
    for name in ("weights", "values"):
        assert_allclose(dataset[name][1], dataset[name][0], atol=2e-5)


def learn_from_stream(episodes, w):
    """Sarsa(λ) with ObGD, LayerNorm, and normalized inputs and rewards (Elsayed et al. 2024)."""
    observations, sums = [], []

    def get_scale(samples):
        return np.where(np.var(samples, 0) > 0, 1 / np.sqrt(np.var(samples, 0) + 1e-8), 1)

    for episode in episodes:
        observations.append(episode[0].s.astype(float))
        trace, total = [0 * each for each in w], 0
        for old, new in pairwise(episode):
            observations.append(new.s.astype(float))
            sums.append(total := 0.99 * total + new.reward)
            mean, scale = np.mean(observations, 0), get_scale(observations)
            next_q = ref.evaluate(w, (new.s - mean) * scale, layer_norm=True)[0]
            q, backpropagate = ref.evaluate(w, (old.s - mean) * scale, layer_norm=True)
            assert new.probability == pytest.approx(softmax(next_q / 0.5)[new.action], abs=1e-3)
            delta = new.reward * get_scale(sums) + new.discount * next_q[new.action] - q[old.action]
            trace = ref.add_scaled(backpropagate(np.eye(2)[old.action]), 0.99 * 0.8, trace)
            bound = 2 * max(abs(delta), 1) * sum(abs(each).sum() for each in trace)
            w = ref.add_scaled(w, delta / max(1, bound), trace)
    return np.concatenate([each.ravel() for each in (*w[:-2], w[-2].T, w[-1])])


def test_hundreds_of_streaming_updates_agree_with_float64():
    network = js.MLP(hidden_sizes=[8, 6], activation="tanh", layer_norm=True)
    learner = js.Sarsa(
        network=network,
        optimizer="obgd",
        lambda_=0.8,
        behavior=SOFT,
        normalize_observations=True,
        normalize_rewards=True,
    )
    settings = {"episodes": 32, "max_episode_steps": 25, "runs": 1, "record": ["weights"]}
    experiment = js.Experiment(env="cartpole", learners=[learner], **settings)
    episodes, weights = rollout(experiment.simulations()[0], iterations=900, keep="weights")
    assert sum(map(len, episodes)) > 300
    initial = ref.convert_layers(network.create_parameters(js.Noise.of(0), 4, 2))
    expected = learn_from_stream(episodes, initial)
    assert_allclose(weights[0], expected, atol=2e-4)
    assert_allclose(experiment.run(backend="llvm").dataset.weights.squeeze(), expected, atol=2e-4)


@pytest.mark.slow
def test_on_policy_td_diverges_on_the_spiral():
    learner = js.TD(network="spiral", alpha=1e-6)
    settings = {"env": "spiral", "runs": 200, "record": ["weights"]}
    theta = run(learner, steps=100, **settings).dataset.weights
    assert theta.mean() == pytest.approx(100 * 1e-6 * 1573.4, rel=0.05)  # the expected update
    with pytest.warns(js.DivergenceWarning):
        run(learner, steps=100_000, **settings)


def test_expected_updates_on_the_spiral_diverge_when_the_ode_does():
    """dθ/dt = 1,573.4·α·e^(0.1θ) reaches infinity at t = 1/(157.34·α)."""
    learner = js.ExpectedUpdates(rule=js.TD(alpha=1e-6), network="spiral")
    with pytest.warns(js.DivergenceWarning, match="1 of 1"):
        results = run(learner, env="spiral", steps=10_000, runs=1)
    assert results.dataset.steps.item() == pytest.approx(1 / 157.34e-6, rel=0.01)


@pytest.mark.parametrize(
    ("name", "settings", "reason"),
    [
        ("true_online_sarsa", {}, "dutch trace"),
        ("lstd", {}, "linear system"),
        ("tdc", {}, "gradient correction"),
        ("lambda_return", {}, "feature vectors"),
        ("expected_updates", {"rule": "gtd2"}, "gradient correction"),
        ("double_q_sigma", {}, "double = true"),
        ("sarsa", {"lambda_": 0.5, "trace": "replacing"}, "need a linear function"),
        ("sarsa", {"optimizer": "autostep"}, "for linear functions"),
        ("sarsa", {"initial_weights": 1}, "its own init"),
        ("td", {"normalize_rewards": True}, "would change the values"),
    ],
)
def test_what_needs_linearity_refuses_a_network(name, settings, reason):
    with pytest.raises(js.InputError, match=reason):
        js.Learner.registry[name](network="mlp", **settings)
