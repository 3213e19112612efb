"""What the `llvm` backend cannot compile runs on `xla`, with the reason."""

import re
import sys
from unittest import mock

import jax
import jax.numpy as jnp
import llvmlite.binding
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

import jaxsigma as js
from jaxsigma.backends import llvm
from jaxsigma.backends.interpreter import trace_function, walk_equations
from jaxsigma.backends.llvm import cpu, jax_internals, support
from jaxsigma.backends.llvm.passes import lower_jaxpr
from jaxsigma.backends.precision import widen_jaxpr
from jaxsigma.backends.program import UnsupportedError
from jaxsigma.execution import programs
from tests.backends.helpers import build_loop, lower_program

pytestmark = pytest.mark.unoptimized


class Ring(js.Environment):
    """A flag spreads to the next of 8 cells at each step, so every return is −7."""

    actions = 1
    low, high = (0,) * 8, (1,) * 8

    def reset(self, noise):
        return jnp.eye(8)[0]

    def step(self, state, action, noise):
        links = np.eye(8, dtype=bool) | np.eye(8, k=-1, dtype=bool)
        flags = links @ (state > 0.5)
        # `einsum` is a high-level primitive, and `scan` has undocumented parameters.
        count, _ = lax.scan(lambda total, flag: (total + flag, None), 0, flags)
        reward = -jnp.einsum("i,i", state[:1], state[:1])
        return js.Outcome(flags.astype(jnp.float32), reward, count == 8)


@pytest.fixture
def experiment(monkeypatch):
    monkeypatch.setattr(programs, "_programs", type(programs._programs)())
    settings = {"episodes": 2, "runs": 2, "max_episode_steps": 100}
    return js.Experiment(env=Ring(), learners=["td"], features=js.Polynomial(order=0), **settings)


def assert_ran_on(backend, results):
    assert results.dataset.backend.item() == backend
    assert_array_equal(results.dataset.episode_return, -7)


def test_a_boolean_product_needs_no_undocumented_trace_attribute(experiment, monkeypatch):
    class Traced:
        def __init__(self, traced):
            self.jaxpr, self.out_info = traced.jaxpr, traced.out_info

    def jit(function):
        return mock.Mock(trace=lambda *arguments: Traced(jax.jit(function).trace(*arguments)))

    restricted = mock.Mock(wraps=jax, jit=jit)
    monkeypatch.setattr("jaxsigma.backends.interpreter.jax", restricted)
    assert_ran_on("llvm", experiment.run())


@pytest.mark.parametrize(
    ("owner", "name"),
    [(jax_internals, "split_scan_operands"), (llvmlite.binding, "JITLibraryBuilder")],
    ids=["lowering", "linking"],
)
def test_any_exception_falls_back_with_its_reason(owner, name, experiment, monkeypatch):
    monkeypatch.setattr(owner, name, mock.Mock(side_effect=KeyError("renamed")))
    with pytest.warns(js.BackendWarning, match="KeyError: 'renamed'"):
        assert_ran_on("xla", experiment.run())
    with pytest.raises(js.InputError, match="KeyError: 'renamed'"):
        experiment.run(backend="llvm")


def test_a_compiler_that_cannot_be_imported_falls_back(experiment, monkeypatch):
    monkeypatch.setitem(sys.modules, "jaxsigma.backends.llvm.passes", None)
    with pytest.warns(js.BackendWarning, match="ModuleNotFoundError"):
        assert_ran_on("xla", experiment.run())


@pytest.mark.cpu
def test_windows_uses_the_default_linker(experiment, monkeypatch):
    def create_compiler(machine, use_jit_link=False):
        if use_jit_link:
            raise RuntimeError("JITLink is not supported on Windows")
        return compiler

    compiler = cpu._get_jit()
    monkeypatch.setattr(llvmlite.binding, "create_lljit_compiler", create_compiler)
    monkeypatch.setattr(cpu, "_get_jit", cpu._get_jit.__wrapped__)
    monkeypatch.setattr(cpu, "sys", mock.Mock(platform="win32"))
    assert_ran_on("llvm", experiment.run())


def test_running_out_of_device_memory_reaches_the_caller():
    _, lowered = lower_program(build_loop(jnp.negative), np.ones(1, np.float32))
    compiled = llvm.CompiledProgram(lowered, jax.devices("cpu")[0])
    error = jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
    compiled.gpu_kernel = mock.Mock(run=mock.Mock(side_effect=error))
    with pytest.raises(jax.errors.JaxRuntimeError):
        compiled.run([], [np.ones(1, np.float32)], 1)


def print_in_scan(x):
    def print_row(total, row):
        jax.debug.print("{}", row)
        return total + row, None

    return jax.jit(lambda x: lax.scan(print_row, 0.0, x)[0])(x)


@pytest.mark.parametrize("transform", [lambda jaxpr: jaxpr, widen_jaxpr], ids=["32", "64"])
@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (lambda x: jnp.linalg.eigvalsh(jnp.diag(x)), "`eigh`"),
        (lambda x: x.astype(jnp.bfloat16).astype(jnp.float32), "on bfloat16"),
        (lambda x: x.at[0].apply(jnp.sin), "`scatter` unless `update_jaxpr` is None"),
        (lambda x: lax.dot(x, x, precision="BF16_BF16_F32"), "unless `precision` is None.*"),
        (lambda x: jax.random.bits(jax.random.key(0, impl="rbg")), "on key<rbg>"),
        (lambda x: jnp.zeros(2**29).at[0].add(x[0]).sum(), "536,870,912 elements"),
        (lambda x: jax.debug.callback(print, x) or x, "`debug_callback`"),
        (lambda x: jax.pure_callback(np.sort, x, x), "`pure_callback`"),
        (print_in_scan, "`debug_print`"),
    ],
)
def test_an_unsupported_operation_is_named_with_the_users_line(function, problem, transform):
    line = function.__code__.co_firstlineno + 2 * (function is print_in_scan)
    jaxpr = transform(trace_function(function, np.ones(3, np.float32))[0])
    with pytest.raises(UnsupportedError, match=rf"{problem}, at {re.escape(__file__)}:{line}:"):
        lower_jaxpr(jaxpr)


def test_a_parameter_that_jax_adds_is_unsupported(monkeypatch):
    monkeypatch.setitem(support.SUPPORTED, "rev", support.Support(["float32"], {}))
    with pytest.raises(UnsupportedError, match="`rev` with the parameter `dimensions`"):
        lower_jaxpr(trace_function(jnp.flip, np.ones(3, np.float32))[0])


def test_a_print_in_a_float64_sweep_runs_and_names_its_line(experiment, capfd):
    class PrintingRing(Ring):
        def reset(self, noise):
            jax.debug.print("reset")
            return super().reset(noise)

    line = PrintingRing.reset.__code__.co_firstlineno + 1
    with pytest.warns(js.BackendWarning, match=rf"`debug_print`, at .*test_fallback\.py:{line}:"):
        assert_ran_on("xla", experiment.replace(env=PrintingRing(), precision="float64").run())
    assert "reset" in capfd.readouterr().out


def test_high_level_primitives_are_expanded_inside_control_flow():
    def compute(x):
        return lax.cond(x[0] > 0, lambda: jnp.einsum("i,i", x, x), lambda: x[0])

    jaxpr, _ = trace_function(compute, np.ones(3, np.float32))
    assert "dot_general" in {equation.primitive.name for equation in walk_equations(jaxpr)}
