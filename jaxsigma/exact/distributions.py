"""Which states a policy visits, and how often."""

import numpy as np
from numpy.typing import ArrayLike

from jaxsigma.exact.display import display_as_table
from jaxsigma.exact.markov_chain import (
    MAX_DISCOUNT,
    StateMask,
    StateValues,
    Task,
    build_chain,
    convert_to_tables,
    find_ancestors,
    get_discount,
    restrict_to_support,
    solve_fixed_point,
)


def reachable(env: Task, policy: ArrayLike | None = None) -> StateMask:
    """Find the states in which the agent may have to act.

    Args:
        env: A finite task.
        policy: Probabilities, [actions] or [states, actions]. By default, every available action.

    Returns:
        A mask [states].
    """
    tables = convert_to_tables(env)
    policy = tables.uniform_policy() if policy is None else policy
    return find_ancestors(build_chain(tables, policy)[0].T, tables.start > 0)


@display_as_table("State distribution")
def state_distribution(env: Task, policy: ArrayLike) -> StateValues:
    """Compute the on-policy distribution: the long-run fraction of steps taken from each state.

    Args:
        env: A finite task.
        policy: Probabilities, [actions] or [states, actions].

    Returns:
        A distribution [states].
    """
    tables = convert_to_tables(env)
    transitions, _ = build_chain(tables, policy)
    visits = solve_fixed_point(MAX_DISCOUNT * transitions.T, tables.start)
    visits = np.where(find_ancestors(transitions.T, tables.start > 0), visits.clip(0), 0)
    return visits / visits.sum()


@display_as_table("Expected follow-on trace")
def follow_on(
    env: Task, target: ArrayLike, behavior: ArrayLike, gamma: float | None = None
) -> StateValues:
    """Compute the expected follow-on trace F of emphatic TD.

    Args:
        env: A finite task.
        target: The target policy, [actions] or [states, actions].
        behavior: The behavior policy, likewise.
        gamma: The discount. By default, the task's own.

    Returns:
        F [states], with 1 for the states that `behavior` never visits.
    """
    visits, gamma = state_distribution(env, behavior), get_discount(env, gamma)
    transitions, _ = build_chain(convert_to_tables(env), restrict_to_support(env, target, behavior))
    emphasis = solve_fixed_point(min(gamma, MAX_DISCOUNT) * transitions.T, visits)
    return np.divide(emphasis, visits, out=np.ones_like(visits), where=visits > 0)
