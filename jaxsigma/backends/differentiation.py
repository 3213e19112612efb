"""Making a function with a `while_loop` differentiable by `jax.grad`.

Reverse mode cannot handle such a loop, so the whole Jacobian is computed in forward mode. That is
cheap if few numbers vary, and its memory does not grow with the length of the loop.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jax.flatten_util import ravel_pytree

from jaxsigma.types import Tree


def use_forward_jacobian(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """Return `function` of pytrees, with a derivative rule that reverse mode can transpose."""
    wrapped = jax.custom_jvp(function)
    wrapped.defjvp(functools.partial(_compute_jvp, function), symbolic_zeros=True)
    return wrapped


def _compute_jvp(function: Callable[..., Tree], primals: Tree, tangents: Tree) -> tuple[Tree, Tree]:
    leaves, structure = jax.tree.flatten(primals)
    varying = {
        index: tangent
        for index, tangent in enumerate(jax.tree.leaves(tangents))
        if not isinstance(tangent, SymbolicZero)
    }
    point, unravel = ravel_pytree({index: leaves[index] for index in varying})

    def evaluate(point: Any) -> tuple[Tree, Tree]:
        changed = dict(enumerate(leaves)) | unravel(point)
        result = function(*jax.tree.unflatten(structure, changed.values()))
        return jax.tree.map(lambda x: x if x.dtype.kind == "f" else None, result), result

    def apply_jacobian(value: Any, jacobian: Any) -> Any:
        if jacobian is None:
            return np.zeros(value.shape, jax.dtypes.float0)
        # What was never measured is NaN, and must not spread to the other entries' gradients.
        jacobian = jnp.where(jnp.isnan(value)[..., None], 0, jacobian)
        return jnp.dot(jacobian, ravel_pytree(varying)[0], precision="highest").astype(value.dtype)

    jacobians, result = jax.jacfwd(evaluate, has_aux=True)(point)
    return result, jax.tree.map(apply_jacobian, result, jacobians)
