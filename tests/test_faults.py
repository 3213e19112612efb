"""A run that did not learn, or broke a rule, is not scored as if it had not."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxsigma as js
from tests.helpers import mark_slow, run

pytestmark = pytest.mark.unoptimized

CLIFF = {"env": "cliff_walking", "steps": 20, "runs": 2}
SMALL_DQN = js.DQN(network=js.MLP(hidden_sizes=[]), batch_size=2, buffer_size=50)


class Repeats(js.Incremental):
    """Takes one action, and adds one number to its weights."""

    action: int = 0
    increment: js.NonNegative = 0.0

    def init(self, task, step):
        return self.first_function(task)

    def step(self, w, task, step):
        w += jnp.where(step.moved, jnp.log(1 - self.increment), 0)
        return w, js.Decision(self.action)

    def function(self, w, task):
        return w


@pytest.mark.parametrize("backend", ["llvm", *mark_slow("xla")])
@pytest.mark.parametrize("action", [-1, 4])
def test_an_action_out_of_range_stops_the_sweep(action, backend):
    experiment = js.Experiment(learners=[Repeats(action=action)], **CLIFF)
    with pytest.raises(js.InputError, match=rf"Repeats chose action {action}, .*range\(4\)"):
        experiment.run(backend=backend)


def test_an_unavailable_action_stops_an_agent_and_a_pure_run():
    learner, env = Repeats(action=5), js.MaximizationBias()
    assert not env.tables.available[env.tables.start.argmax(), 5]
    with pytest.raises(js.InputError, match="chose action 5"):
        js.Agent(learner, env).train(steps=3)
    record = js.prepare(learner, env, steps=3).run()
    assert (record.fault.action, np.isnan(record.mean_return)) == (5, True)


@pytest.mark.parametrize(
    ("decision", "message"),
    [
        (js.Decision(0.7), "integer action, not one of float32"),
        (js.Decision(np.zeros(1, int)), r"'action' as a scalar, not int32\[1\]"),
        (js.Decision(0, info={"loss": np.ones(2)}), "'loss' as a scalar"),
        (js.Decision(0, info=1.0), "info as a dict"),
        (0, "its state and a js.Decision"),
    ],
)
def test_a_malformed_decision_is_refused(decision, message):
    learner = type("Mine", (Repeats,), {"step": lambda self, w, task, step: (w, decision)})()
    with pytest.raises(js.InputError, match=message):
        run(learner, **CLIFF)


def test_parameters_that_are_not_finite_are_divergence():
    with pytest.warns(js.DivergenceWarning, match="4 of 6 runs diverged"):
        results = run(Repeats(increment=[0.5, 1, 2]), **CLIFF)  # finite, −∞ and NaN
    assert results.dataset.diverged.all("run").values.tolist() == [False, True, True]
    assert np.isnan(results.scores()[1:]).all()


def test_a_learner_that_ignores_a_logs_actions_is_refused():
    agent = js.Agent(Repeats(), "cliff_walking")
    with pytest.raises(js.InputError, match="ignores the given actions"):
        agent.learn_transitions([36], [1], [-1], [36])
    assert agent.clock == (0, 0)


@pytest.mark.parametrize(
    ("learner", "settings", "message"),
    [
        (js.DQN(alpha=[0.1, 0.2]), {"steps": 900}, "at most 900 steps.*learning_starts"),
        (js.DQN(update_period=600), {"steps": 1100}, "at most 1,100 steps.*update_period"),
        (js.DQN(), {"episodes": 1}, "at most 500 steps.*raise episodes"),
        (js.LambdaReturn(), {"env": "baird", "steps": 50}, "set max_episode_steps"),
        (js.NStepTD(n=64), {"env": "baird", "steps": 50}, "lower n"),
    ],
)
def test_a_budget_that_ends_before_any_update_is_refused(learner, settings, message):
    with pytest.raises(js.InputError, match=message):
        run(learner, **{"env": "cartpole"} | settings)


def test_runs_that_end_before_any_update_are_never_selected():
    learner = SMALL_DQN.replace(learning_starts=[5, 1000])
    with pytest.warns(js.DivergenceWarning, match="3 of 6 runs ended before their first update"):
        results = run(learner, env="cartpole", episodes=3, runs=3)
    assert results.dataset.untrained.all("run").values.tolist() == [False, True]
    assert np.isnan(results.scores()[1]).all()
    assert results.best(over="learning_starts").label.tolist() == ["dqn/learning_starts=5"]


def test_a_log_that_ends_before_any_update_is_refused():
    agent, observations = js.Agent(SMALL_DQN, "cartpole"), np.zeros((900, 4))
    with pytest.raises(js.InputError, match=r"no update after 900 steps.*learning_starts"):
        agent.learn_transitions(observations, np.zeros(900), np.ones(900), observations)
    with pytest.warns(js.DivergenceWarning, match="no update after 9 steps"):
        agent.train(steps=9)


def test_products_that_cannot_fit_are_refused_before_compiling():
    learner = js.DQN(batch_size=65_536, network=js.MLP(hidden_sizes=[8192]))
    with pytest.raises(js.InputError, match=r"products of one step take [\d,]+ MiB.*batch_size"):
        run(learner, env="cartpole", steps=2000)


def test_the_discounted_return_and_the_length_can_be_the_main_score():
    env = js.Gridworld(map="S...G", rewards={"G": 1, ".": 0, "S": 0})
    settings = {"env": env, "gamma": 0.9, "episodes": 20, "runs": 4}
    record = ["discounted_return", "episode_length"]
    experiment = js.Experiment(learners=[js.QLearning(alpha=[0, 0.5])], record=record, **settings)
    for score in ("mean_discounted_return", "mean_episode_length"):
        results = experiment.replace(score=score).run()
        assert results.best().label.tolist() == ["q_learning/alpha=0.5"]
    dataset = results.dataset
    assert_allclose(dataset.discounted_return, 0.9 ** (dataset.episode_length - 1), rtol=1e-4)
    with pytest.raises(js.InputError, match=r"unknown score 'mean_td_error'.*add its metric"):
        experiment.replace(score="mean_td_error").run()


def test_greedy_and_evaluation_returns_agree_on_a_policy_that_never_ends():
    weights = np.outer([1, 0, 0, 0], np.ones(48))  # always up
    record = ["greedy_return", js.EvaluationReturn(episodes=1)]
    learner = js.Sarsa(alpha=0, initial_weights=weights)
    dataset = run(learner, record=record, record_every=20, **CLIFF).dataset
    assert_array_equal(dataset.greedy_return, -10_000)
    assert_array_equal(dataset.evaluation_return, -10_000)


def test_an_actors_greedy_return_is_that_of_its_actor():
    env = js.tabulate(successor=[[[0], [0]]], reward=[[[1], [2]]], terminal=True, start=0)
    # The critic prefers action 0 for ever, and the actor has no preference.
    learner = js.ActorCritic(alpha=0, actor_alpha=0, initial_weights=[[1], [0]])
    record = jax.jit(js.prepare(learner, env, episodes=1, record=["greedy_return"]).run)()
    assert record.get_score("mean_greedy_return") == 1.5


@pytest.mark.parametrize("probabilities", [[1, 3, 0, 0], [0.5, 0.5], [2, -1, 0, 0]])
def test_a_policy_that_gives_no_distribution_is_refused(probabilities):
    policy = type("Mine", (js.Policy,), {"probabilities": lambda *_: jnp.array(probabilities)})()
    with pytest.raises(js.InputError, match=r"Mine\.probabilities must give 4 numbers"):
        run(js.ExpectedSarsa(behavior=policy), **CLIFF)


@pytest.mark.parametrize("env", ["mountain_car", "random_walk"])
@pytest.mark.parametrize("offsets", [[2], [-1], [0, 0]])
def test_invalid_sparse_indices_are_refused(env, offsets):
    class Halves(js.SparseFeatures):
        def size(self, env):
            return 3

        def active(self, position):
            return (position[0] > 0.5) + jnp.array(offsets)

    with pytest.raises(js.InputError, match="distinct indices from 0 to 2"):
        js.prepare("sarsa", env, Halves(), steps=1)
