"""Whole sweeps on both backends, on every target, and cut up in different ways."""

import subprocess
from importlib import metadata

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jaxsigma as js
from jaxsigma.backends import llvm
from jaxsigma.backends.llvm import cpu, cuda, planner
from jaxsigma.backends.llvm.codegen import optimize_module
from jaxsigma.backends.llvm.kernel import emit_kernel
from jaxsigma.cli import main
from jaxsigma.execution import blocks, programs
from jaxsigma.execution.plan import Hardware, Plan
from jaxsigma.value_functions import factory
from tests.helpers import mark_slow, random_mdp, run

pytestmark = pytest.mark.unoptimized

WINDY = {"env": "windy_gridworld", "episodes": 20}
FINITE = {"env": random_mdp(40), "gamma": 0.9, "episodes": 30, "max_episode_steps": 20}
MOUNTAIN = {"env": "mountain_cliff", "episodes": 2, "max_episode_steps": 150}
SOFT = {"behavior": js.Boltzmann()}
CASES = [
    (js.QSigma(sigma="count", lambda_=0.5, target="boltzmann"), "random_fourier", FINITE),
    (js.NStepQSigma(sigma="count", target="boltzmann"), "tile_coding", MOUNTAIN),
    (js.TreeBackup(target="boltzmann", **SOFT), js.TileCoding(tilings=2, tiles=40), MOUNTAIN),
    (js.LambdaReturn(lambda_=0.5), js.Fourier(order=20), FINITE),
]
SLOW_CASES = [
    (js.ActorCritic(), "random_fourier", FINITE),
    (js.Sarsa(lambda_=0.9, trace="replacing", **SOFT), "tile_coding", MOUNTAIN),
    (js.TDRC(lambda_=0.5), js.Fourier(order=40), FINITE),
    (js.ExpectedSarsa(**SOFT), "one_hot", FINITE),
    (js.NStepTD(n=20), js.Polynomial(order=9), FINITE),
    (js.ActorCritic(lambda_=0.5), "fourier", FINITE),
    (js.DoubleQSigma(target="boltzmann"), "aggregation", FINITE),
    (js.TrueOnlineSarsa(lambda_=0.9, **SOFT), "rbf", MOUNTAIN),
    (js.TrueOnlineSarsa(lambda_=0.9, **SOFT), "tile_coding", MOUNTAIN),
    (js.EmphaticTD(lambda_=0.5), js.TileCoding(tilings=4, tiles=150), FINITE),
    (js.TDC(), js.TileCoding(tiles=80), FINITE),
]


class SolvesEigenvalues(js.Schedule):
    def sigma(self, at):
        return jnp.linalg.eigvalsh(0.25 * jnp.eye(2) + 0 * at.values[0])[0]


def build_block(experiment, backend="llvm"):
    """Return the only block of a small experiment, and its program."""
    plan = Plan(experiment, backend)
    missing = np.ones((len(plan.simulations), experiment.runs), bool)
    (batch,) = plan.create_batches(missing, Hardware(1))
    return batch.build(), plan.groups[0].program


def run_with_lanes(block, program, lane_count):
    compiled = llvm.CompiledProgram(program.lowered, jax.devices("cpu")[0], lane_count)
    return compiled.run(*map(jax.tree.leaves, block[:2]), len(block.jobs.run))


@pytest.fixture(params=CASES + mark_slow(*SLOW_CASES), ids=lambda case: case[0].name)
def experiment(request):
    learner, features, task = request.param
    record = ["td_error", "values" if task is FINITE else "weights"]
    learners = [learner.replace(alpha=0.01)]
    return js.Experiment(learners=learners, features=features, record=record, runs=11, **task)


def test_the_backends_agree(experiment):
    kernel, reference = (experiment.run(backend=name).dataset for name in ("llvm", "xla"))
    assert (kernel.backend.item(), reference.backend.item()) == ("llvm", "xla")
    assert not reference.diverged.any()
    for name, expected in reference.data_vars.items():
        rtol = 1e-4 if expected.dtype.kind == "f" else 0
        assert_allclose(kernel[name], expected, rtol=rtol, atol=1e-5, err_msg=name)


@pytest.mark.parametrize(
    "learner",
    [
        js.DQN(alpha=0.01, optimizer="sgd", learning_starts=20, target_update_period=30, **SOFT),
        js.ActorCritic(network=js.MLP(hidden_sizes=[20], layer_norm=True), lambda_=0.5),
    ],
    ids=["compute-bound", "streaming"],
)
def test_the_backends_agree_on_networks(learner):
    settings = {"env": "cartpole", "steps": 80, "runs": 3, "record": ["td_error", "weights"]}
    test_the_backends_agree(js.Experiment(learners=[learner], **settings))


def test_a_compute_bound_sweep_is_split_into_single_runs():
    experiment = js.Experiment(env="cartpole", learners=["dqn"], steps=500_000, runs=3)
    batches = Plan(experiment).create_batches(np.ones((1, 3), bool), Hardware(2))
    assert [batch.runs.tolist() for batch in batches] == [[0], [1], [2]]


