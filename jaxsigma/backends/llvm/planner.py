"""Lowering a block, and deciding which buffers can be overwritten.

A buffer is *free* at an operation if it is writable and no tensor that is used later, in this block
or a parent, reads it. Only free buffers are updated in place; otherwise the array is copied.
"""

import collections
from collections.abc import Callable, Iterable, Mapping, Sequence

from jaxsigma.backends.llvm.arena import SharedLayout, Workspace
from jaxsigma.backends.llvm.graph import Block, Variable
from jaxsigma.backends.llvm.tensors import SMALL_SIZE, Buffer, Expression, Tensor, View
from jaxsigma.backends.llvm.transforms import change_unit_axes, has_hazard, store_tensor

#: A rule maps the scope, the operation and its input tensors to its output or outputs.
type Rule = Callable[..., Tensor | Sequence[Tensor]]

RULES: dict[str, Rule] = {}
#: The rules that compute each element from the operands' elements at the same index.
ELEMENTWISE: set[str] = set()
#: An expression up to this cost is recomputed at each use, and not stored.
MAX_RECOMPUTED_COST = 3
#: An expression above this cost is stored, even if it has one use.
MAX_EXPRESSION_COST = 300
#: So is a longer chain of operations than this, since evaluating it is recursive.
MAX_EXPRESSION_DEPTH = 128


