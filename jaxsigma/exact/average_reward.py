"""Reward rates and differential values (Sutton & Barto, section 10.3).

An episodic task counts as continuing: a terminal transition leads to the start distribution.
"""

import numpy as np
from numpy.typing import ArrayLike

from jaxsigma.envs import TabularMDP
from jaxsigma.errors import InputError
from jaxsigma.exact.display import display_as_table
from jaxsigma.exact.markov_chain import (
    PerStateAction,
    StateValues,
    Task,
    build_chain,
    convert_to_tables,
    solve_fixed_point,
    validate_policy,
)

#: An improvement must exceed this fraction of the values, or rounding could make ties alternate.
RELATIVE_TOLERANCE = 1e-11


def compute_reward_rate(env: Task, policy: ArrayLike) -> float:
    """Compute a policy's long-run reward per step r(π), from the start distribution.

    Args:
        env: A finite task. After a terminal transition it restarts; its time limit is not applied.
        policy: Probabilities, [actions] or [states, actions].

    Returns:
        The reward rate.

    Raises:
        InputError: If `policy` is not a distribution over each state's available actions.
    """
    tables = convert_to_tables(env)
    rates, _ = _evaluate_policy(tables, validate_policy(tables, policy))
    return float(tables.start @ rates)


def compute_optimal_reward_rate(env: Task) -> float:
    """Compute the largest long-run reward per step, from the start distribution.

    Args:
        env: A finite task. After a terminal transition it restarts; its time limit is not applied.

    Returns:
        The reward rate.
    """
    return compute_reward_rate(env, compute_average_reward_policy(env))


@display_as_table("Differential state values")
def compute_differential_values(env: Task, policy: ArrayLike) -> StateValues:
    """Compute the expected sum of R − r(π) from each state.

    Args:
        env: A finite task.
        policy: Probabilities, [actions] or [states, actions].

    Returns:
        The values [states], whose long-run mean under `policy` is 0. A differential learner finds
        them only up to a constant.
    """
    tables = convert_to_tables(env)
    return _evaluate_policy(tables, validate_policy(tables, policy))[1]


@display_as_table("Differential action values")
def compute_differential_action_values(env: Task, policy: ArrayLike) -> PerStateAction:
    """Compute the expected sum of R − r(π) from each state and action.

    Args:
        env: A finite task.
        policy: Probabilities, [actions] or [states, actions].

    Returns:
        The values [states, actions], with −∞ for an unavailable action.
    """
    tables = convert_to_tables(env)
    rates, values = _evaluate_policy(tables, validate_policy(tables, policy))
    return _compute_lookahead(tables, values - rates, tables.reward)


@display_as_table("A policy with the optimal reward rate", is_policy=True)
def compute_average_reward_policy(env: Task) -> PerStateAction:
    """Find a policy with the largest reward rate from every state, by multichain policy iteration.

    Args:
        env: A finite task.

    Returns:
        Probabilities [states, actions].

    Raises:
        InputError: If policy iteration does not converge.
    """
    tables = convert_to_tables(env)
    policy, max_iteration_count = tables.uniform_policy(), 10 * tables.states + 100
    for _ in range(max_iteration_count):
        rates, values = _evaluate_policy(tables, policy)
        tolerance = RELATIVE_TOLERANCE * (abs(values).max() + abs(tables.reward).max())
        # The rate takes precedence. Differential values rank only the actions that preserve it.
        q = _compute_lookahead(tables, rates)
        is_improved = q.max(1) > rates + tolerance
        if not is_improved.any():
            preserves_rate = q >= rates[:, None] - tolerance
            q = np.where(preserves_rate, _compute_lookahead(tables, values, tables.reward), -np.inf)
            is_improved = q.max(1) > rates + values + tolerance
        if not is_improved.any():
            return policy
        policy = np.where(is_improved[:, None], np.eye(tables.actions)[q.argmax(1)], policy)
    raise InputError(f"policy iteration did not converge in {max_iteration_count:,} iterations")


def _compute_lookahead(
    tables: TabularMDP, values: StateValues, reward: np.ndarray | float = 0.0
) -> PerStateAction:
    """E[reward + values(S′)] for each state and action, or −∞ if the action is unavailable."""
    next_values = np.where(tables.terminal, tables.start @ values, values[tables.successor])
    q = (tables.probability * (reward + next_values)).sum(-1)
    return np.where(tables.uniform_policy() > 0, q, -np.inf)


def _evaluate_policy(tables: TabularMDP, policy: PerStateAction) -> tuple[StateValues, StateValues]:
    """Each state's reward rate and differential value, for any number of recurrent classes."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import splu

    transitions, rewards = build_chain(tables, policy)
    termination = (policy[..., None] * tables.probability * tables.terminal).sum((1, 2))
    transitions += sparse.csr_array(termination[:, None]) @ sparse.csr_array(tables.start[None])
    _, component = connected_components(transitions, connection="strong")
    source, successor = (component[states] for states in transitions.nonzero())
    is_transient = np.isin(component, source[source != successor])
    recurrent, transient = np.flatnonzero(~is_transient), np.flatnonzero(is_transient)

    # (I − P)·v + rate = r fixes v up to a constant in each class. Adding the rate to one state's
    # column selects the solution whose entry there is the rate, and makes the system nonsingular.
    _, first, classes = np.unique(component[recurrent], return_index=True, return_inverse=True)
    indices, reference = np.arange(len(recurrent)), first[classes]
    system = sparse.eye_array(len(recurrent)) - transitions[recurrent][:, recurrent]
    system += sparse.csr_array((np.ones(len(recurrent)), (indices, reference)), system.shape)
    factors = splu(sparse.csc_array(system))
    solution = factors.solve(rewards[recurrent])
    stationary = factors.solve((indices == reference).astype(float), trans="T")
    rates, values = np.zeros((2, tables.states))
    rates[recurrent] = solution[reference]
    values[recurrent] = solution - np.bincount(classes, stationary * solution)[classes]

    if len(transient):
        rows = transitions[transient]
        rates[transient] = solve_fixed_point(rows[:, transient], rows @ rates)
        excess = (rewards - rates)[transient] + rows @ values
        values[transient] = solve_fixed_point(rows[:, transient], excess)
    return rates, values
