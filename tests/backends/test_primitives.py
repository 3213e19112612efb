"""Accuracy, combinations of primitives, and the shapes on each side of a rule's thresholds."""

import itertools

import flax.linen
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.scipy.stats import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from tests.backends.helpers import assert_matches_jax, run_function
from tests.backends.primitive_cases import VALUE_DTYPES, list_extreme_values
from tests.helpers import mark_slow

pytestmark = pytest.mark.unoptimized

EDGES = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -0.5,
    2.0,
    -2.0,
    2.5,
    -3.0,
    1e-20,
    1e20,
    np.inf,
    -np.inf,
    np.nan,
]
SPECIAL_FUNCTIONS = {
    **{
        name: getattr(np, name) for name in ["exp", "exp2", "expm1", "log", "log1p", "sqrt", "cbrt"]
    },
    **{name: getattr(np, name) for name in ["sin", "cos", "tan", "asin", "acos", "atan"]},
    **{name: getattr(np, name) for name in ["sinh", "cosh", "tanh", "asinh", "acosh", "atanh"]},
    "logistic": special.expit,
    "erf": special.erf,
    "erfc": special.erfc,
    "erf_inv": special.erfinv,
    "lgamma": lambda x: special.gammaln(np.where(x == -np.inf, np.inf, x)),
    "digamma": special.digamma,
}


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    with jax.enable_x64(request.param == np.float64):
        yield request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_special_functions_are_accurate(dtype, rng):
    magnitudes = 10 ** rng.uniform(-8, 4, 3000) * rng.choice([-1, 1], 3000)
    near_one = 1 - 10 ** rng.uniform(-15, 0, 200)
    huge = 2 ** rng.uniform(40, np.finfo(dtype).maxexp - 1, 500) * rng.choice([-1, 1], 500)
    x = np.concatenate([EDGES, rng.uniform(-6, 6, 3000), magnitudes, near_one, huge]).astype(dtype)
    actual = run_function(lambda x: {n: getattr(lax, n)(x) for n in SPECIAL_FUNCTIONS}, x)
    tolerance, tiny = (1e-6 if dtype == np.float32 else 1e-12), 4 * np.finfo(dtype).tiny
    for name, function in SPECIAL_FUNCTIONS.items():
        with np.errstate(all="ignore"):
            expected = function(x.astype(float)).astype(dtype)
        atol = tolerance if "gamma" in name else tiny  # these two have zeros
        assert_allclose(actual[name], expected, tolerance, atol, err_msg=name)


def test_binary_float_functions_match_numpy(dtype, rng):
    pairs = np.concatenate([[*itertools.product(EDGES, repeat=2)], rng.uniform(-9, 9, (999, 2))])
    exponents = rng.uniform(-0.9, 1, (300, 2)) * (np.finfo(dtype).maxexp - 1)
    x, y = np.concatenate([pairs, [[3e38, 2.5]], 2**exponents]).astype(dtype).T
    functions = {"pow": np.power, "atan2": np.arctan2, "rem": np.fmod, "div": np.divide}
    functions |= {"max": np.maximum, "min": np.minimum}
    actual = run_function(lambda x, y: {n: getattr(lax, n)(x, y) for n in functions}, x, y)
    for name, function in functions.items():
        with np.errstate(all="ignore"):
            expected = function(x.astype(float), y.astype(float)).astype(dtype)
        tolerance = 1e-6 if dtype == np.float32 else 1e-13
        tiny = np.finfo(dtype).tiny
        assert_allclose(actual[name], expected, tolerance, tiny, err_msg=name)


