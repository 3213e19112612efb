"""Exact solutions as arrays that a notebook displays as tables."""

import functools
import html
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxsigma.envs import Gridworld
from jaxsigma.envs.gridworld import NamedGridworld

MAX_DISPLAYED_ROWS, MAX_DISPLAYED_COLUMNS = 40, 24
#: A gridworld's actions, in the order of `MOVES`.
ARROWS = "↑→↓←↗↘↙↖"


class Solution(np.ndarray):
    """An array [states] or [states, actions]. Arithmetic on it returns plain arrays."""

    #: The caption, the task, and whether the entries are a policy. A view or a copy has none.
    description: tuple[str, Any, bool] | None = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))

    def _repr_html_(self) -> str | None:
        if self.description is None:
            return None
        (caption, env, is_policy), array = self.description, self.view(np.ndarray)
        env = env.to_gridworld() if isinstance(env, NamedGridworld) else env
        if isinstance(env, Gridworld) and (is_policy or array.ndim == 1):
            letters = env.grid()
            texts = map(_format_arrows, array) if is_policy else (f"{v:.4g}" for v in array)
            cells = [
                "#" if letter == "#" else f"{letter} {text}".removeprefix(". ")
                for letter, text in zip(letters.flat, texts, strict=True)
            ]
            return format_table(caption, np.reshape(cells, letters.shape), "row", "column")
        return format_table(caption, array, "state", "action" if array.ndim > 1 else None)


def label_solution(array: np.ndarray, caption: str, env: Any, is_policy: bool = False) -> Solution:
    """Return a view of `array` that records its task, for tables and plots."""
    solution = array.view(Solution)
    solution.description = caption, env, is_policy
    return solution


def display_as_table[**Arguments](
    caption: str, is_policy: bool = False
) -> Callable[[Callable[Arguments, np.ndarray]], Callable[Arguments, np.ndarray]]:
    """Decorate a function whose first argument is `env`, so that it returns a `Solution`."""

    def decorate(solve: Callable[Arguments, np.ndarray]) -> Callable[Arguments, np.ndarray]:
        @functools.wraps(solve)
        def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> np.ndarray:
            solution = solve(*arguments, **keywords)
            env = arguments[0] if arguments else keywords["env"]
            return label_solution(solution, caption, env, is_policy)

        return call

    return decorate


def format_table(caption: str, cells: np.ndarray, row_name: str, column_name: str | None) -> str:
    """Return a vector or a matrix as HTML, with the middle rows and columns omitted if many."""
    import pandas as pd

    table = pd.DataFrame(cells, columns=["value"] if cells.ndim == 1 else None)
    text = table.rename_axis(index=row_name, columns=column_name).to_html(
        max_rows=MAX_DISPLAYED_ROWS, max_cols=MAX_DISPLAYED_COLUMNS, float_format="{:.4g}".format
    )
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(caption)}</p>{text}</div>'


def _format_arrows(probabilities: np.ndarray) -> str:
    return "".join(ARROWS[action] for action in np.flatnonzero(probabilities))
