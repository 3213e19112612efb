"""The benchmark's peers reach the same scores as jaxsigma."""

import importlib
import tomllib

import numpy as np
import pytest

import benchmarks.own_parts  # noqa: F401  (registers its names)
import jaxsigma as js
from benchmarks.agreement import have_equal_means
from benchmarks.peers import numpy_loop, windy
from benchmarks.rows import EPISODES, ROWS


@pytest.mark.slow
@pytest.mark.parametrize("name", ROWS)
def test_peers_agree(name):
    row = ROWS[name]
    scores = js.Experiment(**tomllib.loads(row.toml), runs=400).run().scores()
    numba_scores = row.numba(400)[0]
    assert have_equal_means(scores, numba_scores)
    assert not have_equal_means(1.2 * scores, numba_scores)
    if name == "one_step":
        assert have_equal_means(scores, row.numba_gram(400)[0])
    if name in ("one_step", "traces", "actor_critic"):
        assert have_equal_means(
            scores,
            numpy_loop.run_control(name, [windy.parse_label("/unified/count")], 4, EPISODES)[0],
        )
    if row.obvious_jax:
        steps = {} if name in ("gradient", "emphatic") else {"steps": 40_000}
        jax_scores = row.obvious_jax(8, **steps)[0]
        assert np.isfinite(jax_scores).all()
        assert have_equal_means(scores, jax_scores)


@pytest.mark.slow
@pytest.mark.parametrize("module", ["vmap_jax", "torch_loops"])
@pytest.mark.parametrize(
    ("name", "settings"), [("dqn", {"learning_starts": 1000}), ("streaming_q", {})]
)
def test_neural_peers_learn(module, name, settings):
    """A random policy's step-weighted return on CartPole is about 28."""
    pytest.importorskip("torch" if module == "torch_loops" else "optax")
    train = getattr(importlib.import_module(f"benchmarks.peers.{module}"), name)
    returns = train(2, 30_000, anneal_steps=10_000, **settings)
    assert returns.shape == (2,)
    assert returns.mean() > 60
