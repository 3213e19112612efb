"""Primitives that compute each element from the operands' elements at the same index."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from jax.lax import RoundingMethod

from jaxsigma.backends.llvm import special
from jaxsigma.backends.llvm.conversions import convert
from jaxsigma.backends.llvm.graph import Operation
from jaxsigma.backends.llvm.planner import ELEMENTWISE, Scope, register_rule
from jaxsigma.backends.llvm.special import compute_in_float64, exp, log, log1p, sine
from jaxsigma.backends.llvm.subroutines import inline_or_call
from jaxsigma.backends.llvm.tensors import Expression, Tensor
from jaxsigma.backends.llvm.transforms import broadcast_to, map_elements
from jaxsigma.backends.llvm.values import BOOL, Value, clamp, fma, maximum, minimum, select


def divide(x: Value, y: Value) -> Value:
    """Integers round toward 0. As in XLA, x/0 has all bits set, and MIN/−1 is MIN."""
    if x.is_float:
        return x / y
    if x.low >= 0 and y.low > 0:
        return x.apply("udiv", y, bounds=(x.low // y.high, x.high // y.low))
    quotient = x.apply("sdiv" if x.dtype.kind == "i" else "udiv", _get_safe_divisor(x, y))
    return select(y.equals(0), ~x.coerce(0), quotient)


def take_remainder(x: Value, y: Value) -> Value:
    """The remainder has the sign of x. As in XLA, an integer's remainder by 0 is itself."""
    if x.is_float:
        return special.take_remainder(x, y)
    if x.low >= 0 and y.low > 0:
        return x.apply("urem", y, bounds=(0, min(x.high, y.high - 1)))
    remainder = x.apply("srem" if x.dtype.kind == "i" else "urem", _get_safe_divisor(x, y))
    return select(y.equals(0), x, remainder)


def _get_safe_divisor(x: Value, y: Value) -> Value:
    would_trap = y.equals(0)
    if x.dtype.kind == "i":
        would_trap |= x.equals(np.iinfo(x.dtype).min) & y.equals(-1)
    return select(would_trap, 1, y)


def shift(opcode: str, x: Value, count: Value) -> Value:
    """Shifting by the bit count or more leaves 0, or copies of the sign bit."""
    last = 8 * x.dtype.itemsize - 1
    is_valid = (count >= 0) & (count <= last)
    is_division = {"shl": False, "lshr": x.low >= 0, "ashr": x.dtype.kind == "i"}[opcode]
    bounds = None
    if is_division and count.constant is not None and is_valid.constant:
        bounds = x.low >> count.constant, x.high >> count.constant
    shifted = x.apply(opcode, select(is_valid, count, last), bounds=bounds)
    return shifted if opcode == "ashr" else select(is_valid, shifted, 0)


def select_case(selector: Value, first: Value, *others: Value) -> Value:
    if selector.dtype == BOOL:
        return select(selector, others[0], first) if others else first
    for index, case in enumerate(others, start=1):
        first = select(selector >= index, case, first)
    return first


def get_sign(x: Value) -> Value:
    return select(x > 0, 1, select(x < 0, -1, x) if x.low < 0 else x)


def round_half_away(x: Value) -> Value:
    below_half = np.nextafter(x.dtype.type(0.5), x.dtype.type(0)).item()
    return (abs(x) + below_half).call("floor").call("copysign", x)


def step_toward(x: Value, y: Value) -> Value:
    """`nextafter`."""
    bits = x.cast("bitcast", np.dtype(f"i{x.dtype.itemsize}"))
    moved = select((x < y) ^ (x < 0), bits + 1, bits - 1).cast("bitcast", x.dtype)
    smallest = bits.coerce(1).cast("bitcast", x.dtype).call("copysign", y)
    moved = select(x.equals(y), y, select(x.equals(0), smallest, moved))
    return select(x.equals(x) & y.equals(y), moved, math.nan)


