"""Finite MDPs from dense or sparse arrays."""

import sys
from typing import Annotated, Any, Literal

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxsigma.components.base import Component
from jaxsigma.components.validation import (
    Converter,
    convert_array,
    convert_finite_array,
    validate_type,
)
from jaxsigma.envs.finite import FiniteTask
from jaxsigma.envs.tables import TabularMDP
from jaxsigma.envs.tabulation import check_size, tabulate
from jaxsigma.errors import InputError
from jaxsigma.types import ARRAY, STATIC, Numbers

ArrayLayout = Literal["state_action_state", "action_state_state"]


class SparseArray(Component, name="sparse"):
    """A three-dimensional array as rows of three indices and a value, which results can store."""

    shape: Numbers
    entries: Numbers

    def to_scipy(self) -> Any:
        """Return the array as a SciPy `coo_array`."""
        from scipy import sparse

        indices = tuple(self.entries[:, :3].T.astype(int))
        return sparse.coo_array((self.entries[:, 3], indices), shape=tuple(map(int, self.shape)))


def is_sparse(value: Any) -> bool:
    """Return whether `value` is a SciPy sparse array, or a sequence that holds one."""
    if (sparse := sys.modules.get("scipy.sparse")) is None:
        return False
    is_sequence = isinstance(value, list | tuple) or (
        isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    )
    return any(map(sparse.issparse, value)) if is_sequence else sparse.issparse(value)


def convert_sparse(value: Any) -> SparseArray | np.ndarray:
    """Convert SciPy sparse input: to a `SparseArray` if it has three dimensions, else to dense."""
    from scipy import sparse

    if not sparse.issparse(value):
        matrices = [sparse.coo_array(matrix) for matrix in value]
        if len(shapes := {matrix.shape for matrix in matrices}) > 1:
            raise InputError(f"the sparse matrices differ in shape: {sorted(shapes)}")
        value = sparse.vstack(matrices).tocoo()
        value = sparse.coo_array(value).reshape(len(matrices), *matrices[0].shape)
    if value.ndim != 3:
        return value.toarray().astype(float)
    array = sparse.coo_array(value, dtype=float, copy=True)
    array.sum_duplicates()
    return SparseArray(shape=array.shape, entries=np.column_stack([*array.coords, array.data]))


def _convert_table(value: object) -> Any:
    if isinstance(value, dict) and value.keys() == {"name", "shape", "entries"}:
        entries = convert_array(value["entries"])
        try:
            value = SparseArray(shape=value["shape"], entries=entries.reshape(-1, 4)).to_scipy()
        except (TypeError, ValueError) as error:
            raise InputError(f"is not a valid sparse array: {error}") from None
    if is_sparse(value):
        return convert_sparse(value)
    return value if isinstance(value, SparseArray) else convert_array(value)


def _convert_terminal(value: object) -> Any:
    """Like any other array, except that a boolean mask keeps its type."""
    value = sorted(value) if isinstance(value, set | frozenset) else value
    states = convert_finite_array(() if value is None else value)
    return np.asarray(value) if np.asarray(value).dtype == bool else states


