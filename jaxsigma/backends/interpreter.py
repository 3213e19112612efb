"""Evaluating a jaxpr one equation at a time, for transformations that change a few of them."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
from jax.extend import source_info_util
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal, jaxprs_in_params

# An equation that a backend creates has no source line that would help a user.
source_info_util.register_exclusion(str(Path(__file__).parent))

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


def trace_function(function: Callable[..., Any], *arguments: object) -> tuple[Any, Any]:
    """Return a jaxpr of low-level primitives, and the shapes and dtypes of the result."""
    # With a new function each time, JAX cannot reuse the trace of code that has since changed.
    traced = jax.jit(lambda *inputs: function(*inputs)).trace(*arguments)
    types = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape, a.dtype), traced.out_info)
    return _expand_jaxpr(traced.jaxpr), types


def _find_high_primitive(equation: JaxprEqn) -> Any:
    """Return the `hijax.HiPrim` that the equation applies, as for `jnp.einsum`, or None."""
    return next((value for value in equation.params.values() if hasattr(value, "expand")), None)


def _expand_jaxpr(jaxpr: ClosedJaxpr) -> Any:
    """Replace each `HiPrim` by its implementation, which transformations and digests can read."""
    if not any(map(_find_high_primitive, walk_equations(jaxpr))):
        return jaxpr

    def expand_equation(equation: JaxprEqn, inputs: list[Any]) -> list[Any]:
        with use_source_line(equation):
            if primitive := _find_high_primitive(equation):
                arguments = jax.tree.unflatten(jax.tree.structure(primitive.in_avals), inputs)
                return jax.tree.leaves(primitive.expand(*arguments))
            return bind_equation(equation, *inputs, **map_inner_jaxprs(_expand_jaxpr, equation))

    evaluate = functools.partial(evaluate_jaxpr, jaxpr, apply_equation=expand_equation)
    return _expand_jaxpr(jax.make_jaxpr(evaluate)(jaxpr.in_avals))


def map_inner_jaxprs(transform: Callable[[Any], Any], equation: JaxprEqn) -> dict[str, Any]:
    """Return the equation's parameters, with `transform` applied to each jaxpr among them."""

    def apply(value: object) -> Any:
        if type(value) is tuple:
            return tuple(map(apply, value))
        return transform(value) if isinstance(value, ClosedJaxpr) else value

    return {key: apply(value) for key, value in equation.params.items()}


def use_source_line(equation: JaxprEqn) -> Any:
    """Return a context in which new equations get this one's source line, if it has one."""
    source = equation.source_info
    has_line = bool(source_info_util.summarize(source))
    return source_info_util.user_context(source.traceback if has_line else None)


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


def walk_equations(jaxpr: ClosedJaxpr) -> Iterator[Any]:
    """Yield the equations of `jaxpr` and of the jaxprs nested in it."""
    for equation in jaxpr.eqns:
        yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from walk_equations(inner)


def bind_equation(equation: JaxprEqn, *inputs: object, **changes: object) -> list[Any]:
    """Apply an equation's primitive to `inputs`, with any `changes` to its parameters."""
    primitive = equation.primitive
    outputs = primitive.bind(*inputs, **primitive.get_bind_params(equation.params | changes))
    return outputs if primitive.multiple_results else [outputs]
