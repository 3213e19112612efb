"""Small finite tasks from Sutton & Barto and the off-policy literature."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxsigma.envs.finite import FiniteTask, PolicyTable
from jaxsigma.envs.tables import TabularMDP
from jaxsigma.envs.tabulation import check_size, tabulate
from jaxsigma.random import Noise
from jaxsigma.types import Size


class RandomWalk(FiniteTask, name="random_walk"):
    """A row of states, paying −1 off the left end and +1 off the right (Examples 7.1 and 9.1).

    Left and right move by 1 to `jump` states: 100 in the book's 1,000-state walk, otherwise 1.
    """

    states: Size = 19
    jump: Size | None = None

    def build(self) -> TabularMDP:
        jump = self.jump or (100 if self.states == 1000 else 1)
        check_size(self.states, 2, jump)
        successor = np.arange(self.states)[:, None, None] + np.outer((-1, 1), range(1, jump + 1))
        reward = (successor >= self.states).astype(float) - (successor < 0)
        return tabulate(
            successor=successor.clip(0, self.states - 1),
            probability=1 / jump,
            reward=reward,
            terminal=reward != 0,
            start=(self.states - 1) // 2,
        )


class WTo2W(FiniteTask, name="w_to_2w"):
    """Two states valued w and 2w (section 11.2). The target stays in the second; behavior ends."""

    gamma: ClassVar[float] = 0.9
    is_counterexample: ClassVar[bool] = True

    def build(self) -> TabularMDP:
        terminal = np.array([[False, False], [False, True]])
        return tabulate(successor=np.ones((2, 2, 1)), terminal=terminal[..., None], start=0)

    def target_policy(self) -> PolicyTable:
        return np.array([[1.0, 0.0], [1.0, 0.0]])

    def behavior_policy(self) -> PolicyTable:
        return np.array([[1.0, 0.0], [0.0, 1.0]])

    @staticmethod
    def native_features(noise: Noise) -> Float[Array, "2 1"]:
        return jnp.array([[1.0], [2.0]])


class Baird(FiniteTask, name="baird"):
    """Baird's counterexample (Figure 11.1). Action 0 is dashed, 1 is solid; it never ends."""

    gamma: ClassVar[float] = 0.99

    def build(self) -> TabularMDP:
        dashed, solid = [1 / 6] * 6 + [0], [0] * 6 + [1]
        return tabulate(
            successor=np.arange(7), probability=[[dashed, solid]] * 7, start=np.full(7, 1 / 7)
        )

    def target_policy(self) -> PolicyTable:
        return np.tile([0.0, 1.0], (7, 1))

    def behavior_policy(self) -> PolicyTable:
        return np.tile([6 / 7, 1 / 7], (7, 1))

    @staticmethod
    def native_features(noise: Noise) -> Float[Array, "7 8"]:
        return jnp.array(np.column_stack([np.diag([2.0] * 6 + [1.0]), [1.0] * 6 + [2.0]]))


class Collision(FiniteTask, name="collision"):
    """Ghiassian & Sutton's task: go forward (0) through 8 states, or turn (1) in the last four."""

    gamma: ClassVar[float] = 0.9

    def build(self) -> TabularMDP:
        state, is_turn = np.arange(8)[:, None, None], np.array([False, True])[:, None]
        return tabulate(
            successor=np.minimum(state + 1, 7),
            reward=(state == 7) & ~is_turn,
            terminal=(state == 7) | is_turn,
            start=[0.25] * 4 + [0] * 4,
            available=((state >= 4) | ~is_turn)[..., 0],
        )

    def target_policy(self) -> PolicyTable:
        return np.tile([1.0, 0.0], (8, 1))

    def behavior_policy(self) -> PolicyTable:
        return self.tables.uniform_policy()

    @staticmethod
    def native_features(noise: Noise) -> Float[Array, "8 6"]:
        """Three of six binary features in each state, sampled for each run."""
        draws = noise.uniform("features", (8, 6))
        own, other = draws[:, :, None], draws[:, None]
        ranks = jnp.where(np.tri(6, k=-1, dtype=bool), other <= own, other < own).sum(-1)
        return (ranks < 3).astype(jnp.float32)


class MaximizationBias(FiniteTask, name="maximization_bias"):
    """Example 6.7. In A (state 0), left (0) leads to B and right (1) ends; B's actions all end."""

    def build(self) -> TabularMDP:
        is_state_b, action = np.array([False, True])[:, None], np.arange(10)
        return tabulate(
            successor=np.ones((2, 10, 1)),
            reward=-0.1 * is_state_b[..., None],
            reward_sd=np.broadcast_to(1.0 * is_state_b, (2, 10)),
            terminal=(is_state_b | (action > 0))[..., None],
            available=is_state_b | (action < 2),
            start=0,
        )


class ShortCorridor(FiniteTask, name="short_corridor"):
    """Example 13.1: three states with equal features; left (0) and right (1) swap in one."""

    def build(self) -> TabularMDP:
        successor = np.array([[0, 1], [2, 0], [1, 3]])[..., None]
        return tabulate(
            successor=successor.clip(max=2), reward=-1, terminal=successor == 3, start=0
        )

    @staticmethod
    def native_features(noise: Noise) -> Float[Array, "3 1"]:
        return jnp.ones((3, 1))
