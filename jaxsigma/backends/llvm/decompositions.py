"""Primitives that are written in JAX in terms of simpler ones."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import jaxpr_as_fun

from jaxsigma.backends.llvm import jax_internals
from jaxsigma.jax_settings import use_default_settings
from jaxsigma.random import threefry

#: Loops along an axis are unrolled up to this length.
MAX_UNROLLED_LENGTH = 48
MAX_UNROLLED_SORT_LENGTH = 16
MAX_UNROLLED_TERM_COUNT = 4


def find_decomposition(equation: Any) -> Any:
    """Return a jaxpr that computes `equation`, or None if it needs a lowering rule."""
    name, parameters = equation.primitive.name, equation.params
    if name not in DECOMPOSITIONS or _has_direct_rule(equation):
        return None
    types = [jax.ShapeDtypeStruct(v.aval.shape, v.aval.dtype) for v in equation.invars]
    with jax.enable_x64(True), use_default_settings(), jax.disable_jit(False):
        return jax.make_jaxpr(functools.partial(DECOMPOSITIONS[name], **parameters))(*types)


def _has_direct_rule(equation: Any) -> bool:
    """Whether `equation` is the form of a decomposed primitive that a rule lowers."""
    match equation.primitive.name:
        case "scan":
            _, carry, xs = jax_internals.split_scan_operands(equation.params, equation.invars)
            return not xs and len(carry) == len(equation.outvars)
        case "cond":
            return equation.params.get("branches_platforms") is None
        case "mul":
            return len({each.aval.dtype for each in (*equation.invars, *equation.outvars)}) == 1
        case "dot_general":
            return not _is_short_product(equation)
    return False


def _is_short_product(equation: Any) -> bool:
    """Whether each element of a float product has so few terms that it can stay unevaluated."""
    (contracted, _), (batch, _) = equation.params["dimension_numbers"]
    left, right, result = (variable.aval for variable in (*equation.invars, *equation.outvars))
    term_count = math.prod(left.shape[axis] for axis in contracted)
    is_float = left.dtype == right.dtype == result.dtype and result.dtype.kind == "f"
    return is_float and not batch and 0 < term_count <= MAX_UNROLLED_TERM_COUNT


def _multiply_matrices(left: Array, right: Array, *, dimension_numbers: Any, **_: Any) -> Array:
    """A short product, as a sum of outer products."""
    (left_axes, right_axes), _batch = dimension_numbers

    def take_term(operand: Array, axes: Sequence[int], index: Sequence[int]) -> Array:
        positions = dict(zip(axes, index, strict=True))
        return operand[tuple(positions.get(axis, slice(None)) for axis in range(operand.ndim))]

    terms = []
    for index in np.ndindex(*(left.shape[axis] for axis in left_axes)):
        column, row = take_term(left, left_axes, index), take_term(right, right_axes, index)
        terms.append(column[(..., *[None] * row.ndim)] * row)
    return functools.reduce(jnp.add, terms)


def _scan(*operands: Array, jaxpr: Any, length: int, reverse: bool, **parameters: Any) -> Any:
    """A scan over arrays, as one with only a carry."""
    constants, carry, xs = jax_internals.split_scan_operands(parameters, operands)
    ys = [lax.empty((length, *y.shape), y.dtype) for y in jaxpr.out_avals[len(carry) :]]

    def run_body(count: Array, state: Any) -> Any:
        index = length - 1 - count if reverse else count
        rows = [lax.dynamic_index_in_dim(x, index, keepdims=False) for x in xs]
        outputs = jaxpr_as_fun(jaxpr)(*constants, *state[0], *rows)
        pairs = zip(state[1], outputs[len(carry) :], strict=True)
        ys = [lax.dynamic_update_index_in_dim(y, row, index, 0) for y, row in pairs]
        return outputs[: len(carry)], ys

    if length == 0:
        return carry, ys
    return lax.fori_loop(np.int32(0), np.int32(length), run_body, (carry, ys))


def _call_cpu_branch(
    _index: Array, *operands: Array, branches: Any, branches_platforms: Any
) -> Any:
    """`lax.platform_dependent`. A GPU's kernel takes the same branch, so that it rounds alike."""
    pairs = zip(branches, branches_platforms, strict=True)
    branch = next(branch for branch, platforms in pairs if platforms is None or "cpu" in platforms)
    return jaxpr_as_fun(branch)(*operands)


def _evaluate_polynomial(x: Array, *coefficients: Array, **_: object) -> Array:
    x, *terms = jnp.broadcast_arrays(x, *coefficients)
    return functools.reduce(lambda total, term: lax.fmuladd(total, x, term), reversed(terms))


