"""Tensors in terms of other tensors, and the loop that stores one."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np

from jaxsigma.backends.llvm.builder import Index, count_iterations
from jaxsigma.backends.llvm.memory import get_itemsize
from jaxsigma.backends.llvm.tensors import (
    Access,
    Expression,
    Registers,
    Shape,
    Tensor,
    Undefined,
    View,
    find_vector_axis,
    get_padded_shape,
)
from jaxsigma.backends.llvm.values import Value

type Combine = Callable[[Value, Value], Value]


def collect_reads(tensors: Sequence[Tensor], keeps_mapping: bool) -> tuple[Access, ...]:
    accesses = (access for tensor in tensors for access in tensor.reads)
    return tuple(dict.fromkeys(a if keeps_mapping else Access(a.buffer, None) for a in accesses))


def map_elements(
    function: Callable[..., Value], dtype: np.dtype, *operands: Tensor, cost: int = 1
) -> Tensor:
    """Apply `function` to each element of the broadcast `operands`."""
    builder = operands[0].builder
    shape = np.broadcast_shapes(*(operand.shape for operand in operands))
    if math.prod(shape) == 1:
        values = (operand.load_registers().values[0] for operand in operands)
        return Registers(builder, shape, dtype, [function(*values)])
    operands = tuple(broadcast_to(operand, shape) for operand in operands)
    return Expression(
        builder,
        shape,
        dtype,
        lambda index: function(*(operand.get(index) for operand in operands)),
        collect_reads(operands, keeps_mapping=True),
        cost=max(operand.cost for operand in operands) + len(operands) // 2 + cost,
        is_flat=all(operand.is_flat for operand in operands),
    )


def remap(
    source: Tensor,
    shape: Shape,
    axes: Sequence[int | None],
    starts: Sequence[Value | int] | None = None,
    steps: Sequence[int] | None = None,
) -> Tensor:
    """Slice, transpose or broadcast `source` without moving data.

    Its index along axis k is `starts[k]` + `steps[k]` × the result's index along `axes[k]`.
    """
    builder, rank = source.builder, len(source.shape)
    starts = [_fold_constant(start) for start in starts or [0] * rank]
    steps = steps or [1] * rank
    axes = [
        a if a is not None and shape[a] > 1 < source.shape[k] else None for k, a in enumerate(axes)
    ]
    moved = [axis for axis in axes if axis is not None]
    is_identity = math.prod(shape) == source.size == math.prod(shape[axis] for axis in moved)
    is_identity &= moved == sorted(moved) and min(steps, default=1) > 0
    if is_identity and isinstance(source, Registers):
        copy = source.copy and change_unit_axes(source.copy, shape)
        return Registers(builder, shape, source.dtype, source.values, copy)
    if isinstance(source, View) and min(steps, default=1) > 0:
        return _remap_view(source, shape, axes, starts, steps)

    def compute(index: Sequence[Index]) -> Value:
        mapped = []
        for axis, start, step in zip(axes, starts, steps, strict=True):
            i = 0 if axis is None else index[axis]
            if step != 1:
                i = i * step if isinstance(i, int) else builder.convert_index(i) * step
            shift = builder.localize(start) if isinstance(start, Value) else start
            mapped.append(builder.add_indices(i, shift))
        return source.get(mapped)

    reads, is_flat = collect_reads([source], is_identity), not moved or is_identity & source.is_flat
    return Expression(builder, shape, source.dtype, compute, reads, source.cost, is_flat)


def _fold_constant(start: Value | int) -> Value | int:
    return start if isinstance(start, int) or start.constant is None else start.constant


def _remap_view(
    view: View,
    shape: Shape,
    axes: Sequence[int | None],
    starts: Sequence[Value | int],
    steps: Sequence[int],
) -> View:
    strides, offset, displacement = [0] * len(shape), view.offset, view.displacement
    for axis, start, step, stride in zip(axes, starts, steps, view.strides, strict=True):
        if axis is not None:
            strides[axis] = stride * step
        if isinstance(start, Value):
            offset += start * (stride * get_itemsize(view.dtype))
        else:
            displacement += start * stride * get_itemsize(view.dtype)
    old, new = find_vector_axis(view.shape), find_vector_axis(shape)
    keeps_rows = old is not None and new is not None and axes[old] == new
    return dataclasses.replace(
        view,
        shape=shape,
        offset=offset,
        displacement=displacement,
        strides=tuple(strides),
        owns_padding=view.owns_padding and keeps_rows and shape[new or 0] == view.shape[old or 0],
    )


def slice_tensor[T: Tensor](source: T, starts: Sequence[Value | int], shape: Shape) -> T:
    return remap(source, shape, range(len(shape)), starts)  # type: ignore[return-value]


def broadcast_to(source: Tensor, shape: Shape) -> Tensor:
    if source.shape == shape:
        return source
    return remap(source, shape, range(len(shape) - len(source.shape), len(shape)))


def transpose(source: Tensor, permutation: Sequence[int]) -> Tensor:
    shape = tuple(source.shape[axis] for axis in permutation)
    return remap(source, shape, np.argsort(permutation).tolist())


def change_unit_axes[T: Tensor](source: T, shape: Shape) -> T:
    """Reshape, where only axes of length 1 are added or removed."""
    targets = iter(axis for axis, length in enumerate(shape) if length != 1)
    axes = [None if length == 1 else next(targets) for length in source.shape]
    return remap(source, shape, axes)  # type: ignore[return-value]


def has_hazard(source: Tensor, destination: View) -> bool:
    """Whether storing could overwrite an element that `source` has yet to read."""
    (own,) = destination.reads
    return any(access.buffer is own.buffer and access != own for access in source.reads)


def store_tensor(destination: View, source: Tensor, combine: Combine | None = None) -> None:
    """Assign `source`, or `combine(destination, source)`, in the lanes of the mask."""
    builder, shape = destination.builder, destination.shape
    if destination.size == 0 or (isinstance(source, Undefined) and combine is None):
        return
    axis = find_vector_axis(shape)
    if axis is not None and destination.strides[axis] != 1:
        axis = None
    elif axis is not None and destination.owns_padding and destination.is_flat and source.is_flat:
        length = math.prod(get_padded_shape(shape))
        shape = tuple(length if k == axis else 1 for k in range(len(shape)))
        destination = dataclasses.replace(destination, owns_padding=False)
    cost = source.cost + 1 + (combine is not None)
    for _ in builder.iterate_lanes(cost * count_iterations(shape, axis)):
        for index in builder.iterate_indices(shape, cost, axis):
            value = source.get(index)
            destination.set(index, combine(destination.get(index), value) if combine else value)
