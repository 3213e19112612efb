"""The names by which experiment files refer to component classes."""

import importlib
import pkgutil
from types import ModuleType
from typing import Any

from jaxsigma.errors import InputError, create_unknown_name_error


def import_modules(package: str) -> list[ModuleType]:
    """Import every module of `package`, so that a new one needs no entry in a list."""
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    return [importlib.import_module(module.name) for module in modules]


class Registry(dict[str, Any]):
    """The class of each name, for one kind of component."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        #: For a name that several classes claim, their qualified names.
        self.conflicts: dict[str, frozenset[str]] = {}

    def register(self, name: str, cls: type) -> None:
        """Add `cls`. It replaces an earlier definition of itself, as when a notebook is rerun."""
        claimants = {f"{each.__module__}.{each.__name__}" for each in (self.get(name, cls), cls)}
        if len(claimants) == 1:
            self[name] = cls
        else:
            self.conflicts[name] = self.conflicts.get(name, frozenset()) | claimants

    def get_class(self, name: object) -> Any:
        """Return the class of `name`. Raise `InputError` unless there is exactly one."""
        if name is None:
            raise InputError(f"needs a name, one of: {', '.join(sorted(self))}")
        key = name.strip().lower() if isinstance(name, str) else None
        if key is None or key not in self:
            raise create_unknown_name_error(self.kind, name, self)
        if key in self.conflicts:
            raise InputError(
                f"the {self.kind} name {key!r} is ambiguous, since"
                f" {' and '.join(sorted(self.conflicts[key]))} have it: rename your class, or pass"
                " an instance instead of its name"
            )
        return self[key]

    def find_class(self, name: str) -> Any:
        """Return the class of `name`, or None unless there is exactly one."""
        return None if name in self.conflicts else self.get(name)
