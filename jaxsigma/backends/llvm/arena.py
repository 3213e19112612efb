"""Where arrays lie in a kernel's memory: its shared inputs, job records and workspace."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxsigma.backends.llvm.builder import Builder
from jaxsigma.backends.llvm.graph import Variable
from jaxsigma.backends.llvm.memory import Pointer, get_itemsize
from jaxsigma.backends.llvm.tensors import (
    MAX_REGISTER_SIZE,
    Buffer,
    Registers,
    Shape,
    Tensor,
    View,
    create_padded_view,
    get_dense_strides,
    get_padded_shape,
)
from jaxsigma.backends.llvm.values import BOOL, INT32, MAX_ALIGNMENT, Value, get_storage_dtype

#: A tile may read this far past the end of an array.
SLACK_BYTES = 128


def _count_padded_bytes(shape: Shape, dtype: np.dtype) -> int:
    byte_count = math.prod(get_padded_shape(shape)) * get_itemsize(dtype)
    return -(-byte_count // MAX_ALIGNMENT) * MAX_ALIGNMENT


def allocate_aligned(byte_count: int) -> np.ndarray:
    raw = np.zeros(byte_count + MAX_ALIGNMENT + SLACK_BYTES, np.uint8)
    return raw[-raw.ctypes.data % MAX_ALIGNMENT :]


def _encode_array(array: object) -> np.ndarray:
    array = np.asarray(array)
    return -array.astype(np.int32) if array.dtype == BOOL else array


class Workspace:
    """Each lane's private memory. `offset` is the start of a lane's part."""

    def __init__(self, builder: Builder, pointer: Pointer, offset: Value) -> None:
        self.builder, self._pointer, self._offset = builder, pointer, offset
        self._extents: dict[Buffer, tuple[int, int]] = {}
        self.peak = 0

    def allocate(self, shape: Shape, dtype: np.dtype) -> View:
        """Allocate a buffer in the first gap that is large enough."""
        start, byte_count = 0, _count_padded_bytes(shape, dtype)
        for low, high in sorted(self._extents.values()):
            if start + byte_count > low:
                start = max(start, high)
        view = create_padded_view(self.builder, shape, dtype, self._pointer, self._offset, start)
        self._extents[view.buffer] = start, start + byte_count
        self.peak = max(self.peak, start + byte_count)
        return view

    def get_buffers(self) -> frozenset[Buffer]:
        return frozenset(self._extents)

    def release_except(self, kept: frozenset[Buffer]) -> None:
        self._extents = {buffer: at for buffer, at in self._extents.items() if buffer in kept}


class SharedLayout:
    """The inputs that all jobs share, followed by the program's own constants."""

    def __init__(self, builder: Builder, pointer: Pointer, inputs: Sequence[Variable]) -> None:
        self._builder, self._pointer = builder, pointer._replace(is_constant=True)
        self._starts: dict[Variable, int] = {}
        self._byte_count = 0
        self.tensors = [self._allocate_tensor(variable) for variable in inputs]

    def load_constant(self, variable: Variable) -> Tensor:
        assert variable.constant is not None
        if variable.size > MAX_REGISTER_SIZE:
            return self._allocate_tensor(variable)
        values = [self._builder.create_constant(x, variable.dtype) for x in variable.constant.flat]
        copy = self._create_view(variable) if variable.size > 1 else None
        return Registers(self._builder, variable.shape, variable.dtype, values, copy)

    def pack(self, inputs: Sequence[ArrayLike]) -> np.ndarray:
        memory, arrays = allocate_aligned(self._byte_count), iter(inputs)
        for variable, start in self._starts.items():
            array = _encode_array(next(arrays) if variable.constant is None else variable.constant)
            padded = np.ndarray(get_padded_shape(variable.shape), array.dtype, memory, start)
            region: Any = (*map(slice, variable.shape), ...)
            padded[region] = array
        return memory

    def _allocate_tensor(self, variable: Variable) -> Tensor:
        view = self._create_view(variable)
        if variable.size > MAX_REGISTER_SIZE:
            return view
        registers = view.load_registers()
        registers.copy = view
        return registers

    def _create_view(self, variable: Variable) -> View:
        if variable not in self._starts:
            self._starts[variable] = self._byte_count
            self._byte_count += _count_padded_bytes(variable.shape, variable.dtype)
        zero, start = self._builder.create_constant(0, INT32), self._starts[variable]
        return create_padded_view(
            self._builder, variable.shape, variable.dtype, self._pointer, zero, start, False
        )


class RecordLayout:
    """One job's inputs or outputs, as the fields of a NumPy structured dtype."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self._variables = variables
        fields = [(f"f{i}", get_storage_dtype(v.dtype), v.shape) for i, v in enumerate(variables)]
        self.dtype = np.dtype([*fields, ("alignment", np.uint64, (0,))], align=True)

    def create_views(self, builder: Builder, pointer: Pointer, jobs: Value) -> list[View]:
        """Return views of the records numbered `jobs`."""
        fields: Any = self.dtype.fields
        offset = jobs * self.dtype.itemsize
        return [
            View(
                builder,
                variable.shape,
                variable.dtype,
                Buffer(is_writable=False),
                pointer,
                offset,
                displacement=fields[f"f{index}"][1],
                strides=get_dense_strides(variable.shape),
            )
            for index, variable in enumerate(self._variables)
        ]

    def allocate(self, job_count: int) -> np.ndarray:
        return allocate_aligned(job_count * self.dtype.itemsize)

    def pack(self, columns: Sequence[object], job_count: int) -> np.ndarray:
        memory = self.allocate(job_count)
        records = np.ndarray(job_count, self.dtype, memory)
        for index, column in enumerate(columns):
            records[f"f{index}"] = _encode_array(column)
        return memory

    def unpack(self, memory: np.ndarray, job_count: int) -> list[np.ndarray]:
        records = np.ndarray(job_count, self.dtype, memory)
        return [
            records[f"f{index}"] != 0 if variable.dtype == BOOL else records[f"f{index}"]
            for index, variable in enumerate(self._variables)
        ]
