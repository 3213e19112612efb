"""The package's exceptions and warnings."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class InputError(ValueError):
    """A setting, file or argument is invalid. The message names it and the cause."""


class BackendWarning(UserWarning):
    """A sweep runs on the slower XLA backend. The message gives the reason."""


class DivergenceWarning(UserWarning):
    """Some runs diverged, so their variants have no mean score."""


def create_unknown_name_error(kind: str, name: Any, known: Iterable[str]) -> InputError:
    """Return the error for a `name` that is not in `known`, with the closest match."""
    known = sorted(known)
    guess = "".join(f" Did you mean {near}?" for near in get_close_matches(str(name), known, 1))
    return InputError(
        f"unknown {kind} {name!r}.{guess} Choose from: {', '.join(known) or 'nothing'}"
    )
