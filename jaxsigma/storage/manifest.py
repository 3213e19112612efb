"""`experiment.json`: the experiment that a directory's blocks belong to."""

import dataclasses
import functools
import json
from pathlib import Path
from typing import Any

from jaxsigma.errors import InputError
from jaxsigma.storage import format1
from jaxsigma.storage.files import FORMAT_VERSION, write_atomically, write_synced
from jaxsigma.storage.ownership import MANIFEST_NAME
from jaxsigma.storage.run_table import Layout


@dataclasses.dataclass(frozen=True)
class Manifest:
    """Enough to check a resumed experiment, and to label blocks without the experiment's code."""

    #: What every run depends on: the seed, budget, metrics, versions and device.
    shared: dict[str, Any]
    #: The digest of `shared` that each block carries.
    stamp: str
    runs: int
    #: For each variant, the digest of its settings, and the digest of its user-defined code.
    keys: list[str]
    code: list[str]
    layout: Layout

    @functools.cached_property
    def row_keys(self) -> list[bytes]:
        """For each variant, the key of its rows in a block."""
        if self.shared["format"] == 1:
            return [key.encode() for key in self.keys]
        return [(key + code).encode() for key, code in zip(self.keys, self.code, strict=True)]

    @property
    def labels(self) -> list[str]:
        """Each variant's label."""
        return self.layout.coordinates["label"]

    @property
    def settings(self) -> list[str]:
        """Each variant's settings, as JSON."""
        return self.layout.coordinates["settings"]


def read_manifest(directory: Path) -> Manifest | None:
    """The manifest in `directory`, or None if it has none."""
    path = directory / MANIFEST_NAME
    try:
        fields = json.loads(path.read_bytes())
        check_format(path, fields["shared"]["format"], fields["shared"]["jaxsigma"])
        if fields["shared"]["format"] == 1:
            fields = format1.migrate_manifest(fields)
        manifest = Manifest(**fields | {"layout": Layout(**fields["layout"])})
        columns = (manifest.keys, manifest.code, manifest.labels, manifest.settings)
        if len(set(map(len, columns))) > 1:
            raise ValueError("the columns differ in length")
    except FileNotFoundError, NotADirectoryError:
        return None
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged or is not jaxsigma's") from error
    return manifest


def write_manifest(manifest: Manifest, directory: Path) -> None:
    """Write `experiment.json` to `directory`, atomically and durably."""
    fields = {field.name: getattr(manifest, field.name) for field in dataclasses.fields(manifest)}
    with write_atomically(directory / MANIFEST_NAME) as temporary_path:
        write_synced(temporary_path, json.dumps(fields | {"layout": manifest.layout._asdict()}))


def check_format(path: Path, format_version: int, package_version: str) -> None:
    """Raise InputError if a later jaxsigma wrote `path` in a format that this one cannot read."""
    if format_version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {format_version}, and this jaxsigma reads formats up to"
            f" {FORMAT_VERSION}: install jaxsigma=={package_version}"
        )
