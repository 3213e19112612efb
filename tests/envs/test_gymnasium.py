"""Gymnasium's tabular tasks, compared with Gymnasium itself."""

import json
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.envs.toy_text import FrozenLakeEnv
from numpy.testing import assert_allclose

import jaxsigma as js
from jaxsigma import exact

LAKE = "FrozenLake-v1"


def build_experiment(env, **settings):
    return js.Experiment(env=env, learners=["sarsa"], episodes=1, **settings)


def get_simulation(env, **settings):
    (simulation,) = build_experiment(env, **settings).simulations()
    return simulation


def solve_table(env, step_count):
    """Backward induction on Gymnasium's own table."""
    task = env.unwrapped
    values = [0.0] * len(task.P)
    for _ in range(step_count):
        values = [
            max(
                sum(p * (reward + (0 if done else values[s])) for p, s, reward, done in outcomes)
                for outcomes in task.P[state].values()
            )
            for state in range(len(values))
        ]
    return task.initial_state_distrib @ values


@pytest.mark.parametrize(
    ("task_id", "kwargs"),
    [
        (LAKE, {"map_name": "8x8"}),
        (LAKE, {"desc": ["SFH", "SFG"], "success_rate": 0.75}),
        (LAKE, {"reward_schedule": (10, -5, -0.1), "render_mode": "ansi"}),
        ("CliffWalking-v1", {"is_slippery": True}),
        ("Taxi-v4", {"is_rainy": True, "rainy_probability": 0.9}),
    ],
)
def test_settings_and_objects_give_gymnasiums_table(task_id, kwargs):
    env = gymnasium.make(task_id, **kwargs)
    for each in (js.Gymnasium(id=task_id, kwargs=kwargs), env):
        actual = exact.optimal_return(get_simulation(each).env, max_episode_steps=25)
        assert actual == pytest.approx(solve_table(env, 25))


def test_known_optima():
    lake, taxi = js.Gymnasium(id=LAKE), js.Gymnasium(id="Taxi-v4", kwargs={"is_rainy": True})
    assert exact.optimal_return(lake, max_episode_steps=100) == pytest.approx(0.7442, abs=5e-5)
    assert exact.optimal_return(taxi) == pytest.approx(3.9546, abs=5e-5)


@pytest.mark.parametrize(
    ("env", "settings", "expected"),
    [
        (js.Gymnasium(id="Taxi-v4"), {}, 200),
        (js.Gymnasium(id=LAKE), {"max_episode_steps": 500}, 500),
        (js.Gymnasium(id=LAKE, kwargs={"max_episode_steps": 30}), {}, 30),
        (js.Gymnasium(id="CliffWalking-v1"), {}, 10_000),
        (gymnasium.make(LAKE, max_episode_steps=30), {}, 30),
        (gymnasium.wrappers.TimeLimit(gymnasium.make(LAKE), 500), {}, 100),
        (gymnasium.wrappers.TimeLimit(FrozenLakeEnv(), 40), {}, 40),
        (gymnasium.make(LAKE).unwrapped, {}, 10_000),
    ],
)
def test_the_tasks_time_limit_is_the_default(env, settings, expected):
    assert get_simulation(env, **settings).max_episode_steps == expected


def test_a_random_map_is_fixed_and_stored():
    first, second = (
        build_experiment(js.Gymnasium(id=LAKE, kwargs={"map_name": None})) for _ in range(2)
    )
    rebuilt = js.Experiment(**json.loads(json.dumps(first.as_data())))
    settings = [each.variants[0].describe_settings(each) for each in (first, second, rebuilt)]
    assert settings[0] == settings[1] == settings[2]
    stored = gymnasium.make(LAKE, desc=settings[0]["env"]["kwargs"]["desc"])
    actual = exact.optimal_return(first.simulations()[0].env, max_episode_steps=60)
    assert actual == pytest.approx(solve_table(stored, 60))


def test_an_object_keeps_its_random_map():
    env = gymnasium.make(LAKE, map_name=None)
    desc = build_experiment(env).as_data()["env"]["kwargs"]["desc"]
    assert np.array_equal(np.asarray(desc, "c"), env.unwrapped.desc)


