"""Pointers, loads and stores. Offsets are in bytes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsigma.backends.llvm.ir import Function
from jaxsigma.backends.llvm.values import (
    MAX_ALIGNMENT,
    UINT64,
    Value,
    format_type,
    get_storage_dtype,
)

#: Elements in a 128-bit block, within which SIMD shuffles are cheap.
BLOCK_WIDTH = 4
#: Offsets into an array, or between the lanes' workspaces, are 32-bit integers.
MAX_OFFSET = 2**31


def get_itemsize(dtype: np.dtype) -> int:
    return get_storage_dtype(dtype).itemsize


class Pointer(NamedTuple):
    """An address. Loads from memory that `is_constant` are pure, so they leave loops."""

    function: Function
    name: str
    depth: int = 0
    alignment: int = MAX_ALIGNMENT
    is_constant: bool = False

    def advance(self, count: Value | int, itemsize: int = 1) -> Pointer:
        """Return the address `count` items further on. `count` is an unsigned scalar."""
        if isinstance(count, Value) and count.constant is not None:
            count = count.constant
        if isinstance(count, int):
            if count == 0:
                return self
            index, depth, factor = f"i64 {count}", self.depth, count
        else:
            wide = count.cast("zext", UINT64)
            index, depth, factor = str(wide), max(self.depth, wide.depth), count.alignment
        text = f"getelementptr inbounds [{itemsize} x i8], ptr {self.name}, {index}"
        name, depth = self.function.add_pure_instruction(text, depth)
        alignment = math.gcd(self.alignment, factor * itemsize)
        return self._replace(name=name, depth=depth, alignment=alignment)

    def load(self, dtype: np.dtype, width: int = 1) -> Value:
        function = self.function
        text = f"load {format_type(dtype, width)}, ptr {self.name}, align {self.alignment}"
        if self.is_constant:
            return Value(function, dtype, width, *function.add_pure_instruction(text, self.depth))
        if text not in function.read_cache:
            function.read_cache[text] = function.add_instruction(text)
        return Value(function, dtype, width, *function.read_cache[text])

    def store(self, value: Value, qualifier: str = "") -> None:
        text = f"store {qualifier} {value}, ptr {self.name}, align {self.alignment}"
        self.function.add_statement(text)
        self.function.read_cache.clear()


def allocate_stack(function: Function, byte_count: int) -> Pointer:
    return Pointer(function, function.allocate(f"[{byte_count} x i8]", MAX_ALIGNMENT))


class Slot:
    """A mutable variable, which LLVM keeps in a register."""

    def __init__(self, function: Function, dtype: np.dtype, width: int) -> None:
        self.function, self.dtype, self.width = function, dtype, width
        self._type = format_type(dtype, width)
        self._name = function.allocate(self._type, width * get_itemsize(dtype))

    @classmethod
    def create(cls, initial: Value, width: int | None = None) -> Slot:
        slot = cls(initial.function, initial.dtype, width or initial.width)
        slot.store(initial)
        return slot

    def load(self) -> Value:
        name, depth = self.function.add_instruction(f"load {self._type}, ptr {self._name}")
        return Value(self.function, self.dtype, self.width, name, depth)

    def store(self, value: Value) -> None:
        self.function.add_statement(f"store {value.broadcast(self.width)}, ptr {self._name}")


def build_vector(scalars: Sequence[Value]) -> Value:
    vector = scalars[0].broadcast(len(scalars))
    for index, scalar in enumerate(scalars[1:], start=1):
        vector = vector.derive(f"insertelement {vector}, {scalar}, i32 {index}", scalar)
    return vector


def concatenate_vectors(vectors: Sequence[Value]) -> Value:
    """Join a power-of-two number of equally wide vectors."""
    if len(vectors) == 1:
        return vectors[0]
    half = len(vectors) // 2
    low, high = concatenate_vectors(vectors[:half]), concatenate_vectors(vectors[half:])
    return low.shuffle(high, range(2 * low.width))


def transpose_blocks(rows: Sequence[Value]) -> list[Value]:
    """Transpose four vectors as 4 × 4 matrices, one for each block of four elements."""
    width = rows[0].width

    def interleave(a: Value, b: Value, pattern: tuple[int, ...]) -> Value:
        starts = range(0, width, BLOCK_WIDTH)
        return a.shuffle(b, [start + i % 4 + i // 4 * width for start in starts for i in pattern])

    patterns = (0, 4, 1, 5), (2, 6, 3, 7)
    halves = [[interleave(rows[i], rows[i + 1], pattern) for i in (0, 2)] for pattern in patterns]
    return [interleave(a, b, order) for a, b in halves for order in ((0, 1, 4, 5), (2, 3, 6, 7))]
