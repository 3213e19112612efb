"""Rewrites of a graph. They are the same on every target, so that rounding is too."""

import collections
import dataclasses
from collections.abc import Sequence

from jax.extend.core import ClosedJaxpr

from jaxsigma.backends.llvm.graph import Block, Operation, Variable, import_jaxpr
from jaxsigma.backends.program import UnsupportedError


def lower_jaxpr(jaxpr: ClosedJaxpr) -> Block:
    """Import and optimize `jaxpr`. Raise `UnsupportedError` for an unsupported operation."""
    block = _transpose_products(import_jaxpr(jaxpr))
    block = _remove_dead_code(block, block.outputs)
    for operation in block.walk_operations():
        if operation.problem:
            raise UnsupportedError(operation.problem)
    return _contract_products(block)


def _transpose_products(block: Block) -> Block:
    """Rewrite (AB)ᵀ as BᵀAᵀ. A weight's gradient would otherwise be read by columns."""
    products, operations = dict[Variable, Operation](), []
    for operation in block.operations:
        product = products.get(operation.inputs[0]) if operation.name == "transpose" else None
        if product and operation.parameters.get("permutation") == (1, 0):
            contracted, batch = product.parameters["dimension_numbers"]
            parameters = {"dimension_numbers": (contracted[::-1], batch)}
            operation = Operation(
                product.name, product.inputs[::-1], operation.outputs, parameters, []
            )
        if operation.name == "dot_general" and not operation.problem:
            (contracted, _), (batch, _) = operation.parameters["dimension_numbers"]
            if not batch and all(len(v.shape) == len(contracted) + 1 for v in operation.inputs):
                products[operation.outputs[0]] = operation
        blocks = [*map(_transpose_products, operation.blocks)]
        operations.append(dataclasses.replace(operation, blocks=blocks) if blocks else operation)
    return Block(block.inputs, operations, block.outputs)


def _remove_dead_code(block: Block, outputs: Sequence[Variable]) -> Block:
    live, kept = set(outputs), []
    for operation in reversed(block.operations):
        nested = (inner for body in operation.blocks for inner in body.walk_operations())
        has_effects = any(each.has_effects for each in (operation, *nested))
        if not has_effects and live.isdisjoint(operation.outputs):
            continue
        if operation.name == "cond" and operation.blocks:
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
    """Fuse each float product that has one use into the addition or the sum that uses it.

    The results are `fma` (a·b + c), `fms` (a·b − c), `fnma` (c − a·b) and `sum_products` (Σ a·b).
    """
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
                name = {"add": "fma", "sub": ("fms", "fnma")[index]}.get(name, "sum_products")
                inputs = [*products[variable].inputs, *inputs[:index], *inputs[index + 1 :]]
                break
        blocks = [_contract_products(body) for body in operation.blocks]
        operations[operation] = dataclasses.replace(
            operation, name=name, inputs=inputs, blocks=blocks
        )
    return Block(block.inputs, list(operations.values()), block.outputs)
