"""Gridworlds drawn as text, and the two from Sutton & Barto."""

import abc
import functools
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Int, Shaped

from jaxsigma.components.validation import Converter, validate_type
from jaxsigma.envs.finite import FiniteTask
from jaxsigma.envs.tables import TabularMDP
from jaxsigma.envs.tabulation import check_size, tabulate
from jaxsigma.envs.text_map import SPACE, split_cells
from jaxsigma.errors import InputError
from jaxsigma.types import ARRAY, STATIC, Numbers, Probability, Real

#: Up, right, down, left, then the diagonals, as (row, column).
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)])
CELLS = {".": "floor", "S": "start", "G": "goal", "#": "wall", "C": "cliff"}

CellKind = Literal["floor", "start", "goal", "wall", "cliff"]


def _convert_symbol(symbol: Any) -> str:
    symbol = symbol.item() if isinstance(symbol, np.generic) else symbol
    if isinstance(symbol, float) and symbol.is_integer():
        symbol = int(symbol)
    if type(symbol) not in (str, int):
        raise InputError(f"a cell's symbol should be text or an integer, not {symbol!r}")
    return str(symbol)


def _convert_map(value: Any) -> str | None:
    """Text, from text or from a list of rows, each of which is text or a list of symbols."""
    if value is None or isinstance(value, str):
        return value
    sequence = list | tuple | np.ndarray
    if not isinstance(value, sequence) or not all(isinstance(r, str | sequence) for r in value):
        raise InputError("should be text, or a list of rows")
    rows = [row if isinstance(row, str) else ",".join(map(_convert_symbol, row)) for row in value]
    rows = [row.strip("\r\n") for row in rows]
    if any("\n" in row for row in rows):
        raise InputError("a row has a line break: to sweep over maps, write { values = [...] }")
    return "\n".join(rows)


