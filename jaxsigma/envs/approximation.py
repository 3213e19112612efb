"""Small prediction tasks from Sutton & Barto's chapters on function approximation."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxsigma.envs.finite import FiniteTask
from jaxsigma.envs.tables import TabularMDP
from jaxsigma.envs.tabulation import tabulate
from jaxsigma.random import Noise


class SquareWave(FiniteTask, name="square_wave"):
    """Example 9.3: supervised learning as one-step episodes, from a uniformly random state.

    The 200 states stand for x = 0.005, 0.015, …, 1.995. The reward is 1 on [0.5, 1.5), else 0.
    """

    def build(self) -> TabularMDP:
        state = np.arange(200)[:, None, None]
        reward = (state >= 50) & (state < 150)
        return tabulate(successor=state, reward=reward, terminal=True, start=np.full(200, 1 / 200))


class ASplit(FiniteTask, name="a_split"):
    """Example 11.2: A (state 0) leads to B or C with equal probability; B ends with 1, C with 0."""

    def build(self) -> TabularMDP:
        state = np.arange(3)[:, None, None]
        return tabulate(
            successor=[[[1, 2]], [[1, 1]], [[2, 2]]],
            probability=0.5,
            reward=state == 1,
            terminal=state > 0,
            start=0,
        )

    @staticmethod
    def native_features(noise: Noise) -> Float[Array, "3 3"]:
        return jnp.eye(3)


class APresplit(FiniteTask, name="a_presplit"):
    """Example 11.3: the start is A1 or A2, which share a feature; A1 leads to B, and A2 to C.

    The states are A1, A2, B and C. In its native features it looks exactly like `ASplit`.
    """

    default_features: ClassVar[str] = "native"

    def build(self) -> TabularMDP:
        state = np.arange(4)[:, None, None]
        return tabulate(
            successor=2 + state % 2, reward=state == 2, terminal=state > 1, start=[0.5, 0.5, 0, 0]
        )

    @staticmethod
    def native_features(noise: Noise) -> Float[Array, "4 3"]:
        return jnp.array(np.eye(3)[[0, 0, 1, 2]])
