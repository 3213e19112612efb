"""Atomic writes: a crash leaves either the old file or the new one."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from jaxsigma.storage.ownership import check_replaceable, register_file

#: The format of `results.nc`, `experiment.json` and `blocks/`.
FORMAT_VERSION = 3


@contextlib.contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces any file at `path` if the block succeeds."""
    temporary_path = path.with_name(f".{path.name}.jaxsigma-{secrets.token_hex(4)}.partial")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextlib.contextmanager
def write_output(path: Path) -> Iterator[Path]:
    """Like `write_atomically`, but raise InputError if `path` is a user's file."""
    check_replaceable(path)
    with write_atomically(path) as temporary_path:
        yield temporary_path
        register_file(path, temporary_path)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically and durably, unless `path` is a user's file."""
    with write_output(path) as temporary_path:
        write_synced(temporary_path, text)


def write_synced(path: Path, text: str) -> None:
    """Write UTF-8 text and flush it to the disk."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def remove_temporary_files(directory: Path, *name_patterns: str) -> None:
    """Delete what killed calls of `write_atomically` left for names that match a glob pattern."""
    for pattern in name_patterns:
        for path in directory.glob(f".{pattern}.jaxsigma-{'[0-9a-f]' * 8}.partial"):
            path.unlink(missing_ok=True)
