"""`blocks/*.npz`: finished runs, saved as a sweep proceeds. All formats share this layout."""

import io
import uuid
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxsigma.storage.files import write_atomically

BLOCKS_NAME = "blocks"


class Checkpoint(NamedTuple):
    """One block of finished runs: a variant key, a run number and results for each row."""

    keys: np.ndarray
    runs: np.ndarray
    rows: dict[str, np.ndarray]


def write_checkpoint(checkpoint: Checkpoint, directory: Path, stamp: str) -> None:
    """Write `checkpoint` to a new block in `directory`, marked with the manifest's `stamp`."""
    arrays: dict[str, Any] = {"_stamp": stamp, "_keys": checkpoint.keys, "_runs": checkpoint.runs}
    arrays |= checkpoint.rows
    path = directory / BLOCKS_NAME / f"{uuid.uuid4().hex}.npz"
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, _names=list(arrays), **arrays)


def read_checkpoints(directory: Path, stamp: str) -> Iterator[Checkpoint]:
    """Yield each undamaged block in `directory` that was written with `stamp`."""
    for path in sorted((directory / BLOCKS_NAME).glob("*.npz")):
        try:
            with zipfile.ZipFile(path) as archive:
                if _read_array(archive, "_stamp") != stamp:
                    continue
                # The zip directory has no checksum, so `_names` lists the members.
                names = _read_array(archive, "_names").tolist()
                rows = {name: _read_array(archive, name) for name in names if name != "_stamp"}
        except MemoryError, PermissionError:
            raise  # the block may be intact
        except Exception:  # zipfile raises many types for a damaged archive
            continue
        yield Checkpoint(rows.pop("_keys"), rows.pop("_runs"), rows)


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    # `ZipFile.read` verifies the member's CRC-32 before NumPy parses its header.
    return np.lib.format.read_array(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
