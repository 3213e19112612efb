"""Reading a Gymnasium environment's transition table, and checking it against its `step`."""

import collections
import copy
import math
from typing import Any

import numpy as np

from jaxsigma.envs.base import Environment
from jaxsigma.envs.tables import TabularMDP
from jaxsigma.envs.tabulation import check_size, tabulate
from jaxsigma.errors import InputError

#: The check takes this many steps for each state and action, within these bounds.
STEPS_PER_PAIR = 50
STEP_COUNT_BOUNDS = (2000, 20_000)
DEFAULT_EPISODE_STEPS = 1000
#: An outcome's frequency contradicts the table if its binomial tail probability is below this.
SIGNIFICANCE = 1e-12
#: Wrappers that change no transition. `TimeLimit` is imported as `max_episode_steps`.
TRANSPARENT_WRAPPERS = (
    "TimeLimit",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RenderCollection",
    "HumanRendering",
    "RecordVideo",
)

#: A successor, a reward, and whether the episode terminates.
type Outcome = tuple[int, float, bool]


def get_time_limit(env: Any) -> int | None:
    """Return the smallest time limit among the wrappers of `env`.

    Raises:
        InputError: If a wrapper may change the dynamics.
    """
    limits = []
    while env is not env.unwrapped:
        wrapper = type(env)
        if wrapper.__name__ not in TRANSPARENT_WRAPPERS or not wrapper.__module__.startswith(
            "gymnasium."
        ):
            raise InputError(
                f"the wrapper {wrapper.__name__} is not part of the task's transition table P:"
                " remove it, or apply its effect to P"
            )
        if wrapper.__name__ == "TimeLimit":
            limits.append(env._max_episode_steps)  # `env.spec` is None without `gymnasium.make`
        env = env.env
    return min(limits, default=None)


def suggest_replacement(name: str) -> str:
    """Return what to use in place of the Gymnasium task `name`, which has no transition table."""
    for built_in in Environment.registry:
        if built_in.replace("_", "") == name.lower():
            return f'Use the built-in task, env = "{built_in}"'
    return "A task without a table P must be written in JAX, as a js.Environment or for gymnax"


def read_tables(env: Any) -> TabularMDP:
    """Return the tables of `env`, from its `P` and `initial_state_distrib`."""
    from gymnasium.spaces import Discrete

    task = env.unwrapped
    name = type(task).__name__
    advice = suggest_replacement(name.removesuffix("Env"))
    for space in (task.observation_space, task.action_space):
        if not isinstance(space, Discrete) or space.start != 0:
            raise InputError(f"{name} is not tabular: {space} is not Discrete from 0. {advice}")
    for attribute in ("P", "initial_state_distrib"):
        if not hasattr(task, attribute):
            raise InputError(f"{name} is not tabular: it has no attribute {attribute}. {advice}")
    # Sampling could miss this at a small `fickle_probability`.
    if getattr(task, "fickle_passenger", False) and getattr(task, "fickle_probability", 1) > 0:
        raise InputError(
            f"{name} has fickle_passenger=True, which depends on state outside its table P"
        )
    state_count, action_count = int(task.observation_space.n), int(task.action_space.n)
    try:
        rows = [[list(task.P[s][a]) for a in range(action_count)] for s in range(state_count)]
        width = max(len(outcomes) for row in rows for outcomes in row)
        check_size(state_count, action_count, width)
        padding = [(0, 0, 0, False)] * width
        table = np.array([[(each + padding)[:width] for each in row] for row in rows], float)
        probability, successor, reward, terminal = np.moveaxis(table, -1, 0)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{name}.P[state][action] must list (probability, next state, reward, terminated)"
            f" for {state_count} states and {action_count} actions: {error!r}"
        ) from None
    return tabulate(
        successor=successor,
        probability=probability,
        reward=reward,
        terminal=terminal,
        start=task.initial_state_distrib,
    )


def check_tables(tables: TabularMDP, env: Any) -> None:
    """Raise `InputError` if the samples of `reset` and `step` contradict `tables`."""
    start_counts, step_counts = _sample_transitions(tables, env)
    name = type(env.unwrapped).__name__
    expected_starts = {int(state): tables.start[state] for state in tables.start_states}
    if mismatch := _find_mismatch(start_counts, expected_starts):
        raise InputError(f"{name}.reset disagrees with initial_state_distrib: state {mismatch}")
    for (state, action), counts in step_counts.items():
        expected: dict[Outcome, float] = collections.defaultdict(float)
        columns = tables.probability, tables.successor, tables.reward, tables.terminal
        outcomes = zip(*(column[state, action].tolist() for column in columns), strict=True)
        for probability, *outcome in outcomes:
            expected[_round_outcome(*outcome)] += probability
        if mismatch := _find_mismatch(counts, expected):
            raise InputError(
                f"{name}.step disagrees with its table P in state {state}, action {action}:"
                f" (next state, reward, terminated) = {mismatch}"
            )


def _round_outcome(successor: Any, reward: Any, terminated: Any) -> Outcome:
    return int(successor), float(np.float32(reward)), bool(terminated)


def _sample_transitions(
    tables: TabularMDP, env: Any
) -> tuple[collections.Counter[int], dict[tuple[int, int], collections.Counter[Outcome]]]:
    """The counts of start states, and of outcomes by state and action, from a copy of `env`."""
    original = env.unwrapped
    task = copy.deepcopy(original, {id(original.P): original.P})
    task.render_mode = None
    episode_limit = get_time_limit(env) or DEFAULT_EPISODE_STEPS
    step_count = np.clip(STEPS_PER_PAIR * tables.states * tables.actions, *STEP_COUNT_BOUNDS)
    step_counts: dict[tuple[int, int], Any] = collections.defaultdict(collections.Counter)
    # Each step raises its action's cost above its successor's, so the cheapest action leads to the
    # least visited ones. A random policy would not reach a distant goal.
    costs = np.where(tables.uniform_policy() > 0, 0, math.inf).tolist()

    def validate_state(state: Any) -> int:
        if state not in range(tables.states):
            raise InputError(f"{type(task).__name__} returned {state!r}, which is not a state of P")
        return int(state)

    state, length = validate_state(task.reset(seed=0)[0]), 0
    start_counts = collections.Counter([state])
    for _ in range(step_count):
        action = costs[state].index(min(costs[state]))
        successor, reward, terminated, truncated, _ = task.step(action)
        if truncated:
            raise InputError(
                f"{type(task).__name__}.step truncates episodes itself, which its table P cannot"
                " express: use gymnasium.wrappers.TimeLimit"
            )
        successor, length = validate_state(successor), length + 1
        step_counts[state, action][_round_outcome(successor, reward, terminated)] += 1
        if terminated or length == episode_limit:
            successor, length = validate_state(task.reset()[0]), 0
            start_counts[successor] += 1
        costs[state][action] = 1 + max(costs[state][action], min(costs[successor]))
        state = successor
    return start_counts, step_counts


def _find_mismatch(counts: collections.Counter[Any], expected: dict[Any, float]) -> str | None:
    """A description of the first outcome whose count is implausible, if there is one."""
    from scipy.special import bdtr, bdtrc

    total = counts.total()
    for outcome in (*counts, *expected):
        count, probability = counts[outcome], min(1.0, expected.get(outcome, 0.0))
        lower_tail = bdtr(count, total, probability)
        upper_tail = bdtrc(count - 1, total, probability) if count else 1.0
        if min(lower_tail, upper_tail) < SIGNIFICANCE:
            return (
                f"{outcome} occurred in {count} of {total} samples,"
                f" but has probability {probability:.4g}"
            )
    return None
