"""Refusing a behavior policy that never takes an action that the target policy takes."""

import numpy as np

from jaxsigma import exact
from jaxsigma.components.capabilities import is_declared
from jaxsigma.envs import Environment, find_tables
from jaxsigma.errors import InputError
from jaxsigma.policies import Policy, is_fixed, is_greedy


def check_coverage(env: Environment, target: Policy, behavior: Policy, is_weighted: bool) -> None:
    """Check two runtime policies. `is_weighted` means that updates use the ratio π/μ."""
    is_known = is_fixed(target) or is_declared(target, "ranks_actions")
    if is_greedy(behavior) and is_weighted and is_known and not is_greedy(target):
        raise InputError(
            "behavior is greedy, so it never takes some actions that target takes, and importance"
            " sampling would be biased: give behavior an epsilon above 0"
        )
    if not is_fixed(behavior):
        return
    task, tables = env.bind(), find_tables(env)
    if not is_known and not tables:
        return  # it may never take those actions either
    is_needed = np.asarray(target.table) > 0 if is_fixed(target) else np.ones(task.actions, bool)
    is_missing = np.atleast_2d(is_needed & (np.asarray(behavior.table) == 0))
    if tables and is_missing.any():
        is_visited = exact.reachable(task, exact.policy_table(task, behavior.table))
        is_missing = is_missing & is_visited[:, None] & (tables.uniform_policy() > 0)
    for state, action in np.argwhere(is_missing)[:1]:
        where = f" in state {state}" if tables else ""
        raise InputError(
            f"behavior never takes action {action}{where}, but target can, so its values cannot be"
            " learned: give that action a probability above 0"
        )