def test_an_edited_table_is_used_and_the_object_is_not_stepped():
    env = gymnasium.make(LAKE, is_slippery=False)
    env.unwrapped.P[14][2] = [(1.0, 15, 7.0, True)]
    data = json.loads(json.dumps(build_experiment(env).as_data()))
    (simulation,) = js.Experiment(**data).simulations()
    assert_allclose(exact.optimal_return(simulation.env), 7)
    assert simulation.max_episode_steps == 100
    assert not hasattr(env.unwrapped, "s")


class GoalBonusLake(FrozenLakeEnv):
    def step(self, action):
        state, reward, *others = super().step(action)
        return state, 10 * reward, *others


class BiasedLake(FrozenLakeEnv):
    """Every outcome is in the table, but with another probability."""

    def step(self, action):
        return super().step(action if self.np_random.random() < 0.5 else (action + 1) % 4)


class MovedStartLake(FrozenLakeEnv):
    def reset(self, **options):
        super().reset(**options)
        self.s = 1
        return 1, {}


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (GoalBonusLake(map_name="8x8"), r"step disagrees with its table P .*\(63, 10.0, True\)"),
        (BiasedLake(desc=["FFF", "FSF", "FFF"]), "step disagrees"),
        (MovedStartLake(), "reset disagrees"),
        (gymnasium.wrappers.TransformReward(gymnasium.make(LAKE), abs), "TransformReward"),
        (gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle_passenger"),
        (gymnasium.make("CartPole-v1"), "not tabular"),
        ({"name": "gymnasium", "id": LAKE, "kwargs": {"mapname": "8x8"}}, "Did you mean map_name"),
        ({"name": "gymnasium", "id": LAKE, "kwargs": {"map_name": "5x5"}}, "rejected kwargs"),
        ({"name": "gymnasium", "id": LAKE, "kwargs": {"desc": ["FG"]}}, "rejected kwargs"),
        ({"name": "gymnasium", "id": LAKE, "kwargs": {"is_slippery": "false"}}, "valid boolean"),
        ({"name": "gymnasium", "id": LAKE, "kwargs": {"success_rate": 2}}, "include a negative"),
        (
            {
                "name": "gymnasium",
                "id": LAKE,
                "is_slippery": True,
                "kwargs": {"is_slippery": False},
            },
            "set twice",
        ),
        (
            {"name": "gymnasium", "id": "Taxi-v4", "is_slippery": True},
            "unknown Taxi-v4 setting 'is_slippery'",
        ),
    ],
)
def test_dynamics_outside_the_table_and_invalid_settings_are_refused(env, message):
    with pytest.raises(js.InputError, match=message):
        get_simulation(env)


def test_registered_settings_are_checked(monkeypatch):
    entry_point = gymnasium.spec("Taxi-v4").entry_point
    spec = EnvSpec("Fickle-v0", entry_point, kwargs={"fickle_passenger": True})
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    with pytest.raises(js.InputError, match="fickle_passenger"):
        get_simulation(js.Gymnasium(id=spec.id))


def test_settings_import_no_module(tmp_path, monkeypatch):
    (tmp_path / "named_module.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    for settings in (
        {"id": f"named_module:{LAKE}"},
        {"id": LAKE, "kwargs": {"id": f"named_module:{LAKE}"}},
        {"id": LAKE, "kwargs": {"entry_point": "named_module:Lake"}},
    ):
        with pytest.raises(js.InputError):
            get_simulation({"name": "gymnasium"} | settings)
    assert "named_module" not in sys.modules


def test_a_gymnasium_id_cannot_import_a_module():
    with pytest.raises(js.InputError, match="not one of the tabular"):
        js.Gymnasium(id="this:Anything-v0").bind()


@pytest.mark.parametrize("task_id", ["Blackjack-v1", "MountainCar-v0", "Pendulum-v1"])
def test_advice_for_a_task_without_a_table_is_the_same_by_id_and_as_an_object(task_id):
    name = {"Blackjack-v1": "blackjack", "MountainCar-v0": "mountain_car"}.get(task_id)
    advice = f'env = "{name}"$' if name else "written in JAX"
    for env in ({"name": "gymnasium", "id": task_id}, gymnasium.make(task_id)):
        with pytest.raises(js.InputError, match=advice):
            js.prepare("sarsa", env, steps=1)
