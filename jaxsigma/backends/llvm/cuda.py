"""The NVIDIA GPU target: one job in each thread, and one launch for a block of jobs."""

import dataclasses
from collections.abc import Callable

import llvmlite.binding as llvm

from jaxsigma.backends.llvm.builder import Builder
from jaxsigma.backends.llvm.codegen import create_machine, optimize_module
from jaxsigma.backends.llvm.conversions import convert
from jaxsigma.backends.llvm.kernel import KernelSource
from jaxsigma.backends.llvm.memory import Pointer, Slot
from jaxsigma.backends.llvm.values import INT32, UINT64, Value

WARP_SIZE = 32


@dataclasses.dataclass(frozen=True)
class CudaTarget:
    """PTX for Turing, which the driver compiles for that or any later GPU."""

    lane_count: int = 1
    calling_convention = "ptx_kernel"
    attributes = 'nounwind convergent "denormal-fp-math-f32"="preserve-sign,preserve-sign"'

    def create_machine(self) -> llvm.TargetMachine:
        return create_machine("nvptx64-nvidia-cuda", "sm_75", "+ptx70")

    def locate_workspace(self, builder: Builder, lane_bytes: Value) -> tuple[Pointer, Value]:
        thread, block, size = (_read_register(builder, f"{n}.x") for n in ("tid", "ctaid", "ntid"))
        start = convert(block * size + thread, UINT64) * convert(lane_bytes, UINT64)
        start.alignment = lane_bytes.alignment
        return Pointer(builder.function, "%workspace").advance(start), builder.create_constant(0)

    def flush_subnormals(self, builder: Builder) -> Callable[[], None]:
        return lambda: None  # `attributes` does it

    def create_scheduler(self, builder: Builder) -> WarpScheduler:
        return WarpScheduler(builder)


class WarpScheduler:
    """Refills a warp once its finished threads have idled for as long as a refill takes.

    A refill stalls the whole warp however few threads it serves, so this bounds the waste at twice
    the least possible. It changes only when a job runs, never its result.
    """

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._time, self._allowance = (Slot(builder.function, UINT64, 1) for _ in range(2))

    def begin_refill(self) -> None:
        self._time.store(self._read_clock())

    def end_refill(self, is_running: Value) -> Value:
        self._allowance.store(self._measure_interval() * WARP_SIZE)
        return self._count_threads(is_running) > 0

    def should_continue(self, is_running: Value, is_finished: Value) -> Value:
        waste = convert(self._count_threads(is_finished), UINT64) * self._measure_interval()
        allowance = self._allowance.load()
        self._allowance.store(allowance - waste)
        is_due = self._count_threads(waste > allowance) > 0
        return ~is_due & (self._count_threads(is_running) > 0)

    def _read_clock(self) -> Value:
        function = self._builder.function
        return Value(
            function, UINT64, 1, *function.call_intrinsic("i64", "nvvm.read.ptx.sreg.clock64")
        )

    def _measure_interval(self) -> Value:
        before, now = self._time.load(), self._read_clock()
        self._time.store(now)
        return now - before

    def _count_threads(self, flag: Value) -> Value:
        function, predicate = self._builder.function, f"i1 {flag.get_predicate().name}"
        ballot = function.call_intrinsic("i32", "nvvm.vote.ballot.sync", "i32 -1", predicate)
        return Value(function, INT32, 1, *ballot).call("ctpop")


def _read_register(builder: Builder, name: str) -> Value:
    function = builder.function
    return Value(function, INT32, 1, *function.call_intrinsic("i32", f"nvvm.read.ptx.sreg.{name}"))


def emit_ptx(source: KernelSource) -> str:
    machine = CudaTarget().create_machine()
    return machine.emit_assembly(optimize_module(source.text, machine))
