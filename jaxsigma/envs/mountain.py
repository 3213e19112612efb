"""Mountain car, and mountain cliff."""

import math
from typing import ClassVar

import jax.numpy as jnp

from jaxsigma.envs.base import Environment, Outcome
from jaxsigma.numerics import cos_turns, select
from jaxsigma.random import Noise
from jaxsigma.types import Index, Observation, Scalar

LEFT_EDGE, GOAL, MAX_SPEED = -1.2, 0.5, 0.07

type CarState = tuple[Scalar, Scalar]  # position and velocity


class MountainCar(Environment, name="mountain_car"):
    """Drive an underpowered car up a hill (Sutton & Barto's Example 10.1).

    The actions are reverse, coast and forward. The observation is the position and the velocity.
    Every step pays −1, until the position reaches 0.5.
    """

    actions: ClassVar[int] = 3
    low: ClassVar[tuple[float, ...]] = (LEFT_EDGE, -MAX_SPEED)
    high: ClassVar[tuple[float, ...]] = (GOAL, MAX_SPEED)
    is_episodic = True

    def reset(self, noise: Noise) -> CarState:
        return -0.6 + 0.2 * noise.uniform("start"), jnp.float32(0)

    def observe(self, state: CarState) -> Observation:
        return jnp.stack(state)

    def step(self, state: CarState, action: Index, noise: Noise) -> Outcome:
        x, v = state
        v += 0.001 * (action - 1) - 0.0025 * cos_turns(x * (3 / (2 * math.pi)))
        v = jnp.clip(v, -MAX_SPEED, MAX_SPEED)
        x = jnp.minimum(x + v, GOAL)
        next_state, reward = select(x <= LEFT_EDGE, self.handle_left_edge(noise), ((x, v), -1.0))
        return Outcome(next_state, reward, x >= GOAL)

    def handle_left_edge(self, noise: Noise) -> tuple[CarState, float]:
        """Return the state and the reward that follow reaching the left edge."""
        return (jnp.float32(LEFT_EDGE), jnp.float32(0)), -1.0


class MountainCliff(MountainCar, name="mountain_cliff"):
    """Mountain car where the left edge pays −100 and restarts the car (De Asis et al. 2018)."""

    is_episodic = True

    def handle_left_edge(self, noise: Noise) -> tuple[CarState, float]:
        return self.reset(noise), -100.0
