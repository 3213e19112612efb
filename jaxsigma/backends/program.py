"""What a backend runs: a loop for one job, traced once. Backends know nothing about learning."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
from jax.extend.core import ClosedJaxpr, jaxprs_in_params

from jaxsigma.backends.interpreter import trace_function, walk_equations
from jaxsigma.types import Tree

#: Assumed for a device that does not report its memory.
DEFAULT_MEMORY_BYTES = 2**31
MIN_COMPUTE_BOUND_TERM_COUNT = 2**16


class UnsupportedError(Exception):
    """The LLVM backend cannot run a program. The message names what it lacks."""


class DeviceError(Exception):
    """The LLVM backend's kernel cannot be used on a device. The message says why."""


class Program(NamedTuple):
    """Pure functions of pytrees, which stand for:

    context = shared, prepare(shared)           # once for all jobs
    state = start(context, job)
    while not is_done:
        for _ in range(chunk_length):
            state = step(context, state)
        state, is_done = checkpoint(context, state)
    result = finish(context, state)
    """

    prepare: Callable[[Tree], Tree]
    start: Callable[[Tree, Tree], Tree]
    step: Callable[[Tree, Tree], Tree]
    checkpoint: Callable[[Tree, Tree], tuple[Tree, Any]]
    finish: Callable[[Tree, Tree], Tree]
    chunk_length: int


class TracedProgram(NamedTuple):
    """The jaxprs of a `Program`, over the leaves of its pytrees."""

    prepare: Any
    start: Any
    step: Any
    checkpoint: Any
    finish: Any
    chunk_length: int
    result_structure: Any

    @property
    def jaxprs(self) -> tuple[Any, ...]:
        return self.prepare, self.start, self.step, self.checkpoint, self.finish

    @property
    def step_term_count(self) -> int:
        """The terms in all the matrix products of a step, including those that it often skips."""
        return sum(map(count_terms, _list_live_equations(self.step)))

    @property
    def product_bytes(self) -> int:
        """The size of the results of those products, or of a start's if there are no steps."""
        equations = walk_equations(self.step if self.step.eqns else self.start)
        products = (e.outvars[0].aval for e in equations if e.primitive.name == "dot_general")
        return sum(aval.size * aval.dtype.itemsize for aval in products)

    @property
    def is_compute_bound(self) -> bool:
        """Whether one job can keep a core's vector units, or many GPU threads, busy."""
        return self.step_term_count >= MIN_COMPUTE_BOUND_TERM_COUNT

    def map_jaxprs(self, transform: Callable[[Any], Any]) -> TracedProgram:
        prepare, start, step, checkpoint, finish = map(transform, self.jaxprs)
        return self._replace(
            prepare=prepare, start=start, step=step, checkpoint=checkpoint, finish=finish
        )


def _list_live_equations(jaxpr: ClosedJaxpr) -> Iterator[Any]:
    """Yield the equations that an output depends on, which omits diagnostics that nothing reads."""
    live = set(map(id, jaxpr.outvars))
    for equation in reversed(jaxpr.eqns):
        if not live.isdisjoint(map(id, equation.outvars)):
            live.update(map(id, equation.invars))
            yield equation


def count_terms(equation: Any) -> int:
    """Return the terms in the matrix products of an equation, and of the jaxprs nested in it."""
    if equation.primitive.name != "dot_general":
        nested = jaxprs_in_params(equation.params)
        return sum(count_terms(each) for jaxpr in nested for each in jaxpr.eqns)
    (contracted, _), _batch = equation.params["dimension_numbers"]
    length = math.prod(equation.invars[0].aval.shape[axis] for axis in contracted)
    return length * equation.outvars[0].aval.size


def trace_program(program: Program, shared: Tree, job: Tree) -> TracedProgram:
    """Trace `program` for arguments with these shapes and dtypes."""
    prepare, prepared = trace_function(program.prepare, shared)
    context = shared, prepared
    start, state = trace_function(program.start, context, job)
    step, next_state = trace_function(program.step, context, state)
    _check_state_types(state, next_state)
    checkpoint, _ = trace_function(program.checkpoint, context, state)
    finish, result = trace_function(program.finish, context, state)
    structure = jax.tree.structure(result)
    return TracedProgram(prepare, start, step, checkpoint, finish, program.chunk_length, structure)


def _check_state_types(before: Tree, after: Tree) -> None:
    def check(path: Any, old: Any, new: Any) -> None:
        if (old.shape, old.dtype) != (new.shape, new.dtype):
            raise TypeError(
                f"a step must keep the shapes and dtypes of the state, but it changes"
                f" {jax.tree_util.keystr(path)} from {old.dtype}{list(old.shape)}"
                f" to {new.dtype}{list(new.shape)}"
            )

    jax.tree.map_with_path(check, before, after)


def get_memory_limit(device: jax.Device) -> int:
    return (device.memory_stats() or {}).get("bytes_limit", DEFAULT_MEMORY_BYTES)
