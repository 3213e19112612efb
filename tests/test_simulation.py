"""The interaction loop: seeds, budgets and divergence."""

import chex
import jax
import jax.numpy as jnp
import pytest

import jaxsigma as js
from jaxsigma.execution import programs
from tests.helpers import run


@pytest.mark.parametrize("env", ["baird", "collision"])
def test_native_features_can_be_prepared_under_jit(env):
    def count_steps(alpha):
        return js.prepare(js.TDC(alpha=alpha), env, "native", steps=7, gamma=0.9).run().steps

    assert jax.eval_shape(count_steps, 0.01).shape == ()


WINDY = {"env": "windy_gridworld", "episodes": 20}


def test_seeds_use_all_63_bits():
    steps = {
        run("sarsa", runs=4, seed=seed, **WINDY).dataset.steps.values.tobytes()
        for seed in (0, 2**32, 2**63 - 1)
    }
    assert len(steps) == 3


@pytest.mark.slow
def test_a_simulation_is_the_same_jitted_or_not_and_batched_or_not():
    def simulate(alpha):
        return js.prepare(js.Sarsa(alpha=alpha, lambda_=0.5), **WINDY).run(seed=3)

    single = simulate(0.5)
    chex.assert_trees_all_equal(single, jax.jit(simulate)(0.5))
    batched = jax.vmap(simulate)(jnp.array([0.1, 0.5]))
    chex.assert_trees_all_equal(single, jax.tree.map(lambda rows: rows[1], batched))
    chex.assert_shape(batched.measured.curves["episode_return"], (2, 20))
    chex.assert_type([single.mean_return, single.steps], [jnp.float32, jnp.int32])


def test_new_numbers_schedules_and_backups_compile_nothing():
    run(js.QSigma(alpha=[0.1, 0.2]), env=js.WindyGridworld(noise=0.1), episodes=7, runs=3)
    compiled = programs.count_compilations()
    learner = js.QSigma(
        alpha=[0.3, 0.4, 0.5],
        sigma=[js.Count(threshold=2, over="run"), js.Decay(per="step"), "explore"],
        backup="importance_sampled",
        target=js.EpsilonGreedy(epsilon=0.3, decay=0.9),
        initial_weights=1,
    )
    env = js.WindyGridworld(noise=[0.2, 0.3])
    run(learner, env=env, episodes=7, runs=50, seed=9, gamma=0.9, max_episode_steps=99)
    assert programs.count_compilations() == compiled


def test_no_episode_ended():
    row = run("sarsa", env="windy_gridworld", steps=10, runs=1).runs().iloc[0]
    assert (row.episodes, row.steps) == (0, 10)
    assert (row.mean_return, row.final_return, row.mean_reward) == (-10, -10, -1)


def test_a_task_that_never_ends_cannot_hang_a_run():
    row = run("sarsa", env=js.Gridworld(map="S#G"), episodes=2, runs=1).runs().iloc[0]
    assert (row.episodes, row.truncated, row.mean_return) == (2, 2, -10_000)


def test_a_diverged_run_stops_and_keeps_its_curve():
    learner = js.TD(alpha=[0, 0.5], initial_weights=[1, 1, 1, 1, 1, 1, 10, 1])
    with pytest.warns(js.DivergenceWarning, match="3 of 6 runs diverged, in td/alpha=0.5$"):
        results = run(learner, env="baird", features="native", steps=10_000, runs=3)
    stable, diverged = (results[label] for label in results.labels)
    assert not stable.diverged.any()
    assert diverged.diverged.all()
    assert (diverged.steps < 10_000).all()
    assert diverged.mean_error.isnull().all()
    assert diverged.error[:, 0].notnull().all()
    assert diverged.error[:, -1].isnull().all()


def test_64_bit_mode_changes_nothing():
    plain = run("sarsa", runs=2, **WINDY).dataset
    with jax.enable_x64(True):
        assert run("sarsa", runs=2, **WINDY).dataset.equals(plain)
        assert js.prepare("sarsa", **WINDY).run().steps == plain.steps[0, 0]
        network = js.MLP(hidden_sizes=[4], init="sparse")
        dqn = js.DQN(network=network, learning_starts=5, normalize_rewards=True)
        assert js.prepare(dqn, "cartpole", steps=20).run().steps == 20
