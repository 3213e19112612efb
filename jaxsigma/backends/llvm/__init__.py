"""A compiler from a traced program to one kernel. `docs/backends.md` maps its modules."""

import functools
import threading
from collections.abc import Sequence
from typing import Any

import llvmlite.binding
import numpy as np
from jax.extend.source_info_util import summarize

from jaxsigma.backends.llvm import rules
from jaxsigma.backends.llvm.cpu import CpuKernel
from jaxsigma.backends.llvm.cuda_driver import CudaKernel
from jaxsigma.backends.llvm.graph import Block, Operation, import_jaxpr
from jaxsigma.backends.llvm.kernel import MAX_OFFSET, Stages
from jaxsigma.backends.llvm.memory import get_itemsize
from jaxsigma.backends.llvm.passes import optimize_block
from jaxsigma.backends.llvm.planner import RULES
from jaxsigma.backends.program import DeviceError, TracedProgram, UnsupportedError, get_memory_limit

__all__ = ["CompiledProgram", "LoweredProgram", "rules"]

#: How many jobs a GPU's first launch is checked on.
CHECKED_JOB_COUNT = 8
MIN_WIDE_JOB_COUNT, MAX_WIDE_STATE_BYTES = 256, 2**14


def lower_jaxpr(jaxpr: Any) -> Block:
    """Import and optimize `jaxpr`. Raise `UnsupportedError` if an operation has no rule."""
    block = optimize_block(import_jaxpr(jaxpr))
    for operation in block.walk_operations():
        if (problem := _find_problem(operation)) is not None:
            raise UnsupportedError(f"{problem}, at {summarize(operation.source)}")
    return block


def _find_problem(operation: Operation) -> str | None:
    name, parameters = operation.name, operation.parameters
    if name not in RULES:
        return f"the primitive `{name}`"
    if name == "scatter" and parameters["update_jaxpr"] is not None:
        return "the primitive `scatter` with an update function"
    if name == "random_wrap" and parameters["impl"].tag != "fry":
        return f"the primitive `random_wrap` for {parameters['impl'].name} keys"
    for variable in (*operation.inputs, *operation.outputs):
        if variable.dtype.kind not in "biu" and variable.dtype not in (np.float32, np.float64):
            return f"the primitive `{name}` on {variable.dtype}"
        if variable.size * get_itemsize(variable.dtype) >= MAX_OFFSET:
            return f"the primitive `{name}` on an array of {variable.size:,} elements"
    return None


class LoweredProgram:
    """A program's graphs, which are the same for every target."""

    def __init__(self, program: TracedProgram) -> None:
        self.preparation = Stages(len(program.prepare.invars), lower_jaxpr(program.prepare))
        count = len(program.prepare.invars) + len(program.prepare.outvars)
        jaxprs = program.start, program.step, program.checkpoint, program.finish
        start, step, checkpoint, finish = map(lower_jaxpr, jaxprs)
        self.stages = Stages(count, start, step, checkpoint, finish, program.chunk_length)

    @functools.cached_property
    def _preparation_kernel(self) -> CpuKernel:
        return CpuKernel(self.preparation, lane_count=1)

    def prepare(self, shared: Sequence[Any]) -> list[Any]:
        """Return the shared inputs, and what `prepare` computes from them on the CPU."""
        if not self.preparation.start.outputs:
            return [*shared]
        return [*shared, *(rows[0] for rows in self._preparation_kernel.run(shared, [], 1))]


def choose_lane_count(stages: Stages, job_count: int) -> int:
    """Choose the CPU kernel's lane count, which changes its speed but never a result."""
    if job_count == 1:
        return 1
    operations = stages.step.walk_operations() if stages.step else ()
    branches = [branch for each in operations if each.name == "cond" for branch in each.blocks]
    if any(each.name == "while" for branch in branches for each in branch.walk_operations()):
        return 1  # such a loop would mostly run with one lane active anyway
    if llvmlite.binding.get_host_cpu_features().get("avx512f"):
        return 16
    # Two vectors hide each other's latency, but take longer to compile and need twice the cache.
    state_bytes = sum(each.size * each.dtype.itemsize for each in stages.start.outputs)
    return 16 if job_count >= MIN_WIDE_JOB_COUNT and state_bytes <= MAX_WIDE_STATE_BYTES else 8


class CompiledProgram:
    """A program as a kernel on `device`. On a GPU, the first jobs are checked against the CPU."""

    def __init__(self, program: LoweredProgram, device: Any, lane_count: int | None = None) -> None:
        self._program, self._lane_count = program, lane_count
        self._cpu_kernels: dict[int, CpuKernel] = {}
        self._lock, self._is_trusted = threading.Lock(), False
        self.gpu_kernel: CudaKernel | None = None
        if "cuda" in device.client.platform_version.lower():
            self.gpu_kernel = CudaKernel(program.stages, device, get_memory_limit(device) // 2)
        elif device.platform != "cpu":
            raise DeviceError(f"there is no target for {device.device_kind}")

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

    def _run_on_cpu(self, context: Any, jobs: Sequence[Any], job_count: int) -> list[np.ndarray]:
        lane_count = self._lane_count or choose_lane_count(self._program.stages, job_count)
        with self._lock:
            lane_count = max(lane_count, *self._cpu_kernels, 0)
            if lane_count not in self._cpu_kernels:
                self._cpu_kernels[lane_count] = CpuKernel(self._program.stages, lane_count)
        return self._cpu_kernels[lane_count].run(context, jobs, job_count)
