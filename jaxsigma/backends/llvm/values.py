"""Scalars and SIMD vectors in LLVM IR, with arithmetic operators.

A scalar operand is broadcast to the width of the others. Integers carry their bounds, which fold
constants and remove index checks that cannot fail. A boolean is an `i32` of all zeros or all ones,
since vectors of `i1` are repacked between basic blocks on CPUs without mask registers. As in
JAX, the sum of booleans is their `or`, and the product their `and`.
"""

import functools
import math
import operator
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsigma.backends.llvm.ir import Function

BOOL, INT32, UINT32, UINT64 = map(np.dtype, (bool, np.int32, np.uint32, np.uint64))
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
MAX_ALIGNMENT = 64

type Operand = Value | int | float
type Bounds = tuple[Any, Any]


def get_storage_dtype(dtype: np.dtype) -> np.dtype:
    return INT32 if dtype == BOOL else dtype


@functools.cache
def format_type(dtype: np.dtype, width: int = 1) -> str:
    bit_count = 8 * get_storage_dtype(dtype).itemsize
    scalar = {32: "float", 64: "double"}[bit_count] if dtype.kind == "f" else f"i{bit_count}"
    return scalar if width == 1 else f"<{width} x {scalar}>"


@functools.cache
def get_range(dtype: np.dtype) -> Bounds:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (0, 1) if dtype == BOOL else (-math.inf, math.inf)


def create_constant(function: Function, number: Any, dtype: np.dtype) -> Value:
    if dtype.kind == "f":
        number = float(dtype.type(number))
        name = "0x" + struct.pack(">d", number).hex()
        return Value(function, dtype, 1, name, constant=number)
    number = int(number)
    name = str(-number if dtype == BOOL else number)
    alignment = math.gcd(number, MAX_ALIGNMENT)
    return Value(function, dtype, 1, name, 0, (number, number), alignment, number)


def create_index_vector(function: Function, numbers: Sequence[int]) -> Value:
    """Create a constant vector of `int32`."""
    if len(numbers) == 1:
        return create_constant(function, numbers[0], INT32)
    name = "<" + ", ".join(f"i32 {number}" for number in numbers) + ">"
    bounds, alignment = (min(numbers), max(numbers)), math.gcd(*numbers, MAX_ALIGNMENT)
    vector = Value(function, INT32, len(numbers), name, 0, bounds, alignment)
    vector.elements = numbers
    return vector


