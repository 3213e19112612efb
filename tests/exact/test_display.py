"""Exact solutions display as tables, and remain arrays."""

import pickle
import re

import jax
import numpy as np
from numpy.testing import assert_allclose

import jaxsigma as js

GRID = js.Gridworld(map=["S.G", "#.#"])


def get_cells(solution):
    return re.findall(r"<td>(.*?)</td>", solution._repr_html_())


def test_a_gridworlds_solutions_are_shown_on_its_map():
    values, policy = js.exact.optimal_values(GRID), js.exact.optimal_policy(env=GRID)
    assert np.delete(get_cells(values), 2).tolist() == ["S -2", "-1", "#", "-2", "#"]
    assert np.delete(get_cells(policy), 2).tolist() == ["S →", "→", "#", "↑", "#"]


def test_a_long_solution_is_abbreviated():
    assert len(get_cells(js.exact.policy_values(js.RandomWalk(states=999), [0.5, 0.5]))) < 50


def test_a_solution_is_usable_as_an_array():
    values = js.exact.optimal_values(GRID)
    assert type(values + 1) is np.ndarray
    assert type(values.max()) is np.float64
    assert values[:2]._repr_html_() is None
    assert repr(values[:2]) == "array([-2., -1.])"
    assert_allclose(pickle.loads(pickle.dumps(values)), jax.jit(lambda x: x)(values))
