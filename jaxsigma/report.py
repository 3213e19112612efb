"""The report of stored results: a summary table, plots and one self-contained HTML page."""

import base64
import hashlib
import html
import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jaxsigma.analysis.aggregation import build_aggregate_table
from jaxsigma.analysis.failures import FAILURES, read_failures
from jaxsigma.analysis.methods import Methods, list_tasks
from jaxsigma.analysis.ranking import Ranking, describe_winner, rank_methods
from jaxsigma.analysis.selector import Selector
from jaxsigma.analysis.tables import format_html
from jaxsigma.analysis.tuning import describe_edges
from jaxsigma.plots.output import save_outputs
from jaxsigma.plots.overview import draw_overview
from jaxsigma.storage.datasets import write_csv
from jaxsigma.storage.files import write_text
from jaxsigma.storage.provenance import read_experiments

if TYPE_CHECKING:
    from jaxsigma.results import Results

MAX_ROW_COUNT = 500
MAX_METHOD_COUNT = 100
MAX_TASK_COUNT = 6
MAX_EXPERIMENT_CHARACTERS = 20_000
#: Two plots of the default size fit side by side.
PIXELS_PER_INCH = 80

#: Sorts a table by the clicked column: numbers, then text, then empty cells.
SORT_SCRIPT = """
for (const header of document.querySelectorAll("th")) {
  const button = document.createElement("button");
  button.append(...header.childNodes);
  header.append(button);
  header.addEventListener("click", () => {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of header.parentNode.cells) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const body = header.closest("table").tBodies[0];
    const entries = [...body.rows].map((row) => {
      const { dataset, textContent: text } = row.cells[header.cellIndex];
      const number = Number(dataset.number);
      return { row, text, number, kind: !Number.isNaN(number) ? 0 : text ? 1 : 2 };
    });
    const { compare } = new Intl.Collator("en", { numeric: true });
    entries.sort(
      (a, b) => a.kind - b.kind || sign * (a.kind ? compare(a.text, b.text) : a.number - b.number)
    );
    body.append(...entries.map((entry) => entry.row));
  });
}
"""
#: The Content-Security-Policy admits only the script with this hash.
SCRIPT_HASH = base64.b64encode(hashlib.sha256(SORT_SCRIPT.encode()).digest()).decode()

PAGE_HEAD = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>jaxsigma report</title>
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:;
  style-src 'unsafe-inline'; script-src 'sha256-{SCRIPT_HASH}'; base-uri 'none'">
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; margin: 2em auto; max-width: 76em; padding: 0 1em }}
p, code {{ overflow-wrap: anywhere }}
#answer {{ background: #eef5fb; border-left: 4px solid #0072b2; font-size: 17px;
  padding: .1em 1em }}
table {{ border-collapse: collapse; display: block; font-size: 13px; max-height: 32em;
  overflow: auto }}