class Value:
    """An SSA value. `alignment` is a power of two that is known to divide it."""

    def __init__(
        self,
        function: Function,
        dtype: np.dtype,
        width: int,
        name: str,
        depth: int = 0,
        bounds: Bounds | None = None,
        alignment: int = 1,
        constant: Any = None,
    ) -> None:
        self.function, self.dtype, self.width = function, dtype, width
        self.name, self.depth = name, depth
        self.low, self.high = bounds or get_range(dtype)
        self.alignment, self.constant = alignment, constant
        #: The same value in another form: as `i1`, or as a constant vector's elements.
        self.predicate: Value | None = None
        self.elements: Sequence[int] | None = None

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def type(self) -> str:
        return format_type(self.dtype, self.width)

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    def coerce(self, operand: Operand) -> Value:
        """Return `operand` as a value. A Python number takes this value's dtype."""
        if isinstance(operand, Value):
            return operand
        return create_constant(self.function, operand, self.dtype)

    def derive(
        self,
        text: str,
        *others: Value,
        dtype: np.dtype | None = None,
        width: int | None = None,
        bounds: Bounds | None = None,
        alignment: int = 1,
    ) -> Value:
        """Emit a pure instruction on this value and `others`. Overflowing `bounds` are dropped."""
        dtype = self.dtype if dtype is None else dtype
        low, high = get_range(dtype)
        if bounds is None or dtype.kind == "f" or not low <= bounds[0] <= bounds[1] <= high:
            bounds = None
        elif bounds[0] == bounds[1]:
            return create_constant(self.function, bounds[0], dtype)
        depth = max(value.depth for value in (self, *others))
        name, depth = self.function.add_pure_instruction(text, depth)
        return Value(self.function, dtype, width or self.width, name, depth, bounds, alignment)

    def broadcast(self, width: int) -> Value:
        if self.width == width:
            return self
        vector = format_type(self.dtype, width)
        if self.constant is not None:
            name, depth = f"splat ({self})", 0
        else:
            add = self.function.add_pure_instruction
            name, depth = add(f"insertelement {vector} poison, {self}, i32 0", self.depth)
            mask = f"<{width} x i32> zeroinitializer"
            name, depth = add(f"shufflevector {vector} {name}, {vector} poison, {mask}", depth)
        bounds = self.low, self.high
        return Value(self.function, self.dtype, width, name, depth, bounds, self.alignment)

    def shuffle(self, other: Value, indices: Sequence[int]) -> Value:
        """Select elements of this vector followed by `other`."""
        if self.width == 1:
            return self
        if len(indices) == 1:
            return self.derive(f"extractelement {self}, i32 {indices[0]}", width=1)
        mask = create_index_vector(self.function, indices)
        return self.derive(f"shufflevector {self}, {other}, {mask}", other, width=len(indices))

    def apply(self, opcode: str, other: Operand, **facts: Any) -> Value:
        """Emit a binary instruction."""
        left, right = broadcast_all(self, self.coerce(other))
        return left.derive(f"{opcode} {left}, {right.name}", right, **facts)

    def call(self, intrinsic: str, *others: Operand, flag: str = "", **facts: Any) -> Value:
        """Call an LLVM intrinsic whose operands and result have this value's dtype."""
        first, *rest = operands = broadcast_all(self, *map(self.coerce, others))
        bit_count = 8 * get_storage_dtype(self.dtype).itemsize
        suffix = f"v{first.width}" * (first.width > 1) + f"{'if'[self.is_float]}{bit_count}"
        callee = f"{first.type} @llvm.{intrinsic}.{suffix}"
        types = [first.type] * len(operands) + ["i1"] * bool(flag)
        self.function.declarations[f"declare {callee}({', '.join(types)})"] = None
        arguments = [*map(str, operands)] + [flag] * bool(flag)
        return first.derive(f"call {callee}({', '.join(arguments)})", *rest, **facts)

    def cast(self, opcode: str, dtype: np.dtype, **facts: Any) -> Value:
        """Emit a conversion instruction. Between equal LLVM types, only the dtype changes."""
        if (target := format_type(dtype, self.width)) != self.type:
            return self.derive(f"{opcode} {self} to {target}", dtype=dtype, **facts)
        low, high = get_range(dtype)
        if self.dtype == BOOL or dtype == BOOL or not low <= self.low <= self.high <= high:
            return Value(self.function, dtype, self.width, self.name, self.depth)
        facts = {"alignment": self.alignment, "constant": self.constant}
        bounds = self.low, self.high
        return Value(self.function, dtype, self.width, self.name, self.depth, bounds, **facts)

    def get_predicate(self) -> Value:
        """Return this boolean as `i1`. Only the result's name and depth are meaningful."""
        return self.predicate or self.derive(f"icmp slt {self}, zeroinitializer")

    def __add__(self, other: Operand) -> Value:
        if not isinstance(other, Value | int | float):
            return NotImplemented
        other = self.coerce(other)
        if self.is_float:
            return self.apply("fadd", other)
        if self.dtype == BOOL:
            return self | other
        if 0 in (self.constant, other.constant):
            return other if self.constant == 0 else self
        bounds = self.low + other.low, self.high + other.high
        return self.apply("add", other, bounds=bounds, alignment=_get_gcd(self, other))

    def __sub__(self, other: Operand) -> Value:
        other = self.coerce(other)
        bounds = self.low - other.high, self.high - other.low
        return self.apply("fsub" if self.is_float else "sub", other, bounds=bounds)

    def __mul__(self, other: Operand) -> Value:
        other = self.coerce(other)
        if 1 in (self.constant, other.constant):
            return other if self.constant == 1 else self
        if self.is_float:
            return self.apply("fmul", other)
        if self.dtype == BOOL:
            return self & other
        corners = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        alignment = min(self.alignment * other.alignment, MAX_ALIGNMENT)
        return self.apply("mul", other, bounds=(min(corners), max(corners)), alignment=alignment)

    def __truediv__(self, other: Operand) -> Value:
        divisor = self.coerce(other)
        mantissa, exponent = math.frexp(divisor.constant or 0)
        if mantissa == 0.5 and abs(exponent) < 64:  # the reciprocal is exact
            return self * (1 / divisor.constant)
        return self.apply("fdiv", divisor)

    def __neg__(self) -> Value:
        return self.derive(f"fneg {self}") if self.is_float else self.coerce(0) - self

    def __abs__(self) -> Value:
        return self.call("fabs") if self.is_float else select(self < 0, -self, self)

    def __and__(self, other: Operand) -> Value:
        other = self.coerce(other)
        if self.dtype == BOOL and 1 in (self.constant, other.constant):
            return other if self.constant == 1 else self
        highs = [value.high for value in (self, other) if value.low >= 0]
        return self.apply("and", other, bounds=(0, min(highs)) if highs else None)

    def __or__(self, other: Operand) -> Value:
        other = self.coerce(other)
        if 0 in (self.constant, other.constant):
            return other if self.constant == 0 else self
        bounds = (max(self.low, other.low), 1) if self.dtype == BOOL else None
        return self.apply("or", other, bounds=bounds)

    def __xor__(self, other: Operand) -> Value:
        return self.apply("xor", other)

    def __invert__(self) -> Value:
        if self.dtype == BOOL:
            return self.apply("xor", 1, bounds=(1 - self.high, 1 - self.low))
        return self ^ (get_range(self.dtype)[1] if self.dtype.kind == "u" else -1)

    def __lt__(self, other: Operand) -> Value:
        other = self.coerce(other)
        return self._compare("lt", other, (self.high < other.low, self.low < other.high))

    def __le__(self, other: Operand) -> Value:
        other = self.coerce(other)
        return self._compare("le", other, (self.high <= other.low, self.low <= other.high))

    def __gt__(self, other: Operand) -> Value:
        return self.coerce(other) < self

    def __ge__(self, other: Operand) -> Value:
        return self.coerce(other) <= self

    def __rsub__(self, other: Operand) -> Value:
        return self.coerce(other) - self

    def __rtruediv__(self, other: Operand) -> Value:
        return self.coerce(other) / self

    __radd__, __rmul__ = __add__, __mul__

    def equals(self, other: Operand) -> Value:
        other = self.coerce(other)
        can_equal = self.low <= other.high and other.low <= self.high
        is_certain = self.low == self.high == other.low == other.high
        return self._compare("eq", other, (is_certain, can_equal))

    def _compare(self, relation: str, other: Value, bounds: Bounds) -> Value:
        if self.is_float:
            opcode = f"fcmp o{relation}"
        elif bounds[0] == bounds[1]:
            return create_constant(self.function, bounds[0], BOOL)
        else:
            sign = "" if relation == "eq" else "s" if self.dtype.kind == "i" else "u"
            opcode = f"icmp {sign}{relation}"
        flags = self.apply(opcode, other)
        source = "i1" if flags.width == 1 else f"<{flags.width} x i1>"
        target = format_type(BOOL, flags.width)
        result = flags.derive(f"sext {source} {flags.name} to {target}", dtype=BOOL)
        result.predicate = flags if flags.width == 1 else None
        return result


