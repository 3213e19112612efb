"""A long unrolled program needs code and memory in proportion to its length."""

import functools

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jaxsigma.backends.llvm import codegen, cpu, cuda, subroutines
from jaxsigma.backends.llvm.kernel import emit_kernel
from jaxsigma.backends.program import DeviceError
from tests.backends.helpers import build_loop, lower_program, run_function

pytestmark = pytest.mark.unoptimized


def repeat_function(function, count):
    return lambda x: functools.reduce(lambda x, _: function(x), range(count), x)


def emit_source(function, shape, target):
    _, lowered = lower_program(build_loop(function), np.ones((1, *shape), np.float32))
    return emit_kernel(lowered.stages, target)


@pytest.mark.parametrize(
    "function", [lambda x: x[1:][::-1], lambda x: -x], ids=["slices", "elementwise"]
)
def test_a_long_chain_does_not_exceed_the_recursion_limit(function):
    chain, x = repeat_function(function, 400), np.arange(500, dtype=np.float32)
    assert_array_equal(run_function(chain, x[None], lane_count=1)[0], chain(x))


def test_the_workspace_does_not_grow_with_the_number_of_stencil_steps():
    def add_neighbors(x):
        return jnp.roll(x, 1, 0) + jnp.roll(x, -1, 0) + jnp.roll(x, 1, 1) + jnp.roll(x, -1, 1)

    stencils = (repeat_function(add_neighbors, count) for count in (3, 30))
    short, long = (emit_source(each, (256, 256), cpu.CpuTarget(8)) for each in stencils)
    assert long.lane_bytes == short.lane_bytes


def test_a_repeated_special_function_costs_one_call_each():
    chains = (repeat_function(jnp.sin, count) for count in (25, 50))
    short, long = (emit_source(each, (16,), cpu.CpuTarget(8)).text.count("\n") for each in chains)
    assert long - short == 25 * 16


def test_a_call_gives_the_same_bits_as_inlined_code(monkeypatch):
    def compute(x):
        return jnp.sin(x), jnp.tanh(x[0]), x[0] ** x[1], x % 2.5

    x = np.float32([[0.3, 1e17], [-2, 3], [np.nan, 3e38]]).repeat(30, 1)[:, ::-1]
    x[:, 1] = 3
    inlined = run_function(compute, x)
    monkeypatch.setattr(subroutines, "MAX_INLINED_COUNT", -1)
    for actual, expected in zip(run_function(compute, x), inlined, strict=True):
        assert_array_equal(actual, expected)
    ptx = cuda.emit_ptx(emit_source(compute, (2,), cuda.CudaTarget()))
    assert "call" in ptx
    assert "fma.rn.f32" not in ptx  # a subroutine must flush subnormals too


def test_a_kernel_above_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(codegen, "MAX_LINE_COUNT", 10)
    with pytest.raises(DeviceError, match="lines of IR, above 10"):
        run_function(jnp.exp, np.ones(1, np.float32))