def register_rule(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


class Scope:
    """The tensors of one block's variables, while its operations are lowered in order."""

    def __init__(
        self,
        workspace: Workspace,
        shared: SharedLayout,
        block: Block,
        tensors: Mapping[Variable, Tensor],
        protected: frozenset[Buffer] = frozenset(),
    ) -> None:
        self.workspace, self.builder, self._shared = workspace, workspace.builder, shared
        self._block, self._tensors, self._protected = block, dict(tensors), protected
        self._position, self._users = 0, collections.defaultdict[Variable, list[int]](list)
        for position, operation in enumerate(block.operations):
            for variable in dict.fromkeys(operation.get_used_variables()):
                self._users[variable].append(position)
        for variable in block.outputs:
            self._users[variable].append(len(block.operations))

    def lower_block(self) -> list[Tensor]:
        """Emit the block's code, and return its outputs, which may be unevaluated."""
        fused, inherited = self._find_fused_variables(), self.workspace.get_buffers()
        for position, operation in enumerate(self._block.operations):
            self._position, operands = position, [*map(self.read, operation.inputs)]
            results = RULES[operation.name](self, operation, *operands)
            results = [results] if isinstance(results, Tensor) else results
            for variable, result in zip(operation.outputs, results, strict=True):
                if isinstance(result, Expression):
                    result.depth = 1 + max((operand.depth for operand in operands), default=0)
                # Only at the end of a fused expression is its whole cost known.
                is_deferred = variable in fused and variable.size > SMALL_SIZE
                self._tensors[variable] = result if is_deferred else result.evaluate_if_small()
            for variable in operation.outputs:
                is_shared = len(self._users[variable]) > 1 and variable not in fused
                is_reused = is_shared or self._is_broadcast(variable)
                limit = MAX_RECOMPUTED_COST if is_reused else MAX_EXPRESSION_COST
                tensor = self._tensors[variable]
                if tensor.cost > limit or tensor.depth > MAX_EXPRESSION_DEPTH:
                    self._tensors[variable] = self.materialize(self._tensors.pop(variable))
            self._release_dead_tensors(inherited)
        return [*map(self.read, self._block.outputs)]

    def lower_nested(
        self, block: Block, inputs: Sequence[Tensor] = (), keep: Iterable[Tensor] = ()
    ) -> list[Tensor]:
        """Lower a block of the current operation. It leaves the tensors in `keep` intact."""
        tensors = {v: self.read(v) for v in block.captured if v.constant is None}
        tensors |= zip(block.inputs, inputs, strict=True)
        live = [*self._get_live_tensors().values(), *keep]
        protected = self._protected.union(a.buffer for tensor in live for a in tensor.reads)
        return Scope(self.workspace, self._shared, block, tensors, protected).lower_block()

    def read(self, variable: Variable) -> Tensor:
        if variable not in self._tensors:
            self._tensors[variable] = self._shared.load_constant(variable)
        return self._tensors[variable]

    def evaluate(self, variable: Variable) -> Tensor:
        """Store a costly expression before the current operation reads it many times."""
        if self.read(variable).cost > MAX_RECOMPUTED_COST:
            tensor = self._tensors.pop(variable)
            self._tensors[variable] = self.materialize(tensor, self._get_used_tensors())
        return self._tensors[variable]

    def is_free(self, buffer: Buffer, keep: Iterable[Tensor] = ()) -> bool:
        readers = [*self._get_live_tensors().values(), *keep]
        is_read = buffer in self._protected or any(t.reads_buffer(buffer) for t in readers)
        return buffer.is_writable and not is_read

    def materialize(self, tensor: Tensor, keep: Sequence[Tensor] = ()) -> View:
        """Store `tensor` in a buffer of its own: over one of its operands if that is free."""
        for buffer, _ in tensor.reads:
            whole = buffer.view
            is_alike = whole and (whole.size, whole.dtype) == (tensor.size, tensor.dtype)
            if whole and is_alike and not has_hazard(tensor, whole) and self.is_free(buffer, keep):
                destination = change_unit_axes(whole, tensor.shape)
                store_tensor(destination, tensor)
                return destination
        return copy_tensor(self.workspace, tensor)

    def acquire(self, tensor: Tensor, keep: Sequence[Tensor] = ()) -> View:
        """Return a buffer that holds `tensor`, and that the current operation may overwrite."""
        if not (isinstance(tensor, View) and tensor.is_whole):
            return self.materialize(tensor, keep)
        if tensor.buffer.is_writable and tensor.buffer not in self._protected:
            self._evaluate_readers(tensor, keep)
        if self.is_free(tensor.buffer, keep):
            return tensor
        return copy_tensor(self.workspace, tensor)

    def _release_dead_tensors(self, inherited: frozenset[Buffer]) -> None:
        """Drop the tensors with no later use, and the block's own buffers that only they read."""
        operation = self._block.operations[self._position]
        for variable in (*operation.get_used_variables(), *operation.outputs):
            if not self._is_live(variable):
                self._tensors.pop(variable, None)
        if self.workspace.get_buffers() != inherited:
            read = (access.buffer for tensor in self._tensors.values() for access in tensor.reads)
            self.workspace.release_except(inherited.union(read))

    def _is_live(self, variable: Variable) -> bool:
        return max(self._users[variable], default=0) > self._position

    def _evaluate_readers(self, view: View, keep: Sequence[Tensor]) -> None:
        """Store the slices and expressions that read `view`, which costs no more than a copy."""
        keep = [view, *keep, *self._get_used_tensors()]
        for variable, reader in self._get_live_tensors().items():
            is_cheaper = reader.size < view.size or isinstance(reader, Expression)
            if reader.reads_buffer(view.buffer) and is_cheaper and reader.size <= view.size:
                del self._tensors[variable]
                self._tensors[variable] = self.materialize(reader, keep)

    def _get_used_tensors(self) -> list[Tensor]:
        """The tensors that the current operation reads."""
        variables = self._block.operations[self._position].get_used_variables()
        return [self._tensors[variable] for variable in variables if variable in self._tensors]

    def _get_live_tensors(self) -> dict[Variable, Tensor]:
        """The tensors that read memory and are used after the current operation."""
        return {
            variable: tensor
            for variable, tensor in self._tensors.items()
            if tensor.reads and self._is_live(variable)
        }

    def _is_broadcast(self, variable: Variable) -> bool:
        """Whether some operation reads each element of `variable` many times."""
        operations = self._block.operations
        users = [operations[i] for i in self._users[variable] if i < len(operations)]
        return any(
            other.size > variable.size
            for user in users
            if user.name in ELEMENTWISE or user.name in ("broadcast_in_dim", "sum_products")
            for other in (*user.inputs, *user.outputs)
        )

    def _find_fused_variables(self) -> set[Variable]:
        """Find the variables whose uses all end in one elementwise expression."""
        operations, roots = self._block.operations, dict[Variable, Variable]()

        def find_root(variable: Variable, position: int) -> Variable:
            if position == len(operations) or operations[position].name not in ELEMENTWISE:
                return variable
            (result,) = operations[position].outputs
            return roots[result] if result.shape == variable.shape else variable

        for operation in reversed(operations):
            for variable in operation.outputs:
                found = {find_root(variable, position) for position in self._users[variable]}
                roots[variable] = found.pop() if len(found) == 1 else variable
        return {variable for variable, root in roots.items() if root is not variable}


def copy_tensor(workspace: Workspace, tensor: Tensor) -> View:
    copy = workspace.allocate(tensor.shape, tensor.dtype)
    store_tensor(copy, tensor)
    return copy


def assign_buffers(
    workspace: Workspace, destinations: Sequence[View], sources: Sequence[Tensor]
) -> None:
    """Store each source in its destination, as if all were read before any is written."""
    pairs = zip(destinations, sources, strict=True)
    pending = {view: source for view, source in pairs if not is_same_view(view, source)}

    def is_ready(view: View) -> bool:
        others = (source for other, source in pending.items() if other is not view)
        is_read = any(source.reads_buffer(view.buffer) for source in others)
        return not is_read and not has_hazard(pending[view], view)

    while pending:
        if ready := next(filter(is_ready, pending), None):
            store_tensor(ready, pending.pop(ready))
            continue
        blocked = next(
            view
            for view, source in pending.items()
            if any(source.reads_buffer(other.buffer) for other in pending)
        )
        pending[blocked] = copy_tensor(workspace, pending[blocked])


def is_same_view(view: View, tensor: Tensor) -> bool:
    return isinstance(tensor, View) and tensor.reads == view.reads
