"""Gridworlds whose map changes during a run, and the mazes of Sutton & Barto's chapter 8."""

import functools
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxsigma.components.fields import list_setting_names
from jaxsigma.components.paths import ConfigPath
from jaxsigma.envs.base import Environment, Outcome
from jaxsigma.envs.gridworld import Goals, Gridworld, Legend, NamedGridworld, Rewards, TextMap
from jaxsigma.envs.tables import TabularMDP
from jaxsigma.envs.tabulation import check_size
from jaxsigma.errors import InputError
from jaxsigma.numerics import select
from jaxsigma.random import Noise
from jaxsigma.types import Index, Numbers, Probability, Real, Size, Whole

DYNA_MAP = (".......#G", "..#....#.", "S.#....#.", "..#......", ".....#...", ".........")


class DynaMaze(NamedGridworld, name="dyna_maze"):
    """Example 8.1: a 6 × 9 maze in which only entering the goal pays, 1.

    Attributes:
        scale: Each cell becomes `scale` × `scale` cells, as in Example 8.4.
    """

    scale: Size = 1

    gamma: ClassVar[float] = 0.95

    def validate(self) -> None:
        check_size(54 * self.scale**2, 4, 11)

    def to_gridworld(self) -> Gridworld:
        rows = ["".join(cell * self.scale for cell in row) for row in DYNA_MAP]
        text = "\n".join(row for row in rows for _ in range(self.scale))
        before, _, after = text.partition("S")  # only the top left of the start's block remains
        return Gridworld(map=f"{before}S{after.replace('S', '.')}", step_reward=0, rewards={"G": 1})


class ChangingState(NamedTuple):
    cell: Index
    #: The steps until the change, or 0 after it.
    remaining_steps: Index


class ChangingMDP(Environment):
    """The tables `first` for a run's first `change_step` steps, and `second` from then on."""

    first: TabularMDP
    second: TabularMDP
    change_step: Whole

    is_runtime_only: ClassVar[bool] = True

    @property
    def actions(self) -> int:  # type: ignore[override]
        return self.first.actions

    @property
    def state_count(self) -> int:
        return self.first.states

    def reset(self, noise: Noise) -> ChangingState:
        return self.reset_episode(ChangingState(jnp.int32(0), jnp.int32(self.change_step)), noise)

    def reset_episode(self, state: ChangingState, noise: Noise) -> ChangingState:
        cells = (tables.reset(noise) for tables in (self.first, self.second))
        return state._replace(cell=select(state.remaining_steps > 0, *cells))

    def step(self, state: ChangingState, action: Index, noise: Noise) -> Outcome:
        outcomes = (tables.step(state.cell, action, noise) for tables in (self.first, self.second))
        cell, reward, terminal = select(state.remaining_steps > 0, *outcomes)
        remaining_steps = jnp.maximum(state.remaining_steps - 1, 0)
        return Outcome(ChangingState(cell, remaining_steps), reward, terminal)

    def observe(self, state: ChangingState) -> Index:
        return state.cell

    def position(self, observation: Index) -> Float[Array, " dimensions"]:
        return self.first.position(observation)

    def bind(self) -> ChangingMDP:
        return self


class ChangingGridworld(Environment, name="changing_gridworld"):
    """A gridworld whose `map` becomes `next_map` after a run's first `change_step` steps.

    The change can occur within an episode. An agent in a cell that becomes a wall can move out of
    it. The other settings are those of `Gridworld`, and apply to both maps.
    """

    map: TextMap
    next_map: TextMap
    change_step: Whole
    wind: Numbers = None
    slip: Probability = 0.0
    noise: Probability = 0.0
    kings_moves: bool = False
    step_reward: Real = -1.0
    cliff_reward: Real = -100.0
    rewards: Rewards = None
    goals: Goals = None
    legend: Legend = None

    @functools.cached_property
    def gridworlds(self) -> tuple[Gridworld, Gridworld]:
        """The gridworlds before and after the change."""
        names = list_setting_names(Gridworld, without=("map", "file"))
        settings = {name: getattr(self, name) for name in names}
        first = Gridworld(map=self.map, **settings)
        with ConfigPath("next_map").prefix_errors():
            return first, Gridworld(map=self.next_map, **settings)

    @functools.cached_property
    def _runtime(self) -> ChangingMDP:
        first, second = (each.tabulate_moves(has_absorbing_cells=False) for each in self.gridworlds)
        return ChangingMDP(first=first, second=second, change_step=self.change_step)

    def validate(self) -> None:
        shape, next_shape = (list(each.grid().shape) for each in self.gridworlds)
        if shape != next_shape:
            raise InputError(f"next_map must have the shape of map, {shape}, not {next_shape}")

    def bind(self) -> ChangingMDP:
        return self._runtime

    @property
    def actions(self) -> int:  # type: ignore[override]
        return self._runtime.actions

    @property
    def state_count(self) -> int:
        return self._runtime.state_count

    def reset(self, noise: Noise) -> ChangingState:
        return self._runtime.reset(noise)

    def reset_episode(self, state: ChangingState, noise: Noise) -> ChangingState:
        return self._runtime.reset_episode(state, noise)

    def step(self, state: ChangingState, action: Index, noise: Noise) -> Outcome:
        return self._runtime.step(state, action, noise)

    def observe(self, state: ChangingState) -> Index:
        return state.cell

    def position(self, observation: Index) -> Float[Array, " dimensions"]:
        return self._runtime.position(observation)


def _format_maze(wall_row: str) -> str:
    return "\n".join(["........G", ".........", ".........", wall_row, ".........", "...S....."])


class BlockingMaze(ChangingGridworld, name="blocking_maze"):
    """Example 8.2: after `change_step` steps the short path is blocked, and a longer one opens."""

    preset_settings = ("change_step",)
    map, next_map, change_step = _format_maze("########."), _format_maze(".########"), 1000
    gamma, step_reward, rewards = 0.95, 0.0, {"G": 1.0}


class ShortcutMaze(BlockingMaze, name="shortcut_maze"):
    """Example 8.3: after `change_step` steps a shorter path opens, and the long one remains."""

    preset_settings = ("change_step",)
    map, next_map, change_step = _format_maze(".########"), _format_maze(".#######."), 3000
