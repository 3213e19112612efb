"""Exact solutions of finite tasks, in float64, from the tables that the simulation uses.

Every function takes any finite task that `env=` accepts as an object, and raises `InputError` for
a continuous one. A policy is an array of probabilities, [actions] or [states, actions].
"""

from jaxsigma.exact.average_reward import (
    compute_average_reward_policy,
    compute_differential_action_values,
    compute_differential_values,
    compute_optimal_reward_rate,
    compute_reward_rate,
)
from jaxsigma.exact.distributions import follow_on, reachable, state_distribution
from jaxsigma.exact.dynamic_programming import (
    PolicyIterate,
    compute_greedy_policy,
    run_policy_evaluation,
    run_policy_iteration,
    run_value_iteration,
)
from jaxsigma.exact.linear_td import ExpectedUpdate, expected_update, feature_matrix
from jaxsigma.exact.markov_chain import policy_table
from jaxsigma.exact.values import (
    action_values,
    optimal_policy,
    optimal_return,
    optimal_values,
    policy_values,
)

__all__ = [
    "ExpectedUpdate",
    "PolicyIterate",
    "action_values",
    "compute_average_reward_policy",
    "compute_differential_action_values",
    "compute_differential_values",
    "compute_greedy_policy",
    "compute_optimal_reward_rate",
    "compute_reward_rate",
    "expected_update",
    "feature_matrix",
    "follow_on",
    "optimal_policy",
    "optimal_return",
    "optimal_values",
    "policy_table",
    "policy_values",
    "reachable",
    "run_policy_evaluation",
    "run_policy_iteration",
    "run_value_iteration",
    "state_distribution",
]
