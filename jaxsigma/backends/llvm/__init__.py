"""A compiler from a traced program to one kernel. `docs/compiler.md` maps its modules.

They are imported on first use, so that an incompatible JAX or llvmlite disables only this backend.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxsigma.backends.program import DeviceError, TracedProgram, UnsupportedError, get_memory_limit

#: How many jobs a GPU's first launch is checked on.
CHECKED_JOB_COUNT = 8


@contextlib.contextmanager
def _convert_errors(error_type: type[Exception], prefix: str) -> Iterator[None]:
    """Raise any failure as `error_type`, on which `auto` falls back to `xla`."""
    try:
        yield
    except error_type:
        raise
    except Exception as error:
        is_out_of_memory = "RESOURCE_EXHAUSTED" in str(error)
        if is_out_of_memory and isinstance(error, jax.errors.JaxRuntimeError):
            raise  # the caller retries with fewer jobs
        raise error_type(f"{prefix} {type(error).__name__}: {error}") from error


class LoweredProgram:
    """A program's graphs, which are the same for every target. It raises `UnsupportedError`."""

    @_convert_errors(UnsupportedError, "this program, since lowering it raised")
    def __init__(self, program: TracedProgram) -> None:
        from jaxsigma.backends.llvm.kernel import Stages
        from jaxsigma.backends.llvm.passes import lower_jaxpr

        prepare, start, step, checkpoint, finish = map(lower_jaxpr, program.jaxprs)
        self.preparation = Stages(len(prepare.inputs), prepare)
        count = len(prepare.inputs) + len(prepare.outputs)
        self.stages = Stages(count, start, step, checkpoint, finish, program.chunk_length)

    def format_graph(self, stage: str = "step") -> str:
        """Return the graph of "prepare", "start", "step", "checkpoint" or "finish" as text."""
        from jaxsigma.backends.llvm.graph import format_block

        blocks: Any = self.stages._asdict() | {"prepare": self.preparation.start}
        return "\n".join(format_block(blocks[stage], {}))

    def format_ir(self, lane_count: int = 8) -> str:
        """Return the LLVM IR of the kernel for this CPU, before LLVM optimizes it."""
        from jaxsigma.backends.llvm.cpu import CpuTarget
        from jaxsigma.backends.llvm.kernel import emit_kernel

        return emit_kernel(self.stages, CpuTarget(lane_count)).text

    @functools.cached_property
    def _preparation_kernel(self) -> Any:
        from jaxsigma.backends.llvm.cpu import CpuKernel

        return CpuKernel(self.preparation, lane_count=1)

    def prepare(self, shared: Sequence[ArrayLike]) -> list[Any]:
        """Return the shared inputs, and what `prepare` computes from them on the CPU."""
        if not self.preparation.start.outputs:
            return [*shared]
        return [*shared, *(rows[0] for rows in self._preparation_kernel.run(shared, [], 1))]


class CompiledProgram:
    """A program as a kernel on `device`. It raises `DeviceError`.

    On a GPU, the first jobs are checked against the CPU.
    """

    @_convert_errors(DeviceError, "compiling the kernel raised")
    def __init__(
        self, program: LoweredProgram, device: jax.Device, lane_count: int | None = None
    ) -> None:
        from jaxsigma.backends.llvm.cuda_driver import CudaKernel

        self._program, self._lane_count = program, lane_count
        self._cpu_kernels: dict[int, Any] = {}
        self._lock, self._is_trusted = threading.Lock(), False
        self.gpu_kernel: CudaKernel | None = None
        if "cuda" in device.client.platform_version.lower():
            self.gpu_kernel = CudaKernel(program.stages, device, get_memory_limit(device) // 2)
        elif device.platform != "cpu":
            raise DeviceError(f"there is no target for {device.device_kind}")

    @_convert_errors(DeviceError, "compiling or running the kernel raised")
    def run(self, shared: Sequence[Any], jobs: Sequence[Any], job_count: int) -> list[np.ndarray]:
        """Return the result's leaves, with a row for each job."""
        context = self._program.prepare(shared)
        if self.gpu_kernel is None:
            return self._run_on_cpu(context, jobs, job_count)
        results = self.gpu_kernel.run(context, jobs, job_count)
        if not self._is_trusted:
            count = min(job_count, CHECKED_JOB_COUNT)
            expected = self._run_on_cpu(context, [rows[:count] for rows in jobs], count)
            for rows, expected_rows in zip(results, expected, strict=True):
                if not np.array_equal(rows[:count], expected_rows, equal_nan=True):
                    raise DeviceError("the kernel's results on the GPU differ from the CPU's")
            self._is_trusted = True
        return results

    def _run_on_cpu(
        self, context: object, jobs: Sequence[ArrayLike], job_count: int
    ) -> list[np.ndarray]:
        from jaxsigma.backends.llvm.cpu import CpuKernel, choose_lane_count

        lane_count = self._lane_count or choose_lane_count(self._program.stages, job_count)
        with self._lock:
            lane_count = max(lane_count, *self._cpu_kernels, 0)
            if lane_count not in self._cpu_kernels:
                self._cpu_kernels[lane_count] = CpuKernel(self._program.stages, lane_count)
        return self._cpu_kernels[lane_count].run(context, jobs, job_count)
