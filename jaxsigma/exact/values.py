"""Policy evaluation and policy iteration."""

import numpy as np
from numpy.typing import ArrayLike

from jaxsigma.errors import InputError
from jaxsigma.exact.display import display_as_table
from jaxsigma.exact.distributions import reachable
from jaxsigma.exact.finite_horizon import solve_finite_horizon
from jaxsigma.exact.markov_chain import (
    MAX_DISCOUNT,
    PerStateAction,
    StateValues,
    Task,
    build_chain,
    convert_to_tables,
    find_ancestors,
    get_discount,
    policy_table,
    solve_fixed_point,
)


@display_as_table("State values of the policy")
def policy_values(env: Task, policy: ArrayLike, gamma: float | None = None) -> StateValues:
    """Compute a policy's state values v_π.

    Args:
        env: A finite task.
        policy: Probabilities, [actions] or [states, actions].
        gamma: The discount. By default, the task's own.

    Returns:
        The values [states]. At γ = 1, a state from which the policy may collect rewards forever
        has the value ±∞, or NaN if those rewards can have either sign.
    """
    tables, gamma = convert_to_tables(env), get_discount(env, gamma)
    transitions, rewards = build_chain(tables, policy)
    if gamma < 1:
        return solve_fixed_point(gamma * transitions, rewards)
    from scipy.sparse.csgraph import connected_components

    # A strongly connected component is transient if a transition leaves it or terminates.
    probability = policy_table(tables, policy)[..., None] * tables.probability
    can_terminate = (probability * tables.terminal).any((1, 2))
    _, component = connected_components(transitions, connection="strong")
    source, successor = (component[states] for states in transitions.nonzero())
    is_recurrent = ~np.isin(component, [*source[source != successor], *component[can_terminate]])
    diverges_down, diverges_up = (
        find_ancestors(transitions, is_recurrent & (sign * rewards > 1e-12)) for sign in (-1, 1)
    )
    cases = [diverges_down & diverges_up, diverges_down, diverges_up]
    values = np.select(cases, [np.nan, -np.inf, np.inf], 0.0)
    if len(unsolved := np.flatnonzero(~(is_recurrent | diverges_down | diverges_up))):
        values[unsolved] = solve_fixed_point(transitions[unsolved][:, unsolved], rewards[unsolved])
    return values


@display_as_table("Action values")
def action_values(env: Task, values: StateValues, gamma: float | None = None) -> PerStateAction:
    """Compute action values from state values, by one step of lookahead.

    Args:
        env: A finite task.
        values: State values [states].
        gamma: The discount. By default, the task's own.

    Returns:
        The values [states, actions], with −∞ for an unavailable action.
    """
    tables, gamma = convert_to_tables(env), get_discount(env, gamma)
    next_values = np.where(tables.terminal | (tables.probability == 0), 0, values[tables.successor])
    with np.errstate(invalid="ignore"):
        q = (tables.probability * (tables.reward + gamma * next_values)).sum(-1)
    return np.where(tables.uniform_policy() > 0, q, -np.inf)


@display_as_table("An optimal policy", is_policy=True)
def optimal_policy(env: Task, gamma: float | None = None) -> PerStateAction:
    """Find an optimal policy, by policy iteration from the uniform one.

    Args:
        env: A finite task.
        gamma: The discount. By default, the task's own.

    Returns:
        Probabilities [states, actions].

    Raises:
        InputError: If policy iteration does not converge.
    """
    tables, gamma = convert_to_tables(env), min(get_discount(env, gamma), MAX_DISCOUNT)
    policy, max_iteration_count = tables.uniform_policy(), 10 * tables.states + 100
    for _ in range(max_iteration_count):
        values = policy_values(tables, policy, gamma)
        q = action_values(tables, values, gamma)
        # An improvement must exceed rounding error, or tied actions could alternate forever.
        is_improved = q.max(1) > values + 1e-13 * (abs(values) + abs(tables.reward).max())
        if not is_improved.any():
            return policy
        policy = np.where(is_improved[:, None], np.eye(tables.actions)[q.argmax(1)], policy)
    raise InputError(f"policy iteration did not converge in {max_iteration_count:,} iterations")


@display_as_table("Optimal state values")
def optimal_values(env: Task, gamma: float | None = None) -> StateValues:
    """Compute the optimal state values v*.

    Args:
        env: A finite task.
        gamma: The discount. By default, the task's own.

    Returns:
        The values [states].
    """
    return policy_values(env, optimal_policy(env, gamma), gamma)


def optimal_return(env: Task, gamma: float = 1.0, max_episode_steps: int | None = None) -> float:
    """Compute the largest expected return from the start distribution.

    Args:
        env: A finite task.
        gamma: The discount. By default there is none, as in the scores.
        max_episode_steps: A time limit, under which the policy may depend on the number of steps
            that remain. The task's own limit is not applied by default.

    Returns:
        The expected return.

    Raises:
        InputError: If `max_episode_steps` is not a positive integer.
    """
    tables = convert_to_tables(env)
    if max_episode_steps is None:
        is_start = tables.start > 0
        return float(tables.start[is_start] @ optimal_values(tables, gamma)[is_start])
    if max_episode_steps < 1 or max_episode_steps % 1:
        raise InputError(f"max_episode_steps should be a positive integer, not {max_episode_steps}")
    states = np.flatnonzero(reachable(tables))
    values = solve_finite_horizon(tables, states, gamma, int(max_episode_steps))
    return float(tables.start[states] @ values)
