"""Which experiment, seed and run number each stored run came from, also after merging."""

import json
from typing import Any

import numpy as np
import xarray as xr


def read_experiments(dataset: xr.Dataset) -> tuple[list[dict[str, Any]], np.ndarray]:
    """Return the experiments as plain data, and for each variant the index of its experiment."""
    if "merged_experiments" in dataset.attrs:
        return json.loads(dataset.attrs["merged_experiments"]), dataset.experiment_index.values
    return [json.loads(dataset.attrs["experiment"])], np.zeros(dataset.sizes["variant"], int)


def read_run_keys(dataset: xr.Dataset) -> list[tuple[int, int]]:
    """Return the seed and the run number that determine each run's random streams."""
    if "seed_run" in dataset.coords:
        return list(
            zip(dataset.seed.values.tolist(), dataset.seed_run.values.tolist(), strict=True)
        )
    seed = json.loads(dataset.attrs["experiment"]).get("seed", 0)
    return [(seed, run) for run in dataset.run.values.tolist()]
