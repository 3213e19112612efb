"""Primitives that create or rearrange arrays, with no dynamic index."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsigma.backends.llvm.builder import Index
from jaxsigma.backends.llvm.conversions import convert
from jaxsigma.backends.llvm.graph import Operation, Variable
from jaxsigma.backends.llvm.planner import Scope, register_rule
from jaxsigma.backends.llvm.tensors import (
    MAX_REGISTER_SIZE,
    Expression,
    Registers,
    Shape,
    Tensor,
    Undefined,
    View,
    get_dense_strides,
)
from jaxsigma.backends.llvm.transforms import (
    broadcast_to,
    change_unit_axes,
    map_elements,
    remap,
    slice_tensor,
    store_tensor,
    transpose,
)
from jaxsigma.backends.llvm.values import UINT32, UINT64, Value


def reshape(scope: Scope, tensor: Tensor, shape: Shape) -> Tensor:
    if [n for n in tensor.shape if n != 1] == [n for n in shape if n != 1]:
        return change_unit_axes(tensor, shape)
    if isinstance(tensor := tensor.evaluate_if_small(), Registers):
        return Registers(scope.builder, shape, tensor.dtype, tensor.values)
    if isinstance(tensor, View) and tensor.is_dense:
        return _reinterpret(tensor, shape)
    flat = scope.workspace.allocate((tensor.size,), tensor.dtype)
    store_tensor(_reinterpret(flat, tensor.shape), tensor)
    return _reinterpret(flat, shape)


def _reinterpret(view: View, shape: Shape) -> View:
    strides = get_dense_strides(shape)
    return dataclasses.replace(view, shape=shape, strides=strides, owns_padding=False)


def get_array(tensor: Tensor) -> np.ndarray:
    """Return a tensor's registers as an array of objects, for NumPy to rearrange."""
    return np.fromiter(tensor.load_registers().values, object).reshape(tensor.shape)


def concatenate(scope: Scope, parts: Sequence[Tensor], axis: int, output: Variable) -> Tensor:
    if output.size <= MAX_REGISTER_SIZE:
        values = np.concatenate([*map(get_array, parts)], axis)
        return Registers(scope.builder, output.shape, output.dtype, [*values.flat])
    result, starts = scope.workspace.allocate(output.shape, output.dtype), [0] * len(output.shape)
    for part in parts:
        store_tensor(slice_tensor(result, starts, part.shape), part)
        starts[axis] += part.shape[axis]
    return result


def split(operand: Tensor, axis: int, sizes: Sequence[int]) -> list[Tensor]:
    before, after = operand.shape[:axis], operand.shape[axis + 1 :]
    return [
        slice_tensor(operand, [*[0] * axis, start, *[0] * len(after)], (*before, size, *after))
        for start, size in zip(itertools.accumulate(sizes, initial=0), sizes, strict=False)
    ]


def unstack(operand: Tensor, axis: int) -> list[Tensor]:
    shape = operand.shape[:axis] + operand.shape[axis + 1 :]
    return [change_unit_axes(row, shape) for row in split(operand, axis, [1] * operand.shape[axis])]


def stack(scope: Scope, parts: Sequence[Tensor], axis: int, output: Variable) -> Tensor:
    shape = (*output.shape[:axis], 1, *output.shape[axis + 1 :])
    return concatenate(scope, [change_unit_axes(part, shape) for part in parts], axis, output)


@register_rule("iota")
def lower_iota(scope: Scope, operation: Operation) -> Tensor:
    (output,), builder = operation.outputs, scope.builder

    def compute(index: Sequence[Index]) -> Value:
        position = builder.convert_index(index[operation.parameters["dimension"]])
        return convert(position, output.dtype)

    return Expression(builder, output.shape, output.dtype, compute, cost=1)


@register_rule("empty", "empty2")
def lower_empty(scope: Scope, operation: Operation) -> Tensor:
    (output,), builder = operation.outputs, scope.builder
    zero = builder.create_constant(0, output.dtype)
    return Undefined(builder, output.shape, output.dtype, lambda _: zero, is_flat=True)


@register_rule("broadcast_in_dim")
def lower_broadcast(scope: Scope, operation: Operation, operand: Tensor) -> Tensor:
    return remap(operand, operation.outputs[0].shape, operation.parameters["broadcast_dimensions"])


@register_rule("reshape", "squeeze")
def lower_reshape(scope: Scope, operation: Operation, operand: Tensor) -> Tensor:
    if operation.name == "reshape" and operation.parameters["dimensions"] is not None:
        operand = transpose(operand, operation.parameters["dimensions"])
    return reshape(scope, operand, operation.outputs[0].shape)


@register_rule("transpose")
def lower_transpose(scope: Scope, operation: Operation, operand: Tensor) -> Tensor:
    return transpose(operand, operation.parameters["permutation"])


