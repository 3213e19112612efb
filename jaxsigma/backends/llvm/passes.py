"""Rewrites of a graph. They are the same on every target, so that rounding is too."""

import collections
import dataclasses
from collections.abc import Sequence

from jaxsigma.backends.llvm.graph import Block, Operation, Variable


def optimize_block(block: Block) -> Block:
    return _contract_products(_remove_dead_code(block, block.outputs))


def _remove_dead_code(block: Block, outputs: Sequence[Variable]) -> Block:
    live, kept = set(outputs), []
    for operation in reversed(block.operations):
        nested = (inner for body in operation.blocks for inner in body.walk_operations())
        has_effects = any(each.has_effects for each in (operation, *nested))
        if not has_effects and live.isdisjoint(operation.outputs):
            continue
        if operation.name == "cond":
            used = [index for index, output in enumerate(operation.outputs) if output in live]
            operation = dataclasses.replace(
                operation,
                outputs=[operation.outputs[index] for index in used],
                blocks=[
                    _remove_dead_code(b, [b.outputs[i] for i in used]) for b in operation.blocks
                ],
            )
        elif operation.blocks:
            blocks = [_remove_dead_code(body, body.outputs) for body in operation.blocks]
            operation = dataclasses.replace(operation, blocks=blocks)
        live.update(operation.get_used_variables())
        kept.append(operation)
    return Block(block.inputs, kept[::-1], list(outputs))


def _contract_products(block: Block) -> Block:
    """Fuse each float product that has one use into the addition or the sum that uses it."""
    used = (v for operation in block.operations for v in operation.get_used_variables())
    use_counts = collections.Counter([*used, *block.outputs])
    products = {
        result: operation
        for operation in block.operations
        if operation.name == "mul"
        and (result := operation.outputs[0]).dtype.kind == "f"
        and use_counts[result] == 1
    }
    operations: dict[Operation, Operation] = {}
    for operation in block.operations:
        name, inputs = operation.name, operation.inputs
        for index, variable in reversed(list(enumerate(inputs))):
            is_addition = name in ("add", "sub") and variable.shape == operation.outputs[0].shape
            if variable in products and (is_addition or name == "reduce_sum"):
                del operations[products[variable]]
                name = {"add": "fma", "sub": ("fms", "fnma")[index]}.get(name, name)
                inputs = [*products[variable].inputs, *inputs[:index], *inputs[index + 1 :]]
                break
        blocks = [_contract_products(body) for body in operation.blocks]
        operations[operation] = dataclasses.replace(
            operation, name=name, inputs=inputs, blocks=blocks
        )
    return Block(block.inputs, list(operations.values()), block.outputs)