class MDP(FiniteTask, name="mdp"):
    """A finite MDP from arrays, which may be lists of SciPy sparse matrices.

    Attributes:
        transitions: Probabilities [s, a, s′]. A row of zeros makes the action unavailable.
        rewards: A number, or an array [s, a, s′], [s, a] or [s], where s is the state acted in.
        start: The start state, or a distribution [s].
        terminal: A list of states, or a boolean mask [s]. Entering one terminates the episode, so
            its own rows are never used.
        layout: With `action_state_state`, three-dimensional arrays are indexed [a, s, s′].
    """

    transitions: Annotated[Any, ARRAY, Converter(_convert_table, "an array")]
    rewards: Annotated[Any, ARRAY, Converter(_convert_table, "a number or an array")]
    start: Numbers = 0
    terminal: Annotated[Any, ARRAY, Converter(_convert_terminal, "states or a boolean mask")] = ()
    layout: Annotated[ArrayLayout | None, STATIC] = None

    def validate(self) -> None:
        is_terminal = self._get_terminal_mask(self.tables.states)
        if is_terminal[self.tables.start_states].all():
            raise InputError(
                f"every episode would start in a terminal state, {self.tables.start_states[0]}:"
                " set start to another state"
            )

    def build(self) -> TabularMDP:
        transitions = self._load_transitions()
        state_count, action_count, _ = transitions.shape
        is_terminal = self._get_terminal_mask(state_count)

        # Each row's nonzero entries are its outcomes. A terminal state loops with no reward.
        rows = transitions.reshape(state_count * action_count, state_count).tocsr()
        rows.eliminate_zeros()
        counts = np.diff(rows.indptr).reshape(state_count, action_count, 1)
        check_size(state_count, action_count, int(counts.max()))
        is_entry = np.arange(max(1, counts.max())) < counts
        successor, probability = np.zeros(is_entry.shape, int), np.zeros(is_entry.shape)
        successor[is_entry], probability[is_entry] = rows.indices, rows.data
        successor[is_terminal] = np.flatnonzero(is_terminal)[:, None, None]
        probability[is_terminal] = np.arange(is_entry.shape[2]) == 0
        if not np.isfinite(probability).all():
            raise InputError("transitions should hold only finite numbers")
        return tabulate(
            successor=successor,
            probability=probability,
            reward=np.where(is_terminal[:, None, None], 0, self._gather_rewards(successor)),
            terminal=is_terminal[successor] & (probability > 0),
            start=self.start,
        )

    @property
    def _is_action_major(self) -> bool:
        return validate_type(ArrayLayout | None, self.layout) == "action_state_state"

    def _load_transitions(self) -> Any:
        """A SciPy COO array [states, actions, states]."""
        from scipy import sparse

        given = _convert_table(self.transitions)
        shape = list(given.shape)
        axes = "[actions, states, states]" if self._is_action_major else "[states, actions, states]"
        if len(shape) != 3 or 0 in shape:
            raise InputError(f"transitions must be {axes}, not {shape}")
        if shape[int(self._is_action_major)] != shape[2]:
            other = "state_action_state" if self._is_action_major else "action_state_state"
            advice = f': set layout = "{other}"' * (shape[2] in shape[:2])
            raise InputError(f"transitions must be {axes}, not {shape}{advice}")
        if isinstance(given, SparseArray) and self.layout is None and shape[1] == shape[2]:
            raise InputError(
                f"sparse transitions of shape {shape} fit either layout:"
                ' set layout = "action_state_state" or "state_action_state"'
            )
        array = given.to_scipy() if isinstance(given, SparseArray) else sparse.coo_array(given)
        return array.transpose((1, 0, 2)) if self._is_action_major else array

    def _gather_rewards(
        self, successor: Int[np.ndarray, "states actions outcomes"]
    ) -> Float[np.ndarray, "states actions outcomes"]:
        rewards = _convert_table(self.rewards)
        state_count, action_count, _ = successor.shape
        pair = (state_count, action_count)
        full = (*(pair[::-1] if self._is_action_major else pair), state_count)
        shape = tuple(rewards.shape)
        if shape in ((), pair[:1], pair):
            return np.broadcast_to(
                rewards.reshape(shape + (1,) * (3 - len(shape))), successor.shape
            )
        if shape != full:
            raise InputError(
                f"rewards must be [states] = {[state_count]}, [states, actions] = {list(pair)} or"
                f" the shape of transitions, {list(full)}, not {list(shape)}"
            )
        state, action, _ = np.indices(successor.shape)
        row = np.ravel_multi_index(
            (action, state) if self._is_action_major else (state, action), full[:2]
        )
        if isinstance(rewards, SparseArray):
            matrix = rewards.to_scipy().reshape(-1, state_count).tocsr()
            return matrix[row.ravel(), successor.ravel()].reshape(successor.shape)
        return rewards.reshape(-1, state_count)[row, successor]

    def _get_terminal_mask(self, state_count: int) -> Bool[np.ndarray, " states"]:
        given = np.asarray(_convert_terminal(self.terminal))
        if given.dtype == bool:
            if given.shape != (state_count,):
                raise InputError(
                    f"a terminal mask needs {state_count} entries, not shape {list(given.shape)}"
                )
            return given
        if given.size == state_count > 1 and np.isin(given, (0, 1)).all():
            raise InputError(
                "terminal has a 0 or 1 for each state, which may be states or a mask:"
                " list the terminal states, or write the mask with true and false"
            )
        states = np.arange(state_count)
        if unknown := np.setdiff1d(given, states).tolist():
            raise InputError(
                f"terminal must list states from 0 to {state_count - 1}, not {unknown}"
            )
        return np.isin(states, given)