def test_float64_agrees_with_float32(experiment):
    experiment = experiment.replace(record=[*experiment.record, "episode_length"], record_every=2)
    single, double = (experiment.replace(precision=p).run().dataset for p in ("float32", "float64"))
    for name, expected in double.data_vars.items():
        assert_allclose(single[name], expected, rtol=1e-4, atol=1e-5, err_msg=name)


def test_every_lane_count_gives_the_same_bits(experiment):
    block, program = build_block(experiment)
    chex.assert_trees_all_equal(*(run_with_lanes(block, program, count) for count in (1, 4, 16)))


def test_a_step_copies_no_large_array(experiment, monkeypatch):
    """The fault would only show as a slowdown."""
    _, program = build_block(experiment)
    stages, copied_sizes, real_copy = program.lowered.stages, [], planner.copy_tensor

    def record_copy(workspace, tensor):
        if workspace.builder.function.depth >= 4 and not workspace.builder.is_masked:
            copied_sizes.append(tensor.size)
        return real_copy(workspace, tensor)

    monkeypatch.setattr(planner, "copy_tensor", record_copy)
    emit_kernel(stages, cpu.CpuTarget(8))
    simulation = experiment.simulations()[0]
    function = jax.eval_shape(
        lambda: simulation.learner.first_function(
            simulation.convert_to_arrays().create_context(js.Noise.of(0))
        )
    )
    assert max(copied_sizes, default=0) < max(function.size, 49)


def test_ptx_assembles_with_exact_arithmetic(experiment, tmp_path):
    stages = build_block(experiment)[1].lowered.stages
    ptx = cuda.emit_ptx(emit_kernel(stages, cuda.CudaTarget()))
    # `ptxas` may contract an addition or a product only if it has no rounding mode.
    instructions = {line.split()[0] for line in ptx.splitlines() if ".f32" in line}
    arithmetic = {
        i for i in instructions if i.startswith(("add", "sub", "mul", "fma", "div", "sqrt"))
    }
    assert arithmetic
    assert all(".rn.ftz." in instruction for instruction in arithmetic)
    assembler = next(f for f in metadata.files("nvidia-cuda-nvcc") if f.name == "ptxas").locate()
    (tmp_path / "kernel.ptx").write_text(ptx)
    subprocess.run([assembler, "-O0", "-arch=sm_90", "kernel.ptx"], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("triple", "processor", "instruction"),
    [("aarch64-linux-gnu", "neoverse-n1", "fmla\tv"), ("x86_64-linux-gnu", "znver4", "%zmm")],
)
def test_other_processors_get_simd_code(triple, processor, instruction):
    experiment = js.Experiment(learners=["q_sigma"], features="random_fourier", **WINDY)
    target = cpu.CpuTarget(16 if "znver" in processor else 8, triple, processor, features="")
    source = emit_kernel(build_block(experiment)[1].lowered.stages, target)
    machine = target.create_machine()
    assert instruction in machine.emit_assembly(optimize_module(source.text, machine))


@pytest.mark.parametrize("backend", ["llvm", "xla"])
def test_a_run_alone_equals_that_run_in_a_sweep(backend):
    def run_sweep(learner, **settings):
        experiment = js.Experiment(
            learners=[learner], features="random_fourier", **WINDY, **settings
        )
        return experiment.run(backend=backend)

    learner = js.QSigma(sigma=["count", "explore"], backup=["on_policy", "unified"], alpha=0.2)
    sweep = run_sweep(learner, runs=9)["q_sigma/unified/explore"]
    single = js.QSigma(sigma="explore", backup="unified", alpha=0.2)
    alone, reseeded = (run_sweep(single, runs=1, seed=seed)["q_sigma"] for seed in (0, 1))
    for name in alone.data_vars:
        assert_array_equal(alone[name][0], sweep[name][0])
    assert len({alone.steps.item(), reseeded.steps.item(), sweep.steps[1].item()}) == 3


@pytest.mark.slow
def test_the_whole_paper_is_one_jitted_function():
    experiment = js.Experiment.bundled("paper", runs=2, episodes=15)
    simulations = experiment.simulations()
    families = [js.stack(simulations[part]) for part in (slice(12), slice(12, 26), slice(26, 34))]

    @jax.jit
    @chex.assert_max_traces(n=1)
    def run_paper(families, seed):
        def run_variant(simulation):
            return jax.vmap(lambda run: simulation.run(seed, run).steps)(jnp.arange(2))

        return jnp.concatenate([jax.vmap(run_variant)(family) for family in families])

    # Where rounding differs, a near tie can send a run another way.
    steps = run_paper(families, 0)
    assert np.mean(steps == experiment.run().dataset.steps.values) > 0.9
    assert np.mean(steps == run_paper(families, 1)) < 0.1


