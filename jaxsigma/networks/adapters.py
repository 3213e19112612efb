"""Splitting other libraries' networks into parameters and constants. No library is imported."""

import contextlib
import operator
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsigma.errors import InputError
from jaxsigma.types import Tree

type Function = Callable[..., Any]


class Parts(NamedTuple):
    """An initialized network. `apply(parameters, constants, x)` returns its outputs."""

    parameters: Tree
    constants: Tree
    apply: Callable[[Tree, Tree, Array], Array]


def is_network(value: object) -> bool:
    """Return whether `value` is a module, a function of a key or an `(init, apply)` pair."""
    return not isinstance(value, type) and (callable(value) or _get_pair(value) is not None)


def split_network(value: Any, key: Array, x: Array) -> Parts:
    """Initialize `value`, for which `is_network` holds, from `key` and an example input `x`."""
    if pair := _get_pair(value):
        return _split_pair(pair[0], pair[1], key, x)
    if not _is_module(value, "flax.nnx") and not _holds_floats(value):
        value = value(key)
    if _is_module(value, "flax.nnx"):
        return _split_nnx_module(value)
    if _is_module(value, "equinox"):
        return _split_equinox_module(value)
    raise InputError(
        f"{type(value).__name__} is not an Equinox or Flax NNX module: pass an (init, apply) pair"
    )


def _split_pair(init: Function, apply: Function, key: Array, x: Array) -> Parts:
    linen_calls = []

    def record_call(method: Function, arguments: Any, keywords: Any, _: Any) -> Any:
        linen_calls.append(method)
        return method(*arguments, **keywords)

    # A user's `init` may call Linen's, and then its result holds Linen's collections.
    linen = sys.modules.get("flax.linen")
    with linen.intercept_methods(record_call) if linen else contextlib.nullcontext():
        variables = init(key, x)

    def is_collections(node: Tree) -> bool:
        is_root = node is variables and _is_module(getattr(init, "__self__", None), "flax.linen")
        return is_root or (bool(linen_calls) and isinstance(node, Mapping) and "params" in node)

    def select_parameters(node: Tree) -> Tree:
        if not is_collections(node):
            return node if jnp.issubdtype(jnp.result_type(node), jnp.inexact) else None
        children = {
            name: jax.tree.map(select_parameters if name == "params" else lambda _: None, child)
            for name, child in node.items()
        }
        return type(node)(children)

    def map_by_role(function: Function, parameters: Tree, other: Tree) -> Tree:
        return jax.tree.map(function, parameters, other, is_leaf=lambda node: node is None)

    parameters = jax.tree.map(select_parameters, variables, is_leaf=is_collections)
    constants = map_by_role(lambda w, leaf: leaf if w is None else None, parameters, variables)
    return Parts(
        parameters,
        constants,
        lambda w, c, x: apply(map_by_role(lambda w, c: c if w is None else w, w, c), x),
    )


def _split_nnx_module(module: object) -> Parts:
    nnx = sys.modules["flax.nnx"]
    is_parameter = nnx.All(nnx.Param, lambda _, variable: _holds_floats(variable))
    graph, *states = nnx.split(module, is_parameter, ..., graph=True)

    def call_and_compare(is_same: Function, *arguments: Tree) -> tuple[Array, list[str]]:
        merged = nnx.merge(graph, *arguments[:2], copy=True)
        before = jax.tree.leaves_with_path(nnx.state(merged, graph=True))
        outputs = merged(arguments[2])
        after = dict(jax.tree.leaves_with_path(nnx.state(merged, graph=True)))
        changed = (path[:-1] for path, leaf in before if not is_same(after[path], leaf))
        return outputs, [jax.tree_util.keystr(path, simple=True, separator=".") for path in changed]

    def call(*arguments: Tree) -> Array:
        outputs, changed = call_and_compare(operator.is_, *arguments)
        if changed:
            # NNX's transforms also replace unchanged arrays, so compare the values of a trial call.
            with jax.ensure_compile_time_eval():
                trial = jax.tree.map(_create_trial_array, arguments)
                changed = call_and_compare(jnp.array_equal, *trial)[1]
        if changed:
            raise InputError(
                f"it updates {changed[0]} when called. For Dropout and BatchNorm, call eval() first"
            )
        return outputs

    return _flatten_parts(Parts(states[0], states[1], call))


def _create_trial_array(like: Array) -> Array:
    if jnp.issubdtype(like.dtype, jnp.floating):
        return jnp.asarray(np.random.default_rng(0).uniform(1, 2, like.shape), like.dtype)
    return jnp.zeros(like.shape, like.dtype)


def _split_equinox_module(module: object) -> Parts:
    equinox = sys.modules["equinox"]
    parameters, rest = equinox.partition(module, equinox.is_inexact_array)
    constants, static = equinox.partition(rest, equinox.is_array)
    return _flatten_parts(
        Parts(parameters, constants, lambda w, c, x: equinox.combine(w, c, static)(x))
    )


def _flatten_parts(parts: Parts) -> Parts:
    """Hold the arrays in lists, because a module's tree structure can differ between traces."""
    (parameters, first), (constants, second) = map(jax.tree.flatten, parts[:2])
    return Parts(
        parameters,
        constants,
        lambda w, c, x: parts.apply(jax.tree.unflatten(first, w), jax.tree.unflatten(second, c), x),
    )


def _is_module(value: object, library: str) -> bool:
    return library in sys.modules and isinstance(value, sys.modules[library].Module)


def _get_pair(value: Any) -> tuple[Function, ...] | None:
    if hasattr(value, "init") and hasattr(value, "apply"):
        return value.init, value.apply
    is_pair = isinstance(value, tuple) and len(value) == 2 and all(map(callable, value))
    return value if is_pair and not _holds_floats(value) else None


def _holds_floats(tree: Tree) -> bool:
    dtypes = (getattr(leaf, "dtype", int) for leaf in jax.tree.leaves(tree))
    return any(jnp.issubdtype(dtype, jnp.inexact) for dtype in dtypes)
