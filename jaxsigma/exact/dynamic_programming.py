"""Policy evaluation, policy iteration and value iteration, sweep by sweep (chapter 4)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxsigma.envs import TabularMDP
from jaxsigma.errors import InputError, validate_integer
from jaxsigma.exact.display import display_as_table, label_solution
from jaxsigma.exact.distributions import reachable
from jaxsigma.exact.markov_chain import (
    PerStateAction,
    StateValues,
    Task,
    convert_to_tables,
    get_discount,
    validate_policy,
)
from jaxsigma.exact.values import action_values, optimal_values, policy_values

#: Values that differ by at most this fraction of the largest value or reward count as equal.
RELATIVE_TOLERANCE = 1e-12
#: A looser one for actions, which stay tied despite the error that converged sweeps leave.
TIE_TOLERANCE = 1e-9
#: A limit further than this from the exact values is another fixed point.
LIMIT_TOLERANCE = 1e-4
#: The limits on the sweeps of one call, and on the values that it returns.
MAX_SWEEP_COUNT, MAX_STORED_VALUES = 100_000, 100_000_000

type SweepFunction = Callable[[StateValues, PerStateAction | None], StateValues]


class PolicyIterate(NamedTuple):
    """One iteration of policy iteration.

    Attributes:
        policy: The policy that was evaluated, [states, actions].
        values: The result of its evaluation, [states].
    """

    policy: PerStateAction
    values: StateValues


def run_policy_evaluation(
    env: Task,
    policy: ArrayLike,
    gamma: float | None = None,
    *,
    sweep_count: int | None = None,
    in_place: bool = False,
    initial_values: ArrayLike = 0.0,
) -> list[StateValues]:
    """Evaluate a policy iteratively: V(s) ← Σₐ π(a|s)·E[R + γV(S′)].

    Args:
        env: A finite task.
        policy: Probabilities, [actions] or [states, actions].
        gamma: The discount. By default, the task's own.
        sweep_count: The number of sweeps. By default, they continue until the values converge.
        in_place: Whether states are updated in ascending order, each from the newest values.
            Otherwise a sweep is synchronous: it reads only the values of the sweep before.
        initial_values: A number, or values [states].

    Returns:
        The values [states] after 0, 1, 2, … sweeps. `plots.plot_values` draws a gridworld's.

    Raises:
        InputError: If an argument is invalid, or the values do not converge.
    """
    policy = validate_policy(convert_to_tables(env), policy)
    return _run_sweeps(env, policy, gamma, sweep_count, in_place, initial_values)


def run_value_iteration(
    env: Task,
    gamma: float | None = None,
    *,
    sweep_count: int | None = None,
    in_place: bool = False,
    initial_values: ArrayLike = 0.0,
) -> list[StateValues]:
    """Run value iteration: V(s) ← maxₐ E[R + γV(S′)].

    Args:
        env: A finite task.
        gamma: The discount. By default, the task's own.
        sweep_count: The number of sweeps. By default, they continue until the values converge.
        in_place: As in `run_policy_evaluation`.
        initial_values: A number, or values [states].

    Returns:
        The values [states] after 0, 1, 2, … sweeps. `compute_greedy_policy` gives their policies.

    Raises:
        InputError: If an argument is invalid, or the values do not converge.
    """
    return _run_sweeps(env, None, gamma, sweep_count, in_place, initial_values)


def run_policy_iteration(
    env: Task,
    policy: ArrayLike | None = None,
    gamma: float | None = None,
    *,
    sweep_count: int | None = None,
    in_place: bool = False,
) -> list[PolicyIterate]:
    """Alternate evaluation and greedy improvement, until neither changes anything.

    A state's policy changes only if an action is strictly better, and then to the first best one.

    Args:
        env: A finite task.
        policy: The first policy, [actions] or [states, actions]. By default, the uniform one.
        gamma: The discount. By default, the task's own.
        sweep_count: The sweeps of each evaluation, which start from the previous values (truncated
            policy iteration). By default, each evaluation is exact.
        in_place: Whether those sweeps are in place, as in `run_policy_evaluation`.

    Returns:
        Each policy with its values, from the first to an optimal one.

    Raises:
        InputError: If an argument is invalid, or a policy's values are not finite.
    """
    tables, gamma = convert_to_tables(env), get_discount(env, gamma)
    policy = tables.uniform_policy() if policy is None else validate_policy(tables, policy)
    if sweep_count is not None:
        sweep_count = validate_integer("sweep_count", sweep_count, 1, MAX_SWEEP_COUNT)
    elif in_place:
        raise InputError("in_place needs a sweep_count: without one, each evaluation is exact")
    sweep, is_reachable = _create_sweep(tables, gamma, in_place), reachable(tables)
    iterates: list[PolicyIterate] = []
    values, limit = np.zeros(tables.states), min(MAX_SWEEP_COUNT, MAX_STORED_VALUES // policy.size)
    for _ in range(limit):
        previous = values
        if sweep_count is None:
            values = previous = policy_values(tables, policy, gamma)
        for _ in range(sweep_count or 0):
            values = sweep(values, policy)
        for state in np.flatnonzero(is_reachable & ~np.isfinite(values))[:1]:
            raise InputError(
                f"policy {len(iterates)} has the value {values[state]} in state {state}, as it may"
                " never terminate: start from a policy that terminates, or set gamma < 1"
            )
        iterates.append(
            PolicyIterate(
                label_solution(policy, f"Policy {len(iterates)}", env, is_policy=True),
                label_solution(values, f"State values of policy {len(iterates)}", env),
            )
        )
        q = np.asarray(action_values(tables, values, gamma))
        tolerance = RELATIVE_TOLERANCE * _measure_scale(tables, values)
        is_best = q >= q.max(1, keepdims=True) - tolerance
        is_improved = ((policy > 0) & ~is_best).any(1) & np.isfinite(values)
        if not is_improved.any() and np.allclose(values, previous, 0, tolerance, equal_nan=True):
            return iterates
        policy = np.where(is_improved[:, None], np.eye(tables.actions)[is_best.argmax(1)], policy)
    raise InputError(f"policy iteration did not converge in {limit:,} iterations: lower gamma")


@display_as_table("The greedy policy", is_policy=True)
def compute_greedy_policy(
    env: Task, values: ArrayLike, gamma: float | None = None
) -> PerStateAction:
    """Compute the policy that is greedy for state values, and uniform over tied actions.

    Args:
        env: A finite task.
        values: Finite state values [states].
        gamma: The discount. By default, the task's own.

    Returns:
        Probabilities [states, actions]. `argmax(1)` gives each state's first best action.
    """
    tables = convert_to_tables(env)
    values = _validate_values(tables, "values", values)
    q = action_values(env, values, gamma)
    is_best = q >= q.max(1, keepdims=True) - TIE_TOLERANCE * _measure_scale(tables, values)
    return is_best / is_best.sum(1, keepdims=True)


def _run_sweeps(
    env: Task,
    policy: PerStateAction | None,
    gamma: float | None,
    sweep_count: int | None,
    in_place: bool,
    initial_values: ArrayLike,
) -> list[StateValues]:
    tables = convert_to_tables(env)
    sweep = _create_sweep(tables, gamma := get_discount(env, gamma), in_place)
    limit = min(MAX_SWEEP_COUNT, MAX_STORED_VALUES // tables.states)
    if sweep_count is not None:
        limit = validate_integer("sweep_count", sweep_count, 0, limit)
    history = [_validate_values(tables, "initial_values", initial_values)]
    largest_reward = abs(tables.reward).max()
    for _ in range(limit):
        history.append(values := sweep(history[-1], policy))
        tolerance = RELATIVE_TOLERANCE * max(abs(values).max(), largest_reward)
        if sweep_count is None and abs(values - history[-2]).max() <= tolerance:
            break
    else:
        if sweep_count is None:
            raise InputError(
                f"the values did not converge in {limit:,} sweeps: set sweep_count, or lower gamma"
            )
    if sweep_count is None and gamma == 1:
        _check_limit(tables, policy, history[-1])
    return [label_solution(v, f"State values at sweep {k}", env) for k, v in enumerate(history)]


def _check_limit(tables: TabularMDP, policy: PerStateAction | None, limit: StateValues) -> None:
    """Without a discount, a cycle whose rewards are 0 gives the sweeps further fixed points."""
    true_values = optimal_values(tables, 1) if policy is None else policy_values(tables, policy, 1)
    scale = max(abs(limit).max(), abs(tables.reward).max())
    for state in np.flatnonzero(abs(limit - true_values) > LIMIT_TOLERANCE * scale)[:1]:
        raise InputError(
            f"at gamma = 1, the sweeps converge to {limit[state]:.6g} in state {state}, whose value"
            f" is {true_values[state]:.6g}: change initial_values or gamma, or set sweep_count"
        )


def _create_sweep(tables: TabularMDP, gamma: float, in_place: bool) -> SweepFunction:
    """Return a function that makes one sweep for a policy, or for the best actions given None."""
    from scipy import sparse

    state, action, _ = index = np.nonzero(tables.probability * ~tables.terminal)
    entries = tables.probability[index], (state * tables.actions + action, tables.successor[index])
    transitions = sparse.csr_array(entries, shape=(tables.states * tables.actions, tables.states))
    rewards, is_available = (tables.probability * tables.reward).sum(2), tables.uniform_policy() > 0
    size = 1 if in_place else tables.states
    blocks = [
        (slice(s, s + size), transitions[s * tables.actions : (s + size) * tables.actions])
        for s in range(0, tables.states, size)
    ]

    def sweep(values: StateValues, policy: PerStateAction | None) -> StateValues:
        values = np.array(values)
        for states, rows in blocks:
            q = rewards[states] + gamma * (rows @ values).reshape(size, -1)
            if policy is None:
                values[states] = q.max(1, where=is_available[states], initial=-np.inf)
            else:
                values[states] = (policy[states] * q).sum(1)
        return values

    return sweep


def _measure_scale(tables: TabularMDP, values: StateValues) -> float:
    return float(abs(values[np.isfinite(values)]).max(initial=abs(tables.reward).max()))


def _validate_values(tables: TabularMDP, name: str, values: ArrayLike) -> StateValues:
    array = np.asarray(values, float)
    if array.shape not in ((), (tables.states,)):
        raise InputError(
            f"{name} must be a number or [states] = {[tables.states]}, not {list(array.shape)}"
        )
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but includes {array[~np.isfinite(array)][0]}")
    return np.full(tables.states, array)
