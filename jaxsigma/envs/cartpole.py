"""The cart-pole balancing task."""

import math
from typing import ClassVar

import jax.numpy as jnp

from jaxsigma.envs.base import Bounds, Environment, Outcome
from jaxsigma.numerics import cos_turns
from jaxsigma.random import Noise
from jaxsigma.types import Index, Observation, Scalar

GRAVITY, FORCE, TIME_STEP = 9.8, 10.0, 0.02
POLE_MASS, TOTAL_MASS, HALF_LENGTH = 0.1, 1.1, 0.5
MAX_POSITION, MAX_ANGLE = 2.4, math.radians(12)

#: The cart's position and velocity, and the pole's angle and angular velocity.
type CartPoleState = tuple[Scalar, Scalar, Scalar, Scalar]


class CartPole(Environment, name="cartpole"):
    """Balance a pole on a cart (Barto, Sutton & Anderson 1983), as in Gymnasium's CartPole-v1.

    The actions push left and right. Every step pays 1. An episode terminates once the cart is
    beyond ±2.4 or the pole beyond ±12°, and is truncated after 500 steps.
    """

    actions: ClassVar[int] = 2
    is_episodic = True
    high: ClassVar[tuple[float, ...]] = (2 * MAX_POSITION, math.inf, 2 * MAX_ANGLE, math.inf)
    low: ClassVar[tuple[float, ...]] = tuple(-bound for bound in high)
    gamma: ClassVar[float] = 0.99
    default_features: ClassVar[dict[str, object]] = {"name": "tile_coding", "tiles": 4}

    def get_time_limit(self) -> int:
        return 500

    def get_feature_bounds(self) -> Bounds:
        high = (MAX_POSITION, 3.0, MAX_ANGLE, 3.5)
        return tuple(-bound for bound in high), high

    def reset(self, noise: Noise) -> CartPoleState:
        return tuple(0.1 * noise.uniform("start", (4,)) - 0.05)  # type: ignore[return-value]

    def observe(self, state: CartPoleState) -> Observation:
        return jnp.stack(state)

    def step(self, state: CartPoleState, action: Index, noise: Noise) -> Outcome:
        x, velocity, angle, angular_velocity = state
        turns = angle * (1 / math.tau)
        cos, sin = cos_turns(turns), cos_turns(turns - 0.25)
        force = jnp.where(action == 1, FORCE, -FORCE)
        thrust = (force + POLE_MASS * HALF_LENGTH * angular_velocity**2 * sin) * (1 / TOTAL_MASS)
        angular_acceleration = (GRAVITY * sin - cos * thrust) / (
            HALF_LENGTH * (4 / 3 - POLE_MASS / TOTAL_MASS * cos**2)
        )
        acceleration = thrust - POLE_MASS * HALF_LENGTH / TOTAL_MASS * angular_acceleration * cos
        x, angle = x + TIME_STEP * velocity, angle + TIME_STEP * angular_velocity
        velocity += TIME_STEP * acceleration
        angular_velocity += TIME_STEP * angular_acceleration
        terminal = (abs(x) > MAX_POSITION) | (abs(angle) > MAX_ANGLE)
        return Outcome((x, velocity, angle, angular_velocity), jnp.float32(1), terminal)
