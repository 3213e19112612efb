"""Lanes, masks and loops. Each SIMD lane holds one job; a GPU thread is a single lane.

Code is emitted in one of two modes. *Across lanes*, a vector has one element for each lane. *Within
a lane*, inside `iterate_lanes`, a vector holds consecutive elements of that lane's array.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsigma.backends.llvm.ir import Function
from jaxsigma.backends.llvm.memory import Pointer, Slot, allocate_stack, get_itemsize
from jaxsigma.backends.llvm.values import (
    BOOL,
    INT32,
    MAX_ALIGNMENT,
    UINT32,
    Value,
    create_constant,
    create_index_vector,
)

#: Elements in a vector within a lane. It fixes the order of sums, so it is the same on all targets.
TILE_WIDTH = 16
#: A loop is unrolled if that gives at most this many operations.
MAX_UNROLLED_COST = 64
#: The same for a loop over the lanes, for each lane.
MAX_UNROLLED_LANE_COST = 8


class Tile(NamedTuple):
    """The indices `start` + range(`length`), as the first elements of a vector of this `width`."""

    start: Value | int
    length: int
    width: int


type Index = int | Value | Tile


def round_up_to_power_of_two(number: int) -> int:
    return 1 << max(number - 1, 0).bit_length()


class Builder:
    """The state of code generation for one kernel."""

    def __init__(self, lane_count: int) -> None:
        self.function, self.lane_count = Function(), lane_count
        #: The lanes whose results are needed. It is never empty.
        self.mask = self.create_constant(True, BOOL)
        #: Whether the other lanes' memory must be preserved.
        self.is_masked = False
        #: The current lane, or None across lanes.
        self.lane: Value | None = None
        self._lane_loop_depth = 0

    def create_constant(self, number: object, dtype: np.dtype = INT32) -> Value:
        return create_constant(self.function, number, dtype)

    def get_lane_indices(self, scale: int = 1) -> Value:
        return create_index_vector(self.function, range(0, scale * self.lane_count, scale))

    def convert_index(self, index: Index) -> Value:
        if isinstance(index, Tile):
            steps = [min(step, index.length - 1) for step in range(index.width)]
            return create_index_vector(self.function, steps) + index.start
        return self.create_constant(index) if isinstance(index, int) else index

    def add_indices(self, index: Index, shift: Value | int) -> Index:
        if not isinstance(index, Tile):
            return index + shift
        if isinstance(shift, Value) and shift.width > 1:
            return self.convert_index(index) + shift
        return index._replace(start=index.start + shift)

    def pack_flags(self, flags: Value) -> Value:
        """Return a scalar with one bit for each lane."""
        if flags.width == 1:
            return flags.cast("bitcast", INT32) & (1 << self.lane_count) - 1
        predicate, bits = flags.get_predicate(), f"i{flags.width}"
        packed = predicate.derive(f"bitcast <{flags.width} x i1> {predicate.name} to {bits}")
        return packed.derive(f"zext {bits} {packed.name} to i32", dtype=INT32, width=1)

    def test_any(self, flags: Value) -> Value:
        return flags if flags.width == 1 else self.pack_flags(flags) > 0

    @contextlib.contextmanager
    def branch_if(self, condition: Value) -> Iterator[None]:
        """Run the enclosed code if a scalar `condition` holds."""
        if condition.constant:
            yield
        else:
            with self.function.branch_if(condition.get_predicate().name):
                yield

    @contextlib.contextmanager
    def use_mask(self, flags: Value, is_masked: bool = True) -> Iterator[None]:
        """Restrict the enclosed code to lanes with `flags`, of which there is known to be one."""
        outer = self.mask, self.is_masked
        if flags.width > 1:
            self.mask, self.is_masked = self.mask & flags, is_masked
        yield
        self.mask, self.is_masked = outer

    @contextlib.contextmanager
    def restrict_lanes(self, flags: Value) -> Iterator[None]:
        """Run the enclosed code for the lanes with `flags`, and skip it if there are none."""
        is_needed = flags if flags.width == 1 else self.test_any(self.mask & flags)
        with self.branch_if(is_needed), self.use_mask(flags):
            yield

    @contextlib.contextmanager
    def loop(self) -> Iterator[Callable[[Value], None]]:
        """Repeat the enclosed code. Yield a function that exits unless its argument holds."""
        with self.function.loop() as continue_if:
            yield lambda condition: continue_if(condition.get_predicate().name)

    def iterate_range(self, stop: int, step: int = 1, cost: float = np.inf) -> Iterator[Any]:
        """Emit the caller's loop body for range(0, stop, step). `cost` is that of one pass."""
        indices = range(0, stop, step)
        if len(indices) <= 1 or len(indices) * cost <= MAX_UNROLLED_COST:
            yield from indices
            return
        counter = Slot.create(self.create_constant(0))
        with self.loop() as continue_if:
            index = counter.load()
            following = index.apply("add nuw nsw", step)
            index.low, index.high = 0, indices[-1]
            index.alignment = np.gcd(step, MAX_ALIGNMENT).item()
            yield index
            counter.store(following)
            continue_if(following < stop)

    def iterate_tiles(self, length: int, cost: float) -> Iterator[Tile]:
        """Cover range(length) with vectors."""
        remainder = length % TILE_WIDTH
        for start in self.iterate_range(length - remainder, TILE_WIDTH, cost):
            yield Tile(start, TILE_WIDTH, TILE_WIDTH)
        if remainder:
            yield Tile(length - remainder, remainder, round_up_to_power_of_two(remainder))

    def iterate_indices(
        self, shape: Sequence[int], cost: float, vector_axis: int | None = None
    ) -> Iterator[tuple[Index, ...]]:
        """Cover an array in row-major order, with tiles along `vector_axis`."""
        if not shape:
            yield ()
            return
        inner_axis = vector_axis - 1 if vector_axis else None
        inner_cost = cost * count_iterations(shape[1:], inner_axis)
        iterate = self.iterate_tiles if vector_axis == 0 else self.iterate_range
        for index in iterate(shape[0], cost=inner_cost):
            for rest in self.iterate_indices(shape[1:], cost, inner_axis):
                yield index, *rest

    def iterate_lanes(self, cost: float) -> Iterator[None]:
        """Emit the caller's loop body for each lane of the mask."""
        self._lane_loop_depth = self.function.depth
        if self.lane_count == 1 or (cost <= MAX_UNROLLED_LANE_COST and not self.is_masked):
            for lane in range(self.lane_count):
                self.lane, self.function.read_cache = self.create_constant(lane), {}
                yield
        else:
            remaining = Slot.create(self.pack_flags(self.mask))
            with self.loop() as continue_if:
                bits = remaining.load()
                self.lane = bits.call("cttz", flag="i1 true", bounds=(0, self.lane_count - 1))
                yield
                remaining.store(bits := bits & (bits - 1))
                continue_if(bits.cast("bitcast", UINT32) > 0)
        self.lane, self.function.read_cache = None, {}

    def define_across_lanes[T](self, key: Hashable, define: Callable[[], T]) -> T:
        """Call `define` once, to emit code before the current loop over the lanes."""
        lane, self.lane = self.lane, None
        result = self.function.define_once(key, self._lane_loop_depth, define)
        self.lane = lane
        return result

    def localize(self, value: Value) -> Value:
        """Return the current lane's element of a value that was computed across lanes."""
        if (lane := self.lane) is None or value.width == 1:
            return value
        if isinstance(value.elements, range):
            return lane * value.elements.step + value.elements.start
        spill = self.define_across_lanes(("spill", value.name), lambda: self._spill(value))
        # No store changes a spill, so one load serves all of this lane's code.
        key, depth = (spill.name, lane.name, value.dtype), max(lane.depth, self._lane_loop_depth)
        return self.function.define_once(key, depth, lambda: self._load_element(spill, value, lane))

    def split_vector(self, value: Value) -> list[Value]:
        """Return the elements of a vector as scalars."""
        function = self.function
        if value.elements is not None:
            return [*map(self.create_constant, value.elements)]
        spill = function.define_once(
            ("spill", value.name), function.depth, lambda: self._spill(value)
        )
        return [self._load_element(spill, value, index) for index in range(value.width)]

    def _spill(self, value: Value) -> Pointer:
        """Loads extract elements without competing for the SIMD units, unlike shuffles."""
        pointer = allocate_stack(self.function, value.width * get_itemsize(value.dtype))
        pointer.store(value, "volatile")
        return pointer

    def _load_element(self, spill: Pointer, vector: Value, index: Value | int) -> Value:
        element = spill.advance(index, get_itemsize(vector.dtype)).load(vector.dtype)
        element.low, element.high, element.alignment = vector.low, vector.high, vector.alignment
        return element


def count_iterations(shape: Sequence[int], vector_axis: int | None) -> int:
    """Count the indices that `iterate_indices` covers."""
    counts = (-(-n // TILE_WIDTH) if axis == vector_axis else n for axis, n in enumerate(shape))
    return int(np.prod([*counts], dtype=np.int64))
