"""Evaluating a jaxpr one equation at a time, for transformations that change a few of them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
from jax.extend.core import Literal, jaxprs_in_params

#: Primitives that only call a jaxpr, with the parameter that holds it.
CALLS = {
    "jit": "jaxpr",
    "remat2": "jaxpr",
    "closed_call": "call_jaxpr",
    "eval_jaxpr": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
    "custom_vmap_call": "call",
}


def trace_function(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]:
    """Return a jaxpr of low-level primitives, and the shapes and dtypes of the result."""
    # With a new function each time, JAX cannot reuse the trace of code that has since changed.
    traced = jax.jit(lambda *inputs: function(*inputs)).trace(*arguments)
    types = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape, a.dtype), traced.out_info)
    return traced.lojax.jaxpr, types


def evaluate_jaxpr(
    jaxpr: Any,
    arguments: Sequence[Any],
    apply_equation: Callable[[Any, list[Any]], Sequence[Any]],
    load_constant: Callable[[Any, Any], Any] = lambda value, aval: value,
) -> list[Any]:
    """Return the outputs of `jaxpr`, given how to compute each equation's from its inputs."""
    values = dict(zip(jaxpr.invars, arguments, strict=True))
    for variable, value in zip(jaxpr.constvars, jaxpr.consts, strict=True):
        values[variable] = load_constant(value, variable.aval)

    def read(atom: Any) -> Any:
        return load_constant(atom.val, atom.aval) if isinstance(atom, Literal) else values[atom]

    for equation in jaxpr.eqns:
        outputs = apply_equation(equation, [*map(read, equation.invars)])
        values.update(zip(equation.outvars, outputs, strict=True))
    return [*map(read, jaxpr.outvars)]


def walk_equations(jaxpr: Any) -> Iterator[Any]:
    """Yield the equations of `jaxpr` and of the jaxprs nested in it."""
    for equation in jaxpr.eqns:
        yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from walk_equations(inner)


def bind_equation(equation: Any, *inputs: Any, **changes: Any) -> list[Any]:
    """Apply an equation's primitive to `inputs`, with any `changes` to its parameters."""
    primitive = equation.primitive
    outputs = primitive.bind(*inputs, **primitive.get_bind_params(equation.params | changes))
    return outputs if primitive.multiple_results else [outputs]
