"""Which experiment, seed and run number each stored run came from, also after merging."""

import json
from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import Int

#: An experiment's arguments, or a component's settings, as JSON data.
type Table = dict[str, Any]


def read_experiments(dataset: xr.Dataset) -> tuple[list[Table], Int[np.ndarray, " variants"]]:
    """Return the experiments as plain data, and for each variant the index of its experiment."""
    attributes = dataset.attrs
    hook = _drop_default_unit if attributes.get("format_version", 1) < 3 else None
    if "merged_experiments" in attributes:
        experiments = json.loads(attributes["merged_experiments"], object_hook=hook)
        return experiments, dataset.experiment_index.values
    experiment = json.loads(attributes["experiment"], object_hook=hook)
    return [experiment], np.zeros(dataset.sizes["variant"], int)


def _drop_default_unit(table: Table) -> Table:
    """Formats 1 and 2 store `per = "episode"` for an annealed ε, which counts steps."""
    if table.get("anneal_steps") and table.get("per") == "episode":
        del table["per"]
    return table


def read_seed(dataset: xr.Dataset) -> int:
    """Return the seed of the dataset's first experiment."""
    return int(json.loads(dataset.attrs["experiment"]).get("seed", 0))


def read_run_keys(dataset: xr.Dataset) -> list[tuple[int, int]]:
    """Return the seed and the run number that determine each run's random streams."""
    if "seed_run" in dataset.coords:
        seeds, runs = dataset.seed.values.tolist(), dataset.seed_run.values.tolist()
        return list(zip(seeds, runs, strict=True))
    seed = read_seed(dataset)
    return [(seed, run) for run in dataset.run.values.tolist()]
