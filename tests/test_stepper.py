"""Any task in one loop: indices, images and pytrees, and state that outlasts an episode."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxsigma as js
from jaxsigma.stepper import Stepper
from tests.helpers import mark_slow, run

pytestmark = pytest.mark.unoptimized


class Corridor(js.Environment):
    """Five cells. Action 1 moves right and 0 left; each step pays −1 until the last cell."""

    actions, state_count = 2, 5

    def reset(self, noise):
        return jnp.int32(0)

    def step(self, state, action, noise):
        state = jnp.maximum(state + 2 * action - 1, 0)
        return js.Outcome(state, -1.0, state == 4)


class ImageCorridor(Corridor):
    state_count, low, high = None, 0, 255

    def observe(self, state):
        return (255 * (jnp.arange(6) == state)).astype(jnp.uint8).reshape(2, 3, 1)


class DictCorridor(Corridor):
    state_count = None
    low, high = {"cells": 0, "is_first": 0}, {"cells": 1, "is_first": 1}

    def observe(self, state):
        return {"cells": jax.nn.one_hot(state, 4).reshape(2, 2), "is_first": state == 0}


class VectorCorridor(Corridor):
    """The entries of `DictCorridor`, written out."""

    state_count, low, high = None, (0.0,) * 5, (1.0,) * 5

    def observe(self, state):
        return jnp.append(jax.nn.one_hot(state, 4), state == 0)


class Bandit(js.Environment):
    """Each run draws its arms once. The state also counts the episodes."""

    actions, state_count = 3, 1

    def reset(self, noise):
        return noise.normal("means", (3,)), jnp.int32(0)

    def reset_episode(self, state, noise):
        return state[0], state[1] + 1

    def observe(self, state):
        return 0

    def step(self, state, action, noise):
        return js.Outcome(state, state[0][action], True)


class IsOptimal(js.Metric):
    def measure(self, context):
        return context.action == context.env_state[0].argmax()


class ResetCount(js.Metric):
    def measure(self, context):
        return context.env_state[1]


CORRIDOR_TABLES = js.tabulate(
    successor=np.clip(np.arange(5)[:, None, None] + [[-1], [1]], 0, 4),
    reward=-1,
    terminal=np.arange(5)[:, None, None] + [[-1], [1]] >= 4,
    start=0,
)


@pytest.mark.parametrize("features", [None, *mark_slow(js.Fourier(order=6), "tile_coding")])
def test_an_index_task_equals_its_tables(features):
    learner, settings = js.QSigma(sigma="count", lambda_=0.5), {"episodes": 9, "runs": 2}
    own, tabulated = (
        run(learner, env=env, features=features, record=["values", "episode_length"], **settings)
        for env in (Corridor(), CORRIDOR_TABLES)
    )
    assert_array_equal(own.dataset.episode_length, tabulated.dataset.episode_length)
    assert_allclose(own.dataset["values"], tabulated.dataset["values"], atol=1e-5)


def test_a_bandit_is_drawn_once_for_each_run():
    record = [IsOptimal(), ResetCount(), "episode_return", "evaluation_return"]
    learner = js.QLearning(alpha=1, initial_weights=10, behavior="greedy")
    experiment = js.Experiment(env=Bandit(), learners=[learner], episodes=8, record=record)
    results = experiment.run()
    dataset = results["q_learning"]
    assert_array_equal(dataset.ResetCount, np.tile(np.arange(8), (20, 1)))
    # Optimism tries each arm once, and then takes the best.
    assert_array_equal(dataset.IsOptimal[:, :3].sum("episode"), 1)
    assert_array_equal(dataset.IsOptimal[:, 3:], 1)
    best = dataset.episode_return[:, :3].max("episode")
    assert len(np.unique(best)) == 20
    assert_allclose(dataset.evaluation_return[:, -1], best, rtol=1e-6)

    agent = js.Agent.from_results(results, "q_learning", run=7, experiment=experiment)
    assert_array_equal(agent.run_episodes(2).reward, best[7])


@pytest.mark.parametrize(
    "learner",
    [
        js.DQN(network=js.MLP(hidden_sizes=[4]), learning_starts=5, batch_size=4, n=2),
        js.NStepSarsa(features=js.Fourier(order=1)),
        *mark_slow(js.LambdaReturn(lambda_=0.5, features=js.Fourier(order=1))),
    ],
)
def test_a_pytree_observation_equals_its_flattened_vector(learner):
    tree, vector = (
        run(learner, env=env, episodes=5, runs=2, max_episode_steps=30, record=["weights"])
        for env in (DictCorridor(), VectorCorridor())
    )
    assert_allclose(tree.dataset.weights, vector.dataset.weights, atol=1e-6)


def test_an_agent_takes_and_tabulates_observations_as_the_task_returns_them():
    agent = js.Agent(
        js.Sarsa(network=js.MLP(hidden_sizes=[], init="zeros"), alpha=1), DictCorridor()
    )
    cells = np.eye(4).reshape(4, 2, 2)
    agent.start({"cells": cells[1], "is_first": False}, 1)
    agent.observe(3, {"cells": cells[2], "is_first": False}, terminal=True)
    values = agent.predict_values({"cells": cells[:2], "is_first": [True, False]})
    assert_array_equal(values, [[0, 3], [0, 6]])  # the bias, and the bias with the cell's weight
    table = agent.run_episodes(1)
    assert table.observation_is_first.tolist() == [True, False, False, False]
    assert table.observation_cells_3.tolist() == [0, 0, 0, 1]
    with pytest.raises(js.InputError, match=r"structure \{cells: float32\[2, 2\], is_first"):
        agent.predict_values(np.zeros((1, 5)))
    with pytest.raises(js.InputError, match="values must fit bool"):
        agent.predict_values({"cells": cells[:1], "is_first": [0.5]})


class Convolution(nn.Module):
    @nn.compact
    def __call__(self, image):
        assert image.shape == (2, 3, 1)
        return nn.Dense(2)(nn.Conv(2, (2, 2))(image / 255).ravel())


@pytest.mark.parametrize(
    ("network", "count"),
    [(js.MLP(hidden_sizes=[3]), 29), (nn.Dense(2), 14), (Convolution(), 10 + 26)],
)
def test_a_network_gets_an_image_in_the_shape_that_it_takes(network, count):
    simulation = js.prepare(js.Sarsa(network=network), ImageCorridor(), steps=5, record=["weights"])
    assert jax.eval_shape(simulation.run).measured.finals["weights"].size == count


def test_vmap_steps_several_environments_like_each_alone():
    env = js.CartPole()

    def simulate(index):
        def take_step(stepper, _):
            stepper, time_step = stepper.advance(env, index % 2, time_limit=9)
            row = time_step, env.observe(stepper.env_state)
            return stepper.start_episode(env, stepper.is_episode_done), row

        start = Stepper.create(env, js.Noise.of(0, index)).start_episode(env)
        return jax.lax.scan(take_step, start, length=40)[1]

    (time_steps, observations), indices = jax.jit(jax.vmap(simulate))(jnp.arange(4)), jnp.arange(4)
    assert time_steps.moved.all()  # a reset takes no step of its own
    assert time_steps.terminal.any()
    assert time_steps.truncated.any()
    assert_allclose(observations, jax.lax.map(simulate, indices)[1], atol=1e-6)


def subclass_corridor(**attributes):
    return type("Mine", (Corridor,), attributes)()


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"observe": lambda self, state: state / 2}, r"one integer, but .* is float32\[\]"),
        ({"state_count": 3}, "returned the observation 3, but its state_count is 3"),
        ({"state_count": None, "low": (0, 0), "high": (1, 1)}, "low and high of Mine do not fit"),
        ({"state_count": None}, "needs finite bounds"),
        (
            {"step": lambda self, state, action, noise: js.Outcome(state + 0.5, 0.0, False)},
            r"changes int32\[\] to float32\[\]",
        ),
        (
            {"step": lambda self, state, action, noise: js.Outcome(state, jnp.ones(2), False)},
            "scalar reward and terminal",
        ),
    ],
)
def test_a_task_that_breaks_its_interface_is_refused(attributes, message):
    with pytest.raises(js.InputError, match=message):
        run("sarsa", env=subclass_corridor(**attributes), steps=200, runs=1)


def test_a_task_that_never_ends_is_scored_by_its_reward():
    endless = subclass_corridor(step=lambda self, state, action, _: js.Outcome(state, 2.0, False))
    results = run("sarsa", env=endless, steps=20, runs=2)
    assert results.main_score == "mean_reward"
    assert np.isnan(results.scores("mean_return")).all()
    assert_array_equal(results.curve("sarsa").mean, 2)
    assert run("sarsa", env=Corridor(), steps=200, runs=1).main_score == "mean_return"
    assert not js.prepare("sarsa", "mountain_car", steps=20).recorder.metrics.get("reward")


@pytest.mark.parametrize(
    "learner", [js.QLearning(alpha=1), *mark_slow(js.NStepExpectedSarsa(n=2, alpha=1))]
)
def test_a_terminal_state_needs_no_action_and_a_mask_may_be_of_integers(learner):
    env = subclass_corridor(allowed=lambda self, state: jnp.array([0, 1]) * (state < 4))
    values = run(learner, env=env, episodes=4, runs=1, record=["values"]).dataset["values"]
    assert_array_equal(values[0, 0, :4, 1], [-4, -3, -2, -1])


def test_flat_bounds_are_refused_for_a_dict_whose_order_they_may_not_follow():
    env = type("Mine", (DictCorridor,), {"low": 0, "high": (9, 1, 1, 1, 1)})()
    with pytest.raises(js.InputError, match="in that structure"):
        env.bind()
