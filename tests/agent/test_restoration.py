"""`Agent.from_results` gives the agent that a stored run ended with."""

import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxsigma as js
from jaxsigma.agent import restoration
from tests.helpers import mark_slow, run

pytestmark = pytest.mark.unoptimized

MLP = js.MLP(hidden_sizes=[8])
GRID = {"env": "windy_gridworld", "steps": 300, "runs": 3, "seed": 4, "gamma": 0.9}


def get_stored(results, name, run=0, variant=0):
    return results.dataset[name].values[variant, run]


@pytest.fixture
def forbid_repeating(monkeypatch):
    monkeypatch.setattr(restoration, "simulate", lambda _: pytest.fail("the run was repeated"))


@pytest.mark.parametrize(
    ("learner", "backend"),
    [
        (js.QSigma(sigma="random", lambda_=0.8), "llvm"),
        pytest.param(js.Sarsa(), "xla", marks=pytest.mark.slow),
        *(
            pytest.param(learner, "llvm", marks=pytest.mark.slow)
            for learner in (
                js.Sarsa(network=MLP, optimizer="adam", normalize_observations=True),
                js.DQN(network=MLP, learning_starts=50),
                js.DoubleQSigma(),
            )
        ),
    ],
)
def test_a_repeated_run_has_the_recorded_values(learner, backend, tmp_path):
    experiment = js.Experiment(learners=[learner], record=["values"], **GRID)
    experiment.run(tmp_path, backend=backend)
    results = js.Results.load(tmp_path)
    agent = js.Agent.from_results(results, results.labels[0], run=2)
    assert_allclose(agent.values, get_stored(results, "values", 2), rtol=1e-5, atol=1e-6)
    assert not np.allclose(agent.values, get_stored(results, "values", 1))
    assert agent.clock.step == 300


def test_recorded_weights_are_used_without_their_padding(forbid_repeating):
    learners = js.Sarsa(features=js.RandomFourier(gammas=[0.01], count=[4, 6]))
    results = run(learners, record=["weights", "values"], **GRID)
    results.dataset.attrs["jaxsigma"] = "0.0.1"
    agent = js.Agent.from_results(results, results.labels[0], run=1)
    assert agent.weights.shape == (4, 4)
    assert_allclose(agent.values, get_stored(results, "values", 1), rtol=1e-4, atol=1e-5)


def test_an_actor_is_restored_although_only_the_critic_is_recorded():
    results = run(js.ActorCritic(actor_alpha=0.5), record=["weights"], **GRID)
    agent = js.Agent.from_results(results, "actor_critic")
    assert_array_equal(agent.weights, get_stored(results, "weights"))
    preferences = np.asarray(agent.state.actor.w)
    assert abs(preferences).max() > 0.1
    assert_array_equal(agent.predict_policy(range(70)).argmax(1), preferences.argmax(1))


def test_weights_are_recovered_from_gram_form():
    learner = js.TD(initial_weights=0.5, features=js.RandomFourier(count=40))
    settings = {"env": js.RandomWalk(states=5), "episodes": 10, "runs": 2}
    agent = js.Agent.from_results(run(learner, **settings), "td", run=1)
    assert agent.state.v.w.shape != agent.weights.shape
    expected = get_stored(run(learner, record=["weights"], **settings), "weights", 1)
    assert_allclose(agent.weights, expected, atol=1e-4)


def test_a_float64_variant_keeps_learning_in_float64():
    learner = js.TD(alpha=1e-9, initial_weights=1.0)
    settings = {"env": "random_walk", "episodes": 3, "runs": 1, "record": ["values"]}
    results = run(learner, precision="float64", **settings)
    agent = js.Agent.from_results(results, "td")
    assert_array_equal(agent.values, get_stored(results, "values"))
    before = agent.values[9, 0]
    for _ in range(2):
        agent.learn_transitions([9], [0], [2.0], [8], terminals=True)
    assert agent.values[9, 0] - before == pytest.approx(2e-9, rel=1e-3)


def test_pending_n_step_updates_do_not_reach_into_the_next_episode():
    with pytest.warns(js.DivergenceWarning, match="before their first update"):
        results = run(js.NStepSarsa(n=4, alpha=1), record=["values"], **GRID | {"steps": 3})
    agent = js.Agent.from_results(results, results.labels[0])
    assert not agent.values.any()
    agent.learn_transitions([69], [0], [1000.0], [59], terminals=True)
    assert agent.values[69, 0] == 1000
    assert agent.values[:69].min() < 0 == agent.values[:69].max()


def test_merged_results_restore_each_seed():
    parts = [run(js.Sarsa(), record=["values"], **GRID | {"seed": seed}) for seed in (4, 5)]
    agent = js.Agent.from_results(js.Results.merge(parts), "sarsa", run=4)
    assert_array_equal(agent.values, get_stored(parts[1], "values", 1))


def test_unknown_runs_and_other_versions_are_refused():
    results = run(js.Sarsa(), record=["values"], **GRID)
    with pytest.raises(js.InputError, match="run: should be 0 to 2"):
        js.Agent.from_results(results, "sarsa", run=3)
    with pytest.raises(js.InputError, match="Did you mean sarsa"):
        js.Agent.from_results(results, "sarsa2")
    results.dataset.attrs["jaxsigma"] = "0.0.1"
    with pytest.raises(js.InputError, match=r'jaxsigma==0\.0\.1, .* "weights" in record'):
        js.Agent.from_results(results, "sarsa")


def test_a_class_that_has_changed_or_is_not_imported_is_refused():
    class Level(js.Schedule, name="level"):
        def sigma(self, at):
            return jnp.float32(sigma)

    sigma = 1.0
    results = run(js.QSigma(sigma=Level()), record=["td_error", "weights"], **GRID)
    sigma = 0.0
    with pytest.raises(js.InputError, match="a value that it reads has changed"):
        js.Agent.from_results(results, "q_sigma")
    results.dataset.attrs["jax"] = "0.1"  # so that only the scores can be compared
    with pytest.raises(js.InputError, match=r"repeating run 0 of q_sigma gave \w+ = .* is stored"):
        js.Agent.from_results(results, "q_sigma")
    del js.Schedule.registry["level"]
    with pytest.raises(js.InputError, match=r"unknown schedule 'level'.*Import your own classes"):
        js.Agent.from_results(results, "q_sigma")


@pytest.mark.parametrize("optimizer", mark_slow(optax.sgd(0.1, momentum=0.5)))
def test_a_python_optimizer_needs_the_experiment(optimizer):
    experiment = js.Experiment(learners=[js.Sarsa(optimizer=optimizer)], record=["values"], **GRID)
    results = experiment.run()
    with pytest.raises(js.InputError, match="as `experiment`"):
        js.Agent.from_results(results, "sarsa")
    agent = js.Agent.from_results(results, "sarsa", experiment=experiment)
    assert_array_equal(agent.values, get_stored(results, "values"))
