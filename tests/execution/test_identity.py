"""Agents, confirmation, merging and axes of functions identify code by its traced program."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import jaxsigma as js
from tests.helpers import mark_slow, run

pytestmark = pytest.mark.unoptimized

GLOBALS = {}


class Pays(js.Environment):
    actions, state_count = 2, 1

    def reset(self, noise):
        return jnp.int32(0)

    def step(self, state, action, noise):
        return js.Outcome(state, GLOBALS["reward"] * (1 + action), True)


@pytest.fixture
def experiment():
    GLOBALS["reward"] = 1.0
    return js.Experiment(env=Pays(), learners=[js.Sarsa(alpha=[0, 1])], episodes=10, runs=3)


def test_a_new_agent_runs_the_code_as_it_is_now(experiment):
    for GLOBALS["reward"] in (1.0, 5.0):
        agent = js.Agent(js.Sarsa(alpha=1, behavior="uniform"), experiment.env)
        agent.train(episodes=20)
        assert agent.values.tolist() == [[GLOBALS["reward"], 2 * GLOBALS["reward"]]]
        restored = js.Agent.from_results(experiment.run(), "sarsa/alpha=1", experiment=experiment)
        assert restored.run_episodes(1).reward.item() in agent.values


def test_results_of_other_code_are_not_confirmed_restored_or_merged(experiment):
    pilot, second = experiment.run(), experiment.replace(seed=1)
    assert js.Results.merge([pilot, second.run()]).dataset.sizes["run"] == 6
    assert js.confirm_best(pilot, experiment=experiment).table.label.item() == "sarsa/alpha=1"
    GLOBALS["reward"] = 5.0
    with pytest.raises(js.InputError, match="a value that it reads has changed"):
        js.confirm_best(pilot, experiment=experiment)
    with pytest.raises(js.InputError, match="a value that it reads has changed"):
        js.Agent.from_results(pilot, "sarsa/alpha=1", experiment=experiment)
    with pytest.raises(js.InputError, match="different fingerprints"):
        js.Results.merge([pilot, second.run()])
    pilot.dataset.attrs["jax"] = "0.1"  # its fingerprints cannot be compared
    assert js.Experiment.from_best(pilot, experiment=experiment).seed == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"episodes": 300}, "the budget is '10 episodes' and '300 episodes'"),
        ({"episodes": None, "steps": 10}, "the budget is '10 episodes' and '10 steps'"),
        ({"precision": "float64"}, "precision"),
        ({"record": [js.FirstAction(action=1)]}, "first_action.action is 0 and 1"),
    ],
)
def test_another_experiment_cannot_confirm_a_pilot(changes, message):
    learners, record = [js.Sarsa(alpha=[0.1, 0.5])], [js.FirstAction()]
    experiment = js.Experiment(env="cliff_walking", learners=learners, episodes=10, record=record)
    with pytest.raises(js.InputError, match=message):
        js.confirm_best(experiment.run(), experiment=experiment.replace(**changes))


def create_linear(key, scale=1.0):
    return jax.tree.map(lambda w: scale * w, eqx.nn.Linear(5, 1, key=key))


@pytest.mark.parametrize(
    "axis",
    [
        {"network": [create_linear(jax.random.key(seed)) for seed in (0, 1)]},
        {"network": [lambda key, *, s=s: create_linear(key, s) for s in (1.0, 2.0)]},
        *mark_slow({"optimizer": [optax.MultiSteps(optax.sgd(0.1), k) for k in (2, 3)]}),
    ],
    ids=["modules", "keyword defaults", "MultiSteps"],
)
def test_an_axis_of_functions_gives_a_variant_for_each(axis, tmp_path):
    settings = {"env": js.RandomWalk(states=5), "steps": 30, "runs": 1}
    experiment = js.Experiment(learners=[js.TD(**axis)], **settings)
    first, second = experiment.run(tmp_path).scores().ravel()
    assert first != second
    assert experiment.run(tmp_path).simulated == 0


def test_recorded_weights_do_not_change_how_an_n_step_agent_continues():
    agents = []
    for record in (["td_error"], ["td_error", "weights"]):
        results = run(
            js.NStepSarsa(alpha=0.5), env="cliff_walking", steps=50, runs=1, record=record
        )
        agents.append(js.Agent.from_results(results, "n_step_sarsa"))
        agents[-1].train(steps=100)
    assert np.ptp(agents[0].weights) > 1
    assert_allclose(agents[0].weights, agents[1].weights, rtol=1e-6)


def test_other_variants_of_an_edited_task_or_block_are_not_merged(experiment):
    class Scaled(js.Schedule):
        def sigma(self, context):
            return GLOBALS["sigma"]

    def run_step_size(alpha):
        return experiment.replace(learners=[js.QSigma(sigma=Scaled(), alpha=[alpha])]).run()

    GLOBALS["sigma"] = 0.5
    first = run_step_size(0.1)
    assert len(js.Results.merge([first, run_step_size(0.2), experiment.run()]).labels) == 4
    GLOBALS["sigma"] = 1.0
    with pytest.raises(js.InputError, match="the block 'q_sigma' has different fingerprints"):
        js.Results.merge([first, run_step_size(0.2)])
    GLOBALS["reward"] = 5.0
    with pytest.raises(js.InputError, match="the task Pays has different fingerprints"):
        js.Results.merge([first, experiment.run()])


def test_a_float64_table_that_changes_in_place_is_read_again():
    table = np.array([1.0, 1.0])

    class PaysFromTable(Pays):
        def step(self, state, action, noise):
            return js.Outcome(state, jnp.asarray(table)[action], True)

    for table[:] in (1, 20):
        assert run("sarsa", env=PaysFromTable(), episodes=1, runs=1).scores().item() == table[0]
