"""A workload: an experiment file, and the same work in each peer."""

from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    title: str
    #: The experiment file, without its `runs`.
    toml: str
    #: Each peer, as a function of the number of runs.
    numba: Callable
    obvious_jax: Callable | None
    numba_gram: Callable | None = None
