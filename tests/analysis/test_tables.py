"""Tables as LaTeX, Markdown and HTML."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import jaxsigma as js
from jaxsigma.analysis.tables import format_html, format_latex, format_markdown
from tests.synthetic_results import build_method_sweep, build_results, expand_grid

TABLE = pd.DataFrame(
    {
        "label": ["a/alpha=1e-05", None],
        "alpha": [1e-5, np.nan],
        "corrected": [-12.345, np.nan],
        "low": [-13.01, np.nan],
        "high": [-11.68, np.nan],
        "edge": ["", ""],
    },
    pd.Index(["q_sigma", "50% σ"], name="method"),
)
LABELS = ["a|b", "*x* _y_ `z`", "<b>&amp;</b>", r"$\x$ \|", "[a](b) ![c](d)", "~~s~~", "a_b"]


def test_latex_has_intervals_and_escaped_names():
    assert format_latex(TABLE).splitlines() == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"method & $\alpha$ & corrected \\",
        r"\midrule",
        r"q\_sigma & $1\times10^{-5}$ & $-12.35\;[-13.01, -11.68]$ \\",
        r"50\% $\sigma$ &  &  \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_latex_in_a_label_stays_text():
    table = pd.DataFrame({"label": [r"[1]\input{x} & #~^$"]})
    assert format_latex(table).splitlines()[4] == (
        r"{[}1{]}\textbackslash{}input\{x\} \& \#\textasciitilde{}\textasciicircum{}\$ \\"
    )


def test_the_callers_own_text_is_markup():
    text = format_latex(TABLE, {"corrected": r"$\bar G$"}, {"q_sigma": r"Q($\sigma$)"}, decimals=0)
    assert r"method & $\bar G$ \\" in text
    assert r"Q($\sigma$) & $-12\;[-13, -12]$ \\" in text


def test_markdown_and_html_render_labels_as_they_are():
    summary = build_results(expand_grid(LABELS), {"mean_return": range(len(LABELS))}).summary()
    rendered = MarkdownIt().enable(["table", "strikethrough"]).render(format_markdown(summary))
    for page in (rendered, format_html(summary)):
        cells = re.findall(r"<tr>\s*<td[^>]*>([^<]*)</td>", page)
        assert list(map(html.unescape, cells)) == LABELS
        assert ">1.000 [0.975, 1.025]</td>" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["alfa"]}, "unknown column 'alfa'. Did you mean alpha"),
        ({"labels": {"qsigma": "Q"}}, "unknown row 'qsigma'"),
        ({"decimals": -1}, "decimals: should be 0 to 15"),
    ],
)
def test_invalid_options_are_refused(options, message):
    with pytest.raises(js.InputError, match=message):
        format_markdown(TABLE, **options)


def test_notebooks_display_a_bounded_table_of_escaped_text():
    page = build_method_sweep()._repr_html_()
    assert (page.count("<tr><td"), "72 variants" in page, "first 20" in page) == (20, True, True)
    learner = js.Sarsa(label="<b>", alpha=[0.25, 0.5])
    page = js.Experiment(env="cliff_walking", episodes=7, learners=[learner])._repr_html_()
    assert "2 variants × 20 runs of 7 episodes on cliff_walking" in page
    assert "<td>&lt;b&gt;/alpha=0.25</td>" in page
