"""The caller's axes, names, colors and sizes, and the settings that plots tune."""

import numpy as np
import pytest
from matplotlib.collections import PathCollection
from numpy.testing import assert_allclose

import jaxsigma as js
from tests.plots.helpers import get_legend_labels, get_panel_titles
from tests.synthetic_results import build_results, build_search, expand_grid

PLOTS = {
    "curves": lambda results, names, **options: js.plots.curves(results, names, **options),
    "sensitivity": lambda results, names, **options: js.plots.sensitivity(
        results, "alpha", methods=names, **options
    ),
    "heat_map": lambda results, names, **options: js.plots.heat_map(
        results, "alpha", "lambda", methods=names, **options
    ),
}


@pytest.mark.parametrize("kind", PLOTS)
def test_only_the_callers_names_have_math(kind):
    variants = expand_grid(["$a$"], **{"alpha": [0.1, 0.2], "lambda": [0, 0.5]})
    results = build_results(variants, {"mean_return": range(4)})
    get_names = get_panel_titles if kind == "heat_map" else get_legend_labels
    assert get_names(PLOTS[kind](results, ["$a$"])) == [r"\$a\$"]
    assert get_names(PLOTS[kind](results, {"$a$": r"Q($\sigma$)"})) == [r"Q($\sigma$)"]
    with pytest.raises(js.InputError, match=r"not valid Matplotlib math.*sigmma"):
        PLOTS[kind](results, {"$a$": r"$\sigmma$"})
    with pytest.raises(js.InputError, match=r"unknown (label|method) 'b'"):
        PLOTS[kind](results, ["b"])


@pytest.mark.parametrize("kind", PLOTS)
def test_a_size_is_exact_and_holds_all_text(sweep, kind):
    figure = PLOTS[kind](sweep, ["m0"], size=(3.25, 2.2))
    figure.draw_without_rendering()
    extent = figure.get_tightbbox()
    assert figure.get_size_inches().tolist() == [3.25, 2.2]
    assert (extent.min >= 0).all()
    assert (extent.max <= [3.25, 2.2]).all()


@pytest.mark.parametrize("kind", PLOTS)
def test_a_plot_draws_only_on_the_given_axes(sweep, kind):
    figure, (left, right) = js.plots.create_figure(2, size=(7, 2))
    assert PLOTS[kind](sweep, ["m0"], axes=right) is figure
    assert (left.has_data(), right.has_data(), figure.get_figwidth()) == (False, True, 7)
    with pytest.raises(js.InputError, match="size: applies to a new figure"):
        PLOTS[kind](sweep, ["m0"], axes=left, size=(3, 2))


@pytest.mark.parametrize("kind", ["curves", "sensitivity"])
@pytest.mark.parametrize("colors", [["red", "blue"], {"m1": "blue", "m0": "red"}])
def test_colors_and_styles_apply_to_their_lines(sweep, kind, colors):
    figure = PLOTS[kind](sweep, ["m0", "m1"], colors=colors, styles=[{"lw": 4}, {"ls": ":"}])
    first, second = figure.axes[0].lines
    assert (first.get_color(), first.get_linewidth()) == ("red", 4)
    assert (second.get_color(), second.get_linestyle()) == ("blue", ":")
    with pytest.raises(js.InputError, match="'rad' is not a Matplotlib color"):
        PLOTS[kind](sweep, ["m0"], colors=["rad"])


def test_a_method_stands_for_its_best_variant_and_is_smoothed(sweep):
    (line,) = js.plots.curves(sweep, ["m3"], smoothing=3).axes[0].lines
    curve = 13.9 - 1 / np.arange(1, 6)
    assert_allclose(line.get_ydata()[1:-1], (curve[:-2] + curve[1:-1] + curve[2:]) / 3)


def test_sensitivity_tunes_the_other_axes_at_each_point():
    variants = expand_grid("a", **{"gamma": [0.5, 1], "alpha": [0.1, 0.2], "lambda": [0, 0.5]})
    results = build_results(variants, {"mean_return": [1, 2, 4, 3, 5, np.nan, 7, 8]})
    (axes,) = js.plots.sensitivity(results, "alpha").axes
    lines = {line.get_label().strip(): line.get_ydata().round(6).tolist() for line in axes.lines}
    assert lines == {"a/gamma=0.5": [2, 4], "a/gamma=1": [5, 8]}
    assert axes.get_xlabel() == "alpha (lambda tuned)"


def test_tuned_points_are_corrected_for_the_selection():
    variants = expand_grid("a", alpha=range(40), beta=range(20))
    scores = np.random.default_rng(0).normal(size=(len(variants), 16))
    (line,) = (
        js.plots.sensitivity(build_results(variants, {"mean_return": scores}), "alpha")
        .axes[0]
        .lines
    )
    assert abs(line.get_ydata().mean()) < 0.15  # the mean of the best means is 0.47


def test_a_heat_map_tunes_the_axes_in_over():
    variants = expand_grid("a", alpha=[0.1, 0.2], beta=[1, 2], n=[1, 2])
    results = build_results(variants, {"mean_return": [1, 2, 4, 3, 5, 6, 8, 7]})
    figure = js.plots.heat_map(results, "alpha", "beta", over="n")
    assert_allclose(figure.axes[0].images[0].get_array(), [[2, 6], [4, 8]])


def test_random_samples_are_points_of_one_method():
    results = build_search()
    assert get_legend_labels(js.plots.curves(results)) == [
        "q/alpha=1/lambda=0.52",
        "sarsa/alpha=0.2",
    ]
    (axes,) = js.plots.sensitivity(results, "alpha").axes
    assert [(len(line.get_xdata()), line.get_linestyle()) for line in axes.lines] == [
        (20, "None"),
        (3, "-"),
    ]
    axes = js.plots.heat_map(results, "alpha", "lambda").axes[0]
    assert (list(axes.images), list(map(type, axes.collections))) == ([], [PathCollection])
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "linear")
