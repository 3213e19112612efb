"""The layout of figures, and their files."""

import numpy as np
import pytest

import jaxsigma as js
from tests.synthetic_results import build_results, expand_grid


@pytest.mark.parametrize("method_count", [1, 14])
def test_text_fits_inside_fixed_margins(method_count):
    blocks = [f"{'a long label ' * 5}{number}" for number in range(method_count)]
    variants = expand_grid(blocks, alpha=[0.001, 0.01, 0.1], beta=[0.000123, 0.000456])
    results = build_results(variants, {"mean_return": -np.geomspace(10, 5e5, len(variants))})
    for figure in (
        js.plots.curves(results),
        js.plots.sensitivity(results, "alpha"),
        js.plots.heat_map(results, "alpha", "beta"),
    ):
        extent = figure.get_tightbbox()
        assert (extent.min >= 0).all()
        assert (extent.max <= figure.get_size_inches()).all()
