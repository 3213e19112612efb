"""Compiled calls in a variant's precision, on arrays of few distinct lengths."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun

from jaxsigma.backends.interpreter import trace_function
from jaxsigma.backends.precision import widen_jaxpr
from jaxsigma.jax_settings import use_default_settings
from jaxsigma.simulation import Simulation
from jaxsigma.types import Tree


def call_compiled(function: Callable[..., Tree], simulation: Simulation, *arguments: Tree) -> Tree:
    """Return `function(simulation, *arguments)`, compiled, in `simulation.precision`.

    A float64 result stays float64, so that a learner's state is not rounded between calls.
    """
    is_wide = simulation.precision == "float64"
    with use_default_settings(), jax.enable_x64(is_wide):
        return (_call_widened if is_wide else _call)(function, simulation, *arguments)


@functools.partial(jax.jit, static_argnums=0)
def _call(function: Callable[..., Tree], *arguments: Tree) -> Tree:
    return function(*arguments)


@functools.partial(jax.jit, static_argnums=0)
def _call_widened(function: Callable[..., Tree], *arguments: Tree) -> Tree:
    with jax.enable_x64(False):
        types = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(
                leaf.shape, jax.dtypes.canonicalize_dtype(leaf.dtype)
            ),
            arguments,
        )
        jaxpr, result = trace_function(function, *types)
    widened = widen_jaxpr(jaxpr)
    pairs = zip(jax.tree.leaves(arguments), widened.in_avals, strict=True)
    outputs = jaxpr_as_fun(widened)(*(leaf.astype(aval.dtype) for leaf, aval in pairs))
    return jax.tree.unflatten(jax.tree.structure(result), outputs)


def pad_rows(tree: Tree) -> Any:
    """Repeat each leaf's last row until its length is a power of 2, to limit recompilation."""

    def pad(rows: np.ndarray) -> np.ndarray:
        return rows.take(np.arange(1 << (len(rows) - 1).bit_length()), axis=0, mode="clip")

    return jax.tree.map(pad, tree)


def trim_rows(tree: Tree, row_count: int) -> Any:
    """Return the first `row_count` rows of each leaf, as writable NumPy arrays."""
    return jax.tree.map(lambda rows: np.asarray(rows)[:row_count].copy(), tree)
