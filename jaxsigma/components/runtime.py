"""The runtime stage: pytrees whose numbers are leaves, and that nothing validates."""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsigma.components.fields import get_fields
from jaxsigma.types import Index, Precision, Scalar, Tree


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Pytree(abc.ABC):  # noqa: B024
    """A frozen dataclass that JAX can trace. Text, booleans and `Size` fields are static."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True, eq=False)(cls)
        fields = get_fields(cls)
        jax.tree_util.register_dataclass(
            cls,
            data_fields=[field.name for field in fields if not field.is_static],
            meta_fields=[field.name for field in fields if field.is_static],
        )

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some fields changed."""
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]


class Rate(NamedTuple):
    """A decay rate, stored as its logarithm: float32 would misstate 1 − 0.999999 by 1%."""

    log: Any

    @classmethod
    def from_number(cls, rate: Any) -> Rate:
        if isinstance(rate, int | float):
            return cls(math.log(max(rate, 1e-300)))
        return rate if isinstance(rate, Rate) else cls(jnp.log(jnp.maximum(rate, 1e-37)))

    def __pow__(self, exponent: Index) -> Scalar:
        return lax.cond(
            self.log != 0, lambda: jnp.exp(jnp.float32(self.log) * exponent), lambda: jnp.float32(1)
        )


def is_number(value: object, number: float) -> bool:
    """Whether a setting is known to equal `number`. A tracer is not."""
    return isinstance(value, int | float) and value == number


def convert_leaves(tree: Tree, precision: Precision = "float32") -> Tree:
    """Return `tree` with every leaf as an array: floats of `precision`, and 32-bit integers."""

    def convert(leaf: object) -> Any:
        array = leaf if isinstance(leaf, jax.Array) else np.asarray(leaf)
        dtype = {"f": precision, "i": np.int32}.get(array.dtype.kind, array.dtype)
        return array.astype(dtype, copy=False)

    return jax.tree.map(convert, tree)


def cache_by_identity[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Cache recent calls, and take two dataclass arguments as equal only if they are one object.

    Equal components can compute different results, since a user's code may have changed.
    """

    @functools.lru_cache(maxsize=64)
    def call(_identities: tuple[int, ...], *arguments: object) -> Result:
        return function(*arguments)

    return lambda *arguments: call(
        tuple(id(each) for each in arguments if dataclasses.is_dataclass(each)), *arguments
    )
