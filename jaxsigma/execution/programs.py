"""Tracing, identifying and compiling a program, once in a process. Sweeps and agents share this."""

import functools
import threading
import uuid
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

from jaxsigma.backends import llvm, xla
from jaxsigma.backends.fingerprint import copy_constants, hash_contents, list_callbacks
from jaxsigma.backends.precision import widen_jaxpr
from jaxsigma.backends.program import (
    Program,
    TracedProgram,
    UnsupportedError,
    trace_program,
)
from jaxsigma.components.user_code import holds_user_code
from jaxsigma.errors import InputError
from jaxsigma.jax_settings import use_default_settings
from jaxsigma.simulation import Simulation
from jaxsigma.types import Tree

type Backend = Literal["llvm", "xla"]

MAX_CACHED_PROGRAMS = 64
#: The limit on the results of all the matrix products of one step.
MAX_PRODUCT_BYTES = 2**29


class Shared(NamedTuple):
    """What all of a program's jobs have in common."""

    simulation: Simulation
    inputs: Tree


#: Returns the program for shared inputs and a job of these shapes.
type Definition = Callable[[Shared, Any], Program]


def get_signature(tree: Tree) -> tuple[Hashable, ...]:
    """What a program depends on: the structure, shapes and kinds of number, not the numbers."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple((np.shape(leaf), _get_kind(leaf)) for leaf in leaves)


def _get_kind(leaf: Any) -> Hashable:
    return leaf.dtype if isinstance(leaf, jax.Array) else np.result_type(leaf).kind


def _count_bytes(jaxpr: ClosedJaxpr) -> int:
    return sum(aval.size * aval.dtype.itemsize for aval in jaxpr.out_avals)


def _trace(define: Definition, shared: Shared, job: Tree) -> RunProgram:
    def get_type(leaf: Any) -> jax.ShapeDtypeStruct:
        dtype = leaf.dtype if hasattr(leaf, "dtype") else np.result_type(leaf)
        dtype = jax.dtypes.canonicalize_dtype(dtype, allow_extended_dtype=True)
        return jax.ShapeDtypeStruct(np.shape(leaf), dtype)

    with use_default_settings(), jax.enable_x64(False), jax.disable_jit(False):
        traced = trace_program(define(shared, job), *jax.tree.map(get_type, (shared, job)))
    if traced.product_bytes > MAX_PRODUCT_BYTES:
        raise InputError(
            f"the matrix products of one step take {traced.product_bytes >> 20:,} MiB, and the"
            f" limit is {MAX_PRODUCT_BYTES >> 20}: lower batch_size, or the network's width"
        )
    if holds_user_code((shared.simulation, job)):
        traced = traced.map_jaxprs(copy_constants)
    is_wide = shared.simulation.precision == "float64"
    return RunProgram(traced.map_jaxprs(widen_jaxpr) if is_wide else traced)


class RunProgram:
    """A traced program, and its compiled forms."""

    def __init__(self, traced: TracedProgram) -> None:
        self.traced = traced
        self.state_bytes, self.record_bytes = map(_count_bytes, (traced.start, traced.finish))
        self.input_dtypes = [aval.dtype for aval in traced.start.in_avals]
        self.is_compute_bound = traced.is_compute_bound
        self._compiled: dict[Hashable, Any] = {}
        self._lock = threading.Lock()

    @functools.cached_property
    def fingerprint(self) -> str:
        return hash_contents(self.traced.jaxprs)

    @functools.cached_property
    def lowered(self) -> llvm.LoweredProgram | UnsupportedError:
        try:
            return llvm.LoweredProgram(self.traced)
        except UnsupportedError as error:
            return error

    @functools.cached_property
    def start_function(self) -> Callable[..., list[jax.Array]]:
        """`start` alone, compiled by XLA, whose arrays stay on their device."""
        return jax.jit(jaxpr_as_fun(self.traced.start))

    def compile(
        self, backend: Backend, device: jax.Device
    ) -> llvm.CompiledProgram | xla.CompiledProgram:
        key = backend, "cpu" if (backend, device.platform) == ("llvm", "cpu") else device
        with self._lock:
            if key not in self._compiled:
                self._compiled[key] = self._create_compiled(backend, device)
                _compilations.append(backend)
            return self._compiled[key]

    def _create_compiled(self, backend: Backend, device: jax.Device) -> Any:
        if backend == "xla":
            width = xla.choose_width(self.traced, device, self.state_bytes + self.record_bytes)
            return xla.CompiledProgram(self.traced, device, width)
        if isinstance(self.lowered, UnsupportedError):
            raise self.lowered
        # Several such runs in one core would evict each other from its cache.
        return llvm.CompiledProgram(self.lowered, device, 1 if self.is_compute_bound else None)


#: A program lives while a plan holds it, or while it is among those used last.
_programs = weakref.WeakValueDictionary[Hashable, RunProgram]()
_recent: dict[RunProgram, None] = {}
_programs_lock = threading.Lock()
#: The backend of each compilation. Appending is atomic, so threads need no lock.
_compilations: list[Backend] = []


def count_compilations() -> int:
    """Return how many programs this process has compiled."""
    return len(_compilations)


def _retain(program: RunProgram) -> RunProgram:
    _recent.pop(program, None)
    _recent[program] = None
    if len(_recent) > MAX_CACHED_PROGRAMS:
        del _recent[next(iter(_recent))]
    return program


def identify_program(define: Definition, shared: Shared, job: Tree) -> str:
    """Return a program's fingerprint as its code is now, or "" if all its parts are built in."""
    if not holds_user_code((shared.simulation, job)):
        return ""
    fresh = _trace(define, shared, job)
    fingerprint = fresh.fingerprint
    if callbacks := [each for jaxpr in fresh.traced.jaxprs for each in list_callbacks(jaxpr)]:
        # A callback may have changed unseen. Only one with results can change a run.
        fingerprint += ("+" if any(each.outvars for each in callbacks) else "/") + uuid.uuid4().hex
    with _programs_lock:
        _retain(_programs.setdefault((define, get_signature((shared, job)), fingerprint), fresh))
    return fingerprint


def load_program(define: Definition, shared: Shared, job: Tree, fingerprint: str) -> RunProgram:
    """Return the program for these arguments, given the result of `identify_program`."""
    key = define, get_signature((shared, job)), fingerprint
    with _programs_lock:
        if (program := _programs.get(key)) is None:
            program = _trace(define, shared, job)
            if fingerprint and not fingerprint.startswith(program.fingerprint):
                raise InputError(
                    "the code of one of your components differs from when the sweep was planned:"
                    " it must be the same on every worker, and take randomness from `noise` alone"
                )
            _programs[key] = program
        return _retain(program)
