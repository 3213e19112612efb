"""The HTML report."""

import base64
import hashlib
import re

import numpy as np
import pandas as pd
import pytest

import jaxsigma as js
from jaxsigma import report
from tests.synthetic_results import build_method_sweep, build_results, build_search, expand_grid

pytestmark = [pytest.mark.unoptimized, pytest.mark.filterwarnings("ignore::jaxsigma.EdgeWarning")]

LABELS = [
    "=1+1",
    "$\\nonsense{$",
    "<script>alert(1)</script>",
    "../../up",
    "_hidden",
    "σ\u200d½",
    'a, "b"',
]


def test_labels_stay_text(tmp_path):
    learners = [js.Sarsa(label=label, alpha=0.1 * number) for number, label in enumerate(LABELS)]
    results = js.Experiment(env="cliff_walking", episodes=3, runs=2, learners=learners).run(
        tmp_path / "out"
    )
    results.report(tmp_path / "out")
    for table in ("runs.csv", "summary.csv"):
        assert list(pd.read_csv(tmp_path / "out" / table).label.unique()) == ["'=1+1", *LABELS[1:]]
    assert js.Results.load(tmp_path / "out").labels == LABELS
    page = (tmp_path / "out" / "report.html").read_text()
    assert re.findall("<script.*?</script>", page, re.DOTALL) == [
        f"<script>{report.SORT_SCRIPT}</script>"
    ]
    assert len(js.plots.curves(results).axes[0].get_legend().texts) == len(LABELS) + 1
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_the_report_keeps_the_winner_and_states_each_omission(tmp_path, monkeypatch):
    for limit in ("MAX_ROW_COUNT", "MAX_METHOD_COUNT"):
        monkeypatch.setattr(report, limit, 1)
    monkeypatch.setattr("jaxsigma.plots.overview.MAX_SENSITIVITY_COUNT", 1)
    build_method_sweep().report(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert page.count("<td>m7/alpha=0.2/lambda=0.9</td>") == 1
    for caption in (
        "1 of 8 methods",
        "1 of 24 methods",
        "1 of 72 variants",
        "8 of 72 variants",
        "6 of 8 panels",
    ):
        assert caption in page
    assert "omitted for lambda" in page


@pytest.fixture
def write_page(tmp_path, monkeypatch):
    """Write a report without its plots, and return the text of its answer and the whole page."""
    monkeypatch.setattr(report, "draw_overview", lambda *_: [])

    def write(results):
        results.report(tmp_path)
        page = (tmp_path / "report.html").read_text()
        return re.search(r'</h1>\s*<section id="answer">(.*?)</section>', page)[1], page

    return write


def test_the_answer_names_the_winner_and_its_lead(write_page):
    # The differences are 2, 3 and 4, whose 95% margin is 4.30 / √3 = 2.48.
    errors = [[9, 9, 9], [4, 6, 8], [2, 3, 4]]
    results = build_results(expand_grid("abc"), {"mean_error": errors}, "mean_error", "error")
    assert write_page(results)[0] == (
        "<p>c ranks first, with a mean error of 3.0 [0.5, 5.5]."
        " Its lead over b is 3.0 [0.5, 5.5].</p>"
    )


@pytest.mark.parametrize(
    ("returns", "expected"),
    [
        ([[1, 5, 3], [4, 2, 4]], "these runs do not show which is better"),
        ([[1], [2]], "one run gives no interval"),
        ([[1, np.nan], [np.nan, 2]], "No variant has a mean return"),
        ([[9, np.nan], [1, 1]], "<p>b ranks first, with a mean return of 1.</p>"),
    ],
)
def test_the_answer_claims_no_more_than_the_runs_show(write_page, returns, expected):
    assert expected in write_page(build_results(expand_grid("ab"), {"mean_return": returns}))[0]


def test_each_task_has_its_own_answer(write_page):
    variants = expand_grid("ab", **{"env.noise": [0, 0.5]})
    answer, page = write_page(build_results(variants, {"mean_return": [9, 1, 8, 2]}))
    winners = re.findall(r"On (\S+): (\S+) ranks first", answer)
    assert winners == [("env.noise=0", "a/env.noise=0"), ("env.noise=0.5", "b/env.noise=0.5")]
    assert "<th>iqm</th>" in page


def test_the_policy_admits_only_the_sorting_script(write_page):
    _, page = write_page(build_method_sweep())
    (script,) = re.findall("<script>(.*?)</script>", page, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assert re.findall("script-src ([^;]*)", page) == [f"'sha256-{digest}'"]
    assert "default-src 'none'" in page


def test_a_random_search_has_no_heat_map_or_edge_warning(tmp_path):
    build_search().report(tmp_path)
    assert {path.stem for path in tmp_path.glob("*.png")} == {
        "curves_episode_return",
        "sensitivity_alpha",
        "sensitivity_lambda",
        "samples",
    }
    assert "edge of its grid" not in (tmp_path / "report.html").read_text()
