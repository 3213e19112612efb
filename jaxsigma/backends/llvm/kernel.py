"""The function that runs a block of jobs: it fills lanes, advances them, and writes results."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from jaxsigma.backends.llvm import rules  # noqa: F401 (importing registers them)
from jaxsigma.backends.llvm.arena import RecordLayout, SharedLayout, Workspace
from jaxsigma.backends.llvm.builder import Builder
from jaxsigma.backends.llvm.graph import Block
from jaxsigma.backends.llvm.memory import MAX_OFFSET, Pointer, Slot
from jaxsigma.backends.llvm.planner import Scope
from jaxsigma.backends.llvm.state import MutableState, list_memory_indices
from jaxsigma.backends.llvm.tensors import Tensor, allocate_on_stack
from jaxsigma.backends.llvm.transforms import store_tensor
from jaxsigma.backends.llvm.values import BOOL, INT32, MAX_ALIGNMENT, Value, minimum

PARAMETERS = (
    "ptr noalias readonly %shared, ptr noalias readonly %inputs, ptr noalias %outputs,"
    " ptr noalias %workspace, ptr %next_job, i32 %job_count"
)


class Stages(NamedTuple):
    """The blocks of a `TracedProgram`. With no `step`, the result is what `start` returns."""

    shared_count: int
    start: Block
    step: Block | None = None
    checkpoint: Block | None = None
    finish: Block | None = None
    chunk_length: int = 0


class Scheduler(Protocol):
    """A target's way to decide when to stop stepping and give finished lanes new jobs."""

    def begin_refill(self) -> None: ...

    def end_refill(self, is_running: Value) -> Value:
        """Return whether any work is left."""

    def should_continue(self, is_running: Value, is_finished: Value) -> Value: ...


class Target(Protocol):
    calling_convention: str
    #: The LLVM attributes of every function in the module.
    attributes: str

    @property
    def lane_count(self) -> int: ...

    def locate_workspace(self, builder: Builder, lane_bytes: Value) -> tuple[Pointer, Value]:
        """Return the base of this thread's workspace, and each lane's offset from it."""

    def flush_subnormals(self, builder: Builder) -> Callable[[], None]:
        """Treat subnormal numbers as 0, as XLA does. Return a function that undoes it."""

    def create_scheduler(self, builder: Builder) -> Scheduler: ...


class KernelSource(NamedTuple):
    """A kernel's LLVM IR, and the layouts of its arguments."""

    text: str
    shared: SharedLayout
    inputs: RecordLayout
    outputs: RecordLayout
    #: The size of one lane's workspace.
    lane_bytes: int


def emit_kernel(stages: Stages, target: Target) -> KernelSource:
    return _KernelEmitter(stages, target).emit()


