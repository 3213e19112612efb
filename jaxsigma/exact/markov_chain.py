"""The Markov chain that a policy induces on a finite task."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import ArrayLike

from jaxsigma.envs import Environment, TabularMDP, convert_environment, get_tables
from jaxsigma.envs.tabulation import check_distributions
from jaxsigma.errors import InputError

type StateValues = Float[np.ndarray, " states"]
type StateMask = Bool[np.ndarray, " states"]
type PerStateAction = Float[np.ndarray, "states actions"]
#: An `Environment`, or an object that `convert_environment` accepts.
type Task = Any

#: Stands for γ = 1: it keeps every linear system nonsingular, and changes no ranking of actions.
MAX_DISCOUNT = 1 - 1e-9


def convert_to_tables(env: Task) -> TabularMDP:
    """Return the tables of a finite task."""
    task = env if isinstance(env, Environment) else convert_environment(env)
    if not isinstance(task, Environment):
        raise InputError(f"env must be a task object, such as js.Gambler(), not {env!r:.80}")
    return get_tables(task, "an exact answer")


def get_discount(env: Task, gamma: float | None) -> float:
    """Return `gamma`, or the task's own discount if that is None."""
    if gamma is None:
        return env.gamma if isinstance(env, Environment) else Environment.gamma
    if not 0 <= gamma <= 1:
        raise InputError(f"gamma should be from 0 to 1, not {gamma}")
    return gamma


def policy_table(env: Task, policy: ArrayLike) -> PerStateAction:
    """Broadcast a policy to every state.

    Args:
        env: A finite task.
        policy: Probabilities, [actions] or [states, actions].

    Returns:
        A read-only array [states, actions].
    """
    tables = convert_to_tables(env)
    return np.broadcast_to(np.asarray(policy, float), (tables.states, tables.actions))


def validate_policy(tables: TabularMDP, policy: ArrayLike) -> PerStateAction:
    """Return `policy_table`, or raise `InputError` unless it is a policy of this task."""
    shape = (tables.states, tables.actions)
    if np.shape(policy) not in (shape[1:], shape):
        raise InputError(
            f"policy must be [actions] = {[tables.actions]} or [states, actions] = {list(shape)},"
            f" not {list(np.shape(policy))}"
        )
    table = policy_table(tables, policy)
    check_distributions(table, "the policy's probabilities", ("state",))
    for state, action in np.argwhere((table > 0) & (tables.uniform_policy() == 0))[:1]:
        raise InputError(
            f"policy gives probability {table[state, action]:g} to action {action},"
            f" which is unavailable in state {state}"
        )
    return table / table.sum(1, keepdims=True)


def restrict_to_support(env: Task, target: ArrayLike, behavior: ArrayLike) -> PerStateAction:
    """Return μ·ρ: `target`, with 0 for the actions to which `behavior` gives probability 0."""
    return policy_table(env, target) * (policy_table(env, behavior) > 0)


def build_chain(tables: TabularMDP, policy: ArrayLike) -> tuple[Any, StateValues]:
    """Return a policy's sparse matrix of nonterminal transitions, and its expected rewards."""
    from scipy import sparse

    probability = policy_table(tables, policy)[..., None] * tables.probability
    index = np.nonzero(probability * ~tables.terminal)
    entries = probability[index], (index[0], tables.successor[index])
    transitions = sparse.csr_array(entries, shape=(tables.states, tables.states))
    return transitions, (probability * tables.reward).sum((1, 2))


def solve_fixed_point(transitions: Any, source: np.ndarray) -> np.ndarray:
    """Solve x = source + transitions·x."""
    from scipy import sparse
    from scipy.sparse.linalg import spsolve

    return spsolve(sparse.csc_array(sparse.eye_array(len(source)) - transitions), source)


def find_ancestors(transitions: Any, targets: StateMask) -> StateMask:
    """Return the mask of the states from which a state in `targets` is reachable."""
    from scipy.sparse.csgraph import dijkstra

    if not targets.any():
        return targets
    return np.isfinite(dijkstra(transitions.T, indices=np.flatnonzero(targets), min_only=True))
