"""Reductions and matrix products. The order of operations depends on shapes, not on the target."""

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsigma.backends.llvm.builder import (
    TILE_WIDTH,
    Builder,
    Index,
    Tile,
    count_iterations,
    round_up_to_power_of_two,
)
from jaxsigma.backends.llvm.conversions import convert
from jaxsigma.backends.llvm.graph import Operation, Variable
from jaxsigma.backends.llvm.memory import Slot
from jaxsigma.backends.llvm.planner import Scope, copy_tensor, register_rule
from jaxsigma.backends.llvm.tensors import (
    MAX_REGISTER_SIZE,
    Registers,
    Shape,
    Tensor,
    View,
    allocate_on_stack,
    find_vector_axis,
)
from jaxsigma.backends.llvm.transforms import (
    Combine,
    broadcast_to,
    change_unit_axes,
    map_elements,
    remap,
    transpose,
)
from jaxsigma.backends.llvm.values import (
    Value,
    create_index_vector,
    fma,
    get_range,
    maximum,
    minimum,
    select,
)

#: A reduction of arrays in registers is unrolled up to this cost.
MAX_REGISTER_REDUCTION_COST = 1200
#: This many results are accumulated at once, so that they share their loads.
GROUP_SIZE = 4
COMBINERS: dict[str, Combine] = {
    "reduce_sum": operator.add,
    "reduce_prod": operator.mul,
    "reduce_max": maximum,
    "reduce_min": minimum,
    "reduce_and": operator.and_,
    "reduce_or": operator.or_,
    "reduce_xor": operator.xor,
}


class Reduction(NamedTuple):
    """A reduction over `axes` of one tensor, or a sum of the product of two of the same shape."""

    name: str
    factors: Sequence[Tensor]
    axes: Sequence[int]

    @property
    def builder(self) -> Builder:
        return self.factors[0].builder

    @property
    def kept_shape(self) -> Shape:
        return tuple(1 if a in self.axes else n for a, n in enumerate(self.factors[0].shape))

    @property
    def reduced_shape(self) -> Shape:
        return tuple(n if a in self.axes else 1 for a, n in enumerate(self.factors[0].shape))

    @property
    def cost(self) -> int:
        return 1 + sum(factor.cost for factor in self.factors)

    def create_identity(self) -> Value:
        dtype = self.factors[0].dtype
        low, high = get_range(dtype)
        zero = -0.0 if self.factors[0].size else 0.0  # LLVM can drop the addition of −0.0
        numbers = {"reduce_prod": 1, "reduce_max": low, "reduce_min": high}
        identity = self.builder.create_constant(numbers.get(self.name, zero), dtype)
        return ~identity if self.name == "reduce_and" else identity

    def accumulate(
        self, total: Value | None, kept: Sequence[Index], reduced: Sequence[Index]
    ) -> Value:
        """Combine `total` with the term at the given indices of the kept and reduced axes."""
        index = [reduced[a] if a in self.axes else kept[a] for a in range(len(kept))]
        term, *others = (factor.get(index) for factor in self.factors)
        if others and term.is_float and total is not None:
            return fma(term, others[0], total)
        term = term * others[0] if others else term
        return term if total is None else COMBINERS[self.name](total, term)


def reduce(scope: Scope, reduction: Reduction, output: Variable, vector_axis: int | None) -> Tensor:
    builder, factors = scope.builder, reduction.factors
    is_in_registers = not any(factor.reads for factor in factors)
    if factors[0].size == 0:
        identity = Registers(builder, (), output.dtype, [reduction.create_identity()])
        return broadcast_to(identity, output.shape)
    is_short = factors[0].size * reduction.cost <= MAX_REGISTER_REDUCTION_COST
    if is_in_registers and is_short and output.size <= MAX_REGISTER_SIZE:
        return Registers(builder, output.shape, output.dtype, [*_reduce_registers(reduction)])
    if output.size > MAX_REGISTER_SIZE:
        result = scope.workspace.allocate(output.shape, output.dtype)
    else:
        result = allocate_on_stack(builder, output.shape, output.dtype)
    _reduce_in_lanes(reduction, change_unit_axes(result, reduction.kept_shape), vector_axis)
    return result if output.size > MAX_REGISTER_SIZE else result.load_registers()


def _reduce_registers(reduction: Reduction) -> Iterator[Value]:
    for kept in np.ndindex(reduction.kept_shape):
        total: Any = None
        for reduced in np.ndindex(reduction.reduced_shape):
            total = reduction.accumulate(total, kept, reduced)
        yield total


def _reduce_in_lanes(reduction: Reduction, result: View, vector_axis: int | None) -> None:
    builder, shape = reduction.builder, reduction.reduced_shape
    reduced_axis = vector_axis if vector_axis in reduction.axes else None
    kept_axis = None if vector_axis in reduction.axes else vector_axis
    cost = reduction.cost * count_iterations(shape, reduced_axis)
    for _ in builder.iterate_lanes(cost=np.inf):
        for group in _iterate_groups(builder, result.shape, cost, kept_axis):
            if reduced_axis is not None:
                width = min(round_up_to_power_of_two(shape[reduced_axis]), TILE_WIDTH)
            else:
                width = 1 if kept_axis is None else getattr(group[0][kept_axis], "width", 1)
            totals = [Slot.create(reduction.create_identity(), width) for _ in group]
            term_cost = reduction.cost * math.sqrt(len(group))
            for reduced in builder.iterate_indices(shape, term_cost, reduced_axis):
                for total, kept in zip(totals, group, strict=True):
                    total.store(_accumulate_tile(reduction, total.load(), kept, reduced))
            values = [total.load() for total in totals]
            if reduced_axis is not None:
                values = _reduce_horizontally(COMBINERS[reduction.name], values)
            for value, kept in zip(values, group, strict=True):
                result.set(kept, value)


