"""The figures of chapters 2 and 5, and the five-state walk, at their full size."""

import functools

import pytest

import jaxsigma as js
from jaxsigma.reproductions.book.chapters import bandits, monte_carlo

FIGURES = bandits.FIGURES | monte_carlo.FIGURES


@functools.lru_cache(maxsize=2)
def load_results(name):
    return js.Experiment.bundled(f"book/{name}").run()


@pytest.mark.slow
@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_is_drawn_and_reproduces_its_published_values(name):
    assert FIGURES[name](load_results).axes
    values = [
        v for v in bandits.PUBLISHED_VALUES + monte_carlo.PUBLISHED_VALUES if v.figure == name
    ]
    assert values
    assert [v.quantity for v in values if not v.check_agreement(load_results).is_reproduced] == []
