"""The three forms of one job's array: in registers, in memory, or as an unevaluated expression."""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from jaxsigma.backends.llvm.builder import Builder, Index, Tile, round_up_to_power_of_two
from jaxsigma.backends.llvm.memory import (
    BLOCK_WIDTH,
    Pointer,
    allocate_stack,
    build_vector,
    concatenate_vectors,
    get_itemsize,
    transpose_blocks,
)
from jaxsigma.backends.llvm.values import MAX_ALIGNMENT, Value, select

type Shape = tuple[int, ...]

#: Arrays up to this size are always in registers.
SMALL_SIZE = 16
#: Arrays up to this size are in registers, unless they are computed from arrays in memory.
MAX_REGISTER_SIZE = 48
#: Nor are they if computing them takes more operations than this, which would be slow to compile.
MAX_UNROLLED_EXPRESSION_COST = 600
#: A dynamic index selects among up to this many registers, even if memory holds a copy.
MAX_SELECTED_COUNT = 8


def find_vector_axis(shape: Sequence[int]) -> int | None:
    """Return the last axis that is longer than 1."""
    return max((axis for axis, length in enumerate(shape) if length > 1), default=None)


def get_dense_strides(shape: Sequence[int]) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@functools.cache
def get_padded_shape(shape: Shape) -> Shape:
    """Pad rows, so that they are aligned and their last tile can be written whole."""
    if (axis := find_vector_axis(shape)) is None:
        return shape
    multiple = min(round_up_to_power_of_two(shape[axis]), 8)
    return (*shape[:axis], -(-shape[axis] // multiple) * multiple, *shape[axis + 1 :])


@dataclasses.dataclass(eq=False)
class Buffer:
    """The identity of a memory region, for the planner."""

    is_writable: bool
    #: The whole of it, if it has the padded layout.
    view: View | None = None


class Access(NamedTuple):
    """A read of `buffer`. With equal `mapping`s, equal indices give equal addresses."""

    buffer: Buffer
    mapping: Hashable | None


class Tensor(abc.ABC):
    """An array of one job."""

    builder: Builder
    shape: Shape
    dtype: np.dtype
    #: The memory that `get` reads.
    reads: tuple[Access, ...] = ()
    #: An estimate of the operations in one `get`.
    cost: int = 0
    #: The length of the longest chain of unevaluated operations in one `get`.
    depth: int = 0
    #: Whether an index past the end of a padded row continues into the next row.
    is_flat: bool = False

    @abc.abstractmethod
    def get(self, index: Sequence[Index]) -> Value:
        """Emit the code for the elements at `index`, which is within bounds."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def reads_buffer(self, buffer: Buffer) -> bool:
        return any(access.buffer is buffer for access in self.reads)

    def load_registers(self) -> Registers:
        values = [self.get(index) for index in np.ndindex(self.shape)]
        return Registers(self.builder, self.shape, self.dtype, values)

    def evaluate_if_small(self) -> Tensor:
        """Evaluate this tensor now if it belongs in registers."""
        is_bulky = self.reads or self.size * self.cost > MAX_UNROLLED_EXPRESSION_COST
        limit = SMALL_SIZE if is_bulky else MAX_REGISTER_SIZE
        return self.load_registers() if self.size <= limit else self


@dataclasses.dataclass(eq=False)
class Expression(Tensor):
    """An array whose elements are computed where they are used."""

    builder: Builder
    shape: Shape
    dtype: np.dtype
    compute: Callable[[Sequence[Index]], Value]
    reads: tuple[Access, ...] = ()
    cost: int = 0
    is_flat: bool = False
    #: The two operands, if this is a product that an addition can fuse with.
    factors: Sequence[Tensor] = ()

    def get(self, index: Sequence[Index]) -> Value:
        # Without the cache, shared subexpressions would take exponential time.
        key, cache = (self, *index), self.builder.function.read_cache
        if key not in cache:
            cache[key] = self.compute(index)
        return cache[key]


class Undefined(Expression):
    """An array whose contents do not matter, so assigning it stores nothing."""


@dataclasses.dataclass(eq=False)
class Registers(Tensor):
    """One value across lanes for each element, in row-major order."""

    builder: Builder
    shape: Shape
    dtype: np.dtype
    values: Sequence[Value]
    #: Constant memory with the same contents, if there is any.
    copy: View | None = None

    def load_registers(self) -> Registers:
        return self

    def get(self, index: Sequence[Index]) -> Value:
        start, dynamic = 0, []
        for i, length, stride in zip(index, self.shape, get_dense_strides(self.shape), strict=True):
            if (constant := _get_constant(i)) is not None:
                start += constant * stride
            elif length > 1:
                dynamic.append((i, length, stride))
        if not dynamic:
            return self.builder.localize(self.values[start])
        if self.builder.lane is not None:
            key = self.shape, str(self.dtype), *(value.name for value in self.values)
            loaded = (self.copy or self.builder.define_across_lanes(key, self._spill)).get(index)
            if loaded.width == 1:  # a tile can also hold what lies past the end
                loaded.low = min(value.low for value in self.values)
                loaded.high = max(value.high for value in self.values)
            return loaded
        if self.copy and math.prod(length for _, length, _ in dynamic) > MAX_SELECTED_COUNT:
            return self.copy.get(index)
        return self._select(start, dynamic)

    def _select(self, start: int, dynamic: list) -> Value:
        """Choose among the elements by each bit of the dynamic indices in turn."""
        if not dynamic:
            return self.values[start]
        (index, length, stride), *others = dynamic
        choices, bit = [self._select(start + i * stride, others) for i in range(length)], 1
        while len(choices) > 1:
            is_even, pairs = (index & bit).equals(0), range(0, len(choices), 2)
            choices = [select(is_even, choices[i], choices[i : i + 2][-1]) for i in pairs]
            bit *= 2
        return choices[0]

    def _spill(self) -> View:
        """Copy the elements to the stack, with each lane's array contiguous."""
        view = allocate_on_stack(self.builder, self.shape, self.dtype)
        lane_count = self.builder.lane_count
        itemsize, padded_shape = get_itemsize(self.dtype), get_padded_shape(self.shape)
        padded = [
            self.get(np.minimum(index, np.subtract(self.shape, 1)).tolist()).broadcast(lane_count)
            for index in np.ndindex(padded_shape)
        ]

        def store(lane: int, position: int, value: Value) -> None:
            view.pointer.advance(lane * len(padded) + position, itemsize).store(value)

        if lane_count % BLOCK_WIDTH or len(padded) % BLOCK_WIDTH:
            for position, vector in enumerate(padded):
                for lane in range(lane_count):
                    store(lane, position, vector.shuffle(vector, [lane]))
            return view
        for position in range(0, len(padded), BLOCK_WIDTH):
            rows = transpose_blocks(padded[position : position + BLOCK_WIDTH])
            for lane in range(lane_count):
                row, first = rows[lane % BLOCK_WIDTH], lane - lane % BLOCK_WIDTH
                store(lane, position, row.shuffle(row, range(first, first + BLOCK_WIDTH)))
        return view


@dataclasses.dataclass(eq=False)
class View(Tensor):
    """An array in memory, at `pointer` + `offset` + `displacement` bytes. `offset` is by lane."""

    builder: Builder
    shape: Shape
    dtype: np.dtype
    buffer: Buffer
    pointer: Pointer
    offset: Value
    displacement: int
    #: In elements.
    strides: Shape
    #: Whether writes may run on into the padding of a row.
    owns_padding: bool = False

    def __post_init__(self) -> None:
        def get_layout(strides: Shape) -> Hashable:
            return tuple(pair for pair in zip(self.shape, strides, strict=True) if pair[0] > 1)

        layout = get_layout(self.strides)
        self.reads = (Access(self.buffer, (self.offset.name, self.displacement, layout)),)
        self.is_flat = layout == get_layout(get_dense_strides(get_padded_shape(self.shape)))
        self.is_dense = layout == get_layout(get_dense_strides(self.shape))
        self.cost = 1

    @property
    def is_whole(self) -> bool:
        return self.buffer.view is not None and self.reads == self.buffer.view.reads

    def get(self, index: Sequence[Index]) -> Value:
        pointer, offsets, displacement, tile = self._locate(index)
        if offsets is None:
            return pointer.advance(displacement).load(self.dtype, tile.width if tile else 1)
        itemsize, width = get_itemsize(self.dtype), offsets.width
        if offsets.elements == range(0, width * itemsize, itemsize):
            return pointer.advance(displacement).load(self.dtype, width)
        lanes = [pointer.advance(offset) for offset in self.builder.split_vector(offsets)]
        block_bytes = BLOCK_WIDTH * itemsize
        if width % BLOCK_WIDTH or lanes[0].alignment % block_bytes:
            return build_vector([lane.advance(displacement).load(self.dtype) for lane in lanes])
        # One load for each lane and a transposition give the neighboring elements too.
        block, position = divmod(displacement, block_bytes)
        key, cache = (lanes[0].name, block, self.dtype), self.builder.function.read_cache
        if key not in cache:
            rows = [lane.advance(block * block_bytes).load(self.dtype, 4) for lane in lanes]
            cache[key] = transpose_blocks([concatenate_vectors(rows[i::4]) for i in range(4)])
        return cache[key][position // itemsize]

    def set(self, index: Sequence[Index], value: Value) -> None:
        """Store elements within a lane. A tile must lie along an axis with stride 1."""
        pointer, _, displacement, tile = self._locate(index)
        if tile:
            value = value.broadcast(tile.width)
            if tile.length < tile.width and not self.owns_padding:
                value = value.shuffle(value, range(tile.length))
        pointer.advance(displacement).store(value)

    def _locate(self, index: Sequence[Index]) -> tuple[Pointer, Value | None, int, Tile | None]:
        """Return a base, any offsets that vary along the vector, a displacement, and any tile."""
        builder, itemsize = self.builder, get_itemsize(self.dtype)
        terms, displacement, tile = [(builder.localize(self.offset), 1)], self.displacement, None
        varying = [
            (i, stride)
            for i, stride in zip(index, self.strides, strict=True)
            if stride and getattr(i, "width", 1) > 1
        ]
        is_contiguous = len(varying) == 1 and varying[0][1] == 1
        for i, stride in zip(index, self.strides, strict=True):
            if isinstance(i, Tile) and (i.width == 1 or (is_contiguous and stride)):
                tile, i = i if i.width > 1 else tile, i.start
            if (constant := _get_constant(i)) is not None:
                displacement += constant * stride * itemsize
            elif stride:
                terms.append((builder.convert_index(i), stride * itemsize))
        pointer, offsets = self.pointer, None
        for value, scale in sorted(terms, key=lambda term: term[0].depth):
            if value.width == 1:
                pointer = pointer.advance(value, scale)
            else:
                offsets = value * scale if offsets is None else offsets + value * scale
        return pointer, offsets, displacement, tile


def create_padded_view(
    builder: Builder,
    shape: Shape,
    dtype: np.dtype,
    pointer: Pointer,
    offset: Value,
    displacement: int = 0,
    is_writable: bool = True,
) -> View:
    """Create the view of a new buffer."""
    strides, buffer = get_dense_strides(get_padded_shape(shape)), Buffer(is_writable)
    buffer.view = View(builder, shape, dtype, buffer, pointer, offset, displacement, strides, True)
    return buffer.view


def allocate_on_stack(builder: Builder, shape: Shape, dtype: np.dtype) -> View:
    """Allocate a small temporary array for each lane."""
    byte_count = math.prod(get_padded_shape(shape)) * get_itemsize(dtype)
    pointer = allocate_stack(builder.function, builder.lane_count * byte_count + 2 * MAX_ALIGNMENT)
    offset = builder.get_lane_indices(byte_count or MAX_ALIGNMENT)
    return create_padded_view(builder, shape, dtype, pointer, offset)


def _get_constant(index: Index) -> int | None:
    if isinstance(index, Tile):
        return _get_constant(index.start) if index.width == 1 else None
    return index if isinstance(index, int) else index.constant
