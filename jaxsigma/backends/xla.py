"""The defining backend: `lax.scan` over steps, `vmap` over jobs, and one `jit`, on any device."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import jaxpr_as_fun

from jaxsigma.backends.interpreter import bind_equation, evaluate_jaxpr
from jaxsigma.backends.program import TracedProgram
from jaxsigma.jax_settings import use_default_settings

JOB_AXIS = "jobs"


def run_batch(program: TracedProgram, shared: Sequence[Array], jobs: Sequence[Array]) -> Any:
    """Return the result's leaves, with a row for each row of `jobs`."""
    context = [*shared, *jaxpr_as_fun(program.prepare)(*shared)]

    def take_step(state: list[Array], _: None) -> tuple[list[Array], None]:
        return evaluate_jaxpr(program.step, [*context, *state], _apply_equation), None

    def advance_chunk(carry: tuple[list[Array], Array]) -> tuple[list[Array], Array]:
        state, _ = lax.scan(take_step, carry[0], length=program.chunk_length)
        *state, is_done = jaxpr_as_fun(program.checkpoint)(*context, *state)
        return state, is_done

    def run_job(*job: Array) -> list[Array]:
        start = jaxpr_as_fun(program.start)(*context, *job), jnp.bool_(False)
        state, _ = lax.while_loop(lambda carry: ~carry[1], advance_chunk, start)
        return jaxpr_as_fun(program.finish)(*context, *state)

    return jax.vmap(run_job, axis_name=JOB_AXIS)(*jobs)


def _apply_equation(equation: Any, inputs: list[Any]) -> list[Array]:
    """Skip the other branches of a `cond` if all jobs take its first.

    Under `vmap` alone, every branch would run at every step, however rarely it is needed.
    """
    if equation.primitive.name != "cond":
        return bind_equation(equation, *inputs)
    return lax.cond(
        lax.pmax(jnp.asarray(inputs[0]), JOB_AXIS) > 0,
        lambda: bind_equation(equation, *inputs),
        lambda: jaxpr_as_fun(equation.params["branches"][0])(*inputs[1:]),
    )


class CompiledProgram:
    """A program compiled for batches of `width` jobs. XLA's rounding can depend on that width."""

    def __init__(self, program: TracedProgram, device: Any, width: int) -> None:
        self._device, self._width = device, width
        self._function = jax.jit(lambda shared, jobs: run_batch(program, shared, jobs))

    def run(self, shared: Sequence[Any], jobs: Sequence[Any], job_count: int) -> list[np.ndarray]:
        """Return the result's leaves, with a row for each job."""
        batches = []
        # Settings that are made with a context do not reach other threads. 64-bit mode only keeps
        # the program's own dtypes.
        with use_default_settings(), jax.enable_x64(True):
            shared = jax.device_put(shared, self._device)
            for start in range(0, job_count, self._width):
                indices = np.minimum(np.arange(start, start + self._width), job_count - 1)
                batch = jax.device_put([rows[indices] for rows in jobs], self._device)
                batches.append(jax.device_get(self._function(shared, batch)))
        return [np.concatenate(parts)[:job_count] for parts in zip(*batches, strict=True)]
