"""Which files in a directory jaxsigma wrote, and may therefore replace.

A file is identified by its content: by its own checksum trailer, or by an entry in the directory's
index. The index is append-only, and gets an entry before the file is renamed into position, so
neither a crash nor a concurrent writer leaves a file unlisted.
"""

import json
import os
import re
from pathlib import Path
from urllib.parse import quote

from jaxsigma.errors import InputError
from jaxsigma.storage.checksum import compute_checksum, has_trailer, has_valid_trailer

INDEX_NAME = ".jaxsigma-files"
MANIFEST_NAME = "experiment.json"

#: A directory of format 1 has no index. These are the standard names of its outputs.
_FORMAT1_NAMES = re.compile(
    r"results\.nc|(runs|summary)\.csv|report\.html|claims\.md|fig(0[1-9]|10)\.(png|pdf)"
    r"|(curves_.+|sensitivity_.+|heat_map|gridworld_[1-4])\.png"
)


def is_replaceable(path: Path) -> bool:
    """Whether nothing is at `path`, or else a file exactly as jaxsigma wrote it."""
    if not os.path.lexists(path):
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        if has_trailer(file):
            return has_valid_trailer(file)
    entries = _read_index(path.parent)
    if entries is None:
        return _is_format1_output(path)
    return _format_entry(path.name, path) in entries


def check_replaceable(*paths: Path) -> None:
    """Raise InputError if writing to any of `paths` would destroy a user's data."""
    for path in paths:
        if not is_replaceable(path):
            raise InputError(
                f"{path} would be overwritten, but jaxsigma did not write it or it has been"
                " modified since: move or delete it, or use another directory"
            )


def register_file(path: Path, content_path: Path) -> None:
    """Record that jaxsigma is about to rename `content_path` to `path`."""
    with content_path.open("rb") as file:
        if has_trailer(file):
            return
    entry = _format_entry(path.name, content_path)
    if entry not in load_index(path.parent):
        _append_entries(path.parent, [entry])


def load_index(directory: Path) -> set[str]:
    """The index entries of `directory`. A missing index is created from format 1's outputs."""
    entries = _read_index(directory)
    if entries is None:
        outputs = [path for path in directory.iterdir() if _is_format1_output(path)]
        entries = {_format_entry(path.name, path) for path in outputs}
        _append_entries(directory, sorted(entries))
    return entries


def _read_index(directory: Path) -> set[str] | None:
    try:
        return set((directory / INDEX_NAME).read_text("ascii", "replace").split())
    except FileNotFoundError:
        return None


def _append_entries(directory: Path, entries: list[str]) -> None:
    with (directory / INDEX_NAME).open("a", encoding="ascii") as file:
        # A leading newline separates the entry from one that a full disk cut short.
        file.write("".join(f"\n{entry}" for entry in entries))


def _format_entry(name: str, content_path: Path) -> str:
    with content_path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        return f"{quote(os.fsencode(name))},{size},{compute_checksum(file, size)}"


def _is_format1_output(path: Path) -> bool:
    if not (_FORMAT1_NAMES.fullmatch(path.name) and path.is_file()):
        return False
    try:
        return json.loads(path.with_name(MANIFEST_NAME).read_bytes())["shared"]["format"] == 1
    except OSError, ValueError, LookupError, TypeError:
        return False
