"""The defining backend: `lax.scan` over steps, `vmap` over jobs, and one `jit`, on any device."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import jaxpr_as_fun

from jaxsigma.backends.interpreter import evaluate_jaxpr
from jaxsigma.backends.lockstep import JOB_AXIS, list_costly_conds, run_in_lockstep, skip_branches
from jaxsigma.backends.program import TracedProgram, get_memory_limit
from jaxsigma.jax_settings import use_default_settings

#: The most jobs in a batch, on a CPU and on any other device.
CPU_WIDTH, ACCELERATOR_WIDTH = 32, 2**14
#: A batch's step has at most this many terms of matrix products, since unused rows compute too.
MAX_BATCH_TERM_COUNT = 2**32


def choose_width(program: TracedProgram, device: jax.Device, job_bytes: int) -> int:
    """Return the jobs in a batch: a power of 2 that fits the memory of `device`."""
    is_cpu = device.platform == "cpu"
    if program.step.effects or (is_cpu and program.is_compute_bound):
        return 1
    # XLA keeps several copies of a loop's state.
    capacity = get_memory_limit(device) // (8 * job_bytes + 2 * program.product_bytes)
    capacity = min(capacity, MAX_BATCH_TERM_COUNT // max(program.step_term_count, 1))
    return min(CPU_WIDTH if is_cpu else ACCELERATOR_WIDTH, 1 << max(capacity.bit_length() - 1, 0))


def run_batch(program: TracedProgram, shared: Sequence[Array], jobs: Sequence[Array]) -> Any:
    """Return the result's leaves, with a row for each row of `jobs`."""
    context = [*shared, *jaxpr_as_fun(program.prepare)(*shared)]
    start, step, checkpoint, finish = (
        functools.partial(jaxpr_as_fun(jaxpr), *context) for jaxpr in program.jaxprs[1:]
    )

    def take_step(state: list[Array], _: None) -> tuple[list[Array], None]:
        if program.step.effects:  # a step after the job's end would print
            return lax.cond(checkpoint(*state)[-1], lambda: state, lambda: step(*state)), None
        return evaluate_jaxpr(program.step, [*context, *state], skip_branches), None

    def advance_chunk(carry: tuple[list[Array], Array]) -> tuple[list[Array], Array]:
        *state, is_done = checkpoint(*lax.scan(take_step, carry[0], length=program.chunk_length)[0])
        return state, is_done

    def run_job(job: Sequence[Array]) -> list[Array]:
        if list_costly_conds(program) and not program.step.effects:
            return finish(*run_in_lockstep(program, context, start(*job)))
        state, _ = lax.while_loop(lambda c: ~c[1], advance_chunk, (start(*job), jnp.bool_(False)))
        return finish(*state)

    # Under `vmap`, both branches of a `cond` would print.
    return (
        lax.map(run_job, jobs)
        if program.step.effects
        else jax.vmap(run_job, axis_name=JOB_AXIS)(jobs)
    )


class CompiledProgram:
    """A program compiled for batches of `width` jobs. XLA's rounding can depend on that width."""

    def __init__(self, program: TracedProgram, device: jax.Device, width: int) -> None:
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
