"""Plots show the best methods, and state what they omit."""

import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.plots import layout
from tests.plots.helpers import get_legend_labels, get_panel_titles
from tests.synthetic_results import METHODS, build_results, expand_grid

pytestmark = pytest.mark.filterwarnings("ignore::jaxsigma.EdgeWarning")


def test_curves_show_each_method_at_its_best_settings(sweep):
    figure = js.plots.curves(sweep)
    assert get_legend_labels(figure) == [f"{method}/alpha=0.2/lambda=0.9" for method in METHODS]
    assert "8 of 72 variants" in figure.get_supxlabel()


@pytest.mark.parametrize(
    ("score", "expected_lambda", "ranking_score"),
    [
        ("mean_return", 0.9, "mean_return"),
        ("mean_cost", 0, "mean_cost"),
        ("mean_other", 0.9, "mean_return"),
    ],
)
def test_sensitivity_shows_the_best_other_settings(sweep, score, expected_lambda, ranking_score):
    figure = js.plots.sensitivity(sweep, "alpha", score, over=[])
    assert get_legend_labels(figure) == [f"{method}/lambda={expected_lambda}" for method in METHODS]
    assert "8 of 24 lines" in figure.get_supxlabel()
    assert ranking_score in figure.get_supxlabel()


@pytest.mark.parametrize(
    ("score", "expected", "colormap"),
    [("mean_return", METHODS[2:], "viridis"), ("mean_cost", METHODS[:6], "viridis_r")],
)
def test_heat_maps_show_the_best_methods(sweep, score, expected, colormap):
    figure = js.plots.heat_map(sweep, "alpha", "lambda", score)
    assert get_panel_titles(figure) == expected
    assert figure.axes[0].images[0].cmap.name == colormap
    assert "6 of 8 panels" in figure.get_supxlabel()


def test_a_method_has_one_line_wherever_its_lines_peak():
    alphas, lambdas = [0.1, 0.2, 0.3, 0.4], [0, 0.3, 0.6, 0.9]
    variants = expand_grid("abcd", **{"alpha": alphas, "lambda": lambdas})
    peaks = dict(zip(alphas, [0, 0, 0.9, 0.9], strict=True))
    means = [s["alpha"] - abs(s["lambda"] - peaks[s["alpha"]]) for _, s in variants]
    figure = js.plots.sensitivity(
        build_results(variants, {"mean_return": means}), "lambda", over=[]
    )
    assert get_legend_labels(figure) == [f"{method}/alpha=0.4" for method in "abcd"]


def test_a_callers_axes_get_the_caption(sweep):
    (axes,) = layout.create_axes()
    js.plots.curves(sweep, axes=axes)
    assert "8 of 72 variants" in axes.get_xlabel()


def test_requested_lines_are_all_drawn(sweep):
    figure = js.plots.curves(sweep, sweep.labels[:20], styles=[{"color": "red"}])
    assert (get_legend_labels(figure), figure.get_supxlabel()) == (sweep.labels[:20], "")


def test_each_task_keeps_its_winner():
    variants = expand_grid([f"m{number}" for number in range(20)], **{"env.noise": [0, 0.5]})
    means = [-int(b[1:]) if s["env.noise"] == 0 else int(b[1:]) - 100 for b, s in variants]
    labels = get_legend_labels(js.plots.curves(build_results(variants, {"mean_return": means})))
    assert {"m0/env.noise=0", "m19/env.noise=0.5"} <= set(labels)


def test_a_diverged_variant_ranks_last():
    variants = expand_grid([f"m{number}" for number in range(15)])
    results = build_results(variants, {"mean_return": [np.nan, *range(14)]})
    assert get_legend_labels(js.plots.curves(results)) == results.labels[1:]


def test_variants_without_a_number_are_horizontal_lines():
    variants = [*expand_grid("q", sigma=[1, 0, 0.5, "decay"]), ("sarsa", {})]
    figure = js.plots.sensitivity(build_results(variants, {"mean_return": range(1, 6)}), "sigma")
    lines = {line.get_label().strip(): line.get_xydata().round(6) for line in figure.axes[0].lines}
    assert {name: points.tolist() for name, points in lines.items()} == {
        "q": [[0, 2], [0.5, 3], [1, 1]],
        "q/decay": [[0, 4], [1, 4]],
        "sarsa": [[0, 5], [1, 5]],
    }


def test_a_heat_map_counts_the_variants_that_it_cannot_show():
    variants = expand_grid("q", alpha=[0.1, 0.2], sigma=[0, 1, "decay"])
    figure = js.plots.heat_map(build_results(variants, {"mean_return": range(6)}), "alpha", "sigma")
    assert get_panel_titles(figure) == ["q"]
    assert "omitted (2)" in figure.get_supxlabel()
