"""Reading and writing the files that hold an experiment's results."""

import contextlib
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from jaxsigma.errors import InputError
from jaxsigma.storage import format1
from jaxsigma.storage.checksum import has_trailer, has_valid_trailer
from jaxsigma.storage.files import write_output
from jaxsigma.storage.manifest import check_format, read_manifest
from jaxsigma.storage.netcdf import check_readable, write_netcdf
from jaxsigma.storage.ownership import check_replaceable
from jaxsigma.storage.recovery import recover_dataset

RESULTS_NAME = "results.nc"
RUNS_NAME = "runs.csv"


class IncompleteResultsWarning(UserWarning):
    """The results are those of an interrupted sweep."""


def read_dataset(directory: Path) -> xr.Dataset:
    """Read the results in `directory`: of an interrupted sweep, the runs that it finished."""
    path = directory / RESULTS_NAME
    if path.is_file():
        dataset = _read_results_file(path)
        with contextlib.suppress(InputError, OSError):  # results.nc is usable without a manifest
            dataset = _extend_dataset(dataset, directory)
    else:
        manifest = read_manifest(directory)
        recovered = None if manifest is None else recover_dataset(directory, manifest)
        if recovered is None:
            raise InputError(f"{path} does not exist, and {directory} has no finished runs")
        dataset = recovered
    if message := dataset.attrs.get("incomplete"):
        warnings.warn(f"{directory}: {message}", IncompleteResultsWarning, stacklevel=3)
    return dataset


def _read_results_file(path: Path) -> xr.Dataset:
    try:
        # One descriptor serves the check and the read, in case a sweep replaces the file.
        with path.open("rb") as file:
            has_checksum = has_trailer(file)
            if not has_checksum:
                check_readable(path)
            elif not has_valid_trailer(file):
                raise ValueError("its checksum does not match")
            file.seek(0)
            dataset = xr.load_dataset(file, engine="h5netcdf")
        if "format_version" not in dataset.attrs:
            raise ValueError("it has no format_version attribute")
        check_format(path, dataset.attrs["format_version"], dataset.attrs["jaxsigma"])
        if not has_checksum:
            if dataset.attrs["format_version"] != 1:
                raise ValueError("its checksum is missing")
            format1.verify_dataset(dataset, path.parent)
    except InputError, MemoryError:
        raise
    except PermissionError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}") from None
    except Exception as error:  # h5py and xarray raise many types for a damaged file
        raise InputError(
            f"{path} is damaged ({error}). Restore it from a backup, or move it away to load the"
            f" runs in {path.parent / 'blocks'}"
        ) from error
    return dataset


def _extend_dataset(dataset: xr.Dataset, directory: Path) -> xr.Dataset:
    """`dataset`, or a superset of it if a later, larger sweep was interrupted."""
    manifest = read_manifest(directory)
    if manifest is None or len(manifest.keys) * manifest.runs <= dataset.steps.size:
        return dataset
    recovered = recover_dataset(directory, manifest)
    if (
        recovered is not None
        and recovered.steps.size > dataset.steps.size
        and all(
            set(dataset[name].values) <= set(recovered[name].values) for name in ("label", "run")
        )
    ):
        return recovered
    return dataset


def write_results(dataset: xr.Dataset, runs: pd.DataFrame, directory: Path) -> None:
    """Write `results.nc` and `runs.csv`, or neither if that would lose results or a user's file."""
    _check_no_other_results(dataset, directory)
    directory.mkdir(parents=True, exist_ok=True)
    check_replaceable(directory / RUNS_NAME)
    write_netcdf(dataset, directory / RESULTS_NAME)
    write_csv(runs, directory / RUNS_NAME)


def _check_no_other_results(dataset: xr.Dataset, directory: Path) -> None:
    if (manifest := read_manifest(directory)) is not None:  # a sweep writes it before its results
        is_same = (
            manifest.layout.attributes["experiment"] == dataset.attrs["experiment"]
            and manifest.labels == dataset.label.values.tolist()
            and manifest.runs == dataset.sizes["run"]
            and "merged_experiments" not in dataset.attrs
        )
    else:
        path = directory / RESULTS_NAME
        is_same = not path.is_file() or _read_results_file(path).identical(dataset)
    if not is_same:
        raise InputError(f"{directory} holds other results; use another directory")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table`, with an apostrophe before text that a spreadsheet would evaluate."""
    table = table.copy(deep=False)
    for name, column in table.items():
        if column.dtype == bool:
            table[name] = np.where(column, "true", "false")
        elif column.dtype == np.float64:
            table[name] = column.astype(object)  # the same text, in 60% of the time
        elif column.dtype.kind not in "iuf":
            escaped = {
                value: f"'{value}"
                for value in column.unique()
                if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@"))
            }
            table[name] = column.replace(escaped) if escaped else column
    with write_output(path) as temporary_path:
        table.to_csv(temporary_path, index=False, lineterminator="\n")
