"""gymnax's own tasks and wrappers, through the adapter."""

import pickle

import gymnasium
import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import CartPole, spaces
from gymnax.wrappers import LegacyStepAPIWrapper, LogWrapper, StickyActionWrapper
from gymnax.wrappers.purerl import GymnaxWrapper
from numpy.testing import assert_allclose

import jaxsigma as js
from tests.helpers import run

pytestmark = pytest.mark.unoptimized


class Scaled(GymnaxWrapper):
    """Scales rewards and observations, but not `info["final_observation"]`."""

    def step(self, *arguments):
        observation, state, reward, *others = self._env.step(*arguments)
        return 2 * observation, state, 0.1 * reward, *others


def take_steps(task, count):
    """Return the states before and after each step of action 1, and the rewards and flags."""

    def take_step(state, index):
        outcome = task.step(state, jnp.int32(1), js.Noise.of(0, index))
        return outcome.state, (state, outcome)

    scan = jax.jit(lambda noise: jax.lax.scan(take_step, task.reset(noise), jnp.arange(count))[1])
    return jax.device_get(scan(js.Noise.of(0)))


@pytest.mark.parametrize(
    ("wrap", "action", "scale", "reward"),
    [
        (lambda env: env, 1, 1, 1),
        (lambda env: StickyActionWrapper(env, 1.0), 0, 1, 1),
        (lambda env: Scaled(LegacyStepAPIWrapper(LogWrapper(env))), 1, 2, 0.1),
    ],
    ids=["bare", "sticky", "nested"],
)
def test_wrappers_apply_up_to_and_beyond_the_time_limit(wrap, action, scale, reward):
    task = js.Gymnax(env=wrap(CartPole()), params={"max_steps_in_episode": 3})
    before, outcomes = take_steps(task, 5)
    reference = gymnasium.make("CartPole-v1").unwrapped
    reference.state = before.observation[0]
    expected = [scale * reference.step(action)[0] for _ in range(5)]
    assert_allclose(outcomes.state.observation, expected, atol=1e-5)
    assert_allclose(outcomes.reward, reward)
    assert not outcomes.terminal.any()


def test_a_wrapper_gives_the_terminal_observation_and_keeps_its_state_between_episodes():
    task = js.Gymnax(env=LogWrapper(CartPole()))
    outcomes = take_steps(task, 15)[1]
    end = int(outcomes.terminal.argmax())
    last = jax.tree.map(lambda leaf: np.asarray(leaf)[end], outcomes.state)
    assert abs(last.observation[2]) > 0.2094
    start = jax.jit(task.reset_episode)(last, js.Noise.of(1))
    assert abs(start.observation).max() <= 0.05
    assert start.env.returned_episode_lengths == end + 1


def test_a_wrapped_task_is_scored_by_its_own_rewards():
    task = js.Gymnax(env=Scaled(CartPole()), params={"max_steps_in_episode": 4})
    results = run(js.Sarsa(network=js.MLP(hidden_sizes=[])), env=task, episodes=3, runs=1)
    assert results.scores().item() == pytest.approx(0.4)


def test_wrappers_are_identified_by_their_settings_and_can_be_pickled():
    first, second = (js.Gymnax(env=LogWrapper(StickyActionWrapper(CartPole(), p))) for p in (0, 1))
    assert first.summary != second.summary
    assert pickle.loads(pickle.dumps(second)).env.env._sticky_action_prob == 1


class DictCartPole(CartPole):
    def get_obs(self, state, params=None, key=None):
        return {"x": state.x, "extra": (jnp.ones((1, 2)), state.time)}

    def observation_space(self, params):
        extra = spaces.Tuple([spaces.Box(1, 1, (1, 2)), spaces.Discrete(501)])
        return spaces.Dict({"x": spaces.Box(-3, 3, ()), "extra": extra})


def test_nested_observations_are_flattened_with_their_bounds():
    task = js.Gymnax(env=DictCartPole())
    assert (task.low, task.high) == ((1, 1, 0, -3), (2, 2, 500, 3))
    state = take_steps(task, 2)[1].state
    assert_allclose(state.observation, np.c_[[1, 1], [1, 1], [1, 2], state.env.x])


def test_a_task_with_a_constant_observation_runs():
    results = run("sarsa", env=gymnax.make("SimpleBandit-bsuite"), episodes=200, runs=1)
    assert results.scores().item() == pytest.approx(0.5, abs=0.1)  # its arms are shuffled


class OwnLimit(GymnaxWrapper):
    def step(self, *arguments):
        observation, state, reward, terminated, truncated, info = self._env.step(*arguments)
        return observation, state, reward, terminated, truncated | (state.time > 5), info


class RepeatedAction(GymnaxWrapper):
    def step(self, key, state, action, params):
        return self._env.step(key, self._env.step(key, state, action, params)[1], action, params)


class BoundedCartPole(CartPole):
    def is_truncated(self, state, params):
        return state.x >= 1


class RestatedCartPole(CartPole):
    def is_truncated(self, state, params):
        return state.time >= params.max_steps_in_episode


def test_only_the_time_limit_may_truncate():
    assert js.Gymnax(env=RestatedCartPole()).get_time_limit() == 500
    for env in (OwnLimit(CartPole()), RepeatedAction(CartPole()), BoundedCartPole()):
        with pytest.raises(js.InputError, match="its own rule for truncation"):
            js.Gymnax(env=env)
