import json
import pickle
from types import SimpleNamespace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.envs import Gymnax, convert_environment
from tests.helpers import run

pytestmark = pytest.mark.unoptimized


class Params(NamedTuple):
    length: int = 100
    reward: float = 1.0
    max_steps_in_episode: int = 5


class Corridor:
    """Each step advances by `speed`. As before gymnax 1.0, a time-out is reported as terminal."""

    default_params = Params()

    def __init__(self, speed=1.0, high=100.0):
        self.speed, self.high = speed, high

    def action_space(self, params):
        return SimpleNamespace(n=1)

    def observation_space(self, params):
        return SimpleNamespace(low=0.0, high=self.high)

    def reset_env(self, key, params):
        return jnp.zeros((1, 1)), {"x": 0, "time": 0}

    def step_env(self, key, state, action, params):
        reward = params.reward * (state["time"] < params.max_steps_in_episode)
        x, time = state["x"] + self.speed, state["time"] + 1
        is_done = (x >= params.length) | (time >= params.max_steps_in_episode)
        return x.reshape(1, 1), {"x": x, "time": time}, reward, is_done, {}


class RandomCorridor(Corridor):
    def step_env(self, key, state, action, params):
        return super().step_env(key, state, action, params._replace(reward=jax.random.uniform(key)))


def run_episode(env, **settings):
    """With α = γ = 1 and one feature, the weight is the sum of the rewards, or else the last."""
    settings = {"features": js.Aggregation(groups=1), "episodes": 1, "runs": 1} | settings
    return run(js.Sarsa(alpha=1), env=env, record=["weights"], **settings).dataset


@pytest.mark.parametrize(
    ("length", "time_limit", "expected"),
    [(100, None, (5, 1, 5)), (3, None, (3, 0, 1)), (5, None, (5, 0, 1)), (100, 8, (8, 1, 8))],
    ids=["time-out", "termination", "termination at the limit", "longer limit"],
)
def test_only_a_termination_stops_bootstrapping(length, time_limit, expected):
    env = Gymnax(env=Corridor(), params=Params(length=length))
    dataset = run_episode(env, max_episode_steps=time_limit)
    assert tuple(dataset[name].item() for name in ("steps", "truncated", "weights")) == expected


def test_each_step_and_run_gets_its_own_key():
    returns = run_episode(RandomCorridor(), runs=2000).mean_return.values
    np.testing.assert_allclose([returns.mean(), returns.var()], [5 / 2, 5 / 12], rtol=0.1)


def test_results_identify_the_params_and_the_object(tmp_path):
    def create_experiment(env, reward):
        env = Gymnax(env=env, params={"reward": reward})
        return js.Experiment(env=env, learners=["sarsa"], episodes=1, runs=1)

    results = create_experiment(Corridor(), 2.0).run(tmp_path)
    assert results.scores().item() == 10
    stored = json.loads(results.dataset.settings.item())["env"]
    assert stored["params"] == {"length": 100, "reward": 2.0, "max_steps_in_episode": 5}
    assert create_experiment(Corridor(), 2.0).run(tmp_path).simulated == 0
    with pytest.raises(js.InputError, match=r"params\.reward was 2\.0, and is now 3\.0"):
        create_experiment(Corridor(), 3.0).run(tmp_path)
    with pytest.raises(js.InputError, match=r"speed=2\.0"):
        create_experiment(Corridor(speed=2.0), 2.0).run(tmp_path)


def test_params_can_be_swept():
    env = Gymnax(env=Corridor(), params=js.sweep(Params(reward=2.0), {"reward": 3.0}))
    assert run_episode(env).mean_return.values.ravel().tolist() == [10, 15]


def test_a_pair_and_a_pickled_copy_are_the_same_task():
    corridor = Corridor()
    env = Gymnax(env=corridor, params={"length": 7})
    assert convert_environment((corridor, Params(length=7))) == env != Gymnax(env=corridor)
    assert jax.tree.structure(pickle.loads(pickle.dumps(env))) == jax.tree.structure(env)


@pytest.mark.parametrize("high", [np.inf, np.finfo(np.float32).max])
def test_features_need_finite_bounds(high):
    corridor = Corridor(high=high)
    with pytest.raises(js.InputError, match=r"tile_coding needs finite bounds.*observation\[0\]"):
        js.prepare("sarsa", corridor, steps=1)
    assert Gymnax(env=corridor, feature_high=[8]).position(jnp.float32([2])) == 0.25


class ContinuousCorridor(Corridor):
    def action_space(self, params):
        return SimpleNamespace(low=-1.0, high=1.0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": Corridor}, "an object with reset_env and step_env"),
        ({"env": ContinuousCorridor()}, "needs a discrete action space"),
        ({"params": {"lenght": 1}}, "no field 'lenght'"),
        ({"feature_low": [0, 0]}, "need 1 entries each"),
        ({"feature_high": [-1]}, "low < high"),
    ],
)
def test_invalid_settings_are_refused(settings, message):
    with pytest.raises(js.InputError, match=message):
        Gymnax(**{"env": Corridor()} | settings)