def _slice_windows(
    x: Array, shape: Sequence[int], strides: Sequence[int], dilations: Sequence[int]
) -> Iterator[Array]:
    """Yield, for each index into a window of this `shape`, that element of every window."""
    margins = np.multiply(np.subtract(shape, 1), dilations)
    for index in np.ndindex(*shape):
        starts = np.minimum(np.multiply(index, dilations), x.shape)
        limits = starts + np.maximum(x.shape - margins, 0)
        yield lax.slice(x, starts.tolist(), limits.tolist(), strides)


def _pool(
    combine: Callable[..., Array], reduce: Callable[..., Array], x: Array, **window: Any
) -> Array:
    identity = reduce(jnp.zeros(0, x.dtype), [0])
    pairs = zip(window["padding"], window["base_dilation"], strict=True)
    padded = lax.pad(x, identity, [(*ends, dilation - 1) for ends, dilation in pairs])
    layout = (window[f"window_{key}"] for key in ("dimensions", "strides", "dilation"))
    return functools.reduce(combine, _slice_windows(padded, *layout))


def _unpool(gradients: Array, x: Array, *, select_prim: Any, padding: Any, **window: Any) -> Array:
    """The gradient of max or min pooling, which goes to each window's first extreme."""
    identity = np.asarray(-np.inf if select_prim is lax.ge_p else np.inf, x.dtype)
    padded = lax.pad(x, identity, [(low, high, 0) for low, high in padding])
    positions = lax.iota(np.int32, padded.size).reshape(padded.shape)
    layout = window["window_dimensions"], window["window_strides"], [1] * x.ndim
    candidates = zip(*(_slice_windows(each, *layout) for each in (padded, positions)), strict=True)
    best, chosen = next(candidates)
    for value, position in candidates:
        is_kept = select_prim.bind(best, value)
        best, chosen = lax.select(is_kept, best, value), lax.select(is_kept, chosen, position)
    totals = jnp.zeros(padded.size, x.dtype).at[chosen].add(gradients, mode="clip")
    return lax.pad(totals.reshape(padded.shape), identity, [(-a, -b, 0) for a, b in padding])


