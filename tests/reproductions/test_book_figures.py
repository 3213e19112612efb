"""Every figure of `jaxsigma book` that is too slow at its full size, at a tiny size."""

import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.reproductions.book import FIGURES, figures
from tests.helpers import mark_slow

pytestmark = [
    pytest.mark.unoptimized,
    pytest.mark.filterwarnings("ignore::jaxsigma.DivergenceWarning"),
]

#: test_book.py draws these at their full size.
QUICK_FIGURES = ("example6_5", "fig11_2", "fig11_6", "w_to_2w", "fig12_8", "example13_1", "de_asis")
#: Each of these compiles several programs, at any size.
SLOW_FIGURES = ("open_question", "collision", "fig9_5", "fig11_5")


def run_tiny_experiment(name):
    """A book experiment with two short runs of each variant."""
    experiment = js.Experiment.bundled(f"book/{name}")
    budget = {"episodes": 2} if experiment.episodes else {"steps": 10}
    return experiment.replace(runs=2, record_every=1, **budget).run()


@pytest.mark.parametrize(
    "name",
    [
        *(name for name in figures.FIGURES if name not in QUICK_FIGURES + SLOW_FIGURES),
        *mark_slow(*SLOW_FIGURES),
    ],
)
def test_a_figure_draws_finite_data(name):
    figure = FIGURES[name](run_tiny_experiment)
    assert figure.axes
    for axes in figure.axes:
        assert axes.get_title()
        assert axes.lines or axes.collections
        assert np.isfinite(axes.dataLim.bounds).all()
