"""The acrobot swing-up task."""

import math
from typing import ClassVar

import jax.numpy as jnp

from jaxsigma.envs.base import Environment, Outcome
from jaxsigma.numerics import cos_turns
from jaxsigma.random import Noise
from jaxsigma.types import Index, Observation, Scalar

TIME_STEP = 0.2
MAX_VELOCITIES = (4 * math.pi, 9 * math.pi)

#: The angles θ₁ and θ₂ of the two joints, and their angular velocities.
type AcrobotState = tuple[Scalar, ...]


class Acrobot(Environment, name="acrobot"):
    """Swing up a two-link pendulum (Sutton 1996), as in Gymnasium's Acrobot-v1.

    The actions apply a torque of −1, 0 or 1 to the second joint. The observation is cos θ₁,
    sin θ₁, cos θ₂, sin θ₂ and both angular velocities. Every step pays −1, except the one that
    lifts the tip a link's length above the pivot, which pays 0 and terminates the episode. An
    episode is truncated after 500 steps.
    """

    actions: ClassVar[int] = 3
    is_episodic = True
    high: ClassVar[tuple[float, ...]] = (1.0, 1.0, 1.0, 1.0, *MAX_VELOCITIES)
    low: ClassVar[tuple[float, ...]] = tuple(-bound for bound in high)
    gamma: ClassVar[float] = 0.99
    default_features: ClassVar[dict[str, object]] = {"name": "tile_coding", "tiles": 3}

    def get_time_limit(self) -> int:
        return 500

    def reset(self, noise: Noise) -> AcrobotState:
        return tuple(0.2 * noise.uniform("start", (4,)) - 0.1)

    def observe(self, state: AcrobotState) -> Observation:
        # Rounding can take the approximations just past ±1.
        components = [jnp.clip(f(angle), -1, 1) for angle in state[:2] for f in (_cos, _sin)]
        return jnp.stack([*components, *state[2:]])

    def step(self, state: AcrobotState, action: Index, noise: Noise) -> Outcome:
        state = _integrate(state, torque=jnp.float32(action - 1))
        angle1, angle2 = (a - math.tau * jnp.floor(a * (1 / math.tau) + 0.5) for a in state[:2])
        velocities = (jnp.clip(v, -m, m) for v, m in zip(state[2:], MAX_VELOCITIES, strict=True))
        terminal = -_cos(angle1) - _cos(angle1 + angle2) > 1
        return Outcome((angle1, angle2, *velocities), jnp.float32(terminal) - 1, terminal)


def _cos(angle: Scalar) -> Scalar:
    return cos_turns(angle * (1 / math.tau))


def _sin(angle: Scalar) -> Scalar:
    return cos_turns(angle * (1 / math.tau) - 0.25)


def _compute_derivative(state: AcrobotState, torque: Scalar) -> AcrobotState:
    """Sutton's equations of motion, with unit masses, lengths and moments of inertia."""
    angle1, angle2, velocity1, velocity2 = state
    cos2, sin2 = _cos(angle2), _sin(angle2)
    d1, d2 = 3.5 + cos2, 1.25 + 0.5 * cos2
    phi2 = 4.9 * _sin(angle1 + angle2)
    phi1 = 14.7 * _sin(angle1) - (0.5 * velocity2 + velocity1) * velocity2 * sin2 + phi2
    ratio = d2 / d1
    acceleration2 = (torque + phi1 * ratio - 0.5 * velocity1**2 * sin2 - phi2) / (1.25 - d2 * ratio)
    return velocity1, velocity2, -(d2 * acceleration2 + phi1) / d1, acceleration2


def _integrate(state: AcrobotState, torque: Scalar) -> AcrobotState:
    """Take one fourth-order Runge–Kutta step."""
    slopes = [_compute_derivative(state, torque)]
    for fraction in (0.5, 0.5, 1.0):
        point = tuple(y + fraction * TIME_STEP * k for y, k in zip(state, slopes[-1], strict=True))
        slopes.append(_compute_derivative(point, torque))
    return tuple(
        y + TIME_STEP / 6 * (k1 + 2 * (k2 + k3) + k4)
        for y, k1, k2, k3, k4 in zip(state, *slopes, strict=True)
    )
