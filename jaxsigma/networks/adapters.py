"""Other libraries' networks as an `init` and an `apply` function. None of them is imported."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsigma.types import Tree


class Functions(NamedTuple):
    """`init(key, x)` returns parameters, and `apply(parameters, x)` returns the outputs."""

    init: Callable[[Array, Array], Tree]
    apply: Callable[[Tree, Array], Array]


def adapt_module(value: Any) -> Functions | None:
    """Return the functions of a network, or None if `value` is not one."""
    if hasattr(value, "init") and hasattr(value, "apply"):
        return Functions(value.init, value.apply)
    if isinstance(value, tuple) and len(value) == 2 and all(map(_is_function, value)):
        return Functions(value[0], value[1])
    if not callable(value) or isinstance(value, type):
        return None
    # Equinox's and Flax NNX's modules are callable pytrees that hold their parameters.
    create_module = value if _is_function(value) else lambda _: value

    def init(key: Array, _: Array) -> list[Array]:
        leaves = jax.tree.leaves(create_module(key))
        return [jnp.asarray(leaf, jnp.float32) for leaf in leaves if _is_parameter(leaf)]

    def apply(parameters: list[Array], x: Array) -> Array:
        # Only this module's structure is used, so the compiler removes its initialization.
        module, remaining = create_module(jax.random.key(0)), iter(parameters)
        return jax.tree.map(lambda v: next(remaining) if _is_parameter(v) else v, module)(x)

    return Functions(init, apply)


def _is_parameter(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array | np.ndarray) and jnp.issubdtype(leaf.dtype, jnp.floating)


def _is_function(value: Any) -> bool:
    """Whether `value` is callable, but not a module that holds parameters."""
    return callable(value) and not any(map(_is_parameter, jax.tree.leaves(value)))
