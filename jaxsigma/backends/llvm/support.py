"""The primitives that the compiler supports. The tests and the list in the docs come from here."""

import functools
from typing import Any, NamedTuple

from jaxsigma.backends.llvm.jax_internals import KEY_DTYPE_NAME, SCAN_STRUCTURE_PARAMETERS
from jaxsigma.backends.llvm.memory import MAX_OFFSET

DTYPE_GROUPS = {
    "bool": ["bool"],
    "int": ["int8", "int16", "int32", "int64"],
    "uint": ["uint8", "uint16", "uint32", "uint64"],
    "float": ["float32", "float64"],
    "key": [KEY_DTYPE_NAME],
}
NUMBERS, VALUES, ALL = "int uint float", "bool int uint float", "bool int uint float key"
#: Parameters that any primitive may have, since they change no result.
HINTS = {"sharding", "out_sharding", "weak_type", "indices_are_sorted", "unique_indices", "unroll"}
_INDEXING = "dimension_numbers mode=CLIP|FILL_OR_DROP|PROMISE_IN_BOUNDS"
_ACCURACY = "accuracy=None|HIGHEST"
_WINDOWS = "window_dimensions window_strides padding"

#: Primitives, the dtypes of their first operand (or else result), and their parameters, each with
#: its supported values if not all are. Other operands and results may have any dtype in `ALL`.
TABLE = [
    ("add add_any sub mul neg div rem sign square integer_pow", NUMBERS, "out_dtype y"),
    ("abs", "int float", ""),
    ("eq ne", ALL, ""),
    ("max min clamp lt le gt ge eq_to lt_to le_to", VALUES, ""),
    ("and or xor not", "bool int uint", ""),
    ("shift_left shift_right_logical shift_right_arithmetic clz population_count", "int uint", ""),
    ("floor ceil is_finite nextafter fma fmuladd one_minus_square polynomial", "float", ""),
    ("round", "float", "rounding_method=AWAY_FROM_ZERO|TO_NEAREST_EVEN"),
    ("sqrt rsqrt cbrt pow exp exp2 expm1 log log2 log1p logistic", "float", _ACCURACY),
    ("sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh", "float", _ACCURACY),
    ("erf erfc erf_inv lgamma digamma", "float", _ACCURACY),
    ("convert_element_type", VALUES, "new_dtype"),
    ("bitcast_convert_type iota", NUMBERS, "new_dtype dtype shape dimension"),
    ("empty empty2", ALL, "dtype shape memory_space"),
    ("broadcast_in_dim reshape", ALL, "shape broadcast_dimensions new_sizes dimensions"),
    ("squeeze transpose rev tile", ALL, "dimensions permutation reps"),
    ("concatenate stack split unstack", ALL, "dimension axis sizes"),
    ("slice", ALL, "start_indices limit_indices strides"),
    ("pad", VALUES, "padding_config"),
    ("select_n dynamic_slice dynamic_update_slice", ALL, "slice_sizes"),
    ("gather", ALL, f"{_INDEXING} slice_sizes fill_value"),
    ("scatter", ALL, f"{_INDEXING} update_jaxpr=None update_consts"),
    ("scatter-min scatter-max", VALUES, f"{_INDEXING} update_jaxpr update_consts"),
    ("scatter-add scatter-sub scatter-mul", NUMBERS, f"{_INDEXING} update_jaxpr update_consts"),
    ("reduce_sum reduce_prod cumsum cumprod cummax cummin", NUMBERS, "axes axis reverse"),
    ("cumlogsumexp", "float", "axis reverse"),
    ("reduce_max reduce_min argmax argmin", VALUES, "axes index_dtype"),
    ("reduce_and reduce_or reduce_xor", "bool int uint", "axes"),
    ("sort top_k", VALUES, "dimension num_keys is_stable k axis"),
    (
        "reduce_window_sum reduce_window_max reduce_window_min",
        NUMBERS,
        f"{_WINDOWS} base_dilation window_dilation",
    ),
    ("select_and_scatter_add", "float", f"{_WINDOWS} select_prim=ge|le"),
    (
        "dot_general",
        VALUES,
        "dimension_numbers preferred_element_type precision=None|DEFAULT|HIGH|HIGHEST",
    ),
    ("cond", ALL, "branches branches_platforms"),
    ("while", ALL, "cond_jaxpr cond_nconsts body_jaxpr body_nconsts"),
    ("scan", ALL, f"jaxpr length reverse {SCAN_STRUCTURE_PARAMETERS}"),
    ("copy name optimization_barrier device_put", ALL, "name devices srcs copy_semantics"),
    ("stop_gradient", VALUES, ""),
    ("random_seed", "int uint", "impl"),
    ("random_split random_fold_in random_unwrap", "key", "shape"),
    ("random_bits", "key", "shape bit_width num_streams=1"),
    ("random_wrap threefry2x32 iota_2x32_shape", "uint32", "impl shape"),
]


class Support(NamedTuple):
    """What one primitive supports. A parameter with no listed values may have any value."""

    dtypes: list[str]
    parameters: dict[str, list[str]]


def _parse_row(dtypes: str, parameters: str) -> Support:
    items = (item.partition("=") for item in parameters.split())
    return Support(
        [dtype for group in dtypes.split() for dtype in DTYPE_GROUPS.get(group, [group])],
        {key: values.split("|") if values else [] for key, _, values in items},
    )


SUPPORTED = {name: _parse_row(*row) for names, *row in TABLE for name in names.split()}
ALL_DTYPES = _parse_row(ALL, "").dtypes
#: NumPy computes a dtype's name anew each time.
_get_dtype_name = functools.cache(str)


def format_values(parameter: object) -> list[str]:
    """Return the names of a parameter's value, or of its items, as `TABLE` writes them."""
    items = parameter if type(parameter) is tuple else [parameter]
    return [item.name if hasattr(item, "name") else str(item) for item in items]


def find_problem(equation: Any) -> str | None:
    """Describe what `equation` needs that is not in `TABLE`, if there is anything."""
    primitive = f"the primitive `{equation.primitive.name}`"
    if (support := SUPPORTED.get(equation.primitive.name)) is None:
        return primitive
    for index, variable in enumerate((*equation.invars, *equation.outvars)):
        dtype = _get_dtype_name(getattr(variable.aval, "dtype", "tokens"))
        if dtype not in (ALL_DTYPES if index else support.dtypes):
            return f"{primitive} on {dtype}"
        size = variable.aval.size
        if size * (4 if dtype == "bool" else variable.aval.dtype.itemsize) >= MAX_OFFSET:
            return f"{primitive} on an array of {size:,} elements"
    for key, value in equation.params.items():
        if key not in support.parameters and key not in HINTS:
            return f"{primitive} with the parameter `{key}`"
        if (values := support.parameters.get(key)) and not {*format_values(value)} <= {*values}:
            return f"{primitive} unless `{key}` is {' or '.join(values)}"
    return None
