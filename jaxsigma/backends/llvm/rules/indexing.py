"""Gathers and scatters. A window that is out of bounds is clamped, filled or dropped."""

import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.lax import GatherScatterMode

from jaxsigma.backends.llvm.builder import Builder, Index, count_iterations
from jaxsigma.backends.llvm.conversions import clamp_index, convert
from jaxsigma.backends.llvm.graph import Operation
from jaxsigma.backends.llvm.memory import Slot
from jaxsigma.backends.llvm.planner import Scope, copy_tensor, register_rule
from jaxsigma.backends.llvm.rules.shapes import get_array, unstack
from jaxsigma.backends.llvm.tensors import (
    Expression,
    Registers,
    Shape,
    Tensor,
    View,
    find_vector_axis,
)
from jaxsigma.backends.llvm.transforms import (
    Combine,
    change_unit_axes,
    collect_reads,
    has_hazard,
    map_elements,
    slice_tensor,
    store_tensor,
)
from jaxsigma.backends.llvm.values import (
    BOOL,
    INT32,
    Value,
    fma,
    get_range,
    maximum,
    minimum,
    select,
)

#: A scatter stays in registers up to this many pairs of a window and an element.
MAX_REGISTER_SCATTER_COST = 400
COMBINERS: dict[str, Combine | None] = {
    "scatter": None,
    "scatter-add": operator.add,
    "scatter-sub": operator.sub,
    "scatter-mul": operator.mul,
    "scatter-min": minimum,
    "scatter-max": maximum,
}


class Windows:
    """Equally shaped windows of an operand: one at each *position* of the index array.

    The *data* is a gather's result or a scatter's updates. Its `data_axes` run along the operand's
    `operand_axes`, and its other axes are the position.
    """

    def __init__(
        self,
        operand: Tensor,
        data_shape: Shape,
        data_axes: Sequence[int],
        operand_axes: Sequence[int],
        starts: dict[int, Tensor],
        batch_axes: dict[int, int],
        is_checked: bool,
    ) -> None:
        self.builder: Builder = operand.builder
        self._data_axes = dict(zip(operand_axes, data_axes, strict=True))
        self._position_axes = [axis for axis in range(len(data_shape)) if axis not in data_axes]
        self._batch_axes = batch_axes
        self.positions = tuple(data_shape[axis] for axis in self._position_axes)
        axes = range(len(operand.shape))
        self.shape = tuple(data_shape[self._data_axes[a]] if a in operand_axes else 1 for a in axes)
        self._limits = {axis: operand.shape[axis] - self.shape[axis] for axis in starts}
        self._starts = {
            axis: map_elements(self._create_clamp(axis), INT32, start).evaluate_if_small()
            for axis, start in starts.items()
        }
        self._validity = None
        if is_checked and starts:
            self._validity = map_elements(
                self._check_bounds, BOOL, *starts.values()
            ).evaluate_if_small()
        self.tensors = [*self._starts.values(), *filter(None, [self._validity])]

    @classmethod
    def from_starts(cls, operand: Tensor, shape: Shape, starts: Sequence[Tensor]) -> Windows:
        axes = range(len(shape))
        return cls(operand, shape, axes, axes, dict(enumerate(starts)), {}, is_checked=False)

    @classmethod
    def from_dimension_numbers(
        cls, operand: Tensor, indices: Tensor, data_shape: Shape, numbers: Any, is_checked: bool
    ) -> Windows:
        data_axes, collapsed, indexed, batched, batch_positions = numbers
        operand_axes = [a for a in range(len(operand.shape)) if a not in (*collapsed, *batched)]
        starts = dict(zip(indexed, unstack(indices, len(indices.shape) - 1), strict=True))
        batch_axes = dict(zip(batched, batch_positions, strict=True))
        return cls(operand, data_shape, data_axes, operand_axes, starts, batch_axes, is_checked)

    @property
    def is_single(self) -> bool:
        return math.prod(self.positions) == 1

    def get_validity(self, position: Sequence[Index]) -> Value:
        if self._validity is None:
            return self.builder.create_constant(True, BOOL)
        return self._validity.get(position)

    def locate(self, position: Sequence[Index], window_index: Sequence[Index]) -> list[Index]:
        """Return the operand's index of an element of the window at `position`."""
        index = list(window_index)
        for axis, batch_axis in self._batch_axes.items():
            index[axis] = position[batch_axis]
        for axis, starts in self._starts.items():
            # A tile's padding has not been clamped. For other values this emits nothing.
            start = clamp_index(starts.get(position), self._limits[axis])
            index[axis] = self.builder.add_indices(index[axis], start)
        return index

    def slice_first[T: Tensor](self, operand: T) -> T:
        starts: Any = self.locate([0] * len(self.positions), [0] * len(self.shape))
        return slice_tensor(operand, starts, self.shape)

    def split_index(self, data_index: Sequence[Index]) -> tuple[list[Index], list[Index]]:
        """Return the position and the index within the window."""
        axes = self._data_axes
        window_index = [data_index[axes[a]] if a in axes else 0 for a in range(len(self.shape))]
        return [data_index[axis] for axis in self._position_axes], window_index

    def join_index(self, position: Sequence[Index], window_index: Sequence[Index]) -> list[Index]:
        index = dict(zip(self._position_axes, position, strict=True))
        index |= {
            axis: window_index[operand_axis] for operand_axis, axis in self._data_axes.items()
        }
        return [index[axis] for axis in range(len(index))]

    def _create_clamp(self, axis: int) -> Any:
        return functools.partial(clamp_index, limit=self._limits[axis])

    def _check_bounds(self, *starts: Value) -> Value:
        pairs = zip(starts, self._limits.values(), strict=True)
        checks = ((x >= 0) & (x <= min(limit, get_range(x.dtype)[1])) for x, limit in pairs)
        return functools.reduce(operator.and_, checks)


