"""Calls of functions that are emitted once in a module, which keeps long code out of the kernel."""

from collections.abc import Callable

from jaxsigma.backends.llvm.builder import Builder
from jaxsigma.backends.llvm.ir import Guard
from jaxsigma.backends.llvm.values import Value, broadcast_all, select

#: Special functions are inlined until they add up to this many instructions in one kernel.
MAX_INLINED_COUNT = 10_000


def inline_or_call(name: str, compute: Callable[..., Value], *operands: Value) -> Value:
    """Return `compute(*operands)`, with the same bits whether it is inlined or called."""
    function = operands[0].function
    if function.inlined_count > MAX_INLINED_COUNT:
        return _call_subroutine(name, lambda _, *values: compute(*values), None, *operands)
    count, result = function.pure_count, compute(*operands)
    function.inlined_count += function.pure_count - count
    return result


def call_where(
    flags: Value, compute: Callable[..., Value], *operands: Value, default: Value
) -> Value:
    """Select `compute(builder, *operands)` or `default`. Skip the call if no flag is set."""
    flags, *arguments = broadcast_all(flags, *operands)
    predicate = flags.get_predicate()
    if flags.width > 1:
        bits = predicate.derive(f"bitcast <{flags.width} x i1> {predicate.name} to i{flags.width}")
        predicate = bits.derive(f"icmp ne i{flags.width} {bits.name}, 0")
    return select(
        flags, _call_subroutine(compute.__name__, compute, predicate, *arguments), default
    )


def _call_subroutine(
    name: str, compute: Callable[..., Value], predicate: Value | None, *operands: Value
) -> Value:
    """The result has the first operand's dtype."""
    first, *_ = arguments = broadcast_all(*operands)
    caller, width = first.function, first.width
    callee = f"{first.type} @{name}.{width}.{'.'.join(each.dtype.name for each in arguments)}"
    if callee not in caller.subroutines:
        builder = Builder(width)
        function = builder.function
        function.declarations, function.subroutines = caller.declarations, caller.subroutines
        parameters = [Value(function, a.dtype, width, f"%x{i}") for i, a in enumerate(arguments)]
        result = compute(builder, *parameters).broadcast(width)
        signature = f"internal {callee}({', '.join(map(str, parameters))}) memory(none) willreturn"
        caller.subroutines[callee] = function.format_definition(signature, str(result))
    depth = max(each.depth for each in (*arguments, predicate or first))
    guard = Guard(predicate.name, first.type) if predicate else None
    text = f"call {callee}({', '.join(map(str, arguments))})"
    # The comment keeps calls under different predicates from being merged.
    text += f" ; if {predicate.name}" if predicate else ""
    return Value(caller, first.dtype, width, *caller.add_pure_instruction(text, depth, guard))