def _convert_goals(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    symbols = value if isinstance(value, list | tuple | np.ndarray) else [value]
    symbols = [_convert_symbol(symbol) for symbol in symbols]
    for symbol in symbols:
        if len(symbol) != 1:
            raise InputError(
                f"{symbol!r} is not one character: give it the kind goal in legend,"
                " or sweep over goals with { values = [...] }"
            )
    return "".join(symbols)


def _convert_table(annotation: Any, value: Any) -> dict[str, Any] | None:
    if value is None:
        return None
    if not isinstance(value, dict):
        raise InputError(f"should be a table with a key for each symbol, not {value!r}")
    return {_convert_symbol(key): validate_type(annotation, item) for key, item in value.items()}


_convert_legend = functools.partial(_convert_table, CellKind)
_convert_rewards = functools.partial(_convert_table, Real)

TextMap = Annotated[Any, ARRAY, STATIC, Converter(_convert_map, "text or a list of rows")]
Rewards = Annotated[Any, STATIC, Converter(_convert_rewards, "a table of numbers")]
Goals = Annotated[Any, ARRAY, STATIC, Converter(_convert_goals, "text or a list")]
Legend = Annotated[
    Any, STATIC, Converter(_convert_legend, "a table of floor, start, goal, wall or cliff")
]


class Layout(NamedTuple):
    """A map and the settings that name its symbols, with letter case resolved."""

    symbols: Shaped[np.ndarray, "rows columns"]
    kinds: dict[str, str]
    goals: set[str]
    rewards: dict[str, float]

    def get_mask(self, kind: str) -> Bool[np.ndarray, "rows columns"]:
        """Return the mask of the cells of one kind."""
        return np.isin(self.symbols, [symbol for symbol, k in self.kinds.items() if k == kind])


class Gridworld(FiniteTask, name="gridworld"):
    """A gridworld drawn as text: `.` or a space floor, `S` start, `G` goal, `#` wall, `C` cliff.

    States are numbered row by row. The actions are up, right, down and left. Entering a goal
    terminates the episode.

    Attributes:
        map: The map, as text or as a list of rows.
        file: A UTF-8 file that holds the map, in place of `map`.
        wind: For each column, the rows by which the agent is pushed up, as far as a wall.
        slip: The probability that a move turns 90° to either side.
        noise: The probability of moving to a random one of the 8 neighbors instead, without wind.
        kings_moves: Whether to add the four diagonal actions.
        step_reward: The reward of a move.
        cliff_reward: The reward of entering a cliff, which returns the agent to the first start.
        rewards: The reward of entering each symbol's cell, such as { G = 10, M = -5 }.
        goals: The symbols that terminate the episode, in place of `G`.
        legend: The kind of each further symbol, such as { X = "wall" }.
    """

    map: TextMap = None
    file: str | None = None
    wind: Numbers = None
    slip: Probability = 0.0
    noise: Probability = 0.0
    kings_moves: bool = False
    step_reward: Real = -1.0
    cliff_reward: Real = -100.0
    rewards: Rewards = None
    goals: Goals = None
    legend: Legend = None

    def normalize_settings(self, directory: Path) -> dict[str, Any]:
        """Read and normalize the map, so that results hold it."""
        layout = self._read_layout(directory)
        legend, goals = _convert_legend(self.legend), _convert_goals(self.goals)
        if SPACE in layout.symbols:
            legend = {SPACE: "floor"} | (legend or {})
        if goals is None:
            goals = "G" if "G" in layout.goals else ""
        separator = "" if np.strings.str_len(layout.symbols).max() == 1 else ","
        text = "\n".join(separator.join(row) for row in layout.symbols)
        return {"map": text, "file": None, "legend": legend, "goals": goals}

    def validate(self) -> None:
        self._get_wind(self.grid().shape[1])

    def grid(self) -> Shaped[np.ndarray, "rows columns"]:
        """Return the symbols [rows, columns], with the legend's replaced by standard ones."""
        layout, standard = self._read_layout(Path()), {kind: s for s, kind in CELLS.items()}
        grid = layout.symbols.copy()
        for symbol in layout.kinds.keys() - layout.rewards.keys():
            if symbol not in CELLS or symbol in (self.legend or {}):
                grid[layout.symbols == symbol] = standard[layout.kinds[symbol]]
        return grid

    def build(self) -> TabularMDP:
        return self.tabulate_moves(has_absorbing_cells=True)

    def tabulate_moves(self, has_absorbing_cells: bool) -> TabularMDP:
        """Return the tables. Without `has_absorbing_cells`, moves lead out of walls and goals."""
        layout = self._read_layout(Path())
        symbols, is_wall = layout.symbols.ravel(), layout.get_mask("wall")
        is_start, is_cliff = layout.get_mask("start").ravel(), layout.get_mask("cliff").ravel()
        is_goal = np.isin(symbols, list(layout.goals))
        moves = MOVES[: 8 if self.kings_moves else 4]
        check_size(len(symbols), len(moves), 11)

        perpendicular = moves[:, ::-1] * (1, -1)
        neighbors = np.broadcast_to(MOVES, (len(moves), 8, 2))
        directed_moves = np.stack([moves, perpendicular, -perpendicular], 1)
        wind = self._get_wind(is_wall.shape[1])
        entered_cell = np.concatenate(
            [
                _apply_moves(is_wall, directed_moves, wind),
                _apply_moves(is_wall, neighbors, 0 * wind),
            ],
            2,
        )

        reward = np.where(is_cliff, float(self.cliff_reward), self.step_reward)
        for symbol, value in layout.rewards.items():
            reward[symbols == symbol] = value
        state = np.arange(len(symbols))[:, None, None]
        is_absorbing = (is_goal | is_wall.ravel())[state] & has_absorbing_cells
        successor = np.where((is_cliff & ~is_goal)[entered_cell], is_start.argmax(), entered_cell)
        move_probabilities = (1 - self.noise) * np.array(
            [1 - self.slip, self.slip / 2, self.slip / 2]
        )
        return tabulate(
            successor=np.where(is_absorbing, state, successor),
            probability=[*move_probabilities, *[self.noise / 8] * 8],
            reward=np.where(is_absorbing, 0, reward[entered_cell]),
            terminal=is_absorbing | is_goal[entered_cell],
            start=is_start / is_start.sum(),
            coordinates=np.argwhere(np.ones(is_wall.shape)),
        )

    def _read_text(self, directory: Path) -> str:
        if (self.map is None) == (self.file is None):
            raise InputError("a gridworld needs either a map or a file")
        if self.file is None:
            return str(_convert_map(self.map))
        try:
            return (directory / self.file).read_text("utf-8")
        except (OSError, UnicodeError) as error:
            raise InputError(f"cannot read the map {self.file} as UTF-8 text: {error}") from error

    def _read_layout(self, directory: Path) -> Layout:
        text = self._read_text(directory)
        legend, rewards = _convert_legend(self.legend) or {}, _convert_rewards(self.rewards) or {}
        given_goals = _convert_goals(self.goals)
        goals = set(given_goals or "") - set(" ,")
        named = {*legend, *rewards, *goals}

        # One setting can name both cases of a letter. Across settings, the map must have both.
        defined = named | {symbol for symbol in CELLS if symbol.lower() in legend}
        groups = (legend.keys(), rewards.keys(), goals, {s for s in defined if s in text})
        case_sensitive = {s for group in groups for s in group if s.swapcase() in group}

        def fold_case(symbol: str) -> str:
            upper = symbol.upper()
            return symbol if symbol in case_sensitive or len(upper) != len(symbol) else upper

        legend = {fold_case(symbol): kind for symbol, kind in legend.items()}
        rewards = {fold_case(symbol): reward for symbol, reward in rewards.items()}
        goals = set(map(fold_case, goals))
        kinds = dict.fromkeys(rewards, "reward") | dict.fromkeys(goals, "goal") | CELLS | legend
        rows = split_cells(text, named, lambda symbol: kinds.get(fold_case(symbol)))

        # A space is stored as ".", unless the settings give either symbol a meaning.
        stored_space = SPACE if named & {SPACE, "."} else "."
        rows = [
            [stored_space if cell == SPACE else fold_case(cell) for cell in row] for row in rows
        ]
        default_goals = {"G"} - legend.keys() if given_goals is None else set()
        legend_goals = {symbol for symbol, kind in legend.items() if kind == "goal"}
        layout = Layout(
            np.array(rows), {SPACE: "floor"} | kinds, goals | default_goals | legend_goals, rewards
        )
        _check_layout(layout, goals)
        return layout

    def _get_wind(self, column_count: int) -> Int[np.ndarray, " columns"]:
        wind = np.zeros(column_count) if self.wind is None else np.asarray(self.wind)
        if wind.shape != (column_count,) or np.any(wind % 1):
            raise InputError(f"wind needs one integer for each of the {column_count} columns")
        return np.clip(wind, -(10**9), 10**9).astype(int)


def _check_layout(layout: Layout, given_goals: set[str]) -> None:
    for row, column in np.argwhere(~np.isin(layout.symbols, list(layout.kinds)))[:1]:
        symbol = str(layout.symbols[row, column])
        standard = ", ".join(f"{each} {kind}" for each, kind in CELLS.items())
        raise InputError(
            f"row {row + 1} of the map has {symbol!r}; cells are {standard}, or a symbol named in"
            f' rewards, goals or legend, as in legend = {{ "{symbol}" = "wall" }}'
        )
    if not layout.get_mask("start").any():
        raise InputError("the map has no start: mark one cell S, or name its symbol in legend")
    present = set(np.unique(layout.symbols).tolist())
    for symbol in sorted(layout.rewards.keys() - present):
        raise InputError(f"rewards names {symbol!r}, which is not a cell of the map")
    if given_goals - {"G"} and not layout.goals & present:
        raise InputError(f"goals names {sorted(given_goals)}, but the map has no such cell")
    for symbol in sorted(layout.rewards.keys() | given_goals):
        if layout.kinds[symbol] == "wall":
            raise InputError(f"rewards or goals names {symbol!r}, a wall, which is never entered")


def _apply_moves(
    is_wall: Bool[np.ndarray, "rows columns"],
    moves: Int[np.ndarray, "actions outcomes 2"],
    wind: Int[np.ndarray, " columns"],
) -> Int[np.ndarray, "states actions outcomes"]:
    """The cell reached by each move and then the wind. Walls and the border stop both."""
    height, width = is_wall.shape
    rows, columns = np.indices(is_wall.shape)
    row, column = rows.reshape(-1, 1, 1), columns.reshape(-1, 1, 1)
    down, right, wind_offset = moves[..., 0], moves[..., 1], -wind[column]
    # A move against the wind cancels one row of it, even at the border (the book's Example 6.5).
    is_opposed = down * wind_offset < 0
    down, wind_offset = (
        np.where(is_opposed, 0, down),
        np.where(is_opposed, wind_offset + down, wind_offset),
    )
    moved = (row + down).clip(0, height - 1), (column + right).clip(0, width - 1)
    row, column = (
        np.where(is_wall[moved], row, moved[0]),
        np.where(is_wall[moved], column, moved[1]),
    )

    top = np.maximum.accumulate(np.where(is_wall, rows + 1, 0))
    bottom = np.minimum.accumulate(np.where(is_wall, rows - 1, height - 1)[::-1])[::-1]
    final_row = (row + wind_offset).clip(top[row, column], bottom[row, column])
    return np.where(is_wall[row, column], row, final_row) * width + column


class NamedGridworld(FiniteTask):
    """A gridworld with a fixed map."""

    @abc.abstractmethod
    def to_gridworld(self) -> Gridworld:
        """Return the equivalent `Gridworld`."""

    def build(self) -> TabularMDP:
        return self.to_gridworld().build()


class WindyGridworld(NamedGridworld, name="windy_gridworld"):
    """Sutton & Barto's Example 6.5: a 7 × 10 grid with an upward wind.

    Attributes:
        noise: As in `Gridworld`. De Asis et al. and Dumke use 0.1.
        kings_moves: Whether to add the four diagonal actions.
    """

    noise: Probability = 0.0
    kings_moves: bool = False

    def to_gridworld(self) -> Gridworld:
        return Gridworld(
            map="..........\n" * 3 + "S......G..\n" + "..........\n" * 3,
            wind=(0, 0, 0, 1, 1, 1, 2, 2, 1, 0),
            noise=self.noise,
            kings_moves=self.kings_moves,
        )


class CliffWalking(NamedGridworld, name="cliff_walking"):
    """Sutton & Barto's Example 6.6: a 4 × 12 grid with a cliff between the start and the goal."""

    def to_gridworld(self) -> Gridworld:
        return Gridworld(map="............\n" * 3 + "SCCCCCCCCCCG")
