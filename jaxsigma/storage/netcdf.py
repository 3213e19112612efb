"""NetCDF-4 files, which are HDF5 with a dimension scale for each axis.

They are written with h5py: for the 29 variables of a small sweep, that takes 14 ms, and
`Dataset.to_netcdf` takes 160 ms (770 ms on its first call). The sweep itself takes about 50 ms.
"""

import io
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from jaxsigma.storage.checksum import append_trailer
from jaxsigma.storage.files import write_output

READ_TIMEOUT_SECONDS = 60
#: Reads all metadata and strings. The limit on CPU time ends a loop sooner than the timeout does.
_READ_SCRIPT = """
import signal, sys, h5py
if hasattr(signal, "setitimer"):
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_VIRTUAL, 5)
with open(sys.argv[1], "rb") as raw, h5py.File(raw) as file:
    dict(file.attrs)
    for variable in file.values():
        dict(variable.attrs)
        if variable.dtype.kind == "O":
            variable[()]
"""


def check_readable(path: Path) -> None:
    """Raise ValueError unless a child process can read `path`: damage can crash or hang HDF5."""
    command = [sys.executable, "-P", "-c", _READ_SCRIPT, str(path)]
    # The child finds h5py wherever this process did.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    try:
        subprocess.run(
            command, env=environment, capture_output=True, timeout=READ_TIMEOUT_SECONDS, check=True
        )
    except subprocess.SubprocessError as error:
        raise ValueError("HDF5 cannot read it") from error


def write_netcdf(dataset: xr.Dataset, path: Path) -> None:
    """Write `dataset` atomically, followed by the checksum of the whole file."""
    with write_output(path) as temporary_path:
        _write_hdf5(dataset, temporary_path)
        append_trailer(temporary_path)


def _write_hdf5(dataset: xr.Dataset, path: Path) -> None:
    variables = {**dataset.variables, **{dim: dataset[dim].variable for dim in dataset.dims}}
    with DeferredErrorFile(path, "w+") as raw, h5py.File(raw, "w", track_order=True) as file:
        file.attrs.update(dataset.attrs)
        file.attrs["coordinates"] = " ".join(
            str(c) for c in dataset.coords if c not in dataset.dims
        )
        stored = {
            name: _create_variable(file, str(name), v.values) for name, v in variables.items()
        }
        for dim in dataset.dims:
            stored[dim].make_scale(str(dim))
        for name, variable in variables.items():
            stored[name].attrs.update(variable.attrs)
            for axis, dim in enumerate(variable.dims):
                if dim != name:
                    h5py.h5ds.attach_scale(stored[name].id, stored[dim].id, axis)


def _create_variable(file: h5py.File, name: str, values: np.ndarray) -> h5py.Dataset:
    if "/" in name:  # it would become a group, which readers ignore
        raise ValueError(f"NetCDF cannot hold a variable named {name!r}")
    if values.dtype.kind in "OU":
        values = values.astype(h5py.string_dtype())
    stored = file.create_dataset(
        name, data=values.view(np.int8) if values.dtype == bool else values
    )
    if values.dtype == bool:
        stored.attrs["dtype"] = "bool"
    elif values.dtype.kind == "f":
        stored.attrs["_FillValue"] = np.full(1, np.nan, values.dtype)
    return stored


class DeferredErrorFile(io.FileIO):
    """A file that raises a write error in `__exit__`, since HDF5 crashes if `write` raises."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        size = len(view)
        try:
            while view and self.failure is None:
                view = view[super().write(view) :]
        except OSError as error:
            self.failure = error
        return size

    def __exit__(self, *details: object) -> None:
        self.close()
        if self.failure is not None:
            raise self.failure
