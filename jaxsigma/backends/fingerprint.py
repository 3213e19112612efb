"""Digests of programs and arrays. Unlike a jaxpr's text, they include constants of any size."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Literal, jaxprs_in_params

from jaxsigma.backends.interpreter import map_inner_jaxprs, walk_equations

_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")


def hash_contents(items: Iterable[object]) -> str:
    """Return a digest of jaxprs and arrays that is the same in every process."""
    digest = hashlib.sha256()
    for item in items:
        for part in _serialize(item):
            digest.update(part.encode() if isinstance(part, str) else part)
    return digest.hexdigest()[:20]


def copy_constants(jaxpr: Any) -> Any:
    """Return `jaxpr` with copies of its constants, which a user may later change in place.

    A jaxpr shares a float32 array. It also keeps JAX's conversion of a float64 one alive, which
    JAX would then reuse in later traces, although the array has changed.
    """
    equations = [
        each.replace(params=map_inner_jaxprs(copy_constants, each))
        if any(jaxprs_in_params(each.params))
        else each
        for each in jaxpr.eqns
    ]
    constants = [
        np.array(value) if isinstance(value.dtype, np.dtype) else value for value in jaxpr.consts
    ]
    return jaxpr.replace(eqns=equations, consts=constants)


def list_callbacks(jaxpr: ClosedJaxpr) -> Iterator[Any]:
    """Return the equations that call Python code, which no digest can cover."""
    return (equation for equation in walk_equations(jaxpr) if "callback" in equation.params)


def _serialize(value: object) -> Iterator[str | bytes]:
    if isinstance(value, ClosedJaxpr):
        yield from _serialize_jaxpr(value)
    elif isinstance(value, list | tuple):
        yield f"({len(value)}"
        for item in value:
            yield from _serialize(item)
    elif isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        yield from _serialize(jax.random.key_data(value))
    elif hasattr(value, "__array__") and not isinstance(value, type):
        array = np.asarray(value)
        yield from (f"{array.dtype}{array.shape}", array.tobytes())
    elif callable(value) and not isinstance(value, type):
        yield "function"  # a derivative rule or a callback
    else:
        yield _ADDRESS.sub("", repr(value)) + ";"


def _serialize_jaxpr(jaxpr: Any) -> Iterator[str | bytes]:
    numbers: dict[Any, int] = {}

    def describe(atom: Any) -> Any:
        if isinstance(atom, Literal):
            return np.asarray(atom.val)
        return (
            numbers[atom]
            if atom in numbers
            else (numbers.setdefault(atom, len(numbers)), atom.aval)
        )

    yield from _serialize([*jaxpr.consts, *map(describe, (*jaxpr.constvars, *jaxpr.invars))])
    for equation in jaxpr.eqns:
        yield equation.primitive.name
        atoms = [*map(describe, (*equation.invars, *equation.outvars))]
        yield from _serialize([*sorted(equation.params.items()), *atoms])
    yield from _serialize([*map(describe, jaxpr.outvars)])
