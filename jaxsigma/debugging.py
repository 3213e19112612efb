"""Transformations that keep arrays concrete under `jax.disable_jit()`, for a user's breakpoints."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxsigma.types import Tree


def is_jit_disabled() -> bool:
    return bool(jax.config.jax_disable_jit)


def evaluate_types(function: Callable[[], Tree]) -> Tree:
    """Return the shape and dtype of each array that `function` returns."""
    if not is_jit_disabled():
        return jax.eval_shape(lambda: function())  # a new function, so JAX reuses no old trace
    return jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(jnp.shape(x), jnp.result_type(x)), function()
    )


def has_effects(function: Any, *arguments: Tree) -> bool:
    """Whether a user could see a needless call of a jitted `function`, whose trace JAX reuses."""
    return is_jit_disabled() or bool(function.trace(*arguments).jaxpr.effects)


def map_rows(function: Callable[[Tree], Tree], rows: Tree, batch_size: int = 0) -> Tree:
    """Return `vmap(function)(rows)`, in batches of `batch_size` unless that is 0."""
    if is_jit_disabled():
        return lax.map(function, rows)
    return (
        lax.map(function, rows, batch_size=batch_size) if batch_size else jax.vmap(function)(rows)
    )
