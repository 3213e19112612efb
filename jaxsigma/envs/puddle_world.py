"""The puddle world navigation task."""

from typing import ClassVar

import jax.numpy as jnp

from jaxsigma.envs.base import Environment, Outcome
from jaxsigma.random import Noise
from jaxsigma.types import Index, Observation, Scalar

STEP_LENGTH, NOISE_SD = 0.05, 0.01
#: The goal is the corner where x + y is at least this.
GOAL_SUM = 1.9
PUDDLE_RADIUS, PUDDLE_COST = 0.1, 400.0
#: The x and y intervals of each puddle's axis-aligned center line.
PUDDLES = (((0.1, 0.45), (0.75, 0.75)), ((0.45, 0.45), (0.4, 0.8)))

type Point = tuple[Scalar, Scalar]


class PuddleWorld(Environment, name="puddle_world"):
    """Reach the top right corner of the unit square while avoiding two puddles (Sutton 1996).

    The actions move 0.05 up, right, down and left, with normal noise of standard deviation 0.01
    on both axes. Every step pays −1, and −400 times the depth into each puddle at its end, so
    the costs of overlapping puddles add. Episodes start uniformly at random in the square,
    terminate where x + y ≥ 1.9, and are truncated after 1,000 steps.
    """

    actions: ClassVar[int] = 4
    is_episodic = True
    low: ClassVar[tuple[float, ...]] = (0.0, 0.0)
    high: ClassVar[tuple[float, ...]] = (1.0, 1.0)
    gamma: ClassVar[float] = 0.99

    def get_time_limit(self) -> int:
        return 1000

    def reset(self, noise: Noise) -> Point:
        x, y = noise.uniform("start", (2,))
        return x, y

    def observe(self, state: Point) -> Observation:
        return jnp.stack(state)

    def step(self, state: Point, action: Index, noise: Noise) -> Outcome:
        dx, dy = NOISE_SD * noise.normal("outcome", (2,))
        distance, is_vertical = jnp.where(action < 2, STEP_LENGTH, -STEP_LENGTH), action & 1 == 0
        x = jnp.clip(state[0] + dx + jnp.where(is_vertical, 0, distance), 0, 1)
        y = jnp.clip(state[1] + dy + jnp.where(is_vertical, distance, 0), 0, 1)
        reward = jnp.float32(-1)
        for x_range, y_range in PUDDLES:
            squared = (x - jnp.clip(x, *x_range)) ** 2 + (y - jnp.clip(y, *y_range)) ** 2
            reward -= PUDDLE_COST * jnp.maximum(PUDDLE_RADIUS - jnp.sqrt(squared), 0)
        return Outcome((x, y), reward, x + y >= GOAL_SUM)