@register_rule("dynamic_slice")
def lower_dynamic_slice(
    scope: Scope, operation: Operation, operand: Tensor, *starts: Tensor
) -> Tensor:
    return Windows.from_starts(operand, operation.outputs[0].shape, starts).slice_first(operand)


@register_rule("gather")
def lower_gather(scope: Scope, operation: Operation, operand: Tensor, indices: Tensor) -> Tensor:
    shape, parameters = operation.outputs[0].shape, operation.parameters
    numbers = parameters["dimension_numbers"]
    is_filled = parameters["mode"] == GatherScatterMode.FILL_OR_DROP
    if is_filled and indices.dtype == np.int64:  # JAX truncates these before it checks them
        indices = map_elements(lambda index: convert(index, INT32), INT32, indices)
    windows = Windows.from_dimension_numbers(operand, indices, shape, numbers, is_filled)
    if windows.is_single and not is_filled:
        return change_unit_axes(windows.slice_first(operand), shape)

    def compute(index: Sequence[Index]) -> Value:
        position, window_index = windows.split_index(index)
        value = operand.get(windows.locate(position, window_index))
        if is_filled:
            return select(windows.get_validity(position), value, parameters["fill_value"])
        return value

    sources = [operand, *windows.tensors]
    reads, cost = collect_reads(sources, False), sum(source.cost for source in sources) + 1
    return Expression(scope.builder, shape, operand.dtype, compute, reads, cost)


@register_rule("dynamic_update_slice")
def lower_dynamic_update(
    scope: Scope, operation: Operation, operand: Tensor, update: Tensor, *starts: Tensor
) -> Tensor:
    return scatter(scope, operand, Windows.from_starts(operand, update.shape, starts), update, None)


