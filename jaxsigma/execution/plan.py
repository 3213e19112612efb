"""Which variants share a program, which backend runs it, and how runs are split into blocks."""

import collections
import functools
import itertools
import math
import warnings
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Int

from jaxsigma.backends import xla
from jaxsigma.backends.fingerprint import hash_contents
from jaxsigma.backends.interpreter import trace_function
from jaxsigma.backends.program import UnsupportedError
from jaxsigma.components.paths import ConfigPath
from jaxsigma.components.runtime import convert_leaves
from jaxsigma.components.user_code import holds_user_code
from jaxsigma.config.specification import Specification
from jaxsigma.config.variant import Variant
from jaxsigma.envs import Environment, Gymnasium
from jaxsigma.errors import BackendWarning, InputError, create_unknown_name_error
from jaxsigma.execution.blocks import Block
from jaxsigma.execution.programs import (
    Backend,
    RunProgram,
    Shared,
    get_signature,
    identify_program,
    load_program,
)
from jaxsigma.execution.run_program import Job, define_run
from jaxsigma.execution.validation import check_first_updates, check_outputs
from jaxsigma.jax_settings import use_default_settings
from jaxsigma.learners import Learner
from jaxsigma.numerics import select_rows
from jaxsigma.random import Noise, split_seed
from jaxsigma.simulation import Simulation
from jaxsigma.stepper import Stepper
from jaxsigma.types import MAX_RUN_BYTES, Tree

BACKENDS = ("auto", "llvm", "xla")
GIB = 2**30
MAX_RESULT_BYTES = 16 * GIB
#: On a CPU, a block's results stay below this, and it takes about this many steps: about a second.
CPU_BLOCK_BYTES, CPU_BLOCK_STEPS = 2**23, 2**26
#: The most lanes that a CPU's kernel has. A block fills them several times, so that few stay idle.
MAX_LANE_COUNT, MIN_CPU_BLOCK_SIZE = 16, 128
GPU_BLOCK_BYTES, MAX_GPU_BLOCK_SIZE = GIB, 2**19
#: Episode lengths are unknown beforehand; this guess only sizes blocks.
TYPICAL_EPISODE_STEPS = 50
#: A matrix product of this many terms takes about as long as a tabular step.
TERMS_PER_STEP = 128


class Hardware(NamedTuple):
    """What blocks are sized for."""

    workers: int
    #: The bytes of each worker's accelerator, or 0 for CPU cores.
    memory: int = 0


class Group(NamedTuple):
    """Variants that differ only in their learner's numbers."""

    variants: Int[np.ndarray, " members"]
    shared: Shared
    learners: Learner
    program: RunProgram
    backend: Backend
    #: Names the program, if it holds a user's code.
    fingerprint: str


class Batch(NamedTuple):
    """A block that is yet to be built, and the variant and run of each of its jobs."""

    variants: Int[np.ndarray, " jobs"]
    runs: Int[np.ndarray, " jobs"]
    build: Callable[[], Block]


