"""`jaxsigma book`: the published values, and the open question's table."""

import itertools

import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.reproductions.book import OPEN_QUESTION, write_book
from jaxsigma.reproductions.gains import BACKUPS, format_gain_table
from tests.helpers import mark_slow
from tests.reproductions.test_book_figures import QUICK_FIGURES
from tests.synthetic_results import build_results, expand_grid


def test_the_open_question_corrects_for_selecting_a_method():
    """All methods are equal, so the best of the 14 gains nothing over the baseline."""
    design = OPEN_QUESTION
    parts = design.families, BACKUPS, design.sigmas, design.tasks
    variants = expand_grid(map("/".join, itertools.product(*parts)), alpha=[0.1])
    gains = []
    for scores in np.random.default_rng(0).normal(size=(10, len(variants), 16)):
        results = build_results(variants, {"mean_return": scores})
        rows = format_gain_table(design, results).splitlines()[2:]
        gains += [float(row.split("|")[5].split()[0]) for row in rows]
    # Without the correction the mean gain is 0.43: the expected maximum of 14 means of 16 runs.
    assert abs(np.mean(gains)) < 0.2


@pytest.mark.parametrize(
    "name",
    [
        *QUICK_FIGURES,
        *mark_slow("fig6_5", "fig10_4", "fig12_6", "fig12_10", "dumke"),
    ],
)
def test_published_values_are_reproduced(tmp_path, name):
    list(write_book(tmp_path, [name]))
    rows = [
        line
        for line in (tmp_path / "published_selection.md").read_text().splitlines()
        if f"| {name} |" in line
    ]
    assert rows
    assert all(row.endswith("| yes |") for row in rows), rows


@pytest.mark.slow
def test_tdc_sweeps_on_baird_equal_the_expected_update_in_float64():
    phi = js.exact.feature_matrix(js.Baird(), js.Native())
    w, h = np.array([1, 1, 1, 1, 1, 1, 10, 1.0]), np.zeros(8)
    for _ in range(1000):
        delta = 0.99 * phi[6] @ w - phi @ w
        w, h = (
            w + 0.005 * (phi.T @ delta - 0.99 * phi[6] * np.sum(phi @ h)) / 7,
            h + 0.05 * phi.T @ (delta - phi @ h) / 7,
        )
    final = js.Experiment.bundled("book/fig11_5").run()["expected"].isel(run=0, step=-1)
    np.testing.assert_allclose(final.weight_history[0], w, atol=1e-4)
    assert w[7] == pytest.approx(-2.34, abs=0.005)
    assert np.sqrt(np.mean((phi @ w) ** 2)) == pytest.approx(final.error.item(), abs=1e-4)
