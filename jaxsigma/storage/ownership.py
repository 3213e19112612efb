"""Which files in a directory jaxsigma wrote, and may therefore replace.

A file is identified by its content: by its own checksum trailer, or by an entry in the directory's
index. The index is append-only, and gets an entry before the file is renamed into position, so
neither a crash nor a concurrent writer leaves a file unlisted.
"""

import base64
import json
import os
import re
from pathlib import Path
from urllib.parse import quote

from jaxsigma.errors import InputError
from jaxsigma.storage.checksum import compute_checksum, has_trailer, has_valid_trailer

INDEX_NAME = ".jaxsigma-files"
MANIFEST_NAME = "experiment.json"

# Versions that wrote format 1 kept no index. These are the names that they used.
_RUN_FILES = r"results\.nc|runs\.csv"
_REPORT_PLOTS = r"(curves_.+|sensitivity_.+|heat_map|gridworld_[1-4])\.png"
_REPORT_FILES = rf"summary\.csv|report\.html|{_REPORT_PLOTS}"
_PAPER_FILES = r"claims\.md|fig(0[1-9]|10)\.(png|pdf)"
_BOOK_FIGURES = (
    r"fig(6_[35]|7_2|9_5|9_10|10_4|11_[256]|12_[368]|12_1[01])|example(6_5|13_1)"
    r"|w_to_2w|traces|de_asis|dumke|collision|open_question"
)
_BOOK_TABLES = ("published.md", "published_selection.md")
_BOOK_FILES = rf"({_BOOK_FIGURES})\.(png|pdf)|(open_question|published|published_selection)\.md"
_BOOK_HEADER = b"# Published values beside ours\n"
_REPORT_HEADER = b'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>jaxsigma report<'
_SUMMARY_HEADER = re.compile(rb"label,(.*,)?runs,diverged,truncated,steps,.*note\n")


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
        return _is_unindexed_output(path)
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
    """The index entries of `directory`. A missing index is created from earlier output."""
    entries = _read_index(directory)
    if entries is None:
        outputs = [path for path in directory.iterdir() if _is_unindexed_output(path)]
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


def _is_unindexed_output(path: Path) -> bool:
    """Whether jaxsigma wrote `path`, in a directory without an index."""
    name, directory = path.name, path.parent
    if re.fullmatch(_BOOK_FILES, name):
        return path.is_file() and _is_format1_book(directory)
    if not re.fullmatch(f"{_RUN_FILES}|{_REPORT_FILES}|{_PAPER_FILES}", name) or not path.is_file():
        return False
    version = _read_format_version(directory)
    if version == 1:
        return True
    if name == "runs.csv":
        return version is not None and _read_prefix(path).startswith(b"label,")
    # `Results.report` also writes to directories that hold no results.
    report = directory / "report.html"
    has_report = _read_prefix(report).startswith(_REPORT_HEADER)
    if name == "summary.csv":
        return has_report and bool(_SUMMARY_HEADER.match(_read_prefix(path)))
    if has_report and re.fullmatch(_REPORT_PLOTS, name):
        return b'base64,%s"' % base64.b64encode(path.read_bytes()) in report.read_bytes()
    return has_report and path == report


def _is_format1_book(directory: Path) -> bool:
    return any(
        _read_prefix(directory / name).startswith(_BOOK_HEADER) for name in _BOOK_TABLES
    ) or any(
        re.fullmatch(_BOOK_FIGURES, results.name) and _read_format_version(results) == 1
        for results in directory.glob("results/*")
    )


def _read_format_version(directory: Path) -> int | None:
    try:
        return json.loads((directory / MANIFEST_NAME).read_bytes())["shared"]["format"]
    except OSError, ValueError, LookupError, TypeError:
        return None


def _read_prefix(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(2**16)