def _accumulate(combine: Callable[..., Array], x: Array, *, axis: int, reverse: bool) -> Array:
    if x.size == 0:
        return x
    rows = jnp.moveaxis(lax.rev(x, [axis]) if reverse else x, axis, 0)
    if len(rows) <= MAX_UNROLLED_LENGTH:
        rows = jnp.stack(list(itertools.accumulate(jnp.unstack(rows), combine)))
    else:

        def add_row(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            total = combine(state[1], state[0][index])
            return state[0].at[index].set(total, mode="clip"), total

        rows, _ = lax.fori_loop(np.int32(1), np.int32(len(rows)), add_row, (rows, rows[0]))
    result = jnp.moveaxis(rows, 0, axis)
    return lax.rev(result, [axis]) if reverse else result


def _find_extreme(reduce: Callable[..., Array], x: Array, *, axes: Any, index_dtype: Any) -> Array:
    """The index of the first NaN or, if there is none, of the first extreme."""
    is_extreme = (x == lax.expand_dims(reduce(x, axes), axes)) | (x != x)
    indices = lax.broadcasted_iota(index_dtype, x.shape, axes[0])
    last = lax.full_like(indices, x.shape[axes[0]] - 1)
    return lax.reduce_min(lax.select(is_extreme, indices, last), axes)


def _list_sort_stages(length: int) -> Iterator[np.ndarray]:
    """Yield each element's partner in the stages of a bitonic sorting network."""
    indices = np.arange(length, dtype=np.int32)
    for level in range(1, (length - 1).bit_length() + 1):
        for mask in [2**level - 1, *(2**bit for bit in reversed(range(level - 1)))]:
            yield np.where(indices ^ mask < length, indices ^ mask, indices)


def _sort(*operands: Array, dimension: int, num_keys: int, **_: Any) -> Sequence[Array]:
    """A stable sort, with NaN last."""
    length = operands[0].shape[dimension]
    if length < 2 or operands[0].size == 0:
        return operands
    stages: Any = np.array([*_list_sort_stages(length)])
    rows = [jnp.moveaxis(operand, dimension, 0) for operand in operands]
    positions = lax.broadcasted_iota(np.int32, rows[0].shape, 0)

    def exchange(rows: list[Array], partners: Any) -> tuple[list[Array], None]:
        others = [row.at[partners].get(mode="clip", wrap_negative_indices=False) for row in rows]
        precedes = others[-1] < rows[-1]
        for other, own in reversed([*zip(others, rows, strict=True)][:num_keys]):
            is_less = (other < own) | ((own != own) & (other == other))
            is_tied = (other == own) | ((own != own) & (other != other))
            precedes = is_less | (is_tied & precedes)
        is_first = lax.broadcast_in_dim(partners, positions.shape, [0]) > positions
        pairs = zip(others, rows, strict=True)
        return [lax.select(precedes == is_first, other, own) for other, own in pairs], None

    rows.append(positions)
    if length <= MAX_UNROLLED_SORT_LENGTH:
        for partners in stages:
            rows = exchange(rows, partners)[0]
    else:
        rows = lax.scan(exchange, rows, stages)[0]
    return [jnp.moveaxis(row, 0, dimension) for row in rows[:-1]]


def _get_order_key(x: Array) -> Array:
    """Integers that compare as `x` does in IEEE's total order."""
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return x
    bits = lax.bitcast_convert_type(x, np.dtype(f"i{x.dtype.itemsize}"))
    return lax.select(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def _compare_totally(compare: Callable[..., Array], x: Array, y: Array) -> Array:
    return compare(_get_order_key(x), _get_order_key(y))


def _top_k(x: Array, *, k: int, axis: int, **_: object) -> Sequence[Array]:
    """The largest entries in IEEE's total order, the first among equals first."""
    indices = lax.broadcasted_iota(np.int32, x.shape, axis)
    results = lax.sort((~_get_order_key(x), x, indices), axis)[1:]
    return [lax.slice_in_dim(result, 0, k, axis=axis) for result in results]


def _tile(x: Array, *, reps: Sequence[int]) -> Array:
    pairs = [*zip(reps, x.shape, strict=True)]
    repeated = lax.broadcast_in_dim(x, [*itertools.chain(*pairs)], range(1, 2 * x.ndim, 2))
    return repeated.reshape([*map(math.prod, pairs)])


def _raise_to_integer(x: Array, *, y: int) -> Array:
    if y <= 0:
        return lax.full_like(x, 1) / _raise_to_integer(x, y=-y) if y else lax.full_like(x, 1)
    power = x if y == 1 else lax.square(_raise_to_integer(x, y=y // 2))
    return power * x if y > 1 and y % 2 else power


def _map_keys(function: Callable[..., Array], keys: Array, *operands: Array) -> Array:
    for _ in keys.shape:
        function = jax.vmap(function)
    return function(jax.random.key_data(keys), *operands)


def _wrap_keys(words: Array) -> Array:
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def _seed_keys(seeds: Array, **_: object) -> Array:
    return _wrap_keys(jnp.vectorize(jax_internals.seed_key, signature="()->(2)")(seeds))


def _split_keys(keys: Array, *, shape: object, **_: object) -> Array:
    return _wrap_keys(_map_keys(lambda key: jax_internals.split_key(key, shape), keys))


def _fold_into_keys(keys: Array, data: Array, **_: object) -> Array:
    return _wrap_keys(_map_keys(jax_internals.fold_into_key, *jnp.broadcast_arrays(keys, data)))


def _draw_bits(keys: Array, *, bit_width: int, shape: object, **_: object) -> Array:
    return _map_keys(lambda key: jax_internals.draw_key_bits(key, bit_width, shape), keys)


def _hash_words(*words: Array, **_: object) -> Sequence[Array]:
    key_high, key_low, *counter = jnp.broadcast_arrays(*words)
    return threefry((key_high, key_low), tuple(counter))


def _count_in_words(*, shape: Sequence[int], **_: object) -> Sequence[Array]:
    """The high and low words of each element's position."""
    positions = lax.iota(np.uint32, math.prod(shape)).reshape(shape)
    return jnp.zeros_like(positions), positions


DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "scan": _scan,
    "cond": _call_cpu_branch,
    "mul": lambda x, y, out_dtype: x.astype(out_dtype) * y.astype(out_dtype),
    "dot_general": _multiply_matrices,
    "polynomial": _evaluate_polynomial,
    "reduce_window_sum": functools.partial(_pool, lax.add, lax.reduce_sum),
    "reduce_window_max": functools.partial(_pool, lax.max, lax.reduce_max),
    "reduce_window_min": functools.partial(_pool, lax.min, lax.reduce_min),
    "select_and_scatter_add": _unpool,
    "cumsum": functools.partial(_accumulate, lax.add),
    "cumprod": functools.partial(_accumulate, lax.mul),
    "cummax": functools.partial(_accumulate, lax.max),
    "cummin": functools.partial(_accumulate, lax.min),
    "cumlogsumexp": functools.partial(_accumulate, jnp.logaddexp),
    "argmax": functools.partial(_find_extreme, lax.reduce_max),
    "argmin": functools.partial(_find_extreme, lax.reduce_min),
    "sort": _sort,
    "top_k": _top_k,
    "eq_to": functools.partial(_compare_totally, lax.eq),
    "lt_to": functools.partial(_compare_totally, lax.lt),
    "le_to": functools.partial(_compare_totally, lax.le),
    "tile": _tile,
    "integer_pow": _raise_to_integer,
    "random_seed": _seed_keys,
    "random_split": _split_keys,
    "random_fold_in": _fold_into_keys,
    "random_bits": _draw_bits,
    "iota_2x32_shape": _count_in_words,
    "threefry2x32": _hash_words,
}
