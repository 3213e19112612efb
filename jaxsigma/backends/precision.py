"""Running a float32 program in float64.

Changing the traced program, and not the code, keeps integers at 32 bits and random numbers the
same, and it serves users' parts that name float32.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import ShapedArray
from jax.extend.core import ClosedJaxpr

from jaxsigma.backends.interpreter import (
    CALLS,
    bind_equation,
    evaluate_jaxpr,
    map_inner_jaxprs,
    trace_function,
    use_source_line,
)
from jaxsigma.types import Tree

#: These depend on the representation of their operands, or call code that was not traced.
NARROW_PRIMITIVES = {
    "bitcast_convert_type",
    "nextafter",
    "complex",
    "fft",
    "pure_callback",
    "io_callback",
    "custom_linear_solve",
}


def widen_jaxpr(jaxpr: ClosedJaxpr) -> Any:
    """Return `jaxpr` with float64 in place of float32."""
    types = [jax.ShapeDtypeStruct(a.shape, _widen_dtype(a.dtype)) for a in jaxpr.in_avals]
    with jax.enable_x64(True):
        return jax.make_jaxpr(lambda *arguments: _evaluate_widened(jaxpr, arguments))(*types)


def call_in_float64(function: Callable[[Tree], Tree], argument: Tree) -> Tree:
    """Return `function(argument)` computed in float64, and then rounded to float32."""
    with jax.enable_x64(False):
        jaxpr, result = trace_function(function, argument)
    with jax.enable_x64(True):
        leaves = map(_widen_value, jax.tree.leaves(argument), jaxpr.in_avals, strict=True)
        outputs = _evaluate_widened(jaxpr, [*leaves])
        outputs = [*map(_restore_dtype, outputs, jaxpr.out_avals, strict=True)]
    return jax.tree.unflatten(jax.tree.structure(result), outputs)


def _evaluate_widened(jaxpr: Any, arguments: Any) -> list[Any]:
    return evaluate_jaxpr(jaxpr, arguments, _apply_widened, _widen_value)


def _apply_widened(equation: Any, inputs: list[Any]) -> list[Any]:
    name = equation.primitive.name
    with use_source_line(equation):
        if name in CALLS:
            return _evaluate_widened(equation.params[CALLS[name]], inputs)
        if name in NARROW_PRIMITIVES:
            types = (variable.aval for variable in equation.invars)
            outputs = bind_equation(equation, *map(_restore_dtype, inputs, types, strict=True))
        else:
            parameters = map_inner_jaxprs(widen_jaxpr, equation)
            changes = {key: _widen_parameter(value) for key, value in parameters.items()}
            outputs = bind_equation(equation, *inputs, **changes)
    types = (variable.aval for variable in equation.outvars)
    return [*map(_widen_value, outputs, types, strict=True)]


def _widen_parameter(value: object) -> Any:
    if type(value) is tuple:
        return tuple(map(_widen_parameter, value))
    return _widen_dtype(value) if isinstance(value, np.dtype | type) else value


def _widen_dtype(dtype: object) -> Any:
    return np.dtype(np.float64) if dtype == np.float32 else dtype


def _widen_value(value: object, aval: ShapedArray) -> Any:
    if jax.dtypes.issubdtype(aval.dtype, jax.dtypes.extended):
        return value
    dtype = _widen_dtype(aval.dtype)
    return value.astype(dtype) if isinstance(value, jax.Array) else np.asarray(value, dtype)


def _restore_dtype(value: object, aval: ShapedArray) -> Any:
    return jnp.asarray(value, np.float32) if aval.dtype == np.float32 else value