@pytest.mark.parametrize(
    "kind", ["int8", "uint32", *mark_slow("uint8", "int32", "int64", "uint64")]
)
def test_known_bounds_and_constants_change_no_result(kind):
    def compute(x, y):
        small = jnp.clip(x, 0, 100)
        return {
            "bounded": [small // 7, small % 7, (small >> 2) < 25, small + 100, small * y],
            "others": [x // y, x % y, jnp.arange(300)[x], jnp.maximum(x.astype("float32"), 0.5)],
        }

    values = list_extreme_values(np.dtype(kind))
    with jax.enable_x64(True):
        assert_matches_jax(compute, *np.array([*itertools.product(values, repeat=2)], kind).T)


@pytest.mark.parametrize("shape", [(70, 3), *mark_slow((3, 4), (6, 7), (5, 37))])
def test_reductions_and_sorting_match_jax(shape, rng):
    def compute(x):
        results = {"top": lax.top_k(x, 2), "median": jnp.median(x), "mean": x.mean()}
        for axis in (0, 1):
            names = ["sum", "prod", "max", "min", "argmax", "argmin", "sort", "argsort", "cumsum"]
            results[f"axis {axis}"] = {name: getattr(jnp, name)(x, axis) for name in names} | {
                "any": jnp.any(x > 1, axis),
                "all": jnp.all(x > -1, axis),
                "cummax": lax.cummax(x, axis, reverse=True),
            }
        return results

    x = rng.choice([-2, -1, -0.0, 0, 0.5, 1, 2], (11, *shape)).astype(np.float32)
    x[0, 1, 1], x[1, 0, 2], x[2] = np.nan, np.inf, -np.inf
    assert_matches_jax(compute, x, rtol=1e-6)


@pytest.mark.parametrize(
    "sizes", [(1, 70, 1), (19, 23, 37), *mark_slow((2, 3, 4), (5, 40, 2), (70, 3, 9), (3, 21, 40))]
)
def test_matrix_products_match_jax(sizes, dtype, rng):
    def compute(a, b, stacked):
        return {
            "matrix": a @ b,
            "transposed": [(a @ b).T, lax.dot_general(a, a, (([0], [0]), ([], []))).T + b[:, :1]],
            "gradient": jax.grad(lambda b: (jnp.maximum(a, 0) @ b * (a @ b)).sum())(b),
            "gram": a @ a.T,
            "vectors": [a @ b[:, 0], a[0] @ b, jnp.outer(a[0], b[0])],
            "batched": jnp.einsum("xnk,xjk->xnj", stacked, stacked + 1),
            "double": jnp.einsum("xnk,nk->x", stacked, a),
            "integer": a.astype(jnp.int32) @ b.astype(jnp.int32),
        }

    n, k, m = sizes
    shapes = (n, k), (k, m), (2, n, k)
    assert_matches_jax(compute, *(rng.integers(-9, 9, (5, *s)).astype(dtype) for s in shapes))


@pytest.mark.parametrize("shape", [(5, 8), *mark_slow((2, 4), (9, 22))])
def test_rearranging_matches_jax(shape, rng):
    def compute(x):
        return {
            "pad": [jnp.pad(x, 1), lax.pad(x, x[0, 0], [(-1, 2, 1), (3, -2, 0)])],
            "slices": [x[::-1, 1::2], x[1:, :1], x[:0], x[:0].sum(), jnp.diff(x)],
            "parts": [
                jnp.split(x, 2, 1),
                jnp.unstack(x),
                jnp.stack([x, -x], 1),
                jnp.tile(x, (2, 3)),
            ],
            "flags": [(x > 0).T, (x > 0)[x[0, 0] % 2], jnp.tril(x)],
            "bits": [x.view(jnp.float32).view(jnp.uint32), x.view(jnp.uint8).view(jnp.int16)],
        }

    assert_matches_jax(compute, rng.integers(-(2**31), 2**31, (3, *shape), np.int32))


@pytest.mark.parametrize("shape", [(40, 5), *mark_slow((4, 3), (12, 4))])
@pytest.mark.parametrize("mode", ["clip", "fill"])
def test_bad_indices_match_jax_and_stay_in_their_own_job(shape, mode, rng):
    def compute(x, i, j):
        many, results = jnp.stack([i, j + 1, i]), {}
        for name, index in {"one": (i, j), "row": i, "column": (..., j), "many": many}.items():
            at = x.at[index]
            results[name] = [
                x[index],
                at.get(mode=mode),
                at.set(9, mode=mode),
                at.add(9, mode=mode),
            ]
        return results | {
            "others": [x.at[many, j].multiply(2), x.at[many].min(0), x.at[i].subtract(1)],
            "window": [
                lax.dynamic_slice(x, (i, j), (2, 2)),
                lax.dynamic_update_slice(x, x[:2], (i, j)),
            ],
            "segments": jax.ops.segment_sum(x.ravel(), x.ravel().astype(jnp.int32), 3),
        }

    indices = [-(2**31), -99, -shape[0], -1, 0, 2, shape[0] - 1, shape[0], 2**31 - 2]
    i, j = np.array([*itertools.product(indices, repeat=2)], np.int32).T
    assert_matches_jax(compute, rng.integers(-4, 4, (len(i), *shape)).astype(np.float32), i, j)


def test_random_numbers_match_jax():
    captured = jax.random.key(5)

    def compute(seed):
        first, second = jax.random.split(jax.random.fold_in(jax.random.key(seed), 3))
        keys = jax.random.split(second, 3)
        return {
            "uniform": jax.random.uniform(first, (60,)),
            "normal": jax.random.normal(keys[seed % 3], (2,)),
            "integers": jax.random.randint(first, (), 0, 10),
            "categorical": jax.random.categorical(first, jnp.arange(4.0)),
            "permutation": jax.random.permutation(second, 5),
            "batched": jax.vmap(jax.random.bernoulli)(keys),
            "exponential": jax.random.exponential(first),
            "choice": jax.random.choice(first, 3, p=jnp.array([0.2, 0.3, 0.5])),
            "captured": jax.random.key_data(jax.random.fold_in(captured, seed)),
        }

    assert_matches_jax(compute, np.arange(20, dtype=np.int32), rtol=1e-5)


def test_transformations_inside_a_program_match_jax(rng):
    def compute(w, x):
        def get_loss(w):
            return jnp.sum(jax.nn.log_softmax(jax.checkpoint(jax.nn.relu)(x @ w)) ** 2)

        return {
            "gradient": jax.grad(get_loss)(w),
            "interpolated": jnp.interp(x, jnp.arange(20.0), x),
        }

    w, x = (rng.normal(size=(4, *shape)).astype(np.float32) for shape in [(20, 5), (20,)])
    assert_matches_jax(compute, w, x, rtol=1e-4, atol=1e-4)


@pytest.mark.cpu
def test_subnormals_are_flushed_only_inside_the_kernel():
    x = np.full(3, 1e-30, np.float32)
    assert_array_equal(run_function(lambda x: x * 1e-10, x), 0)
    assert (x * np.float32(1e-10) > 0).all()


def test_transposed_products_of_different_dtypes_stay_distinct():
    def compute(a):
        return jnp.dot(a, a.T, preferred_element_type="int32").T, jnp.dot(a, a.T).T, a

    hundreds = np.full((9, 2, 5), 100, np.int8)
    wide, narrow, neighbor = run_function(compute, hundreds)
    assert_array_equal(wide, 50_000)
    assert_array_equal(narrow, 80)
    assert_array_equal(neighbor, hundreds)


def test_products_of_mixed_dtypes_match_jax(rng):
    def compute(x):
        single, results = x.astype("float32") * 1.1, {}
        for name in VALUE_DTYPES:
            wide = {"i": "int64", "u": "uint64"}.get(name[0], "float64")
            results[name] = [
                jnp.dot(x.astype(name), x.astype("float32")),
                jnp.dot(x.astype(name), x.astype(name), preferred_element_type=wide),
            ]
        # Neither product may be fused with its addition in the operands' dtype.
        results["floats"] = lax.mul(single, single, out_dtype="float64") + 1
        results["integers"] = lax.mul(x, x, out_dtype="int32").sum()
        return results | {"power": lax.pow(jnp.float32(x[0] % 3), x[1] % 3 + 1).round()}

    with jax.enable_x64(True):
        assert_matches_jax(compute, rng.integers(0, 128, (9, 6), np.int8))


@pytest.mark.parametrize("size", [4, 70])
def test_the_gradient_of_an_out_of_bounds_read_is_dropped(size):
    def compute(w, index):
        pair = jnp.stack([1, index])
        return jax.grad(lambda w: w[pair].sum() + w[jnp.array([1, size])].sum())(w) / 2

    indices = np.array([size, -size - 1, 2**31 - 1], np.int32)
    actual = run_function(compute, np.ones((3, size), np.float32), indices)
    assert_array_equal(actual, np.eye(size)[[1, 1, 1]])


def test_library_functions_match_jax(rng):
    def pool(x):
        return flax.linen.max_pool(x[..., None], (2, 3), (2, 1), "SAME")

    def compute(x):
        row = x[0] / 2
        return {
            "diagonals": [jnp.diag(row), jnp.diag(x), jnp.diagonal(x, 1)],
            "functions": [jnp.sinc(row), norm.cdf(row), jnp.searchsorted(jnp.arange(3.0), row)],
            "pooling": [pool(x), jax.grad(lambda x: (pool(x) ** 2).sum())(x)],
        }

    x = rng.integers(-3, 4, (9, 7, 8)).astype(np.float32)
    assert_matches_jax(compute, x, rtol=1e-6)
