"""A simulation as a backend's program. Each is traced and compiled once in a process."""

import collections
import functools
import threading
import uuid
import weakref
from collections.abc import Hashable
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from jaxsigma.backends import llvm, xla
from jaxsigma.backends.fingerprint import hash_contents, list_callbacks
from jaxsigma.backends.precision import widen_jaxpr
from jaxsigma.backends.program import (
    Program,
    TracedProgram,
    UnsupportedError,
    get_memory_limit,
    trace_program,
)
from jaxsigma.errors import InputError
from jaxsigma.jax_settings import use_default_settings
from jaxsigma.learners import Learner
from jaxsigma.random import Noise
from jaxsigma.simulation import CHUNK_LENGTH, Record, Simulation, State
from jaxsigma.step import RunContext
from jaxsigma.types import Tree
from jaxsigma.value_functions.bases import Basis
from jaxsigma.value_functions.factory import create_basis

type Backend = Literal["llvm", "xla"]

MAX_CACHED_PROGRAMS = 64
#: The runs in one batch of the XLA backend, by platform, if memory allows.
XLA_BATCH_WIDTHS = collections.defaultdict(lambda: 2**14, cpu=32)
#: The same for a compute-bound program, whose unused rows would cost as much as the others.
COMPUTE_BOUND_WIDTHS = collections.defaultdict(lambda: 64, cpu=1)


class Shared(NamedTuple):
    """What all of a block's runs have in common. The simulation has no learner."""

    simulation: Simulation
    seed: tuple[Any, Any]


class Job(NamedTuple):
    learner: Learner
    run: Any


class RunState(NamedTuple):
    learner: Learner
    #: The run's own basis, if the features are random.
    basis: Basis | None
    simulation: State


def build_program(needs_weights: bool) -> Program:
    """`Simulation.run` in stages, so that fixed features are computed once for all runs."""

    def create_run_basis(simulation: Simulation, noise: Noise) -> Basis | None:
        return create_basis(simulation.env, simulation.features, noise, needs_weights)

    def unpack(
        context: Any, learner: Learner, basis: Basis | None
    ) -> tuple[Simulation, RunContext]:
        shared, shared_basis = context
        simulation = shared.simulation.replace(learner=learner)
        return simulation, simulation.wrap_basis(basis or shared_basis)

    def prepare(shared: Shared) -> Basis | None:
        is_random = shared.simulation.features.is_random
        return None if is_random else create_run_basis(shared.simulation, Noise.of(shared.seed))

    def start(context: Any, job: Job) -> RunState:
        shared, shared_basis = context
        noise = Noise.of(shared.seed, job.run)
        basis = None if shared_basis else create_run_basis(shared.simulation, noise)
        simulation, task = unpack(context, job.learner, basis)
        return RunState(job.learner, basis, simulation.start(task, noise))

    def step(context: Any, state: RunState) -> RunState:
        simulation, task = unpack(context, state.learner, state.basis)
        return state._replace(simulation=simulation.advance(state.simulation, task)[0])

    def checkpoint(_: Any, state: RunState) -> tuple[RunState, Any]:
        checked = state.simulation.end_chunk()
        return state._replace(simulation=checked), checked.is_done

    def finish(context: Any, state: RunState) -> Record:
        simulation, task = unpack(context, state.learner, state.basis)
        return simulation.finish(state.simulation, task)

    return Program(prepare, start, step, checkpoint, finish, CHUNK_LENGTH)


def get_signature(tree: Tree) -> Hashable:
    """What a program depends on: the structure, shapes and kinds of number, not the numbers."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple((np.shape(leaf), np.result_type(leaf).kind) for leaf in leaves)


def _count_bytes(jaxpr: Any) -> int:
    return sum(aval.size * aval.dtype.itemsize for aval in jaxpr.out_avals)


def _trace(shared: Shared, job: Job) -> TracedProgram:
    needs_weights = shared.simulation.replace(learner=job.learner).needs_weights
    with use_default_settings(), jax.enable_x64(False), jax.disable_jit(False):
        traced = trace_program(build_program(needs_weights), shared, job)
    return traced.map_jaxprs(widen_jaxpr) if shared.simulation.precision == "float64" else traced


class RunProgram:
    """A traced simulation, and its compiled forms."""

    def __init__(self, traced: TracedProgram) -> None:
        self.traced = traced
        self.state_bytes, self.record_bytes = map(_count_bytes, (traced.start, traced.finish))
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

    def compile(self, backend: Backend, device: Any) -> llvm.CompiledProgram | xla.CompiledProgram:
        key = backend, "cpu" if (backend, device.platform) == ("llvm", "cpu") else device
        with self._lock:
            if key not in self._compiled:
                self._compiled[key] = self._create_compiled(backend, device)
                _compilations.append(backend)
            return self._compiled[key]

    def _create_compiled(self, backend: Backend, device: Any) -> Any:
        if backend == "xla":
            capacity = get_memory_limit(device) // (8 * (self.state_bytes + self.record_bytes))
            widths = COMPUTE_BOUND_WIDTHS if self.is_compute_bound else XLA_BATCH_WIDTHS
            width = min(widths[device.platform], 1 << max(capacity.bit_length() - 1, 0))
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


def identify_program(shared: Shared, job: Job) -> str:
    """Trace a program that holds a user's code, and return a `code` that names it as it is."""
    fresh = RunProgram(_trace(shared, job))
    code = fresh.fingerprint
    if callbacks := [each for jaxpr in fresh.traced.jaxprs for each in list_callbacks(jaxpr)]:
        # A callback may have changed unseen. Only one with results can change a run.
        code += ("+" if any(each.outvars for each in callbacks) else "/") + uuid.uuid4().hex
    with _programs_lock:
        key = get_signature((shared, job)), code
        # An older program may share arrays that the user has since changed in place.
        older = _programs.get(key)
        if older is None or hash_contents(older.traced.jaxprs) != fresh.fingerprint:
            _programs[key] = fresh
        _retain(_programs[key])
    return code


def load_program(shared: Shared, job: Job, code: str) -> RunProgram:
    """Return the program for these arguments. `code` is empty if all its parts are built in."""
    key = get_signature((shared, job)), code
    with _programs_lock:
        if (program := _programs.get(key)) is None:
            program = RunProgram(_trace(shared, job))
            if code and not code.startswith(program.fingerprint):
                raise InputError(
                    "the code of one of your components differs from when the sweep was planned:"
                    " it must be the same on every worker, and take randomness from `noise` alone"
                )
            _programs[key] = program
        return _retain(program)
