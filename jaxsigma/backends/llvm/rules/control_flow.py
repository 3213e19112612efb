"""Conditionals and loops. They are real branches, taken if any lane needs them, under a mask."""

import contextlib

from jaxsigma.backends.llvm.graph import Block, Operation, Variable
from jaxsigma.backends.llvm.memory import Slot
from jaxsigma.backends.llvm.planner import Scope, register_rule
from jaxsigma.backends.llvm.rules.elementwise import SPECIAL_FUNCTIONS
from jaxsigma.backends.llvm.state import MutableState, list_memory_indices
from jaxsigma.backends.llvm.tensors import SMALL_SIZE, Tensor, View
from jaxsigma.backends.llvm.transforms import change_unit_axes

#: A branch that computes at most this many elements runs in all lanes, without a jump.
MAX_SPECULATED_SIZE = 4


@register_rule("cond")
def lower_cond(scope: Scope, operation: Operation, index: Tensor) -> list[Tensor]:
    builder, selector = scope.builder, index.get(())
    buffers: dict[int, View] = {}
    for position in list_memory_indices(operation.outputs):
        buffers[position] = _choose_result_buffer(scope, operation, position, [*buffers.values()])
    results = MutableState(scope.workspace, operation.outputs, buffers)
    is_first, allocated = True, scope.workspace.get_buffers()
    for number, branch in sorted(enumerate(operation.blocks), key=lambda b: not _is_cheap(b[1])):
        flags = selector.equals(number)
        if flags.constant == 0:
            continue
        with contextlib.ExitStack() as guard:
            outputs = scope.lower_nested(branch) if _is_cheap(branch) else None
            if outputs is None or not results.holds_buffers(outputs):
                guard.enter_context(builder.restrict_lanes(flags))
            outputs = scope.lower_nested(branch) if outputs is None else outputs
            results.write(outputs, None if is_first else flags)
        is_first = False
        scope.workspace.release_except(allocated)
    return results.read()


def _is_cheap(branch: Block) -> bool:
    """Whether a branch is short, and touches no memory that a mask would have to protect."""
    operations = branch.operations
    variables = [v for operation in operations for v in (*operation.inputs, *operation.outputs)]
    return (
        sum(v.size for operation in operations for v in operation.outputs) <= MAX_SPECULATED_SIZE
        and all(variable.size <= SMALL_SIZE for variable in variables)
        and not any(
            each.blocks or each.is_scatter or each.name in SPECIAL_FUNCTIONS for each in operations
        )
    )


def _choose_result_buffer(
    scope: Scope, operation: Operation, position: int, taken: list[View]
) -> View:
    """Reuse a free buffer, preferably one that some branch returns unchanged."""
    output = operation.outputs[position]
    unchanged = [b.outputs[position] for b in operation.blocks if b.outputs[position] in b.captured]
    reserved = {v for b in operation.blocks for v in b.outputs}
    others = [v for v in operation.get_used_variables() if v not in reserved]
    for variable in (*unchanged, *others):
        for buffer, _ in scope.read(variable).reads:
            view = buffer.view
            if view and _has_same_layout(view, output) and scope.is_free(buffer, taken):
                return change_unit_axes(view, output.shape)
    return scope.workspace.allocate(output.shape, output.dtype)


def _has_same_layout(view: View, variable: Variable) -> bool:
    lengths = [[length for length in each.shape if length != 1] for each in (view, variable)]
    return view.dtype == variable.dtype and lengths[0] == lengths[1]


def _create_carry(scope: Scope, operation: Operation) -> tuple[MutableState, list[Tensor]]:
    """Return a loop's initialized carry, and the tensors that its body must leave intact."""
    variables = [variable for block in operation.blocks for variable in block.captured]
    for variable in variables:
        scope.evaluate(variable)
    captured, large = (
        [*map(scope.read, variables)],
        list_memory_indices(operation.inputs, operation.blocks[-1]),
    )
    initial = [
        scope.read(variable) if index in large else scope.read(variable).load_registers()
        for index, variable in enumerate(operation.inputs)
    ]
    buffers = {}
    for index in large:
        keep = [*captured, *initial[:index], *initial[index + 1 :]]
        initial[index] = buffers[index] = scope.acquire(initial[index], keep)
    carry = MutableState(scope.workspace, operation.outputs, buffers)
    carry.write(initial)
    return carry, [*captured, *map(scope.read, variables)]


@register_rule("scan")
def lower_counted_loop(scope: Scope, operation: Operation, *_: Tensor) -> list[Tensor]:
    carry, captured = _create_carry(scope, operation)
    for _iteration in scope.builder.iterate_range(operation.parameters["length"]):
        carry.write(scope.lower_nested(operation.blocks[0], carry.read(), captured))
    return carry.read()


@register_rule("while")
def lower_while(scope: Scope, operation: Operation, *_: Tensor) -> list[Tensor]:
    builder, (condition, body) = scope.builder, operation.blocks
    carry, captured = _create_carry(scope, operation)
    active = Slot.create(builder.mask, builder.lane_count)
    with builder.loop() as continue_if:
        flags, current = active.load(), carry.read()
        with builder.use_mask(flags):
            flags &= scope.lower_nested(condition, current, [*captured, *current])[0].get(())
        continue_if(builder.test_any(flags))
        active.store(flags)
        with builder.use_mask(flags):
            carry.write(scope.lower_nested(body, current, captured), flags)
    return carry.read()