class _KernelEmitter:
    def __init__(self, stages: Stages, target: Target) -> None:
        self.stages, self.target = stages, target
        self.builder = builder = Builder(target.lane_count)
        self.function, count = builder.function, stages.shared_count
        self.restore_subnormals = target.flush_subnormals(builder)
        # `emit` defines this value once the size is known.
        lane_bytes = Value(self.function, INT32, 1, "%lane_bytes", alignment=MAX_ALIGNMENT)
        self.workspace = Workspace(builder, *target.locate_workspace(builder, lane_bytes))
        shared_inputs = stages.start.inputs[:count]
        self.shared = SharedLayout(builder, Pointer(self.function, "%shared"), shared_inputs)
        self.inputs = RecordLayout(stages.start.inputs[count:])
        self.outputs = RecordLayout((stages.finish or stages.start).outputs)

    def emit(self) -> KernelSource:
        if self.stages.step is None:
            job = self.builder.create_constant(0)
            self._write_result(self._start(job), job)
        else:
            self._emit_job_loop()
        self.restore_subnormals()
        # An odd number of cache lines keeps the lanes' arrays in different cache sets.
        lane_bytes = self.workspace.peak | MAX_ALIGNMENT
        self.function.entry.append(f"%lane_bytes = add i32 0, {lane_bytes % MAX_OFFSET}")
        signature = f"{self.target.calling_convention} void @run_jobs({PARAMETERS})"
        text = self.function.format_module(signature, self.target.attributes)
        return KernelSource(text, self.shared, self.inputs, self.outputs, lane_bytes)

    def _emit_job_loop(self) -> None:
        builder, workspace, variables = self.builder, self.workspace, self.stages.start.outputs
        buffers = {
            index: workspace.allocate(variables[index].shape, variables[index].dtype)
            for index in list_memory_indices(variables, self.stages.step)
        }
        state = MutableState(workspace, variables, buffers)
        state_buffers = workspace.get_buffers()
        is_running, is_finished = (
            Slot.create(builder.create_constant(False, BOOL), builder.lane_count) for _ in range(2)
        )
        jobs = allocate_on_stack(builder, (), INT32)
        for _ in builder.iterate_lanes(cost=0):
            jobs.set((), builder.create_constant(0))
        job_count = Value(self.function, INT32, 1, "%job_count")
        scheduler = self.target.create_scheduler(builder)

        with builder.loop() as continue_if:
            scheduler.begin_refill()
            with builder.restrict_lanes(is_finished.load()):
                self._write_result(self._lower(self.stages.finish, state.read()), jobs.get(()))
            is_finished.store(builder.create_constant(False, BOOL))
            workspace.release_except(state_buffers)
            is_idle = ~is_running.load()
            with builder.restrict_lanes(is_idle):
                for _ in builder.iterate_lanes(cost=0):
                    jobs.set((), self._take_job())
            is_starting = is_idle & (jobs.get(()) < job_count)
            with builder.restrict_lanes(is_starting):
                state.write(self._start(minimum(jobs.get(()), job_count - 1)), is_starting)
            is_running.store(is_running.load() | is_starting)
            continue_if(scheduler.end_refill(is_running.load()))
            workspace.release_except(state_buffers)

            with builder.loop() as continue_if:
                flags = is_running.load()
                # Idle lanes hold nothing of value, so stores need no mask.
                with builder.branch_if(builder.test_any(flags)), builder.use_mask(flags, False):
                    is_done = self._advance_chunk(state)
                    is_running.store(flags & ~is_done)
                    is_finished.store(is_finished.load() | (flags & is_done))
                continue_if(scheduler.should_continue(is_running.load(), is_finished.load()))

    def _advance_chunk(self, state: MutableState) -> Value:
        step, count = self.stages.step, self.stages.shared_count
        assert step is not None
        # Reading unchanged values before the loop lets their consequences be hoisted out of it.
        initial = state.read()
        for _ in self.builder.iterate_range(self.stages.chunk_length):
            carried = zip(initial, state.read(), step.inputs[count:], step.outputs, strict=True)
            arguments = [first if old is new else current for first, current, old, new in carried]
            state.write(self._lower(step, arguments))
        *tensors, is_done = self._lower(self.stages.checkpoint, state.read())
        state.write(tensors)
        return is_done.get(())

    def _start(self, job: Value) -> list[Tensor]:
        views = self.inputs.create_views(self.builder, Pointer(self.function, "%inputs"), job)
        return self._lower(self.stages.start, [view.evaluate_if_small() for view in views])

    def _write_result(self, tensors: Sequence[Tensor], job: Value) -> None:
        views = self.outputs.create_views(self.builder, Pointer(self.function, "%outputs"), job)
        for view, tensor in zip(views, tensors, strict=True):
            store_tensor(view, tensor)

    def _take_job(self) -> Value:
        text = "atomicrmw add ptr %next_job, i32 1 monotonic"
        return Value(self.function, INT32, 1, *self.function.add_instruction(text))

    def _lower(self, block: Block | None, arguments: Sequence[Tensor]) -> list[Tensor]:
        assert block is not None
        tensors = dict(zip(block.inputs, [*self.shared.tensors, *arguments], strict=True))
        return Scope(self.workspace, self.shared, block, tensors).lower_block()