def broadcast_all(*values: Value) -> list[Value]:
    width = max(value.width for value in values)
    return [value.broadcast(width) for value in values]


def select(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    """`jnp.where`. At least one of the two choices is a `Value`."""
    like: Any = if_true if isinstance(if_true, Value) else if_false
    a, b = like.coerce(if_true), like.coerce(if_false)
    if condition.constant is not None or a.name == b.name:
        return a if condition.constant else b
    bounds = min(a.low, b.low), max(a.high, b.high)
    if condition.width > 1 and a.dtype.itemsize == 4 and _is_zero(a) != _is_zero(b):
        mask, kept = (condition, a) if _is_zero(b) else (~condition, b)
        bits = kept.cast("bitcast", INT32).apply("and", mask.cast("bitcast", INT32))
        result = bits.cast("bitcast", a.dtype)
        result.low, result.high = get_range(a.dtype) if a.is_float else bounds
        return result
    condition, a, b = broadcast_all(condition, a, b)
    flags = "i1" if a.width == 1 else f"<{a.width} x i1>"
    predicate = condition.get_predicate()
    text = f"select {flags} {predicate.name}, {a}, {b}"
    return a.derive(text, b, predicate, bounds=bounds, alignment=_get_gcd(a, b))


def maximum(a: Value, b: Operand) -> Value:
    """The larger operand, or NaN if either is NaN."""
    return _choose_extreme(a, a.coerce(b), max)


def minimum(a: Value, b: Operand) -> Value:
    return _choose_extreme(a, a.coerce(b), min)


def clamp(x: Value, low: Operand, high: Operand) -> Value:
    return minimum(maximum(x, low), high)


def fma(a: Value, b: Operand, c: Operand) -> Value:
    """a·b + c, rounded once."""
    return a + c if a.coerce(b).constant == 1 else a.call("fma", b, c)


def _choose_extreme(a: Value, b: Value, choose: Any) -> Value:
    if a.dtype == BOOL:
        return a | b if choose is max else a & b
    if a.is_float:
        a, b = (a, b) if b.constant is None else (b, a)
        # This form is one instruction on x86, and it gives `b` if either operand is NaN.
        extreme = select((operator.gt if choose is max else operator.lt)(a, b), a, b)
        is_number = a.constant is not None and not math.isnan(a.constant)
        return extreme if is_number else select(a.equals(a), extreme, a)
    if a.high <= b.low or b.high <= a.low:
        return b if (a.high <= b.low) == (choose is max) else a
    sign = "s" if a.dtype.kind == "i" else "u"
    bounds = choose(a.low, b.low), choose(a.high, b.high)
    return a.call(sign + choose.__name__, b, bounds=bounds)


def _is_zero(value: Value) -> bool:
    return value.constant == 0 and math.copysign(1, value.constant) > 0


def _get_gcd(a: Value, b: Value) -> int:
    return min(a.alignment, b.alignment)
