"""Conversions between dtypes, with XLA's results for values that do not fit."""

import numpy as np

from jaxsigma.backends.llvm.values import (
    BOOL,
    INT32,
    Value,
    clamp,
    create_constant,
    get_range,
    select,
)


def convert(x: Value, dtype: np.dtype) -> Value:
    """Convert `x`. Floats saturate when they become integers, and NaN becomes 0."""
    if x.dtype == dtype:
        return x
    if dtype == BOOL:
        return ~x.equals(0)
    if x.constant is not None and not x.is_float:
        return create_constant(x.function, np.asarray(x.constant, x.dtype).astype(dtype), dtype)
    if x.dtype == BOOL:
        return select(x, create_constant(x.function, 1, dtype), 0)
    is_wider = dtype.itemsize > x.dtype.itemsize
    if x.is_float and dtype.kind == "f":
        return x.cast("fpext" if is_wider else "fptrunc", dtype)
    if x.is_float:
        return _convert_to_integer(x, dtype)
    is_signed = x.dtype.kind == "i"
    if dtype.kind == "f":
        fits_signed = x.high < 2 ** (8 * x.dtype.itemsize - 1)
        return x.cast("sitofp" if fits_signed else "uitofp", dtype)
    opcode = ("sext" if is_signed else "zext") if is_wider else "trunc"
    return x.cast(opcode, dtype, bounds=(x.low, x.high))


def _convert_to_integer(x: Value, dtype: np.dtype) -> Value:
    low, high = get_range(dtype)
    largest = np.nextafter(x.dtype.type(high + 1), x.dtype.type(0)).item()
    clamped = clamp(select(x.equals(x), x, 0), low, largest)
    truncated = clamped.cast("fptosi" if dtype.kind == "i" else "fptoui", dtype)
    return truncated if int(largest) == high else select(x > largest, high, truncated)


def clamp_index(index: Value, limit: int) -> Value:
    """Clamp an integer of any dtype to [0, `limit`], as `int32`."""
    return convert(clamp(index, 0, min(limit, get_range(index.dtype)[1])), INT32)
