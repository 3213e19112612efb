"""MushroomRL, for the rows whose method it has. It is optional, since it depends on PyTorch."""

import time

import numpy as np
from mushroom_rl.algorithms.value import SARSA, SARSALambdaContinuous
from mushroom_rl.approximators.parametric import LinearApproximator
from mushroom_rl.core import Core, Environment, MDPInfo
from mushroom_rl.features import Features
from mushroom_rl.features.tiles import Tiles
from mushroom_rl.policy import EpsGreedy
from mushroom_rl.utils.parameters import Parameter
from mushroom_rl.utils.spaces import Box, Discrete

from benchmarks.peers import windy

#: Its Sarsa(λ) has accumulating traces only, which cost the same as replacing ones.
METHODS = {"tabular": None, "tiles": 0.0, "tile_traces": 0.9}
STEPS = 10_000


class Windy(Environment):
    def __init__(self):
        super().__init__(MDPInfo(Discrete(windy.STATES), Discrete(4), 1.0, windy.TIME_LIMIT))

    def reset(self, state=None):
        self.state = np.array([windy.START])
        return self.state

    def step(self, action):
        self.state = windy.SUCCESSOR[self.state, action]
        return self.state, -1.0, self.state[0] == windy.GOAL, {}


class Car(Environment):
    low, high = np.array([-1.2, -0.07]), np.array([0.5, 0.07])

    def __init__(self):
        super().__init__(MDPInfo(Box(self.low, self.high), Discrete(3), 1.0, 2000))

    def reset(self, state=None):
        self.state = np.array([np.random.uniform(-0.6, -0.4), 0.0])
        return self.state

    def step(self, action):
        x, v = self.state
        v = min(max(v + 0.001 * (action[0] - 1) - 0.0025 * np.cos(3 * x), -0.07), 0.07)
        x = min(max(x + v, -1.2), 0.5)
        self.state = np.array([x, v * (x > -1.2)])
        return self.state, -1.0, x >= 0.5, {}


def measure_step_time(name):
    """Nanoseconds per step, over a sample."""
    if name == "tabular":
        env = Windy()
        agent = SARSA(env.info, EpsGreedy(Parameter(0.1)), Parameter(0.5))
    else:
        env = Car()
        features = Features(tilings=Tiles.generate(8, [9, 9], env.low, env.high))
        shapes = {"input_shape": (features.size,), "output_shape": (3,), "n_actions": 3}
        policy, alpha = EpsGreedy(Parameter(0.0)), Parameter(0.02)
        agent = SARSALambdaContinuous(
            env.info, policy, LinearApproximator, alpha, METHODS[name], features, shapes
        )
    started = time.perf_counter()
    Core(agent, env).run_control(n_steps=STEPS, n_steps_per_fit=1, quiet=True)
    return 1e9 * (time.perf_counter() - started) / STEPS