def _get_complement(x: Value) -> Value:
    """√(1 − x²)."""
    return ((1 - x) * (1 + x)).call("sqrt")


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "add_any": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": divide,
    "rem": take_remainder,
    "neg": operator.neg,
    "abs": abs,
    "sign": get_sign,
    "square": lambda x: x * x,
    "one_minus_square": lambda x: (1 - x) * (1 + x),
    "fma": fma,
    "fmuladd": fma,
    "fms": lambda a, b, c: fma(a, b, -c),
    "fnma": lambda a, b, c: fma(-a, b, c),
    "max": maximum,
    "min": minimum,
    "clamp": lambda low, x, high: clamp(x, low, high),
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "shift_left": functools.partial(shift, "shl"),
    "shift_right_logical": functools.partial(shift, "lshr"),
    "shift_right_arithmetic": functools.partial(shift, "ashr"),
    "clz": lambda x: x.call("ctlz", flag="i1 false"),
    "population_count": lambda x: x.call("ctpop"),
    "eq": Value.equals,
    "ne": lambda x, y: ~x.equals(y),
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "select_n": select_case,
    "is_finite": lambda x: abs(x) < math.inf,
    "floor": lambda x: x.call("floor"),
    "ceil": lambda x: x.call("ceil"),
    "nextafter": step_toward,
    "sqrt": lambda x: x.call("sqrt"),
    "rsqrt": lambda x: 1 / x.call("sqrt"),
}
SPECIAL_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "cbrt": special.cbrt,
    "pow": lambda x, y: special.power(x, convert(y, x.dtype)),
    "exp": exp,
    "exp2": compute_in_float64(lambda x: exp(x * math.log(2))),
    "expm1": special.expm1,
    "log": log,
    "log2": compute_in_float64(lambda x: log(x) / math.log(2)),
    "log1p": log1p,
    "logistic": lambda x: 1 / (1 + exp(-x)),
    "sin": sine,
    "cos": lambda x: sine(x, 1),
    "tan": lambda x: sine(x) / sine(x, 1),
    "asin": lambda x: special.atan2(x, _get_complement(x)),
    "acos": lambda x: special.atan2(_get_complement(x), x),
    "atan": lambda x: special.atan2(x, x.coerce(1)),
    "atan2": special.atan2,
    "sinh": special.sinh,
    "cosh": special.cosh,
    "tanh": special.tanh,
    "asinh": special.asinh,
    "acosh": special.acosh,
    "atanh": lambda x: (log1p(x) - log1p(-x)) * 0.5,
    "erf": special.erf,
    "erfc": special.erfc,
    "erf_inv": special.erf_inv,
    "lgamma": special.lgamma,
    "digamma": special.digamma,
}
#: The cost of a special function, in units of one arithmetic operation.
SPECIAL_COST = 20
ELEMENTWISE.update(FUNCTIONS, SPECIAL_FUNCTIONS, ["convert_element_type", "round"])


@register_rule(*FUNCTIONS)
def lower_elementwise(scope: Scope, operation: Operation, *operands: Tensor) -> Tensor:
    result = map_elements(FUNCTIONS[operation.name], operation.outputs[0].dtype, *operands)
    if operation.name == "mul" and isinstance(result, Expression) and result.dtype.kind == "f":
        result.factors = [broadcast_to(operand, result.shape) for operand in operands]
    return result


@register_rule(*SPECIAL_FUNCTIONS)
def lower_special_function(scope: Scope, operation: Operation, *operands: Tensor) -> Tensor:
    function = functools.partial(inline_or_call, operation.name, SPECIAL_FUNCTIONS[operation.name])
    return map_elements(function, operands[0].dtype, *operands, cost=SPECIAL_COST)


@register_rule("convert_element_type")
def lower_conversion(scope: Scope, operation: Operation, operand: Tensor) -> Tensor:
    dtype = operation.outputs[0].dtype
    return map_elements(lambda x: convert(x, dtype), dtype, operand)


@register_rule("round")
def lower_round(scope: Scope, operation: Operation, operand: Tensor) -> Tensor:
    is_even = operation.parameters["rounding_method"] == RoundingMethod.TO_NEAREST_EVEN
    function: Any = operator.methodcaller("call", "roundeven") if is_even else round_half_away
    return map_elements(function, operand.dtype, operand)
