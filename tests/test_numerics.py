"""Shared arithmetic."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxsigma.numerics import CompensatedSum, cos_turns, orthonormalize_rows, sample_index

pytestmark = pytest.mark.unoptimized


@pytest.mark.parametrize("actions", [3, 64, 65])
def test_a_draw_inverts_the_distribution_function(actions):
    weights = np.arange(actions) % 3
    uniforms = (np.arange(weights.sum()) + 0.5) / weights.sum()
    drawn = jax.vmap(sample_index, (None, 0))(jnp.float32(weights / weights.sum()), uniforms)
    assert drawn.tolist() == np.repeat(range(actions), weights).tolist()


def test_the_cosine():
    turns = np.linspace(-40, 40, 100_001, dtype=np.float32)
    assert_allclose(cos_turns(turns), np.cos(2 * np.pi * turns.astype(float)), atol=3e-7)


def test_orthonormal_rows_span_the_same_space():
    rng = np.random.default_rng(0)
    rows, w = rng.normal(size=(9, 4)) @ rng.normal(size=(4, 13)), rng.normal(size=13)
    basis, targets = orthonormalize_rows(jnp.float32(rows), jnp.float32(rows @ w))
    assert_allclose(basis.T @ basis, np.linalg.pinv(rows, 1e-9) @ rows, atol=1e-5)
    assert_allclose(basis @ w, targets, atol=1e-5)


def test_sums_keep_their_rounding_error():
    terms = np.random.default_rng(0).normal(1, 1, 10**6).astype(np.float32)
    zero = CompensatedSum.create()
    total = jax.lax.scan(lambda total, term: (total.add_exactly(term), None), zero, terms)[0]
    assert total.to_float64() == pytest.approx(terms.sum(dtype=float), rel=1e-10)
