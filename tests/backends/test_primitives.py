"""Each lowering rule against JAX, or against NumPy and SciPy in float64."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from jaxsigma.backends.program import UnsupportedError
from tests.backends.helpers import assert_matches_jax, run_function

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
    "digamma": lambda x: np.where(x == 0, np.nan, special.digamma(x)),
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
    x = np.concatenate([EDGES, rng.uniform(-6, 6, 3000), magnitudes, near_one]).astype(dtype)
    actual = run_function(lambda x: {n: getattr(lax, n)(x) for n in SPECIAL_FUNCTIONS}, x)
    tolerance, tiny = (1e-6 if dtype == np.float32 else 1e-12), 4 * np.finfo(dtype).tiny
    for name, function in SPECIAL_FUNCTIONS.items():
        with np.errstate(all="ignore"):
            expected = function(x.astype(float)).astype(dtype)
        checked = ~(np.isfinite(x) & (abs(x) > 1e15)) if name in ("sin", "cos", "tan") else ...
        atol = tolerance if "gamma" in name else tiny  # these two have zeros
        assert_allclose(actual[name][checked], expected[checked], tolerance, atol, err_msg=name)


def test_binary_float_functions_match_numpy(dtype, rng):
    pairs = np.concatenate([[*itertools.product(EDGES, repeat=2)], rng.uniform(-9, 9, (999, 2))])
    x, y = pairs.astype(dtype).T
    functions = {"pow": np.power, "atan2": np.arctan2, "rem": np.fmod, "div": np.divide}
    functions |= {"max": np.maximum, "min": np.minimum}
    actual = run_function(lambda x, y: {n: getattr(lax, n)(x, y) for n in functions}, x, y)
    for name, function in functions.items():
        with np.errstate(all="ignore"):
            expected = function(x.astype(float), y.astype(float)).astype(dtype)
        checked = ~((abs(x) == 1e20) & (abs(y) < 1e-10)) if name == "rem" else ...
        tolerance = 1e-6 if dtype == np.float32 else 1e-13
        tiny = np.finfo(dtype).tiny
        assert_allclose(actual[name][checked], expected[checked], tolerance, tiny, err_msg=name)


def test_float_edge_cases_match_jax(dtype):
    def compute(x, y):
        unary = ["neg", "abs", "sign", "floor", "ceil", "round", "is_finite", "square"]
        results = {name: getattr(lax, name)(x) for name in unary}
        results |= {name: getattr(lax, name)(x, y) for name in ["eq", "ne", "lt", "le", "gt", "ge"]}
        results |= {kind: x.astype(kind) for kind in ["bool", "int8", "uint8", "int32", "uint32"]}
        results |= {"rint": jnp.rint(x), "clamp": lax.clamp(-y, x, y), "power": x**3}
        return results | {"constant": jnp.maximum(x, 0.5), "next": lax.nextafter(x + 7, y)}

    values = [*EDGES, 0.49999997, 2.0**31, -(2.0**31), 2.0**32, 255.5]
    assert_matches_jax(compute, *np.array([*itertools.product(values, repeat=2)], dtype).T)


@pytest.mark.parametrize("kind", ["int8", "uint8", "int32", "uint32", "int64", "uint64"])
def test_integer_edge_cases_match_jax(kind):
    def compute(x, y):
        names = "add sub mul div rem max min eq lt le bitwise_and bitwise_or bitwise_xor"
        names += " shift_left shift_right_logical shift_right_arithmetic"
        results = {name: getattr(lax, name)(x, y) for name in names.split()}
        unary = ["neg", "sign", "bitwise_not", "clz", "population_count"]
        results |= {name: getattr(lax, name)(x) for name in unary}
        results |= {
            other: x.astype(other) for other in ["bool", "int16", "uint32", "int64", "float32"]
        }
        # Known bounds let the compiler simplify these.
        small = jnp.clip(x, 0, 100)
        results |= {"bounded": [small // 7, small % 7, (small >> 2) < 25, small + 100, small * y]}
        return results | {"abs": abs(x), "floor": x // y, "modulo": x % y, "at": jnp.arange(300)[x]}

    info = np.iinfo(kind)
    values = {
        0,
        1,
        2,
        7,
        8,
        31,
        32,
        33,
        64,
        100,
        info.max,
        info.min,
        info.min + 1,
        max(-1, info.min),
    }
    with jax.enable_x64(True):
        assert_matches_jax(
            compute, *np.array([*itertools.product(sorted(values), repeat=2)], kind).T
        )


@pytest.mark.parametrize("shape", [(3, 4), (6, 7), (5, 37), (70, 3)])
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
    ("n", "k", "m"), [(2, 3, 4), (1, 70, 1), (5, 40, 2), (19, 23, 37), (70, 3, 9), (3, 21, 40)]
)
def test_matrix_products_match_jax(n, k, m, dtype, rng):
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

    shapes = (n, k), (k, m), (2, n, k)
    assert_matches_jax(compute, *(rng.integers(-9, 9, (5, *s)).astype(dtype) for s in shapes))


@pytest.mark.parametrize("shape", [(2, 4), (5, 8), (9, 22)])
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
            "flags": [(x > 0).T, (x > 0)[x[0, 0] % 2], jnp.tril(x), jnp.diagonal(x)],
            "bits": [x.view(jnp.float32).view(jnp.uint32), x.view(jnp.uint8).view(jnp.int16)],
        }

    assert_matches_jax(compute, rng.integers(-(2**31), 2**31, (3, *shape), np.int32))


@pytest.mark.parametrize("shape", [(4, 3), (12, 4), (40, 5)])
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


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (lambda x: jnp.linalg.eigvalsh(jnp.diag(x)), "`eigh`"),
        (lambda x: x.astype(jnp.bfloat16).astype(jnp.float32), "on bfloat16"),
        (lambda x: x.at[0].apply(jnp.sin), "`scatter` with an update function"),
        (lambda x: jax.debug.callback(print, x) or x, "`debug_callback`"),
    ],
)
def test_an_unsupported_primitive_is_named_with_its_line(function, problem):
    with pytest.raises(UnsupportedError, match=rf"{problem}, at .*test_primitives\.py:\d+"):
        run_function(function, np.ones((1, 3), np.float32))
