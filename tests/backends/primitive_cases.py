"""A use of each supported primitive, and inputs for it of any dtype and shape."""

import inspect
import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jax.extend.core import primitives
from jax.extend.random import threefry_2x32, threefry_prng_impl

from jaxsigma.backends.llvm.support import ALL_DTYPES

VALUE_DTYPES = [name for name in ALL_DTYPES if "key" not in name]
MODES = "clip", "fill", "promise_in_bounds"


class Inputs(NamedTuple):
    """Matrices of one shape and dtype, and a vector of indices."""

    #: Over all jobs, `x` and `y` hold every pair of extreme values.
    x: Any
    y: Any
    #: Its sums and products are the same in any order.
    exact: Any
    #: Some are out of bounds.
    indices: Any


def list_extreme_values(dtype):
    if dtype.kind == "b":
        return [False, True]
    if dtype.kind == "f":
        info = np.finfo(dtype)
        below_half = np.nextafter(dtype.type(0.5), dtype.type(0))
        positive = [0, 1e-20, below_half, 0.5, 1, 2.5, 3, 88.5, 255.5, 710, 2**31, 2**32, 2**63]
        positive += [1e17, info.max / 8, info.max, np.inf]
        return [*positive, *(-float(value) for value in positive), np.nan]
    info = np.iinfo(dtype)
    values = {0, 1, 2, 7, 100, info.bits - 1, info.bits, info.max // 2 + 1, info.max, info.min}
    return sorted(values | {info.min + 1, max(-1, info.min), max(-7, info.min)})


def create_inputs(dtype_name, shape):
    """Return `Inputs` with a leading axis of jobs. A key is a `uint64`."""
    dtype = np.dtype("uint64" if "key" in dtype_name else dtype_name)
    rng, values = np.random.default_rng(0), np.array(list_extreme_values(dtype), dtype)
    pairs = rng.permutation(np.array([*itertools.product(values, repeat=2)]))
    full_shape = max(-(-len(pairs) // np.prod(shape)), 19), *shape
    exact = rng.choice(values, full_shape)
    if dtype.kind == "f":
        exact = rng.choice([-2, -1, -0.0, 0.5, 1, 2], full_shape).astype(dtype)
        exact[0, 1, 1], exact[1, 0, 1], exact[2], exact[3, 0, 0] = np.nan, np.inf, -np.inf, np.nan
    elif dtype.kind == "b":
        exact[0], exact[1] = False, True
    bounds = [-(2**31), -1, 0, 1, shape[0] - 1, shape[0], shape[1], 2**31 - 1]
    indices = rng.choice(bounds, (full_shape[0], 3)).astype(np.int32)
    return Inputs(*(np.resize(column, full_shape) for column in pairs.T), exact, indices)


def is_key(x):
    return jnp.issubdtype(x.dtype, jax.dtypes.prng_key)


def list_indices(inputs):
    """Return `int32` indices, and the extreme values of an integer dtype as indices."""
    is_integer = jnp.issubdtype(inputs.x.dtype, jnp.integer)
    return [inputs.indices, *[inputs.x[0, :2]] * is_integer]


def gather_rows(inputs):
    numbers = lax.GatherDimensionNumbers((1,), (0,), (0,))
    sizes, x = (1, inputs.y.shape[1]), inputs.y
    modes = MODES[:1] if is_key(x) else MODES
    return [
        lax.gather(x, indices[:, None], numbers, sizes, mode=mode)
        for indices in list_indices(inputs)
        for mode in modes
    ]


def create_scatter_case(function):
    def scatter_rows(inputs):
        numbers, x = lax.ScatterDimensionNumbers((1,), (0,), (0,)), inputs.exact
        return [
            function(x, indices[:2, None], x[:2, ::-1], numbers, mode=mode)
            for indices in list_indices(inputs)[-1:]
            for mode in MODES
        ]

    return scatter_rows


def pool(x, identity, combine, **dilations):
    identity = np.asarray(identity, x.dtype)
    return lax.reduce_window(x, identity, combine, (2, 2), (1, 2), [(1, 0), (0, 1)], **dilations)


def create_pool_case(combine, get_identity):
    def pool_with_dilation(inputs):
        x = inputs.exact
        ends = (-np.inf, np.inf)
        if x.dtype.kind != "f":
            ends = np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
        return pool(x, get_identity(*ends), combine, base_dilation=(2, 1), window_dilation=(1, 2))

    return pool_with_dilation


def differentiate_pools(inputs):
    def compute_loss(x):
        pooled = pool(x, -np.inf, lax.max) - 2 * pool(x, np.inf, lax.min)
        return jnp.sum(pooled * jnp.arange(pooled.size, dtype=x.dtype).reshape(pooled.shape))

    return jax.grad(compute_loss)(inputs.exact)


def multiply_matrices(inputs):
    x = inputs.exact
    precisions = ["default", "high", "highest"] if x.dtype == np.float32 else []
    return [lax.dot(x, x.T), *(lax.dot(x[0], x[1], precision=each) for each in precisions)]


def swap(pair):
    return pair[1], pair[0]


def create_case(function, *fields, **parameters):
    return lambda inputs: function(*(getattr(inputs, field) for field in fields), **parameters)


UNARY = """neg sign square abs not clz population_count floor ceil is_finite one_minus_square sqrt
rsqrt cbrt exp exp2 expm1 log log2 log1p logistic sin cos tan asin acos atan sinh cosh tanh asinh
acosh atanh erf erfc erf_inv lgamma digamma stop_gradient optimization_barrier"""
BINARY = """add sub mul div rem max min eq ne lt le gt ge and or xor shift_left shift_right_logical
shift_right_arithmetic nextafter pow atan2"""


def get_function(name):
    return getattr(lax, f"bitwise_{name}", None) or getattr(lax, name)


def create_unary_case(function):
    if "accuracy" not in inspect.signature(function).parameters:
        return create_case(function, "x")
    return lambda v: [function(v.x), function(v.x[0, 0], accuracy=lax.AccuracyMode.HIGHEST)]


CASES = {
    **{name: create_unary_case(get_function(name)) for name in UNARY.split()},
    **{name: create_case(get_function(name), "x", "y") for name in BINARY.split()},
    **{
        name: create_case(getattr(lax, f"{name}_p").bind, "x", "y")
        for name in ["eq_to", "lt_to", "le_to"]
    },
    **{
        f"reduce_{name}": create_case(getattr(lax, f"reduce_{name}"), "exact", axes=(index % 2,))
        for index, name in enumerate(["sum", "prod", "max", "min", "and", "or", "xor"])
    },
    **{
        name: create_case(getattr(lax, name), "exact", axis=0, reverse=index % 2 == 1)
        for index, name in enumerate(["cumsum", "cumprod", "cummax", "cummin", "cumlogsumexp"])
    },
    **{
        f"scatter{suffix}": create_scatter_case(getattr(lax, f"scatter{suffix.replace('-', '_')}"))
        for suffix in ["", "-add", "-sub", "-mul", "-min", "-max"]
    },
    "add_any": create_case(primitives.add_jaxvals_p.bind, "x", "y"),
    "integer_pow": lambda v: [v.x**power for power in (0, 3, -2)[: 2 + (v.x.dtype.kind == "f")]],
    "clamp": create_case(lax.clamp, "exact", "x", "y"),
    "fma": create_case(lax.fma_p.bind, "x", "y", "exact"),
    "fmuladd": create_case(lax.fmuladd, "x", "y", "exact"),
    "polynomial": lambda v: lax.polynomial(v.exact, [1, v.exact[::-1], 0.5, -2]),
    "round": lambda v: [lax.round(v.x, method) for method in lax.RoundingMethod],
    "convert_element_type": lambda v: [v.x.astype(dtype) for dtype in VALUE_DTYPES],
    "bitcast_convert_type": lambda v: (
        [
            lax.bitcast_convert_type(v.x, dtype)
            for dtype in ["int8", f"uint{8 * v.x.dtype.itemsize}"]
        ]
        + [lax.bitcast_convert_type(v.x[:, :2], f"int{min(16 * v.x.dtype.itemsize, 64)}")]
    ),
    "iota": lambda v: lax.broadcasted_iota(v.x.dtype, v.x.shape, 1),
    "empty": lambda v: lax.select(
        v.indices[0] == v.indices[0], v.x, lax.empty(v.x.shape, v.x.dtype)
    ),
    "empty2": lambda v: jnp.where(
        v.indices[0] == v.indices[0],
        v.x,
        primitives.empty2_p.bind(dtype=v.x.dtype, memory_space=jax.memory.Space.Device),
    ),
    "broadcast_in_dim": lambda v: lax.broadcast_in_dim(v.x[:, 0], v.x.shape, [0]),
    "reshape": lambda v: lax.reshape(v.x, (v.x.size,), None if is_key(v.x) else (1, 0)),
    "squeeze": lambda v: lax.squeeze(v.x[1:2], [0]),
    "transpose": lambda v: v.x.T,
    "rev": create_case(lax.rev, "x", dimensions=[0, 1]),
    "tile": lambda v: lax.tile(v.x, (2, 1)),
    "concatenate": lambda v: lax.concatenate([v.x, v.y], 1),
    "stack": lambda v: lax.stack([v.x, v.y], 1),
    "split": lambda v: lax.split(v.x, [1, v.x.shape[1] - 1], 1),
    "unstack": lambda v: lax.unstack(v.x[:2]),
    "slice": lambda v: lax.slice(v.x, (1, 0), v.x.shape, (1, 2)),
    "pad": lambda v: lax.pad(v.x, v.y[0, 0], [(-1, 2, 1), (1, -1, 0)]),
    "select_n": lambda v: [
        lax.select_n(v.indices[0] > 0, v.x, v.y),
        lax.select_n(v.indices[0] % 3, v.x, v.y, v.exact),
    ],
    "dynamic_slice": lambda v: lax.dynamic_slice(v.y, list_indices(v)[-1][:2], (2, 2)),
    "dynamic_update_slice": lambda v: lax.dynamic_update_slice(
        v.y, v.x[:1, :2], list_indices(v)[-1][:2]
    ),
    "gather": gather_rows,
    "argmax": lambda v: lax.argmax(v.x, 1, np.int32),
    "argmin": lambda v: lax.argmin(v.x, 0, np.uint8),
    "sort": lambda v: lax.sort((v.x, v.y), dimension=0),
    "top_k": lambda v: lax.top_k(v.x, 2),
    "reduce_window_sum": create_pool_case(lax.add, lambda low, high: 0),
    "reduce_window_max": create_pool_case(lax.max, lambda low, high: low),
    "reduce_window_min": create_pool_case(lax.min, lambda low, high: high),
    "select_and_scatter_add": differentiate_pools,
    "dot_general": multiply_matrices,
    "cond": lambda v: lax.cond(v.indices[0] > 0, lambda: v.x[::-1], lambda: v.y),
    "while": lambda v: lax.fori_loop(0, v.indices[0] % 3, lambda _, pair: swap(pair), (v.x, v.y)),
    "scan": lambda v: lax.scan(lambda row, new: (new, row), v.y[0], v.x, reverse=True),
    "copy": create_case(lax.copy_p.bind, "x"),
    "device_put": create_case(jax.device_put, "x"),
    "name": create_case(checkpoint_name, "x", name="x"),
    "random_seed": lambda v: jax.vmap(jax.random.key)(v.x[0]),
    "random_split": lambda v: jax.vmap(jax.random.split)(v.x[:, 0]),
    "random_fold_in": lambda v: jax.vmap(jax.random.fold_in, (0, None))(v.x[0], v.indices[0]),
    "random_unwrap": create_case(jax.random.key_data, "x"),
    "random_bits": lambda v: [
        jax.random.bits(v.x[0, 0], v.x.shape, f"uint{width}") for width in (8, 16, 32, 64)
    ],
    "random_wrap": lambda v: jax.random.wrap_key_data(jnp.stack([v.x, v.y], -1)),
    "threefry2x32": lambda v: threefry_2x32(v.x[0, :2], v.y),
    "iota_2x32_shape": lambda v: threefry_prng_impl.split(v.x[0, :2], v.x.shape),
}
