"""The package's exceptions and warnings, and the messages that several modules share."""

import numbers
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

MAX_LISTED_NAMES = 5

#: The advice for other libraries' names of settings, and for ours in the wrong table.
_SETTING_ADVICE = {
    "alpha learning_rate lr step_size stepsize": "The step size is a learner's `alpha`.",
    "gamma discount discount_factor discount_rate": "The discount is the top-level `gamma`.",
    "lambda lam lambd lmbda gae_lambda trace_decay": "The trace decay is a learner's `lambda`.",
    "total_timesteps total_steps timesteps num_steps train_steps": (
        "A budget of steps is the top-level `steps`."
    ),
    "num_episodes n_episodes total_episodes": "A budget of episodes is the top-level `episodes`.",
    "num_runs n_runs num_seeds n_seeds seeds": "The number of runs is the top-level `runs`.",
    "max_steps_in_episode time_limit horizon": "The limit is the top-level `max_episode_steps`.",
    "env_id env_name environment": "The task is the top-level `env`.",
    "n_step n_steps nstep update_horizon": "The length of a return is an n-step learner's `n`.",
    "epsilon eps start_e eps_start exploration_initial_eps": (
        "The exploration rate is the `epsilon` of an epsilon_greedy `behavior`."
    ),
    "end_e eps_end eps_finish epsilon_min min_epsilon exploration_final_eps": (
        "The last exploration rate is the `final_epsilon` of an epsilon_greedy `behavior`."
    ),
    "epsilon_decay eps_decay exploration_fraction": (
        "Its schedule is the `decay` or the `anneal_steps` of an epsilon_greedy `behavior`."
    ),
    "train_freq train_frequency": "The period is a replay learner's `update_period`.",
    "target_update_interval target_network_frequency target_update_freq": (
        "The target network's period is a replay learner's `target_update_period`."
    ),
    "memory_size replay_capacity capacity": "The capacity is a replay learner's `buffer_size`.",
    "warmup_steps min_replay_size": "The delay is a replay learner's `learning_starts`.",
    "net_arch hidden_size hidden_layers": "The layer widths are the `hidden_sizes` of an mlp.",
    "tau polyak": (
        "jaxsigma has no setting for a soft target update: a replay learner copies its network"
        " every `target_update_period` steps. A boltzmann policy has a `temperature`."
    ),
    "num_envs n_envs": (
        "jaxsigma has no such setting: a run has one environment, and the top-level `runs` are"
        " simulated in parallel."
    ),
    "max_grad_norm": "jaxsigma has no such setting: give an optax chain as the `optimizer`.",
}
SETTING_ADVICE = {name: text for names, text in _SETTING_ADVICE.items() for name in names.split()}


class InputError(ValueError):
    """A setting, file or argument is invalid. The message names it and the cause."""


class BackendWarning(UserWarning):
    """A sweep runs on the slower XLA backend. The message gives the reason."""


class DivergenceWarning(UserWarning):
    """Some runs diverged or made no update, so their variants have no mean score."""


class EdgeWarning(UserWarning):
    """The best setting lies on the edge of its grid, so a better one may lie outside."""


class TieWarning(UserWarning):
    """All settings of a method have the same score, so none is selected."""


def create_unknown_name_error(kind: str, name: object, known: Iterable[str]) -> InputError:
    """Return the error for a `name` that is not in `known`, with our name or the closest match."""
    known = sorted(set(known))
    hints = [f"Did you mean {near}?" for near in get_close_matches(str(name), known, 1)]
    if kind.endswith(("setting", "key")) and (advice := SETTING_ADVICE.get(str(name).lower())):
        hints = [advice]
    choices = f"Choose from: {', '.join(known) or 'nothing'}"
    return InputError(" ".join([f"unknown {kind} {name!r}.", *hints, choices]))


def format_names(names: Sequence[str]) -> str:
    """Return the first few of `names`, and the number of the others."""
    omitted_count = len(names) - MAX_LISTED_NAMES
    return ", ".join(names[:MAX_LISTED_NAMES]) + f" and {omitted_count:,} more" * (
        omitted_count > 0
    )


def validate_integer(name: str, value: Any, low: int, high: int = 10**9) -> int:
    """Return a whole number from `low` to `high` as an int, however it is written: 5e5, or 2.0."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if is_number and low <= value <= high and value == int(value):
        return int(value)
    raise InputError(f"{name}: should be {low} to {high:,}, and a whole number, not {value!r}")
