"""An observation is an index, an array of any shape and dtype, or a pytree of arrays."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxsigma.types import Observation, Tree


def flatten_observation(observation: Observation) -> Float[Array, " entries"]:
    """Return all entries as one float32 vector, in the order of `jax.tree.leaves`."""
    leaves = jax.tree.leaves(observation)
    return jnp.concatenate([jnp.asarray(leaf, jnp.float32).ravel() for leaf in leaves])


def unflatten_observation(vector: Float[Array, " entries"], types: Tree) -> Observation:
    """Return the float32 arrays that `vector` holds, with the structure and shapes of `types`."""
    leaves, structure = jax.tree.flatten(types)
    parts = jnp.split(vector, np.cumsum([leaf.size for leaf in leaves])[:-1])
    return jax.tree.unflatten(
        structure, [part.reshape(leaf.shape) for part, leaf in zip(parts, leaves, strict=True)]
    )


def count_entries(types: Tree) -> int:
    return sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(types))


def flatten_bound(bound: Tree, types: Tree) -> tuple[float, ...]:
    """Return a bound for each entry of a flattened observation.

    Args:
        bound: One number for all entries, a pytree like the observation whose leaves broadcast
            to the observation's, or a flat list unless the observation has a dict.
        types: The observation's shapes.

    Raises:
        ValueError: If `bound` has none of these forms.
    """
    count, numbers = count_entries(types), jax.tree.leaves(bound)
    if np.isscalar(bound):
        return (float(numbers[0]),) * count
    # A dict's entries are in the order of its sorted keys, which a flat list may not follow.
    is_ordered = "{" not in str(jax.tree.structure(types)) or len(set(map(repr, numbers))) == 1
    if isinstance(bound, list | tuple) and len(bound) == count == len(numbers) and is_ordered:
        return tuple(map(float, numbers))
    parts = jax.tree.map(lambda leaf, part: np.broadcast_to(part, leaf.shape), types, bound)
    return tuple(float(number) for part in jax.tree.leaves(parts) for number in part.flat)


def format_types(types: Tree) -> str:
    """Return shapes and dtypes as an error message shows them, such as `uint8[6, 6]`."""
    return str(jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", types)).replace("'", "")
