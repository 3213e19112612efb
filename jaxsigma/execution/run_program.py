"""A sweep's run as a backend's program, which computes fixed features once for all runs."""

from typing import NamedTuple

from jaxsigma.backends.program import Program
from jaxsigma.execution.programs import Shared
from jaxsigma.learners import Learner
from jaxsigma.random import Noise
from jaxsigma.simulation import CHUNK_LENGTH, Record, Simulation, State
from jaxsigma.step import RunContext
from jaxsigma.types import Flag, Tree
from jaxsigma.value_functions.bases import Basis
from jaxsigma.value_functions.factory import create_basis

#: What the runs share, with their basis unless the features are random.
type Context = tuple[Shared, Basis | None]


class Job(NamedTuple):
    learner: Learner
    run: Tree


class RunState(NamedTuple):
    learner: Learner
    #: The run's own basis, if the features are random.
    basis: Basis | None
    simulation: State


def define_run(example: Shared, example_job: Job) -> Program:
    """Return `Simulation.run` in stages. The shared input is the seed, as two words."""
    needs_weights = example.simulation.replace(learner=example_job.learner).needs_weights

    def create_run_basis(simulation: Simulation, noise: Noise) -> Basis | None:
        return create_basis(simulation.env, simulation.features, noise, needs_weights)

    def unpack(
        context: Context, learner: Learner, basis: Basis | None
    ) -> tuple[Simulation, RunContext]:
        shared, shared_basis = context
        simulation = shared.simulation.replace(learner=learner)
        return simulation, simulation.wrap_basis(basis or shared_basis)

    def prepare(shared: Shared) -> Basis | None:
        is_random = shared.simulation.features.is_random
        return None if is_random else create_run_basis(shared.simulation, Noise.of(shared.inputs))

    def start(context: Context, job: Job) -> RunState:
        shared, shared_basis = context
        noise = Noise.of(shared.inputs, job.run)
        basis = None if shared_basis else create_run_basis(shared.simulation, noise)
        learner = job.learner.sample_constants(noise)
        simulation, task = unpack(context, learner, basis)
        return RunState(learner, basis, simulation.start(task, noise))

    def step(context: Context, state: RunState) -> RunState:
        simulation, task = unpack(context, state.learner, state.basis)
        return state._replace(simulation=simulation.advance(state.simulation, task)[0])

    def checkpoint(_: Context, state: RunState) -> tuple[RunState, Flag]:
        checked = state.simulation.end_chunk()
        return state._replace(simulation=checked), checked.is_done

    def finish(context: Context, state: RunState) -> Record:
        simulation, task = unpack(context, state.learner, state.basis)
        return simulation.finish(state.simulation, task)

    return Program(prepare, start, step, checkpoint, finish, CHUNK_LENGTH)
