"""Runs that have no scores: those that diverged, and those whose learner made no update."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from jaxtyping import Bool

#: Each Boolean variable, and what it says of a run. A dataset need not have `untrained`.
FAILURES = {"diverged": "diverged", "untrained": "made no update"}


def read_failures(dataset: xr.Dataset) -> dict[str, Bool[np.ndarray, "variants runs"]]:
    """Return the variables of `FAILURES` that `dataset` has."""
    return {name: dataset.variables[name].values for name in FAILURES if name in dataset}


def find_failed_runs(dataset: xr.Dataset) -> Bool[np.ndarray, "variants runs"]:
    """Return whether each run has any failure."""
    return np.any(list(read_failures(dataset).values()), 0)


def list_failures(dataset: xr.Dataset, variants: Sequence[int]) -> list[str]:
    """Return the keys of `FAILURES` that occur in any run of `variants`."""
    return [name for name, mask in read_failures(dataset).items() if mask[list(variants)].any()]


def describe_failures(dataset: xr.Dataset, variants: Sequence[int], score: str) -> str:
    """Return why runs of `variants` lack `score`, to follow "a run that"."""
    causes = [FAILURES[name] for name in list_failures(dataset, variants)]
    return " or ".join(causes) or f"has no {score}"


def format_failure_counts(dataset: xr.Dataset) -> list[str]:
    """Return for each variant a note such as "2 of 20 diverged", or ""."""
    run_count = dataset.sizes["run"]
    columns = [
        [f"{count} of {run_count} {FAILURES[name]}" if count else "" for count in mask.sum(1)]
        for name, mask in read_failures(dataset).items()
    ]
    return [", ".join(filter(None, row)) for row in zip(*columns, strict=True)]
