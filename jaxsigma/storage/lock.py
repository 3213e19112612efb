"""The lock that admits one process at a time to a results directory."""

import contextlib
import errno
import os
import re
import socket
from collections.abc import Iterator
from pathlib import Path

import filelock

from jaxsigma.errors import InputError
from jaxsigma.storage.checkpoints import BLOCKS_NAME

_FLOCK_UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)


@contextlib.contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold the lock of `directory`, or raise InputError naming its lock file and owner."""
    lock_path = directory / BLOCKS_NAME / ".lock"
    # An flock has no readable owner, so the holder records itself in a second file.
    owner_path = lock_path.with_name(".lock-owner")
    lock_path.parent.mkdir(parents=True, exist_ok=True)
    lock: filelock.BaseFileLock = filelock.FileLock(lock_path, timeout=0, fallback_to_soft=False)
    advice = "The lock is released when that process ends"
    try:
        try:
            lock.acquire()
        except OSError as error:
            if error.errno not in _FLOCK_UNSUPPORTED:
                raise
            advice = "The file system has no flock: if that process has ended, delete the lock file"
            if lock_path.exists() and not (lock_path.stat().st_size or owner_path.exists()):
                lock_path.unlink(missing_ok=True)  # left by an flock, and never expires
            lock = filelock.SoftFileLock(lock_path, timeout=0)
            lock.acquire()
    except filelock.Timeout:
        owner = _read_owner(lock_path) or _read_owner(owner_path) or "an unrecorded owner"
        raise InputError(
            f"{directory} is in use by another process: {lock_path} is held by {owner}. {advice}"
        ) from None
    try:
        owner_path.write_text(f"{os.getpid()}\n{socket.gethostname()}\n", "utf-8")
        yield
    finally:
        with contextlib.suppress(OSError):
            owner_path.unlink()
        lock.release()


def _read_owner(path: Path) -> str | None:
    """Describe the owner in a file that starts with a process ID line and a host name line."""
    with contextlib.suppress(OSError):
        # filelock appends "?pidns-..." to the host name inside a container.
        if match := re.match(r"(\d+)\n([\w.-]+)", path.read_text("utf-8", "replace")):
            return f"process {match[1]} on host {match[2]}"
    return None
