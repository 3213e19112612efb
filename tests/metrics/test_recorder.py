"""Curves and their scores."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import run

pytestmark = pytest.mark.unoptimized


@pytest.mark.parametrize("every", [1, 3, 7, 100])
def test_how_often_curves_are_recorded_changes_no_score(every):
    settings = {"env": "random_walk", "episodes": 23, "runs": 3}
    fine, coarse = (run("td", record_every=k, **settings).dataset for k in (1, every))
    returns, errors = fine.episode_return.values, fine.error.values
    assert_allclose(coarse.mean_return, returns.mean(-1), atol=1e-7)
    assert_allclose(coarse.final_return, returns[..., -4:].mean(-1), atol=1e-7)
    assert_allclose(
        [coarse.mean_error, coarse.final_error],
        [errors.mean(-1), errors[..., -4:].mean(-1)],
        rtol=1e-6,
    )
    means = [errors[..., start : start + every].mean(-1) for start in range(0, 23, every)]
    assert_allclose(coarse.error, np.stack(means, -1), rtol=1e-6)
    assert coarse.episode[-1] == 23
