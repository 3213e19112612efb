"""A jaxpr as a graph of operations, with calls inlined and repeated operations merged.

A nested block refers directly to the variables of its parents. A PRNG key is one `uint64`.
"""

import dataclasses
import functools
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxsigma.backends.interpreter import CALLS, evaluate_jaxpr
from jaxsigma.backends.llvm.decompositions import find_decomposition

IDENTITIES = {"copy", "device_put", "name", "optimization_barrier", "stop_gradient"}
#: Primitives that do nothing if the operand already has the result's shape and dtype.
CONVERSIONS = {"broadcast_in_dim", "convert_element_type"}


@dataclasses.dataclass(eq=False)
class Variable:
    shape: tuple[int, ...]
    dtype: np.dtype
    constant: np.ndarray | None = None

    @classmethod
    def from_type(cls, aval: Any) -> Variable:
        dtype = getattr(aval, "dtype", object)  # a token has none
        is_key = jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key)
        return cls(tuple(getattr(aval, "shape", ())), np.dtype(np.uint64 if is_key else dtype))

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclasses.dataclass(eq=False)
class Operation:
    name: str
    inputs: list[Variable]
    outputs: list[Variable]
    parameters: dict[str, Any]
    blocks: list[Block]
    #: JAX's record of the line that this came from.
    source: Any
    has_effects: bool = False

    @property
    def is_scatter(self) -> bool:
        return self.name.startswith("scatter") or self.name == "dynamic_update_slice"

    def get_used_variables(self) -> list[Variable]:
        return [*self.inputs, *(variable for block in self.blocks for variable in block.captured)]


@dataclasses.dataclass(eq=False)
class Block:
    inputs: list[Variable]
    operations: list[Operation]
    outputs: list[Variable]

    @functools.cached_property
    def captured(self) -> list[Variable]:
        """The variables of parent blocks that this one uses."""
        defined = {*self.inputs, *(v for operation in self.operations for v in operation.outputs)}
        used = [v for operation in self.operations for v in operation.get_used_variables()]
        return [v for v in dict.fromkeys([*used, *self.outputs]) if v not in defined]

    def walk_operations(self) -> Iterator[Operation]:
        for operation in self.operations:
            yield operation
            for block in operation.blocks:
                yield from block.walk_operations()


def _is_matrix_product(operation: Operation) -> bool:
    """Whether the result is a matrix with one axis from each operand."""
    if operation.name != "dot_general":
        return False
    (contracted, _), (batch, _) = operation.parameters["dimension_numbers"]
    return not batch and all(len(each.shape) == len(contracted) + 1 for each in operation.inputs)


def import_jaxpr(jaxpr: Any) -> Block:
    inputs = [Variable.from_type(variable.aval) for variable in jaxpr.invars]
    return _Importer({}).import_block(jaxpr, [], inputs, None)


class _Importer:
    """Collects the operations of one block."""

    def __init__(self, known: dict[Hashable, list[Variable]]) -> None:
        self._known = known
        self._operations: list[Operation] = []
        self._products: dict[Variable, Operation] = {}

    def import_block(
        self, jaxpr: Any, captured: Sequence[Variable], inputs: list[Variable], source: Any
    ) -> Block:
        inner = _Importer(dict(self._known))
        outputs = inner._inline(jaxpr, [*captured, *inputs], source)
        return Block(inputs, inner._operations, outputs)

    def _inline(self, jaxpr: Any, arguments: Sequence[Variable], source: Any) -> list[Variable]:
        import_equation = functools.partial(self._import_equation, source=source)
        return evaluate_jaxpr(jaxpr, arguments, import_equation, self._import_constant)

    def _import_constant(self, value: Any, aval: Any) -> Variable:
        variable = Variable.from_type(aval)
        if jax.dtypes.issubdtype(aval.dtype, jax.dtypes.prng_key):
            words = np.asarray(jax.random.key_data(value), np.uint64)
            value = words[..., 0] << np.uint64(32) | words[..., 1]
        variable.constant = np.asarray(value, variable.dtype).copy()
        key = variable.shape, variable.dtype, variable.constant.tobytes()
        return self._known.setdefault(key, [variable])[0]

    def _import_equation(
        self, equation: Any, inputs: list[Variable], source: Any
    ) -> list[Variable]:
        name, parameters = equation.primitive.name, equation.params
        # Inside a library's jitted function, the line of interest is that of the call.
        own_source = source or equation.source_info
        if name in IDENTITIES:
            return inputs
        if name in CALLS:
            return self._inline(parameters[CALLS[name]], inputs, own_source)
        if (decomposition := find_decomposition(equation)) is not None:
            return self._inline(decomposition, inputs, own_source)
        outputs = [Variable.from_type(variable.aval) for variable in equation.outvars]
        types = [(variable.shape, variable.dtype) for variable in (*inputs, *outputs)]
        if name in CONVERSIONS and types[0] == types[-1]:
            return inputs
        if name == "transpose" and inputs[0] in self._products and parameters["permutation"][0]:
            # (AB)ᵀ = BᵀAᵀ. JAX transposes a weight's gradient, which would then be read by columns.
            product = self._products[inputs[0]]
            contracted, batch = product.parameters["dimension_numbers"]
            name, inputs = product.name, product.inputs[::-1]
            parameters = {"dimension_numbers": (contracted[::-1], batch)}
        inputs, blocks = self._import_control_flow(equation, inputs, source)
        if not blocks and not equation.effects:
            key = name, *inputs, repr(parameters)
            if (known := self._known.setdefault(key, outputs)) is not outputs:
                return known
        effects = bool(equation.effects) and not blocks
        operation = Operation(name, inputs, outputs, parameters, blocks, own_source, effects)
        self._operations.append(operation)
        if _is_matrix_product(operation):
            self._products[outputs[0]] = operation
        return outputs

    def _import_control_flow(
        self, equation: Any, inputs: list[Variable], source: Any
    ) -> tuple[list[Variable], list[Block]]:
        """Return the inputs that are not captured, and the nested blocks."""
        parameters, carry_start = equation.params, len(inputs) - len(equation.outvars)

        def import_loop_block(jaxpr: Any, captured: list[Variable]) -> Block:
            carry = [Variable(each.shape, each.dtype) for each in inputs[carry_start:]]
            return self.import_block(jaxpr, captured, carry, source)

        match equation.primitive.name:
            case "cond":
                branches = parameters["branches"]
                return inputs[:1], [self.import_block(b, inputs[1:], [], source) for b in branches]
            case "while":
                count = parameters["cond_nconsts"]
                return inputs[carry_start:], [
                    import_loop_block(parameters["cond_jaxpr"], inputs[:count]),
                    import_loop_block(parameters["body_jaxpr"], inputs[count:carry_start]),
                ]
            case "scan":
                body = import_loop_block(parameters["jaxpr"], inputs[:carry_start])
                return inputs[carry_start:], [body]
        return inputs, []
