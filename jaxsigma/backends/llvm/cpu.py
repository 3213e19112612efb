"""The CPU target: x86-64 or AArch64, with one job in each SIMD lane."""

import ctypes
import dataclasses
import functools
import sys
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from jaxsigma.backends.llvm.arena import allocate_aligned
from jaxsigma.backends.llvm.builder import Builder
from jaxsigma.backends.llvm.codegen import create_machine, optimize_module
from jaxsigma.backends.llvm.kernel import KernelSource, Stages, emit_kernel
from jaxsigma.backends.llvm.memory import MAX_OFFSET, Pointer, allocate_stack
from jaxsigma.backends.llvm.values import INT32, UINT64, Value

#: The bits that flush subnormals: FTZ and DAZ in x86's MXCSR, and FZ in AArch64's FPCR.
MXCSR_FLUSH, FPCR_FLUSH = 0x8040, 1 << 24
MIN_WIDE_JOB_COUNT, MAX_WIDE_STATE_BYTES = 256, 2**14


@dataclasses.dataclass(frozen=True)
class CpuTarget:
    lane_count: int
    triple: str = dataclasses.field(default_factory=llvm.get_process_triple)
    processor: str = dataclasses.field(default_factory=llvm.get_host_cpu_name)
    features: str = dataclasses.field(
        default_factory=lambda: llvm.get_host_cpu_features().flatten()
    )
    calling_convention = "ccc"
    attributes = 'nounwind "min-legal-vector-width"="512"'

    def create_machine(self) -> llvm.TargetMachine:
        return create_machine(self.triple, self.processor, self.features)

    def locate_workspace(self, builder: Builder, lane_bytes: Value) -> tuple[Pointer, Value]:
        return Pointer(builder.function, "%workspace"), builder.get_lane_indices() * lane_bytes

    def flush_subnormals(self, builder: Builder) -> Callable[[], None]:
        function = builder.function
        if self.triple.startswith("x86"):
            word = allocate_stack(function, 4)

            def set_control(value: Value) -> None:
                word.store(value)
                function.call_intrinsic("void", "x86.sse.ldmxcsr", f"ptr {word.name}")

            function.call_intrinsic("void", "x86.sse.stmxcsr", f"ptr {word.name}")
            saved, flush = word.load(INT32), MXCSR_FLUSH
        else:

            def set_control(value: Value) -> None:
                function.call_intrinsic("void", "aarch64.set.fpcr", str(value))

            result = function.call_intrinsic("i64", "aarch64.get.fpcr")
            saved, flush = Value(function, UINT64, 1, *result), FPCR_FLUSH
        set_control(saved | flush)
        return lambda: set_control(saved)

    def create_scheduler(self, builder: Builder) -> EagerScheduler:
        return EagerScheduler(builder)


@dataclasses.dataclass
class EagerScheduler:
    """Refills a lane as soon as it finishes, since work on large arrays skips the other lanes."""

    builder: Builder

    def begin_refill(self) -> None:
        pass

    def end_refill(self, is_running: Value) -> Value:
        return self.builder.test_any(is_running)

    def should_continue(self, is_running: Value, is_finished: Value) -> Value:
        return ~self.builder.test_any(is_finished)


def choose_lane_count(stages: Stages, job_count: int) -> int:
    """Choose the CPU kernel's lane count, which changes its speed but never a result."""
    if job_count == 1:
        return 1
    operations = stages.step.walk_operations() if stages.step else ()
    branches = [branch for each in operations if each.name == "cond" for branch in each.blocks]
    if any(each.name == "while" for branch in branches for each in branch.walk_operations()):
        return 1  # such a loop would mostly run with one lane active anyway
    if llvm.get_host_cpu_features().get("avx512f"):
        return 16
    # Two vectors hide each other's latency, but take longer to compile and need twice the cache.
    state_bytes = sum(each.size * each.dtype.itemsize for each in stages.start.outputs)
    return 16 if job_count >= MIN_WIDE_JOB_COUNT and state_bytes <= MAX_WIDE_STATE_BYTES else 8


@functools.cache
def _get_jit() -> llvm.LLJIT:
    """It outlives every kernel. JITLink keeps code near its constants, as the code model needs."""
    has_jit_link = sys.platform != "win32"  # there, llvmlite has only the default linker
    return llvm.create_lljit_compiler(CpuTarget(1).create_machine(), use_jit_link=has_jit_link)


class CpuKernel:
    """A compiled kernel. Calls release the interpreter lock, and may overlap."""

    def __init__(self, stages: Stages, lane_count: int) -> None:
        target = CpuTarget(lane_count)
        self.source: KernelSource = emit_kernel(stages, target)
        if lane_count * self.source.lane_bytes >= MAX_OFFSET:
            target = CpuTarget(lane_count=1)
            self.source = emit_kernel(stages, target)
        if self.source.lane_bytes >= MAX_OFFSET:
            raise MemoryError(f"one job needs a workspace of {self.source.lane_bytes:,} bytes")
        self._lane_count, machine = target.lane_count, target.create_machine()
        image = machine.emit_object(optimize_module(self.source.text, machine))
        library = llvm.JITLibraryBuilder().add_object_img(image).add_current_process()
        self._library = library.export_symbol("run_jobs").link(_get_jit(), uuid.uuid4().hex)
        signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5, ctypes.c_int32)
        self._function = signature(self._library["run_jobs"])

    def run(self, shared: Sequence[Any], inputs: Sequence[Any], job_count: int) -> list[np.ndarray]:
        source = self.source
        outputs = source.outputs.allocate(job_count)
        arguments = (
            source.shared.pack(shared),
            source.inputs.pack(inputs, job_count),
            outputs,
            allocate_aligned(self._lane_count * source.lane_bytes),
            np.zeros(1, np.int32),
        )
        self._function(*(array.ctypes.data for array in arguments), job_count)
        return source.outputs.unpack(outputs, job_count)
