"""A sweep's output directory: which stored runs it resumes from, and what it refuses."""

import contextlib
import importlib.metadata
import json
import uuid
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from jaxsigma.components.description import compute_digest
from jaxsigma.config.specification import Specification
from jaxsigma.errors import InputError
from jaxsigma.execution.blocks import Rows
from jaxsigma.storage.checkpoints import BLOCKS_NAME, Checkpoint, read_checkpoints, write_checkpoint
from jaxsigma.storage.checksum import has_valid_trailer
from jaxsigma.storage.datasets import RESULTS_NAME, RUNS_NAME
from jaxsigma.storage.files import FORMAT_VERSION, remove_temporary_files
from jaxsigma.storage.lock import lock_directory
from jaxsigma.storage.manifest import Manifest, read_manifest, write_manifest
from jaxsigma.storage.ownership import MANIFEST_NAME, check_replaceable, load_index
from jaxsigma.storage.run_table import Layout, RunTable

PACKAGES = ("jaxsigma", "jax", "jaxlib")
MAX_LISTED_DIFFERENCES = 5
#: In a variant's code, this and a processor's name follow the digest if XLA runs it.
XLA_MARKER = " xla on "


def build_manifest(
    experiment: Specification,
    keys: list[str],
    code: list[str],
    layout: Layout,
    environment: dict[str, str],
) -> Manifest:
    """Describe everything that the runs of `experiment` depend on."""
    shared = {
        "format": FORMAT_VERSION,
        "seed": experiment.seed,
        "budget": f"{experiment.budget} {experiment.unit}s",
        "record": [metric.summary for metric in experiment.metrics],
        "record_every": experiment.every,
        "error_weighting": experiment.error_weighting,
        "precision": experiment.precision,
    }
    # The round trip makes tuples compare equal to the lists of a stored manifest.
    shared = json.loads(json.dumps(shared | environment))
    return Manifest(shared, compute_digest(shared), experiment.runs, keys, code, layout)


class Store:
    """A locked directory that a sweep adds blocks to."""

    def __init__(self, directory: Path, manifest: Manifest) -> None:
        self._directory, self._manifest = directory, manifest
        self._row_keys = np.array(manifest.row_keys, "S")

    @classmethod
    @contextlib.contextmanager
    def open(cls, directory: Path, manifest: Manifest, table: RunTable) -> Iterator[Store]:
        """Lock `directory` and fill `table` with its stored runs.

        Raises:
            InputError: If the sweep would drop or change a stored run or a user's file.
        """
        store = cls(directory, manifest)
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(lock_directory(directory))
                store._resume(table)
                remove_temporary_files(directory, MANIFEST_NAME, RESULTS_NAME, RUNS_NAME)
                remove_temporary_files(directory / BLOCKS_NAME, "*.npz")
                load_index(directory)  # a new index depends on the previous manifest
                write_manifest(manifest, directory)
            except OSError as error:
                raise InputError(f"cannot write to the directory {directory}: {error}") from None
            yield store

    def save_block(self, variants: np.ndarray, runs: np.ndarray, rows: Rows) -> None:
        """Write a checkpoint of `rows`, given the variant and run index of each row."""
        checkpoint = Checkpoint(self._row_keys[variants], runs, rows)
        write_checkpoint(checkpoint, self._directory, self._manifest.stamp)

    def _resume(self, table: RunTable) -> None:
        directory, new = self._directory, self._manifest
        results_path, old = directory / RESULTS_NAME, read_manifest(directory)
        if old is None and results_path.exists():
            raise InputError(
                f"{results_path} has no {MANIFEST_NAME} beside it, and would be overwritten:"
                " move it, or use another directory"
            )
        old = old or new
        # A manifest describes what was planned. Only blocks and results.nc show what is stored.
        stored_keys, run_count = self._load_blocks(old, table)
        is_damaged = False
        if results_path.is_file():
            saved = _inspect_results(results_path, old)
            is_damaged = saved is None
            if saved is not None:
                stored_keys, run_count = stored_keys | saved[0], max(run_count, saved[1])
        if stored_keys:
            _check_versions(directory, old, new)
            _check_differences(directory, list(_find_differences(old, new, stored_keys, run_count)))
        check_replaceable(directory / RUNS_NAME)
        if is_damaged and stored_keys:
            # It may instead have been edited on purpose, so it is kept.
            backup = results_path.rename(f"{results_path}.damaged-{uuid.uuid4().hex[:8]}")
            warnings.warn(f"{results_path} failed its checksum; moved to {backup}", stacklevel=1)
        elif is_damaged or not results_path.is_file():
            check_replaceable(results_path)

    def _load_blocks(self, old: Manifest, table: RunTable) -> tuple[set[bytes], int]:
        """Fill `table` from the blocks of `old`; return their row keys and their run count."""
        new, old_keys = self._manifest, np.array(old.row_keys, "S")
        new_keys, first_variants = np.unique(self._row_keys, return_index=True)
        stored_keys: set[bytes] = set()
        run_count = 0
        for keys, runs, rows in read_checkpoints(self._directory, old.stamp):
            if not np.isin(keys, old_keys).all() or runs.max() >= old.runs:
                continue  # copied from another sweep
            stored_keys.update(keys.tolist())
            run_count = max(run_count, int(runs.max()) + 1)
            if old.stamp == new.stamp and run_count <= new.runs and np.isin(keys, new_keys).all():
                table.fill(first_variants[new_keys.searchsorted(keys)], runs, rows)
        return stored_keys, run_count


