"""Loading and launching a kernel through the CUDA driver, on buffers that JAX allocates."""

import contextlib
import ctypes
import math
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jaxsigma.backends.llvm.arena import SLACK_BYTES
from jaxsigma.backends.llvm.cuda import WARP_SIZE, CudaTarget, emit_ptx
from jaxsigma.backends.llvm.kernel import Stages, emit_kernel
from jaxsigma.backends.llvm.memory import MAX_OFFSET
from jaxsigma.backends.program import DeviceError

BLOCK_SIZE = 2 * WARP_SIZE


def _import_driver() -> Any:
    try:
        from cuda.bindings import driver
    except ImportError as error:
        raise DeviceError("cuda-bindings is missing: install the `cuda` extra") from error
    return driver


def _call_driver(name: str, *arguments: object) -> Any:
    status, *results = getattr(_import_driver(), name)(*arguments)
    if status.name != "CUDA_SUCCESS":
        raise DeviceError(f"{name} failed with {status.name}")
    return results[0] if results else None


class CudaKernel:
    """A kernel that is loaded on one device."""

    def __init__(self, stages: Stages, device: jax.Device, memory_limit: int) -> None:
        self.source, self._device = emit_kernel(stages, CudaTarget()), device
        if BLOCK_SIZE * self.source.lane_bytes > min(memory_limit, BLOCK_SIZE * (MAX_OFFSET - 1)):
            raise DeviceError(
                f"one job's workspace of {self.source.lane_bytes:,} bytes is too large"
            )
        _call_driver("cuInit", 0)
        handle = _call_driver("cuDeviceGet", device.local_hardware_id)
        self._context = _call_driver("cuDevicePrimaryCtxRetain", handle)
        attribute = _import_driver().CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
        processor_count = _call_driver("cuDeviceGetAttribute", attribute, handle)
        with self._enter_context():
            module = _call_driver("cuModuleLoadData", emit_ptx(self.source).encode() + b"\0")
            self._function = _call_driver("cuModuleGetFunction", module, b"run_jobs")
            resident_count = processor_count * _call_driver(
                "cuOccupancyMaxActiveBlocksPerMultiprocessor", self._function, BLOCK_SIZE, 0
            )
        affordable_count = memory_limit // (BLOCK_SIZE * self.source.lane_bytes)
        self._max_block_count = min(resident_count, affordable_count)

    def run(self, shared: Sequence[Any], inputs: Sequence[Any], job_count: int) -> list[np.ndarray]:
        outputs = self.launch(shared, inputs, job_count)
        return self.source.outputs.unpack(np.asarray(outputs), job_count)

    def launch(
        self, shared: Sequence[ArrayLike], inputs: Sequence[ArrayLike], job_count: int
    ) -> jax.Array:
        """Run the jobs to their end, and return their records, which are still on the device."""
        source = self.source
        block_count = min(math.ceil(job_count / BLOCK_SIZE), self._max_block_count)
        packed = source.shared.pack(shared), source.inputs.pack(inputs, job_count)
        buffers = jax.block_until_ready(
            [
                *jax.device_put(packed, self._device),
                self._allocate(job_count * source.outputs.dtype.itemsize),
                self._allocate(block_count * BLOCK_SIZE * source.lane_bytes),
                jax.device_put(np.zeros(1, np.int32), self._device),
            ]
        )
        values = (*(buffer.unsafe_buffer_pointer() for buffer in buffers), job_count)
        types = (*[ctypes.c_void_p] * len(buffers), ctypes.c_int32)
        dimensions = block_count, 1, 1, BLOCK_SIZE, 1, 1
        with self._enter_context():
            _call_driver("cuLaunchKernel", self._function, *dimensions, 0, 0, (values, types), 0)
            _call_driver("cuCtxSynchronize")
        return buffers[2]

    def _allocate(self, byte_count: int) -> jax.Array:
        """Sizes are rounded up to four significant bits, since XLA compiles a fill for each."""
        byte_count += SLACK_BYTES
        unit = 1 << max(byte_count.bit_length() - 4, 20)
        return jnp.zeros((-(-byte_count // unit), unit), np.uint8, device=self._device)

    @contextlib.contextmanager
    def _enter_context(self) -> Iterator[None]:
        _call_driver("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            _call_driver("cuCtxPopCurrent")