@register_rule(*COMBINERS)
def lower_scatter(
    scope: Scope, operation: Operation, operand: Tensor, indices: Tensor, updates: Tensor
) -> Tensor:
    numbers = operation.parameters["dimension_numbers"]
    # XLA also drops an update that was promised to be in bounds, as in a gather's gradient.
    is_dropped = operation.parameters["mode"] != GatherScatterMode.CLIP
    windows = Windows.from_dimension_numbers(operand, indices, updates.shape, numbers, is_dropped)
    return scatter(scope, operand, windows, updates, COMBINERS[operation.name])


def scatter(
    scope: Scope, operand: Tensor, windows: Windows, updates: Tensor, combine: Combine | None
) -> Tensor:
    """Apply the updates in the order of their positions."""
    if updates.size == 0:
        return operand
    cost = operand.size * math.prod(windows.positions)
    if isinstance(operand, Registers) and cost <= MAX_REGISTER_SCATTER_COST:
        return _scatter_into_registers(operand, windows, updates, combine)
    keep = [updates, *windows.tensors]
    if isinstance(operand, View) and updates.reads_buffer(operand.buffer):
        if not windows.is_single or has_hazard(updates, windows.slice_first(operand)):
            updates = copy_tensor(scope.workspace, updates)
        if operand.is_whole:
            keep = windows.tensors
    result = scope.acquire(operand, keep)
    if not windows.is_single:
        _scatter_into_memory(result, windows, updates, combine)
        return result
    window = windows.slice_first(result)
    with scope.builder.restrict_lanes(windows.get_validity([0] * len(windows.positions))):
        if combine is operator.add and isinstance(updates, Expression) and updates.factors:
            factors = [change_unit_axes(factor, windows.shape) for factor in updates.factors]
            store_tensor(window, map_elements(fma, window.dtype, *factors, window))
        else:
            store_tensor(window, change_unit_axes(updates, windows.shape), combine)
    return result


def _scatter_into_registers(
    operand: Registers, windows: Windows, updates: Tensor, combine: Combine | None
) -> Tensor:
    builder, elements = operand.builder, get_array(operand)
    for position in np.ndindex(windows.positions):
        starts = [*map(builder.convert_index, windows.locate(position, [0] * len(operand.shape)))]
        is_valid, slots = windows.get_validity(position), []
        if is_valid.constant == 0:
            continue
        if is_valid.constant is None:  # a write that is usually dropped is worth a branch
            slots = [Slot.create(element, builder.lane_count) for element in elements.flat]
        with builder.restrict_lanes(is_valid):
            for corner in itertools.product(*(range(s.low, s.high + 1) for s in starts)):
                is_hit = functools.reduce(
                    operator.and_, map(Value.equals, starts, corner, strict=True), is_valid
                )
                for window_index in np.ndindex(windows.shape):
                    index = tuple(map(operator.add, corner, window_index, strict=True))
                    value = updates.get(windows.join_index(position, window_index))
                    value = combine(elements[index], value) if combine else value
                    elements[index] = select(is_hit, value, elements[index])
            for slot, element in zip(slots, elements.flat, strict=False):
                slot.store(element)
        for flat_index, slot in enumerate(slots):
            elements.flat[flat_index] = slot.load()
    return Registers(builder, operand.shape, operand.dtype, [*elements.flat])


def _scatter_into_memory(
    result: View, windows: Windows, updates: Tensor, combine: Combine | None
) -> None:
    builder, axis = result.builder, find_vector_axis(result.shape)
    if axis is not None and windows.shape[axis] < result.shape[axis]:
        result = dataclasses.replace(result, owns_padding=False)
    cost = updates.cost + 3
    window_cost = cost * count_iterations(windows.shape, axis)
    for _ in builder.iterate_lanes(window_cost * math.prod(windows.positions)):
        for position in builder.iterate_indices(windows.positions, window_cost):
            with builder.branch_if(windows.get_validity(position)):
                for window_index in builder.iterate_indices(windows.shape, cost, axis):
                    index = windows.locate(position, window_index)
                    value = updates.get(windows.join_index(position, window_index))
                    result.set(index, combine(result.get(index), value) if combine else value)