def test_an_unsupported_primitive_falls_back_with_one_warning(tmp_path):
    learners = [js.QSigma(sigma=SolvesEigenvalues(), alpha=[0.1, 0.2]), "sarsa"]
    experiment = js.Experiment(learners=learners, runs=2, **WINDY)
    message = r"`eigh`, at .*test_sweeps\.py:\d+"
    with pytest.warns(js.BackendWarning, match=message) as caught:
        results = experiment.run(tmp_path)
    assert len(caught) == 1
    assert results.dataset.backend.values.tolist() == ["xla", "xla", "llvm"]
    assert_array_equal(results.scores("mean_sigma_used")[:2], 0.25)
    with pytest.raises(js.InputError, match=message):
        experiment.run(backend="llvm")
    with pytest.raises(js.InputError, match="sarsa: the backend was llvm, and is now xla on"):
        experiment.run(tmp_path, backend="xla")


def test_the_command_refuses_what_llvm_cannot_run(tmp_path, capsys):
    type("Eigenvalues", (SolvesEigenvalues,), {}, name="eigenvalues")
    file = tmp_path / "experiment.toml"
    file.write_text(
        'env = "cliff_walking"\nsteps = 9\n[[learners]]\nname = "q_sigma"\nsigma = "eigenvalues"'
    )
    assert main(["run", str(file), "--dry-run", "--backend", "llvm"]) == 2
    assert "`eigh`" in capsys.readouterr().err


def test_xla_results_are_not_resumed_on_another_processor(tmp_path, monkeypatch):
    experiment = js.Experiment(learners=["sarsa"], runs=2, **WINDY)
    for backend in ("llvm", "xla"):
        experiment.run(tmp_path / backend, backend=backend)
    other = blocks.get_environment_info() | {"processor": "another"}
    monkeypatch.setattr("jaxsigma.execution.workers.get_environment_info", lambda: other)
    assert experiment.replace(runs=3).run(tmp_path / "llvm").simulated == 1
    with pytest.raises(js.InputError, match="is now xla on another"):
        experiment.replace(runs=3).run(tmp_path / "xla", backend="xla")


@pytest.mark.cpu
@pytest.mark.parametrize("error", [0, 1])
def test_a_gpu_kernel_is_trusted_only_if_it_matches_the_cpu(error, monkeypatch):
    class FakeGpuKernel(cpu.CpuKernel):
        def run(self, *arguments):
            episodes, *others = super().run(*arguments)
            return [episodes + error, *others]

    def compile_for_gpu(lowered, device, lane_count):
        compiled = real_class(lowered, device)
        compiled.gpu_kernel = FakeGpuKernel(lowered.stages, 1)
        return compiled

    real_class = llvm.CompiledProgram
    monkeypatch.setattr(llvm, "CompiledProgram", compile_for_gpu)
    monkeypatch.setattr(programs, "_programs", type(programs._programs)())
    experiment = js.Experiment(learners=["sarsa"], runs=2, **WINDY)
    if error:
        with pytest.raises(js.InputError, match="differ from the CPU's"):
            experiment.run(backend="llvm")
        with pytest.warns(js.BackendWarning, match="differ from the CPU's"):
            results = experiment.run()
    else:
        results = experiment.run()
    assert results.dataset.backend.item() == ["llvm", "xla"][error]
    assert_array_equal(results.dataset.episodes, 20)


@given(st.integers(1, 20_000), st.integers(1, 9), st.sampled_from([0, 2**22, 2**30]))
def test_blocks_hold_every_run_once_and_fit(runs, workers, memory):
    plan = Plan(js.Experiment(learners=["sarsa"], runs=runs, env="cliff_walking", episodes=7000))
    batches = plan.create_batches(np.ones((1, runs), bool), Hardware(workers, memory))
    assert_array_equal(np.concatenate([batch.runs for batch in batches]), np.arange(runs))
    sizes = [len(batch.runs) for batch in batches]
    assert min(sizes) > 0
    assert max(sizes) * plan.groups[0].program.record_bytes <= (memory or 2**24)


def test_a_block_shrinks_when_memory_runs_out(monkeypatch):
    block, _ = build_block(js.Experiment(learners=["sarsa"], runs=7, **WINDY))
    whole, real_run, sizes = blocks.simulate(block), llvm.CompiledProgram.run, []

    def run_in_little_memory(self, shared, jobs, job_count):
        sizes.append(job_count)
        if job_count > 2:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return real_run(self, shared, jobs, job_count)

    monkeypatch.setattr(llvm.CompiledProgram, "run", run_in_little_memory)
    chex.assert_trees_all_equal(blocks.simulate(block), whole)
    assert sizes == [7, 3, 1, 2, 4, 2, 2]


def test_a_deferred_trace_equals_an_eager_one(monkeypatch):
    """At the smallest λ each step ends an epoch, so the table of epochs fills many times."""
    learner = js.Sarsa(lambda_=[0.01, 0.5, 1.0], alpha=0.01, behavior="uniform")
    task = FINITE | {"episodes": 100, "max_episode_steps": 80, "record": ["weights"], "runs": 3}
    weights = []
    for size in (factory.MAX_EAGER_SIZE, np.inf):
        monkeypatch.setattr(factory, "MAX_EAGER_SIZE", size)
        monkeypatch.setattr(programs, "_programs", type(programs._programs)())
        results = run(learner, features=js.TileCoding(tilings=2, tiles=1500), **task)
        weights.append(results.dataset.weights.values)
    assert not np.array_equal(*weights)
    assert_allclose(*weights, atol=1e-5)
