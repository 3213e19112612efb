"""Arrays that change: the carry of a loop, or the results of a conditional."""

from collections.abc import Sequence

from jaxsigma.backends.llvm.arena import Workspace
from jaxsigma.backends.llvm.graph import Block, Variable
from jaxsigma.backends.llvm.memory import Slot
from jaxsigma.backends.llvm.planner import assign_buffers, is_same_view
from jaxsigma.backends.llvm.tensors import MAX_REGISTER_SIZE, SMALL_SIZE, Registers, Tensor, View
from jaxsigma.backends.llvm.values import Value, select


def list_memory_indices(variables: Sequence[Variable], body: Block | None = None) -> list[int]:
    """Find the arrays that belong in memory: large ones, and medium ones that a loop changes.

    In registers, changing one element by a dynamic index costs an operation for each element.
    """
    changed: set[int] = set()
    if body is not None:
        carried = body.inputs[len(body.inputs) - len(variables) :]
        changed = {index for index, old in enumerate(carried) if old is not body.outputs[index]}
    return [
        index
        for index, variable in enumerate(variables)
        if variable.size > (SMALL_SIZE if index in changed else MAX_REGISTER_SIZE)
    ]


class MutableState:
    """Slots for the `variables` in registers, and the given `buffers`, by index, for the rest."""

    def __init__(
        self, workspace: Workspace, variables: Sequence[Variable], buffers: dict[int, View]
    ) -> None:
        self._workspace, self._variables, self.buffers = workspace, variables, buffers
        function, width = workspace.builder.function, workspace.builder.lane_count
        self._slots = {
            index: [Slot(function, variable.dtype, width) for _ in range(variable.size)]
            for index, variable in enumerate(variables)
            if index not in buffers
        }

    def read(self) -> list[Tensor]:
        builder = self._workspace.builder
        return [
            self.buffers.get(index)
            or Registers(builder, v.shape, v.dtype, [slot.load() for slot in self._slots[index]])
            for index, v in enumerate(self._variables)
        ]

    def write(self, tensors: Sequence[Tensor], flags: Value | None = None) -> None:
        """Assign all at once: buffers in the lanes of the mask, and slots in those with `flags`."""
        for index, slots in self._slots.items():
            for slot, value in zip(slots, tensors[index].load_registers().values, strict=True):
                slot.store(value if flags is None else select(flags, value, slot.load()))
        sources = [tensors[index] for index in self.buffers]
        assign_buffers(self._workspace, [*self.buffers.values()], sources)

    def holds_buffers(self, tensors: Sequence[Tensor]) -> bool:
        """Whether `write` would leave memory unchanged."""
        return all(is_same_view(view, tensors[index]) for index, view in self.buffers.items())