def archive_other_version(directory: Path) -> Path | None:
    """Move results that other package versions wrote into a subdirectory, and return its path.

    For bundled experiments, which are simulated again after an upgrade.
    """
    manifest = read_manifest(directory)
    if manifest is None or (
        manifest.shared["format"] == FORMAT_VERSION
        and all(manifest.shared.get(name) == importlib.metadata.version(name) for name in PACKAGES)
    ):
        return None
    archive = directory / f"previous-{uuid.uuid4().hex[:8]}"
    with lock_directory(directory):
        load_index(directory)  # a new index depends on the previous manifest
        (archive / BLOCKS_NAME).mkdir(parents=True)
        blocks = directory.glob(f"{BLOCKS_NAME}/{'[0-9a-f]' * 32}.npz")
        # The manifest moves last, so that an interrupted call can be repeated.
        for path in (*blocks, *(directory / n for n in (RESULTS_NAME, RUNS_NAME, MANIFEST_NAME))):
            if path.exists():
                path.rename(archive / path.relative_to(directory))
    return archive


def _inspect_results(path: Path, old: Manifest) -> tuple[set[bytes], int] | None:
    """Return the row keys and run count of a `results.nc`, or None if it is damaged."""
    if old.shared["format"] == 1:
        return set(old.row_keys), old.runs
    with path.open("rb") as raw:
        if not has_valid_trailer(raw):
            return None
        with h5py.File(raw) as file:
            settings, run_count = set(file["settings"].asstr()[()]), len(file["run"])
    if not settings <= set(old.settings):
        raise InputError(
            f"{path} has variants that {MANIFEST_NAME} does not list, and would be overwritten:"
            " move it, or use another directory"
        )
    pairs = zip(old.settings, old.row_keys, strict=True)
    return {key for each, key in pairs if each in settings}, run_count


def _check_versions(directory: Path, old: Manifest, new: Manifest) -> None:
    old_versions, new_versions = (
        {name: manifest.shared.get(name) for name in (*PACKAGES, "format")}
        for manifest in (old, new)
    )
    if changes := list(_find_changes(old_versions, new_versions)):
        requirements = " ".join(f"{name}=={old_versions[name]}" for name in PACKAGES)
        raise InputError(
            f"{directory} holds results of other versions: {'; '.join(changes)}. To resume, install"
            f" {requirements}; otherwise use another directory. `jaxsigma report` and"
            " `Results.load` read its finished runs with this version."
        )


def _check_differences(directory: Path, differences: list[str]) -> None:
    if differences:
        lines = differences[:MAX_LISTED_DIFFERENCES]
        if omitted_count := len(differences) - len(lines):
            lines.append(f"and {omitted_count:,} more")
        header = f"{directory} holds other results; use another directory."
        raise InputError("\n  ".join([header, *lines]))


def _find_differences(
    old: Manifest, new: Manifest, stored_keys: set[bytes], run_count: int
) -> Iterator[str]:
    yield from _find_changes(old.shared, new.shared)
    if new.runs < run_count:
        yield f"runs: {run_count} are stored, and {new.runs} would drop some"
    dropped_keys = stored_keys.difference(new.row_keys)
    new_keys, new_settings = set(new.keys), dict(zip(new.labels, new.settings, strict=True))
    for index, label in enumerate(old.labels):
        if old.row_keys[index] not in dropped_keys:
            continue
        if old.keys[index] in new_keys:
            codes = old.code[index], new.code[new.keys.index(old.keys[index])]
            before, after = (_describe_backend(code) for code in codes)
            if before != after:
                yield f"{label}: the backend was {before}, and is now {after}"
            else:
                yield f"{label}: the code of one of your components has changed"
        elif label in new_settings:
            before, after = json.loads(old.settings[index]), json.loads(new_settings[label])
            yield f"{label}: " + "; ".join(_find_changes(before, after))
        else:
            yield f"{label}: is stored, and would be dropped"


def _describe_backend(code: str) -> str:
    _, marker, processor = code.partition(XLA_MARKER)
    return f"{marker}{processor}".strip() or "llvm"


def _find_changes(old: dict[str, Any], new: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key in old | new:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from _find_changes(before, after, f"{prefix}{key}.")
        elif before != after:
            yield f"{prefix}{key} was {before!r}, and is now {after!r}"
