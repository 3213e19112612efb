"""Running plain JAX functions through the kernel compiler."""

import jax
import numpy as np

from jaxsigma.backends import llvm
from jaxsigma.backends.program import Program, trace_program


def build_loop(start, step=lambda state: state, step_count=lambda job: 1):
    """A program that applies `step` to `start(job)`, twice for each of `step_count(job)` chunks."""
    return Program(
        prepare=lambda shared: None,
        start=lambda context, job: (start(job), jax.numpy.int32(step_count(job))),
        step=lambda context, state: (step(state[0]), state[1]),
        checkpoint=lambda context, state: ((state[0], state[1] - 1), state[1] <= 1),
        finish=lambda context, state: state[0],
        chunk_length=2,
    )


def lower_program(program, jobs):
    traced = trace_program(program, None, jax.tree.map(lambda rows: rows[0], jobs))
    return traced, llvm.LoweredProgram(traced)


def run_program(program, jobs, lane_count=8):
    """Return the result for each row of `jobs`. On a GPU, `lane_count` is always 1."""
    traced, lowered = lower_program(program, jobs)
    compiled, leaves = (
        llvm.CompiledProgram(lowered, jax.devices()[0], lane_count),
        jax.tree.leaves(jobs),
    )
    return jax.tree.unflatten(traced.result_structure, compiled.run([], leaves, len(leaves[0])))


def run_function(function, *arguments, lane_count=8):
    """The kernel's `vmap(function)(*arguments)`."""
    return run_program(build_loop(lambda job: function(*job)), arguments, lane_count)


def run_in_jax(function, *arguments):
    """The same from XLA on a CPU, one row at a time."""
    with jax.default_device(jax.devices("cpu")[0]):
        compiled = jax.jit(lambda row: function(*row))
        count = len(jax.tree.leaves(arguments)[0])
        rows = [compiled(jax.tree.map(lambda a, i=i: a[i], arguments)) for i in range(count)]
    return jax.tree.map(lambda *leaves: np.stack(leaves), *rows)


def assert_matches_jax(function, *arguments, rtol=0.0, atol=0.0):
    """`function` returns a dict, whose keys name any failure."""
    actual, expected = run_function(function, *arguments), run_in_jax(function, *arguments)
    for (path, a), b in zip(
        jax.tree.leaves_with_path(actual), jax.tree.leaves(expected), strict=True
    ):
        message = jax.tree_util.keystr(path)
        if b.dtype.kind == "f":
            np.testing.assert_allclose(a, b, rtol, atol, err_msg=message, strict=True)
        else:
            np.testing.assert_array_equal(a, b, err_msg=message, strict=True)
