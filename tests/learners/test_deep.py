"""Q(σ) with replay, against a plain float64 version."""

from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from numpy.testing import assert_allclose
from scipy.special import softmax

import jaxsigma as js
from tests.helpers import rollout, run
from tests.learners import numpy_networks as ref

pytestmark = pytest.mark.unoptimized

START = js.Noise.of(0)
ITERATION_COUNT = 720
LEARNER = js.DeepQSigma(
    network=js.MLP(hidden_sizes=[8, 6], activation="tanh"),
    alpha=0.003,
    sigma="random",
    target=js.Boltzmann(temperature=0.5),
    behavior=js.Boltzmann(temperature=2.0),
    backup="importance_sampled",
    n=3,
    batch_size=5,
    buffer_size=40,
    learning_starts=10,
    target_update_period=25,
)


@jax.jit
def draw_replay_uniforms():
    times = jnp.arange(ITERATION_COUNT + 1, dtype=jnp.uint32)
    return jax.vmap(lambda time: js.Noise(START.key, time).uniform("replay", (5,)))(times)


def compute_return(window, online_w, target_w, learner):
    """Hernandez-Garcia & Sutton's recursions, backward from the window's last state and action."""
    g = None
    for _, new in reversed(window):
        q = ref.evaluate(target_w, new.s)[0]
        pi = softmax((ref.evaluate(online_w, new.s)[0] if learner.double else q) / 0.5)
        a, sigma, v = new.action, new.sigma, pi @ q
        rho, g = pi[a] / new.probability, q[a] if g is None else g
        if learner.continuation == "retrace":
            g = new.reward + new.discount * (min(1, rho) * (g - q[a]) + v)
        else:
            rho = rho if learner.backup == "importance_sampled" else 1
            rest = (1 - sigma) * (v - pi[a] * q[a])
            g = new.reward + new.discount * ((sigma * rho + (1 - sigma) * pi[a]) * g + rest)
    return g


def learn_from_replay(episodes, w, learner):
    transitions = [pair for episode in episodes for pair in pairwise(episode)]
    target_w, adam = w, ref.Adam()
    uniforms = np.asarray(draw_replay_uniforms())
    for count, (_, arrival) in enumerate(transitions, start=1):
        mu = softmax(ref.evaluate(w, arrival.s)[0] / 2)
        assert arrival.probability == pytest.approx(mu[arrival.action], abs=1e-4)
        if count >= learner.learning_starts and count % learner.update_period == 0:
            direction = [0 * each for each in w]
            for uniform in uniforms[arrival.time]:
                start = count - 1 - int(uniform * np.float32(min(count, learner.buffer_size)))
                window = transitions[start : min(start + learner.n, count)]
                ends = [k + 1 for k, (_, new) in enumerate(window) if new.last]
                g = compute_return(window[: min(ends, default=learner.n)], w, target_w, learner)
                old = window[0][0]
                q, backpropagate = ref.evaluate(w, old.s)
                gradient = backpropagate(np.eye(len(q))[old.action])
                direction = ref.add_scaled(direction, (g - q[old.action]) / 5, gradient)
            w = ref.add_scaled(w, learner.alpha, list(adam.precondition(direction)))
        if count % learner.target_update_period == 0:
            target_w = w
    return w


@pytest.mark.parametrize(
    ("changes", "is_cached"),
    [
        ({}, True),
        pytest.param(
            {"backup": "off_policy_acting", "double": True, "target_update_period": 2},
            False,
            marks=pytest.mark.slow,
        ),
        pytest.param(
            {"sigma": 0, "continuation": "retrace", "update_period": 2},
            True,
            marks=pytest.mark.slow,
        ),
    ],
)
def test_hundreds_of_updates_agree_with_float64(changes, is_cached):
    learner, settings = LEARNER.replace(**changes), {"episodes": 34, "max_episode_steps": 20}
    experiment = js.Experiment(
        env="cartpole", learners=[learner], runs=1, record=["weights"], **settings
    )
    (simulation,) = experiment.simulations()
    assert simulation.learner.caches_targets == is_cached
    episodes, weights = rollout(simulation, iterations=ITERATION_COUNT, keep="weights")
    assert {bool(episode[-1].discount) for episode in episodes} == {True, False}
    assert sum(map(len, episodes)) > 400

    initial = learner.network.create_parameters(START, 4, 2)
    expected = learn_from_replay(episodes, ref.convert_layers(initial), learner)
    expected = np.concatenate(
        [each.ravel() for each in (*expected[:-2], expected[-2].T, expected[-1])]
    )
    assert abs(expected - ravel_pytree(initial)[0]).max() > 0.3
    assert_allclose(weights[0], expected, atol=2e-4)
    assert_allclose(experiment.run(backend="llvm").dataset.weights.squeeze(), expected, atol=2e-4)


@pytest.mark.parametrize(
    ("backup", "expected"),
    [("on_policy", 0.9), ("unified", 0.7), ("off_policy_backup", 0.5), ("importance_sampled", 0.9)],
)
def test_each_backup_reaches_its_own_values(backup, expected):
    """The second state pays 1 for action 0, which π takes with 0.9 and μ with 0.5."""
    env = js.tabulate(
        successor=np.ones((2, 2, 1)),
        reward=[[[0], [0]], [[1], [0]]],
        terminal=[[[False]], [[True]]],
        start=0,
    )
    policies = {"target": js.Fixed(table=[0.9, 0.1]), "behavior": "uniform"}
    policies = {"target": policies["target"]} if backup == "on_policy" else policies
    learner = js.DeepQSigma(
        network=None, optimizer="sgd", alpha=0.05, sigma=0.5, backup=backup, **policies
    )
    values = run(learner, env=env, steps=10_000, runs=8, record=["values"]).dataset["values"]
    assert_allclose(values[0, :, 0].mean("run"), expected, atol=0.03)


@pytest.mark.slow
def test_dqn_learns_cartpole_with_its_defaults():
    assert np.median(run("dqn", env="cartpole", steps=25_000, runs=4).scores("final_return")) > 100


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "bound"), [("acrobot", -150), ("puddle_world", -150), ("mountain_car", -500)]
)
def test_dqn_learns_each_control_task_with_its_defaults(env, bound):
    assert np.median(run("dqn", env=env, episodes=500, runs=4).scores("final_return")) > bound


@pytest.mark.slow
def test_dqn_reaches_cleanrls_returns():
    returns = js.Experiment.bundled("studies/cleanrl_dqn").run().scores("final_return")
    assert (np.median(returns, 1) > [450, -110]).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"buffer_size": 10**7}, "one run needs .* MiB, and the limit is 64"),
        ({"network": {"name": "mlp", "hidden_sizes": [10**5, 10**5]}}, "parameters; it needs"),
        ({"batch_size": 10**5}, "batch_size × n"),
        ({"optimizer": "obgd"}, "one TD error times one trace"),
    ],
)
def test_an_oversized_or_unsuitable_setting_is_refused(settings, message):
    with pytest.raises(js.InputError, match=message):
        run({"name": "dqn"} | settings, env="cartpole", steps=10**9)
