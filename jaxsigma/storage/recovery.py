"""The dataset of an interrupted sweep, assembled from its manifest and blocks."""

from pathlib import Path

import numpy as np
import xarray as xr

from jaxsigma.storage import format1
from jaxsigma.storage.checkpoints import read_checkpoints
from jaxsigma.storage.manifest import Manifest
from jaxsigma.storage.run_table import RunTable


def recover_dataset(directory: Path, manifest: Manifest) -> xr.Dataset | None:
    """The finished runs that the started variants have in common, or None if there are none.

    Statistics pair the variants by run, so every variant of the dataset has the same runs. The
    attribute `incomplete` describes what is absent, if anything is.
    """
    keys, key_indices = np.unique(np.array(manifest.row_keys, "S"), return_inverse=True)
    checkpoints = [
        checkpoint
        for checkpoint in read_checkpoints(directory, manifest.stamp)
        if np.isin(checkpoint.keys, keys).all()
    ]
    if not checkpoints:
        return None
    # The table has only stored runs: the planned ones might not fit in memory.
    run_numbers = np.unique(np.concatenate([checkpoint.runs for checkpoint in checkpoints]))
    table = RunTable(len(keys), len(run_numbers))
    while checkpoints:
        block_keys, block_runs, rows = checkpoints.pop()
        table.fill(keys.searchsorted(block_keys), run_numbers.searchsorted(block_runs), rows)

    is_finished = ~table.missing[key_indices]
    variants, runs = _select_common_runs(is_finished)
    index = np.ix_(key_indices[variants], runs)
    for name, array in table.arrays.items():
        table.arrays[name] = array[index]
    layout = manifest.layout
    if manifest.shared["format"] == 1:
        layout = format1.complete_layout(layout, table.arrays)
    layout = layout._replace(
        coordinates=_select_rows(layout.coordinates, variants),
        swept={
            key: values
            for key, values in _select_rows(layout.swept, variants).items()
            if any(value is not None for value in values)
        },
    )
    dataset = table.build_dataset(layout).assign_coords(run=run_numbers[runs].astype(np.int64))
    if len(variants) * len(runs) < len(manifest.keys) * manifest.runs:
        dataset.attrs["incomplete"] = (
            f"The sweep was interrupted after {is_finished.sum():,} of"
            f" {len(manifest.keys) * manifest.runs:,} runs. These results have {len(variants):,} of"
            f" its {len(manifest.keys):,} variants, with the {len(runs):,} of {manifest.runs:,}"
            " runs that all of them finished."
        )
    return dataset


def _select_common_runs(is_finished: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices of variants, and of the runs that all of them finished; neither is empty."""
    variants, is_common = [], np.ones(is_finished.shape[1], bool)
    for variant in np.argsort(-is_finished.sum(1), stable=True):
        if (is_common & is_finished[variant]).any():
            is_common &= is_finished[variant]
            variants.append(variant)
    return np.sort(variants), np.flatnonzero(is_common)


def _select_rows(columns: dict[str, list], indices: np.ndarray) -> dict[str, list]:
    return {name: [values[index] for index in indices] for name, values in columns.items()}