td, th {{ border-bottom: 1px solid #ddd; padding: .2em .7em; text-align: right; white-space: pre }}
td:first-child, th:first-child {{ text-align: left }}
th {{ background: #f4f4f4; cursor: pointer; position: sticky; top: 0 }}
th button {{ all: unset; outline: revert }}
th[aria-sort=ascending]::after {{ content: " ▲" }}
th[aria-sort=descending]::after {{ content: " ▼" }}
figure {{ display: inline-block; margin: .5em; max-width: 100%; vertical-align: top }}
img {{ max-width: 100% }}
</style>
<h1>jaxsigma report</h1>
"""


def write_report(results: Results, directory: Path) -> list[str]:
    """Write `summary.csv`, the plots and `report.html`.

    Returns:
        The page's answer and its warnings, for a command to print.
    """
    summary = results.summary()
    write_csv(summary, directory / "summary.csv")
    selector = Selector(results, results.main_score)
    notes = list(_list_warnings(results, summary))
    rankings: list[list[str]] = []
    if not selector.sign:
        answers = [f"No variant ranks first: {selector.describe_tie([])}."]
    else:
        groupings = _choose_groupings(results)
        ranked = [rank_methods(selector, methods, MAX_METHOD_COUNT) for methods in groupings]
        tasks = list_tasks(ranked[0].methods)[:MAX_TASK_COUNT]
        answers = [describe_winner(selector, ranked[0], task) for task in tasks]
        if (task_count := len(list_tasks(groupings[0]))) > MAX_TASK_COUNT:
            answers.append(f"These are {len(tasks)} of {task_count:,} tasks.")
        groups = {name: m.variants for each in ranked[::-1] for name, m in each.methods.items()}
        messages = selector.describe_ties(groups), describe_edges(ranked[0].table)
        notes += [f"Note: {message}." for message in messages if message]
        headings = "Methods at their best settings", "With fewer settings tuned"
        sections = zip(groupings, ranked, headings, strict=False)
        rankings = [_format_ranking(results, *section) for section in sections]
        rankings[0] += _format_aggregate(selector, groupings[0])

    attributes = results.dataset.attrs
    versions = ", ".join(f"{name} {attributes[name]}" for name in ("jaxsigma", "jax", "device"))
    body = [
        f'<section id="answer">{"".join(map(_format_paragraph, answers))}</section>',
        *(f"<p><strong>{html.escape(note)}</strong></p>" for note in notes),
        _format_paragraph(
            f"{results!r} ({versions}). Brackets are 95% intervals over runs. Click a column's"
            " header to sort by it."
        ),
        *chain(*rankings[:1], _format_plots(results, directory), *rankings[1:]),
        *_format_variants(selector, summary),
        *_format_experiments(results),
    ]
    page = "\n".join([PAGE_HEAD, *body, f"<script>{SORT_SCRIPT}</script>", "</html>\n"])
    write_text(directory / "report.html", page)
    return answers + notes


def _choose_groupings(results: Results) -> list[Methods]:
    """The methods that the answer compares, and then a finer grouping if there is one."""
    blocks, methods = (results.group_methods(over, by_task=True) for over in ("all", None))
    has_one_block = len(blocks) == len(list_tasks(blocks))
    return [methods] if has_one_block or len(blocks) == len(methods) else [blocks, methods]


def _list_warnings(results: Results, summary: pd.DataFrame) -> Iterator[str]:
    if message := results.dataset.attrs.get("incomplete"):
        yield message
    for name, mask in read_failures(results.dataset).items():
        if count := mask.sum():
            yield f"{count:,} of {mask.size:,} runs {FAILURES[name]}; their variants have no mean."
    if truncated := summary.truncated.sum():
        yield f"{truncated:,} episodes were cut at the time limit."


def _format_ranking(
    results: Results, methods: Methods, ranking: Ranking, heading: str
) -> list[str]:
    text = (
        f"The best {results.main_score} of several settings is optimistic, so “corrected” scores"
        " the selection on runs that had no part in it. Differences are paired by run, against the"
        " best method on the same task; “jaxsigma confirm” tests them on a fresh seed."
    )
    if len(ranking.methods) < len(methods):
        text += f" Showing the best {len(ranking.methods)} of {len(methods):,} methods."
    return [f"<h2>{heading}</h2>", _format_paragraph(text), format_html(ranking.table)]


def _format_aggregate(selector: Selector, methods: Methods) -> list[str]:
    task_count = len(list_tasks(methods))
    algorithm_count = len({method.algorithm for method in methods.values()})
    is_complete = len(methods) == task_count * algorithm_count
    if not (is_complete and task_count > 1 and 1 < algorithm_count <= MAX_METHOD_COUNT):
        return []
    table = build_aggregate_table(selector, methods, None, None)
    text = (
        f"The interquartile mean of {selector.score} over {task_count} tasks. On each task, the"
        " worst run of these methods is scaled to 0 and the best to 1."
    )
    table = table.sort_values("iqm", ascending=False)
    return ["<h2>Over all tasks</h2>", _format_paragraph(text), format_html(table)]


def _format_plots(results: Results, directory: Path) -> Iterator[str]:
    yield "<h2>Plots</h2>"
    captions: list[str] = []
    for name, figure in draw_overview(results, captions):
        path = directory / f"{name}.png"
        save_outputs(figure, path)
        encoded = base64.b64encode(path.read_bytes()).decode()
        description = html.escape(" ".join([name, *figure.get_supxlabel().split()]))
        attributes = f'alt="{description}" width="{figure.get_figwidth() * PIXELS_PER_INCH:.0f}"'
        yield f'<figure><img {attributes} src="data:image/png;base64,{encoded}"></figure>'
    yield from map(_format_paragraph, captions)


def _format_variants(selector: Selector, summary: pd.DataFrame) -> Iterator[str]:
    yield "<h2>Every variant</h2>"
    text = f"By {selector.score}. summary.csv also has standard deviations and medians."
    if len(summary) > MAX_ROW_COUNT:
        text += f" Showing the best {MAX_ROW_COUNT} of {len(summary):,} variants; it has them all."
    yield _format_paragraph(text)
    order = np.argsort(selector.rank_variants())
    yield format_html(summary.iloc[order[:MAX_ROW_COUNT]])


def _format_experiments(results: Results) -> Iterator[str]:
    experiments, _ = read_experiments(results.dataset)
    text = "\n".join(json.dumps(experiment, ensure_ascii=False) for experiment in experiments)
    yield "<h2>The experiment</h2>"
    yield f"<code>{html.escape(text[:MAX_EXPERIMENT_CHARACTERS])}</code>"
    if len(text) > MAX_EXPERIMENT_CHARACTERS:
        yield _format_paragraph(
            f"Showing the first {MAX_EXPERIMENT_CHARACTERS:,} of {len(text):,} characters. The"
            " attributes of results.nc have all of them."
        )


def _format_paragraph(text: str) -> str:
    return f"<p>{html.escape(text)}</p>"