@register_rule("rev")
def lower_reverse(scope: Scope, operation: Operation, operand: Tensor) -> Tensor:
    axes = range(len(operand.shape))
    steps = [-1 if axis in operation.parameters["dimensions"] else 1 for axis in axes]
    starts = [(length - 1) * (step < 0) for length, step in zip(operand.shape, steps, strict=True)]
    return remap(operand, operand.shape, axes, starts, steps)


@register_rule("slice")
def lower_slice(scope: Scope, operation: Operation, operand: Tensor) -> Tensor:
    parameters, shape = operation.parameters, operation.outputs[0].shape
    starts, steps = ([*map(int, parameters[key] or ())] for key in ("start_indices", "strides"))
    return remap(operand, shape, range(len(shape)), starts, steps)


@register_rule("split")
def lower_split(scope: Scope, operation: Operation, operand: Tensor) -> list[Tensor]:
    sizes = [*map(int, operation.parameters["sizes"])]
    return split(scope.evaluate(operation.inputs[0]), operation.parameters["axis"], sizes)


@register_rule("unstack")
def lower_unstack(scope: Scope, operation: Operation, operand: Tensor) -> list[Tensor]:
    return unstack(operand, operation.parameters["axis"])


@register_rule("concatenate")
def lower_concatenate(scope: Scope, operation: Operation, *parts: Tensor) -> Tensor:
    return concatenate(scope, parts, operation.parameters["dimension"], operation.outputs[0])


@register_rule("stack")
def lower_stack(scope: Scope, operation: Operation, *parts: Tensor) -> Tensor:
    return stack(scope, parts, operation.parameters["axis"], operation.outputs[0])


@register_rule("pad")
def lower_pad(scope: Scope, operation: Operation, operand: Tensor, fill: Tensor) -> Tensor:
    """Negative padding crops, so the result is a slice of the array padded on the other sides."""
    low, high, interior = np.reshape(operation.parameters["padding_config"], (-1, 3)).T
    spread = np.maximum(np.multiply(operand.shape, interior + 1) - interior, 0)
    shape = tuple((np.maximum(low, 0) + spread + np.maximum(high, 0)).astype(int).tolist())
    starts, steps = np.maximum(low, 0).tolist(), (interior + 1).tolist()
    padded: Tensor
    if math.prod(shape) <= MAX_REGISTER_SIZE:
        values = get_array(broadcast_to(fill, shape))
        region: Any = (*map(slice, starts, (starts + spread).astype(int), steps, strict=True), ...)
        values[region] = get_array(operand)
        padded = Registers(scope.builder, shape, fill.dtype, [*values.flat])
    else:
        padded = scope.workspace.allocate(shape, fill.dtype)
        store_tensor(padded, broadcast_to(fill, shape))
        store_tensor(remap(padded, operand.shape, range(len(shape)), starts, steps), operand)  # type: ignore[arg-type]
    return slice_tensor(padded, np.maximum(-low, 0).tolist(), operation.outputs[0].shape)


@register_rule("bitcast_convert_type")
def lower_bitcast(scope: Scope, operation: Operation, operand: Tensor) -> Tensor:
    """Between dtypes of different sizes, the last axis holds the parts, lowest bits first."""
    (output,), axis = operation.outputs, len(operand.shape)
    sizes = operand.dtype.itemsize, output.dtype.itemsize
    source, target = (np.dtype(f"u{size}") for size in sizes)

    def join_parts(*parts: Value) -> Value:
        words = [convert(part.cast("bitcast", source), target) for part in parts]
        shifted = [word.apply("shl", 8 * sizes[0] * k) for k, word in enumerate(words)]
        return sum(shifted[1:], words[0]).cast("bitcast", output.dtype)

    def extract_part(k: int) -> Tensor:
        def extract(x: Value) -> Value:
            word = x.cast("bitcast", source).apply("lshr", 8 * sizes[1] * k)
            return convert(word, target).cast("bitcast", output.dtype)

        return map_elements(extract, output.dtype, operand)

    if sizes[0] > sizes[1]:
        return stack(scope, [*map(extract_part, range(output.shape[-1]))], axis, output)
    parts = [operand] if sizes[0] == sizes[1] else unstack(operand, axis - 1)
    return map_elements(join_parts, output.dtype, *parts)


@register_rule("random_wrap")
def lower_key_wrap(scope: Scope, operation: Operation, words: Tensor) -> Tensor:
    def join_words(high: Value, low: Value) -> Value:
        return convert(high, UINT64).apply("shl", 32) | convert(low, UINT64)

    return map_elements(join_words, UINT64, *unstack(words, len(words.shape) - 1))


@register_rule("random_unwrap")
def lower_key_unwrap(scope: Scope, operation: Operation, keys: Tensor) -> Tensor:
    high = map_elements(lambda key: convert(key.apply("lshr", 32), UINT32), UINT32, keys)
    low = map_elements(lambda key: convert(key, UINT32), UINT32, keys)
    return stack(scope, [high, low], len(keys.shape), operation.outputs[0])
