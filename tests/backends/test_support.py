"""Every pair of a primitive and a dtype in the table of supported primitives, against JAX."""

import collections

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxsigma.backends.interpreter import walk_equations
from jaxsigma.backends.llvm.decompositions import DECOMPOSITIONS
from jaxsigma.backends.llvm.graph import IDENTITIES
from jaxsigma.backends.llvm.jax_internals import KEY_DTYPE_NAME
from jaxsigma.backends.llvm.planner import RULES
from jaxsigma.backends.llvm.rules.elementwise import SPECIAL_FUNCTIONS
from jaxsigma.backends.llvm.support import ALL_DTYPES, SUPPORTED, format_values
from tests.backends.helpers import run_function, run_in_jax
from tests.backends.primitive_cases import CASES, create_inputs, is_key

pytestmark = pytest.mark.unoptimized

#: One shape in registers, and one in memory whose rows end in a partial tile.
SHAPES = {"small": (2, 3), "large": (3, 19)}
#: Each program takes seconds to compile, so the other combinations are slow tests.
DEFAULT_DTYPES = {
    "small": ["bool", "uint8", "int32", "uint32", "float32", "float64", KEY_DTYPE_NAME],
    "large": ["bool", "float32"],
}
#: The other primitives must equal JAX exactly.
APPROXIMATE = {*SPECIAL_FUNCTIONS, "rsqrt", "integer_pow", "cumlogsumexp"}
TOLERANCES = {"float32": 1e-5, "float64": 1e-12}


@pytest.mark.parametrize(
    ("dtype", "size"),
    [
        pytest.param(dtype, size, marks=[] if dtype in DEFAULT_DTYPES[size] else pytest.mark.slow)
        for dtype in ALL_DTYPES
        for size in SHAPES
    ],
)
def test_every_supported_primitive_matches_jax(dtype, size, subtests):
    names = [name for name, support in SUPPORTED.items() if dtype in support.dtypes]

    @jax.jit
    def compute(inputs):
        if "key" in dtype:
            words = (jax.lax.bitcast_convert_type(x, "uint32") for x in inputs[:3])
            inputs = inputs._make([*map(jax.random.wrap_key_data, words), inputs.indices])
        results = {name: CASES[name](inputs) for name in names}
        return jax.tree.map(lambda x: jax.random.key_data(x) if is_key(x) else x, results)

    inputs = create_inputs(dtype, SHAPES[size])
    with jax.enable_x64(True):
        jaxpr = jax.make_jaxpr(compute)(jax.tree.map(lambda rows: rows[0], inputs))
        actual, expected = run_function(compute, inputs, lane_count=4), run_in_jax(compute, inputs)

    equations = collections.defaultdict(list)
    for equation in walk_equations(jaxpr):
        if any(str(v.aval.dtype) == dtype for v in (*equation.invars, *equation.outvars)):
            equations[equation.primitive.name].append(equation)
    for name in names:
        with subtests.test(name):
            assert equations[name], "the case does not use the primitive with this dtype"
            for key, values in SUPPORTED[name].parameters.items():
                used = [e.params[key] for e in equations[name] if key in e.params]
                if used and dtype == "float32":
                    assert {text for value in used for text in format_values(value)} >= {*values}
            for a, b in zip(*map(jax.tree.leaves, (actual[name], expected[name])), strict=True):
                if name in APPROXIMATE and dtype in TOLERANCES:
                    assert_allclose(a, b, TOLERANCES[dtype], 4 * np.finfo(dtype).tiny, strict=True)
                else:
                    assert_array_equal(a, b, strict=True)


def test_the_table_lists_every_rule_and_decomposition():
    fused = {"fms", "fnma", "sum_products"}  # only a pass creates these
    assert {*SUPPORTED} == {*RULES, *DECOMPOSITIONS, *IDENTITIES} - fused
