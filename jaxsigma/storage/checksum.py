"""CRC-32 checksums of whole files, and a trailer that stores a file's checksum in the file."""

import os
from io import BufferedIOBase
from pathlib import Path

from zlib_ng import zlib_ng  # its CRC-32 is some twenty times as fast as zlib's

#: HDF5 readers ignore bytes past the end-of-file address in the superblock.
TRAILER_PREFIX = b"\njaxsigma-crc32:"
TRAILER_SIZE = len(TRAILER_PREFIX) + 8
CHUNK_SIZE = 2**18


def compute_checksum(file: BufferedIOBase, size: int) -> str:
    """The CRC-32 of the first `size` bytes of `file`, as eight hexadecimal digits."""
    file.seek(0)
    checksum = 0
    for offset in range(0, size, CHUNK_SIZE):
        checksum = zlib_ng.crc32(file.read(min(CHUNK_SIZE, size - offset)), checksum)
    return f"{checksum:08x}"


def append_trailer(path: Path) -> None:
    """Append the checksum of the file at `path` to it."""
    with path.open("r+b") as file:
        checksum = compute_checksum(file, file.seek(0, os.SEEK_END))
        file.write(TRAILER_PREFIX + checksum.encode())


def has_trailer(file: BufferedIOBase) -> bool:
    """Whether `file` ends with a trailer, valid or not."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - TRAILER_SIZE))
    trailer = file.read()
    return len(trailer) == TRAILER_SIZE and trailer.startswith(TRAILER_PREFIX)


def has_valid_trailer(file: BufferedIOBase) -> bool:
    """Whether `file` ends with the checksum of all its preceding bytes."""
    if not has_trailer(file):
        return False
    checksum = compute_checksum(file, file.seek(-TRAILER_SIZE, os.SEEK_END))
    return file.read() == TRAILER_PREFIX + checksum.encode()
