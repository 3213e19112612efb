"""The stored scores: which metric each summarizes, and whether higher or lower is better."""

import json

import xarray as xr

#: Scores that every run has, whatever it records.
RUN_SCORE_DIRECTIONS = {"return": True, "reward": True, "steps": False}
#: Format 1 stored no directions. These are those of its built-in metrics.
FORMAT_1_DIRECTIONS = {
    "episode_return": True,
    "greedy_return": True,
    "episode_length": False,
    "td_error": False,
    "error": False,
    "bellman_error": False,
    "projected_bellman_error": False,
}


def list_scores(dataset: xr.Dataset) -> list[str]:
    """Return the variables that have one value for each run of each variant."""
    return [str(name) for name, array in dataset.variables.items() if array.ndim == 2]


def get_metric(score: str) -> str:
    """Return `score` without its prefix `mean_` or `final_`."""
    prefix, _, suffix = score.partition("_")
    return suffix if prefix in ("mean", "final") else score


def get_direction(dataset: xr.Dataset, score: str) -> bool | None:
    """True if higher values of `score` are better, False if lower ones are, None if undeclared."""
    metric, stored = get_metric(score), dataset.attrs.get("higher_is_better")
    directions = RUN_SCORE_DIRECTIONS | (json.loads(stored) if stored else FORMAT_1_DIRECTIONS)
    if directions.get(metric) is not None:
        return directions[metric]
    # A direction that the user declares after the sweep applies without running it again.
    from jaxsigma.metrics import Metric

    return getattr(Metric.registry.find_class(metric), "higher_is_better", None)
