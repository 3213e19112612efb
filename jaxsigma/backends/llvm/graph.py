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
from jax.extend.core import JaxprEqn

from jaxsigma.backends.interpreter import CALLS, evaluate_jaxpr
from jaxsigma.backends.llvm.decompositions import find_decomposition
from jaxsigma.backends.llvm.jax_internals import describe_source
from jaxsigma.backends.llvm.support import HINTS, find_problem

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
    has_effects: bool = False
    #: Why it cannot be compiled, with its source line. That matters only if it is not dead code.
    problem: str | None = None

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


def format_block(block: Block, names: dict[Variable, str]) -> Iterator[str]:
    """Yield a line for each operation. `names` holds the variables of parent blocks."""

    def format_variables(variables: Sequence[Variable]) -> str:
        return ", ".join(map(format_variable, variables))

    def format_variable(variable: Variable) -> str:
        if variable.constant is not None and not variable.shape:
            return str(variable.constant)
        if variable in names:
            return names[variable]
        names[variable] = f"{'v' if variable.constant is None else 'constant'}{len(names)}"
        return f"{names[variable]}: {variable.dtype}{list(variable.shape)}"

    yield f"block({format_variables(block.inputs)}):"
    for operation in block.operations:
        parameters = "".join(
            f" {key}={value}"
            for key, value in operation.parameters.items()
            if value is not None and key not in HINTS and "jaxpr" not in key and key != "branches"
        )
        call = f"{operation.name}({format_variables(operation.inputs)}){parameters}"
        yield f"  {format_variables(operation.outputs)} = {call}"
        for inner in operation.blocks:
            yield from (f"    {line}" for line in format_block(inner, names))
    yield f"  return {format_variables(block.outputs)}"


def import_jaxpr(jaxpr: Any) -> Block:
    inputs = [Variable.from_type(variable.aval) for variable in jaxpr.invars]
    return _Importer({}).import_block(jaxpr, [], inputs, ())


class _Importer:
    """Collects the operations of one block. `callers` are the equations that enclose a jaxpr."""

    def __init__(self, known: dict[Hashable, list[Variable]]) -> None:
        self._known = known
        self._operations: list[Operation] = []

    def import_block(
        self, jaxpr: Any, captured: Sequence[Variable], inputs: list[Variable], callers: tuple
    ) -> Block:
        inner = _Importer(dict(self._known))
        outputs = inner._inline(jaxpr, [*captured, *inputs], callers)
        return Block(inputs, inner._operations, outputs)

    def _inline(self, jaxpr: Any, arguments: Sequence[Variable], callers: tuple) -> list[Variable]:
        import_equation = functools.partial(self._import_equation, callers=callers)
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
        self, equation: JaxprEqn, inputs: list[Variable], callers: tuple
    ) -> list[Variable]:
        name, parameters = equation.primitive.name, equation.params
        callers = (*callers, equation)
        if name in CALLS:
            return self._inline(parameters[CALLS[name]], inputs, callers)
        outputs = [Variable.from_type(variable.aval) for variable in equation.outvars]
        if problem := find_problem(equation):
            problem, has_effects = (
                f"{problem}, at {describe_source(callers)}",
                bool(equation.effects),
            )
            self._operations.append(Operation(name, inputs, outputs, {}, [], has_effects, problem))
            return outputs
        types = [(variable.shape, variable.dtype) for variable in (*inputs, *outputs)]
        if name in IDENTITIES or (name in CONVERSIONS and types[0] == types[-1]):
            return inputs
        if (decomposition := find_decomposition(equation)) is not None:
            return self._inline(decomposition, inputs, callers)
        inputs, blocks = self._import_control_flow(equation, inputs, callers)
        if not blocks:
            key = name, *inputs, *types, repr(parameters)
            if (known := self._known.setdefault(key, outputs)) is not outputs:
                return known
        self._operations.append(Operation(name, inputs, outputs, parameters, blocks))
        return outputs

    def _import_control_flow(
        self, equation: Any, inputs: list[Variable], callers: tuple
    ) -> tuple[list[Variable], list[Block]]:
        """Return the inputs that are not captured, and the nested blocks."""
        parameters, carry_start = equation.params, len(inputs) - len(equation.outvars)

        def import_loop_block(jaxpr: Any, captured: list[Variable]) -> Block:
            carry = [Variable(each.shape, each.dtype) for each in inputs[carry_start:]]
            return self.import_block(jaxpr, captured, carry, callers)

        match equation.primitive.name:
            case "cond":
                branches = parameters["branches"]
                return inputs[:1], [self.import_block(b, inputs[1:], [], callers) for b in branches]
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
