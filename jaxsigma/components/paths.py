"""The location of a setting, for error messages."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jaxsigma.errors import InputError


class ConfigPath(NamedTuple):
    """A setting's dotted key, its block, and the directory that its file names are relative to."""

    key: str = ""
    block: str = ""
    directory: Path = Path()

    def join(self, key: str) -> ConfigPath:
        return self._replace(key=join_keys(self.key, key))

    @contextlib.contextmanager
    def prefix_errors(self) -> Iterator[None]:
        """Prefix the message of any `InputError` with this path."""
        try:
            yield
        except InputError as error:
            prefix = join_keys(self.block, self.key)
            raise InputError(f"{prefix}: {error}" if prefix else str(error)) from None


def join_keys(*keys: str) -> str:
    return ".".join(filter(None, keys))