def _reduce_horizontally(combine: Combine, vectors: list[Value]) -> list[Value]:
    """Reduce each vector to a scalar by halves. As they shrink, pairs share one register."""
    count, length = len(vectors), vectors[0].width
    while length > 1:
        step = 2 if len(vectors) % 2 == 0 and length < TILE_WIDTH else 1
        halves = np.arange(step * vectors[0].width).reshape(-1, 2, length // 2)
        low, high = (halves[:, half].ravel().tolist() for half in (0, 1))
        pairs = zip(vectors[::step], vectors[step - 1 :: step], strict=True)
        vectors = [combine(a.shuffle(b, low), a.shuffle(b, high)) for a, b in pairs]
        length //= 2
    return [vector.shuffle(vector, [i]) for vector in vectors for i in range(count // len(vectors))]


def _accumulate_tile(
    reduction: Reduction, total: Value, kept: Sequence[Index], reduced: Sequence[Index]
) -> Value:
    """Accumulate a term. If it is a row's last tile, leave out the elements past the end."""
    tile = next((index for index in reduced if isinstance(index, Tile)), None)
    if tile is None or tile.length == total.width:
        return reduction.accumulate(total, kept, reduced)
    widened = [tile._replace(width=total.width) if index is tile else index for index in reduced]
    is_inside = create_index_vector(total.function, range(total.width)) < tile.length
    return select(is_inside, reduction.accumulate(total, kept, widened), total)


def _iterate_groups(
    builder: Builder, shape: Shape, cost: int, vector_axis: int | None
) -> Iterator[list[tuple[Index, ...]]]:
    """Cover `shape` with groups of indices that are neighbors along one axis."""
    axis = find_vector_axis([1 if a == vector_axis else n for a, n in enumerate(shape)])
    if axis is None:
        yield from ([index] for index in builder.iterate_indices(shape, cost, vector_axis))
        return
    full_count, rest = divmod(shape[axis], GROUP_SIZE)
    for count, size, first in (full_count, GROUP_SIZE, 0), (1, rest, shape[axis] - rest):
        if count and size:
            counts = (*shape[:axis], count, *shape[axis + 1 :])
            for index in builder.iterate_indices(counts, cost * size, vector_axis):
                start = index[axis] * size + first  # type: ignore[operator]
                yield [(*index[:axis], start + k, *index[axis + 1 :]) for k in range(size)]


@register_rule(*COMBINERS)
def lower_reduction(scope: Scope, operation: Operation, operand: Tensor) -> Tensor:
    reduction = Reduction(operation.name, [operand], operation.parameters["axes"])
    return reduce(scope, reduction, operation.outputs[0], find_vector_axis(operand.shape))


@register_rule("sum_products")
def lower_sum_products(scope: Scope, operation: Operation, left: Tensor, right: Tensor) -> Tensor:
    shape = np.broadcast_shapes(left.shape, right.shape)
    factors = [broadcast_to(left, shape), broadcast_to(right, shape)]
    reduction = Reduction("reduce_sum", factors, operation.parameters["axes"])
    return reduce(scope, reduction, operation.outputs[0], find_vector_axis(shape))


@register_rule("dot_general")
def lower_dot(scope: Scope, operation: Operation, *_: Tensor) -> Tensor:
    """A sum of products, over an array with the result's axes and then the contracted ones."""
    (output,), (contracted, batch) = operation.outputs, operation.parameters["dimension_numbers"]
    operands, rank = [scope.evaluate(each) for each in operation.inputs], len(output.shape)
    shape = (*output.shape, *(operands[0].shape[axis] for axis in contracted[0]))
    free_axes, mappings = iter(range(len(batch[0]), rank)), []
    for operand, own_batch, own_contracted in zip(operands, batch, contracted, strict=True):
        paired = {axis: k for k, axis in enumerate(own_batch)}
        paired |= {axis: rank + k for k, axis in enumerate(own_contracted)}
        axes = range(len(operand.shape))
        mappings.append([paired[axis] if axis in paired else next(free_axes) for axis in axes])

    # Along a contracted axis each result needs a horizontal sum, which pays only for few of them.
    larger = max((0, 1), key=lambda side: operands[side].size)
    row_axis = find_vector_axis(operands[larger].shape)
    is_thin = operands[1 - larger].size < 8 * math.prod(shape[rank:])
    is_row_contracted = row_axis is not None and mappings[larger][row_axis] >= rank
    is_horizontal = output.size == 1 or (is_thin and is_row_contracted)
    vector_axis = find_vector_axis(shape if is_horizontal else output.shape)

    def arrange(operand: Tensor, axes: list[int]) -> Tensor:
        """Broadcast an operand, after a copy if it would be computed or transposed many times."""
        if operand.dtype != output.dtype:
            operand = map_elements(lambda x: convert(x, output.dtype), output.dtype, operand)
        if vector_axis in axes and operand.reads and operand.size < math.prod(shape) // GROUP_SIZE:
            moved = axes.index(vector_axis)
            if not (isinstance(operand, View) and operand.strides[moved] == 1):
                order = sorted(range(len(axes)), key=lambda axis: axis == moved)
                operand = copy_tensor(scope.workspace, transpose(operand, order))
                axes = [axes[axis] for axis in order]
        if operand.reads and not isinstance(operand, View):
            is_reread = operand.size * TILE_WIDTH < math.prod(shape)
            operand = copy_tensor(scope.workspace, operand) if is_reread else operand
        return remap(operand, shape, axes)

    factors = [*map(arrange, operands, mappings, strict=True)]
    reduction = Reduction("reduce_sum", factors, range(rank, len(shape)))
    return reduce(scope, reduction, output, vector_axis)