class Plan:
    """An experiment's variants, bound, traced and grouped."""

    def __init__(
        self,
        experiment: Specification,
        backend: str = "auto",
        variants: list[Variant] | None = None,
    ) -> None:
        """Plan a sweep, or only trace some of its `variants`."""
        if backend not in BACKENDS:
            raise create_unknown_name_error("backend", backend, BACKENDS)
        self.experiment, self._backend = experiment, backend
        self.variants = variants or experiment.variants
        bound = experiment.bind_variants(self.variants, experiment.metrics)
        self.simulations = [simulation.generalize() for simulation in bound]
        members: dict[Hashable, list[int]] = collections.defaultdict(list)
        for index, simulation in enumerate(self.simulations):
            members[_get_sharing_key(simulation)].append(index)
        self._program_fingerprints: dict[Hashable, str] = {}
        self._fallback_reasons: dict[str, None] = {}
        with experiment.path.prefix_errors():
            self.groups = [self._create_group(indices) for indices in members.values()]
            if variants is None:
                check_first_updates(experiment, self.simulations)
                check_outputs(experiment, [group.program.traced for group in self.groups])
            if self.result_bytes > MAX_RESULT_BYTES:
                raise InputError(
                    f"the results would take {self.result_bytes / GIB:,.0f} GiB, and the limit is"
                    f" {MAX_RESULT_BYTES // GIB}: raise record_every, or record less"
                )
        for reason in self._fallback_reasons:
            warnings.warn(f"{reason}; using the slower xla backend", BackendWarning, stacklevel=4)

    @property
    def result_bytes(self) -> int:
        largest = max(group.program.record_bytes for group in self.groups)
        return largest * len(self.simulations) * self.experiment.runs

    @property
    def working_bytes(self) -> int:
        """What one CPU core needs for a block."""
        state_bytes = max(group.program.state_bytes for group in self.groups)
        return MAX_LANE_COUNT * state_bytes + 3 * CPU_BLOCK_BYTES

    @functools.cached_property
    def backends(self) -> list[Backend]:
        """The backend of each variant."""
        by_index = {index: group.backend for group in self.groups for index in group.variants}
        return [by_index[index] for index in range(len(self.simulations))]

    @functools.cached_property
    def fingerprints(self) -> list[str]:
        """For each variant with parts from outside jaxsigma, "task-shapes-program-numbers".

        Each is a digest that no seed changes. After a "+", a callback makes it unlike any other.
        """
        digests = [""] * len(self.simulations)
        for group in self.groups:
            program, plus, nonce = group.fingerprint.split("/")[0].partition("+")
            simulation, shared = group.shared.simulation, None
            for member, index in enumerate(group.variants):
                task, learner = self.variants[index].task, self.variants[index].learner
                parts = task, learner, self.experiment.metrics
                if isinstance(task.env, Gymnasium) or holds_user_code(parts):
                    learner = select_rows(group.learners, member)
                    shared = shared or (
                        _hash_task(simulation.env),
                        hash_contents([*get_signature((simulation, learner))]),
                        _hash_leaves(simulation),
                    )
                    numbers = hash_contents([shared[2], _hash_leaves(learner)])
                    pieces = *shared[:2], program, numbers
                    digests[index] = "-".join(piece[:12] for piece in pieces) + plus + nonce
        return digests

    def format_overview(self) -> str:
        """Return what `--dry-run` prints."""
        variants, settings = self.variants, self.experiment
        unlisted = [f"  and {len(variants) - 100:,} more"] * (len(variants) > 100)
        return "\n".join(
            [
                f"variants: {len(variants):,}",
                *(f"  {variant.label}" for variant in variants[:100]),
                *unlisted,
                f"runs: {len(variants) * settings.runs:,}, of {settings.budget:,}"
                f" {settings.unit}s each",
                f"compilations: {len(self._program_fingerprints)}",
                f"memory: {self.result_bytes / 2**20:,.1f} MiB for the results,"
                f" and {self.working_bytes / 2**20:,.0f} MiB for each active core",
            ]
        )

    def create_batches(
        self, missing: Bool[np.ndarray, "variants runs"], hardware: Hardware
    ) -> list[Batch]:
        """Return blocks for the missing runs. Groups alternate, to compile in parallel."""
        by_group = [self._split_group(group, missing, hardware) for group in self.groups]
        return [batch for row in itertools.zip_longest(*by_group) for batch in row if batch]

    def _create_group(self, indices: list[int]) -> Group:
        first, seed = self.simulations[indices[0]], split_seed(self.experiment.seed)
        learners = [self.simulations[index].learner for index in indices]
        learners = jax.tree.map(lambda *leaves: np.array(leaves), *learners)
        simulation, learners = convert_leaves(
            (first.replace(learner=None), learners), first.precision
        )
        shared, job = Shared(simulation, seed), Job(select_rows(learners, 0), np.int32(0))
        with ConfigPath(block=self.variants[indices[0]].label).prefix_errors():
            if (signature := get_signature((shared, job))) not in self._program_fingerprints:
                self._program_fingerprints[signature] = identify_program(define_run, shared, job)
            fingerprint = self._program_fingerprints[signature]
            program = load_program(define_run, shared, job, fingerprint)
            if program.state_bytes > MAX_RUN_BYTES:
                raise InputError(
                    f"one run needs {program.state_bytes >> 20:,} MiB, and the limit is"
                    f" {MAX_RUN_BYTES >> 20}"
                )
            backend = self._choose_backend(program)
        return Group(np.array(indices), shared, learners, program, backend, fingerprint)

    def _choose_backend(self, program: RunProgram) -> Backend:
        if self._backend == "xla":
            return "xla"
        # A GPU kernel gives each run one thread, where XLA spreads its products over many.
        if self._backend == "auto" and program.is_compute_bound and jax.default_backend() != "cpu":
            return "xla"
        if not isinstance(program.lowered, UnsupportedError):
            return "llvm"
        reason = f"the llvm backend does not support {program.lowered}"
        if self._backend == "llvm":
            raise InputError(reason)
        self._fallback_reasons[reason] = None
        return "xla"

    def _split_group(
        self, group: Group, missing: np.ndarray, hardware: Hardware
    ) -> Iterator[Batch]:
        runs, members = np.nonzero(missing[group.variants].T)
        if not len(runs):
            return
        settings = self.experiment
        job_bytes = group.program.record_bytes + _count_bytes(select_rows(group.learners, 0))
        if hardware.memory:
            byte_limit = min(GPU_BLOCK_BYTES, hardware.memory // 4)
            size, multiple = max(1, min(byte_limit // job_bytes, MAX_GPU_BLOCK_SIZE)), 1
        else:
            steps = settings.steps or settings.budget * TYPICAL_EPISODE_STEPS
            multiple = xla.CPU_WIDTH if group.backend == "xla" else MAX_LANE_COUNT // 2
            step_cost = 1 + group.program.traced.step_term_count // TERMS_PER_STEP
            multiple = 1 if step_cost > 1 else multiple  # such runs gain little from sharing a core
            size = max(MIN_CPU_BLOCK_SIZE, CPU_BLOCK_STEPS // steps) // step_cost
            size = max(multiple, min(size, CPU_BLOCK_BYTES // job_bytes))
        block_count = math.ceil(len(runs) / size / hardware.workers) * hardware.workers
        # Blocks hold whole sets of lanes, so that only the last one leaves some idle.
        sets = np.arange(0, len(runs), multiple)
        starts = [part[0] for part in np.array_split(sets, block_count) if part.size]

        def build(indices: np.ndarray) -> Block:
            jobs = Job(
                select_rows(group.learners, members[indices]), runs[indices].astype(np.int32)
            )
            return Block(group.shared, jobs, group.backend, group.fingerprint)

        for indices in np.split(np.arange(len(runs)), starts[1:]):
            variants = group.variants[members[indices]]
            yield Batch(variants, runs[indices], functools.partial(build, indices))


def _count_bytes(tree: Tree) -> int:
    return sum(leaf.nbytes for leaf in jax.tree.leaves(tree))


def _hash_leaves(tree: Tree) -> str:
    return hash_contents(jax.tree.leaves(tree))


@use_default_settings()
def _hash_task(env: Environment) -> str:
    def take_step(env: Environment) -> Tree:
        stepper = Stepper.create(env, Noise.of(0)).start_episode(env)
        state = stepper.advance(env, jnp.int32(0), 1)
        return state, env.allowed(observation := env.observe(state[0].env_state)), observation

    env = convert_leaves(env)
    with jax.enable_x64(False), jax.disable_jit(False):
        jaxprs = [trace_function(take_step, env)[0]] if holds_user_code(env) else []
    return hash_contents([*jaxprs, *jax.tree.leaves(env)])


def _get_sharing_key(simulation: Simulation) -> Hashable:
    """Equal for simulations that can go in one block."""
    numbers = jax.tree.leaves((simulation.features, simulation.recorder))
    contents = tuple(leaf.tobytes() if hasattr(leaf, "tobytes") else leaf for leaf in numbers)
    settings = simulation.gamma, simulation.max_episode_steps, simulation.precision
    signature = get_signature((simulation.features, simulation.recorder, simulation.learner))
    return id(simulation.env), settings, contents, signature
