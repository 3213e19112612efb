"""An agent's calls as programs, which are traced, identified and compiled like a sweep's."""

import functools
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsigma.backends.program import DeviceError, Program, UnsupportedError
from jaxsigma.components.runtime import convert_leaves
from jaxsigma.debugging import is_jit_disabled
from jaxsigma.execution.programs import (
    Backend,
    Definition,
    RunProgram,
    Shared,
    identify_program,
    load_program,
)
from jaxsigma.jax_settings import use_default_settings
from jaxsigma.simulation import Simulation
from jaxsigma.types import Tree

_JOB = np.int32(0)


class Caller:
    """Calls functions of one simulation, in its precision. Each is traced at its first call."""

    def __init__(self, simulation: Simulation) -> None:
        self._is_wide = simulation.precision == "float64"
        self.simulation = self.put_on_device(convert_leaves(simulation, simulation.precision))
        self._leaves = jax.tree.leaves(self.simulation)
        self._programs: dict[Hashable, RunProgram] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_programs": {}}

    def put_on_device(self, tree: Tree) -> Tree:
        with jax.enable_x64(self._is_wide):
            return jax.device_put(tree)

    @use_default_settings()
    def call(
        self, function: Callable[..., Tree], *arguments: Tree, backend: Backend = "xla"
    ) -> Tree:
        """Return `function(simulation, *arguments)`, on `backend` if that can run it.

        The results of `llvm` are NumPy arrays.
        """
        with jax.enable_x64(self._is_wide):
            if is_jit_disabled():  # in float64, operations promote to the dtype of the state
                result = function(self.simulation, *jax.tree.map(jnp.asarray, arguments))
                return jax.tree.map(self._convert_precision, result)
            shared, define = Shared(self.simulation, arguments), _define_call(function)
            leaves, structure = jax.tree.flatten(arguments)
            key = function, structure, *(getattr(leaf, "shape", ()) for leaf in leaves)
            if (program := self._programs.get(key)) is None:
                fingerprint = identify_program(define, shared, _JOB)
                program = self._programs[key] = load_program(define, shared, _JOB, fingerprint)
            leaves = [*self._leaves, *leaves, _JOB]
            leaves = [*map(_convert_dtype, leaves, program.input_dtypes, strict=True)]
            outputs = _run_kernel(program, leaves) if backend == "llvm" else None
            structure = program.traced.result_structure
            return jax.tree.unflatten(structure, outputs or program.start_function(*leaves))

    def _convert_precision(self, leaf: object) -> jax.Array:
        array = jnp.asarray(leaf)
        dtype = {"float32": "float64", "int64": "int32"}.get(str(array.dtype))
        return array.astype(dtype) if dtype and self._is_wide else array


@functools.cache
def _define_call(function: Callable[..., Tree]) -> Definition:
    """Return the definition of a program that does all its work in `start`."""
    program = Program(
        prepare=lambda shared: None,
        start=lambda context, job: function(context[0].simulation, *context[0].inputs),
        step=lambda context, result: result,
        checkpoint=lambda context, result: (result, jnp.bool_(True)),
        finish=lambda context, result: result,
        chunk_length=1,
    )
    return lambda shared, job: program


def _run_kernel(program: RunProgram, leaves: list[Any]) -> list[np.ndarray] | None:
    """Return the outputs from a CPU kernel, or None if there can be none."""
    device, start = jax.local_devices()[0], program.traced.start
    avals = (*start.in_avals, *start.out_avals)
    if device.platform != "cpu" or not all(isinstance(aval.dtype, np.dtype) for aval in avals):
        return None
    try:
        outputs = program.compile("llvm", device).run(leaves[:-1], [_JOB[None]], 1)
    except UnsupportedError, DeviceError:
        return None
    return [rows[0, ...] for rows in outputs]


def _convert_dtype(leaf: object, dtype: np.dtype) -> Any:
    return leaf if getattr(leaf, "dtype", None) == dtype else np.asarray(leaf, dtype)


def pad_rows(tree: Tree) -> Any:
    """Repeat each leaf's last row until its length is a power of 2, to limit recompilation."""

    def pad(rows: np.ndarray) -> np.ndarray:
        return rows.take(np.arange(1 << (len(rows) - 1).bit_length()), axis=0, mode="clip")

    return jax.tree.map(pad, tree)


def trim_rows(tree: Tree, row_count: int) -> Any:
    """Return the first `row_count` rows of each leaf, as writable NumPy arrays."""
    return jax.tree.map(lambda rows: np.asarray(rows)[:row_count].copy(), tree)
