"""Building a finite task's tables from arrays, and the checks that the arrays must pass."""

from typing import Any

import numpy as np

from jaxsigma.envs.tables import TabularMDP
from jaxsigma.errors import InputError
from jaxsigma.types import FLOAT32_MAX

MAX_OUTCOMES = 50_000_000
SUM_TOLERANCE = 1e-6


def check_distributions(probabilities: np.ndarray, description: str, axes: tuple[str, ...]) -> None:
    """Raise `InputError`, naming the first invalid row, unless the last axis sums to 1."""
    sums = probabilities.sum(-1)
    has_negative = np.asarray((probabilities < 0).any(-1))
    for index in np.argwhere(has_negative | ~(abs(sums - 1) <= SUM_TOLERANCE))[:1]:
        row = tuple(index)
        location = ", ".join(f"{axis} {i}" for axis, i in zip(axes, row, strict=False))
        problem = (
            "include a negative one" if has_negative[row] else f"sum to {sums[row]:.7g}, not 1"
        )
        raise InputError(f"{description}{' of ' if location else ''}{location} {problem}")


def check_size(states: int, actions: int, outcomes: int) -> None:
    """Raise `InputError` if tables of this shape would be too large to build."""
    if states * actions * outcomes > MAX_OUTCOMES:
        raise InputError(
            f"{states:,} states × {actions} actions × {outcomes:,} outcomes exceeds the limit"
            f" of {MAX_OUTCOMES:,} table entries"
        )


def tabulate(
    *,
    successor: Any,
    probability: Any = 1.0,
    reward: Any = 0.0,
    terminal: Any = False,
    start: Any,
    coordinates: Any = None,
    reward_sd: Any = None,
    available: Any = None,
) -> TabularMDP:
    """Create a finite task from a list of outcomes for each state and action.

    The first four arrays must broadcast to [states, actions, outcomes].

    Args:
        successor: Each outcome's next state.
        probability: Each outcome's probability. A row of zeros makes the action unavailable.
        reward: Each outcome's reward.
        terminal: Whether the outcome terminates the episode.
        start: The start state, or a distribution [states].
        coordinates: Each state's location [states, dimensions], for features such as tiles. By
            default the states lie on a line.
        reward_sd: The standard deviation [states, actions] of normal noise on the reward.
        available: The mask [states, actions] of available actions. A state needs none if only
            terminal outcomes enter it.

    Returns:
        The tables, which can be passed as `env=` or returned from `FiniteTask.build`.

    Raises:
        InputError: If a shape, probability, reward or state index is invalid.
    """
    arrays = [np.asarray(each, float) for each in (successor, probability, reward, terminal)]
    shape = _get_common_shape(arrays)
    check_size(*shape)
    successor, probability, reward, terminal = (np.broadcast_to(each, shape) for each in arrays)
    states = shape[0]

    if np.ndim(start) == 0:
        if start not in range(states):
            raise InputError(f"the start state is {start:g}, but the states are 0 to {states - 1}")
        start = np.arange(states) == start
    start = np.asarray(start, float)
    if start.shape != (states,):
        raise InputError(f"the start distribution has shape {start.shape}, not ({states},)")
    check_distributions(start, "the start probabilities", ())

    if available is not None or not probability.any(-1).all():
        given = True if available is None else available
        available = (_broadcast_to_pairs("available", given, shape) != 0) & probability.any(-1)
        is_unused, has_no_action = ~available[..., None], ~available.any(1)
        continuing = successor[~is_unused & (probability > 0) & (terminal == 0)]
        is_visited = (start > 0) | np.isin(np.arange(states), continuing)
        for state in np.flatnonzero(has_no_action & is_visited)[:1]:
            raise InputError(
                f"state {state} has no available action: make it terminal, or give it transitions"
            )
        # Every row must be a distribution, and policies need an action even in a terminal state.
        probability = np.where(is_unused, np.arange(shape[2]) == 0, probability)
        successor = np.where(is_unused, np.arange(states)[:, None, None], successor)
        reward = np.where(is_unused, 0, reward)
        terminal = np.where(is_unused, has_no_action[:, None, None], terminal)
        available = available | has_no_action[:, None]
    check_distributions(probability, "the transition probabilities", ("state", "action"))
    is_state = (successor >= 0) & (successor < states) & (successor == successor.round())
    for state, action, outcome in np.argwhere(~is_state)[:1]:
        raise InputError(
            f"state {state}, action {action} leads outside the {states} states,"
            f" to {successor[state, action, outcome]:g}"
        )
    is_finite = abs(reward) <= FLOAT32_MAX
    for state, action, outcome in np.argwhere(~is_finite & (probability > 0))[:1]:
        raise InputError(
            f"the reward of state {state}, action {action} should be finite,"
            f" not {reward[state, action, outcome]:g}"
        )
    reward = np.where(is_finite, reward, 0)
    if reward_sd is not None:
        reward_sd = _broadcast_to_pairs("reward_sd", reward_sd, shape)

    # Sorted by decreasing probability, so that trailing outcomes of probability 0 can be dropped.
    order = np.argsort(-probability, -1, kind="stable")[..., : (probability > 0).sum(-1).max()]
    successor, probability, reward, terminal = (
        np.take_along_axis(table, order, -1) for table in (successor, probability, reward, terminal)
    )
    points = np.asarray(np.arange(states)[:, None] if coordinates is None else coordinates, float)
    if points.ndim == 0 or points.ndim > 2 or len(points) != states:
        raise InputError(f"coordinates must be [{states}, dimensions], not {list(points.shape)}")
    points = points.reshape(states, -1)
    return TabularMDP(
        successor=successor.astype(np.int32),
        probability=probability / probability.sum(-1, keepdims=True),
        cumulative=_compute_cdf(probability),
        reward=reward,
        terminal=terminal.astype(bool),
        arrival=2 * successor.astype(np.int32) + terminal.astype(bool),
        start=start / start.sum(),
        start_states=np.flatnonzero(start).astype(np.int32),
        start_cumulative=_compute_cdf(start[start > 0]),
        positions=(points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-30),
        reward_sd=reward_sd,
        available=available,
    )


def _get_common_shape(arrays: list[np.ndarray]) -> tuple[int, ...]:
    shapes = [array.shape for array in arrays]
    message = (
        "successor, probability, reward and terminal must broadcast to"
        f" [states, actions, outcomes], but their shapes are {', '.join(map(str, shapes))}"
    )
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError(message) from None
    if len(shape) != 3 or 0 in shape:
        raise InputError(message)
    return shape


def _broadcast_to_pairs(name: str, value: object, shape: tuple[int, ...]) -> np.ndarray:
    try:
        return np.broadcast_to(np.asarray(value, float), shape[:2])
    except ValueError:
        raise InputError(f"{name} must broadcast to [states, actions] = {shape[:2]}") from None


def _compute_cdf(probability: np.ndarray) -> np.ndarray:
    cumulative = probability.cumsum(-1)
    return cumulative / cumulative[..., -1:]
