"""Tables as LaTeX, Markdown and HTML, with each estimate and its interval in one cell."""

import html
import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxsigma.errors import create_unknown_name_error, validate_integer

SYMBOLS = {"alpha": "α", "beta": "β", "gamma": "γ", "lambda": "λ", "sigma": "σ"}
GREEK_LETTERS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
#: With these, pdfLaTeX prints every ASCII character and Greek letter without any package.
LATEX_ESCAPES = (
    {character: rf"\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*-`',!?"}  # options and ligatures
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
    | {"−": "$-$", "≤": r"$\leq$", "≥": r"$\geq$", "∞": r"$\infty$", "√": r"$\surd$"}
    | {subscript: f"$_{digit}$" for digit, subscript in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {
        letter: f"$\\{name if letter.islower() else name.title()}$"
        for letter in GREEK_LETTERS
        for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
    }
)

#: Column names, or a mapping from them to the caller's own headers.
Columns = Sequence[str] | Mapping[str, str] | None


class Cell(NamedTuple):
    """A cell's text and, if that is a number or an interval, the number to sort by."""

    text: str
    number: float | None = None


def format_latex(
    table: pd.DataFrame,
    columns: Columns = None,
    labels: Mapping[str, str] | None = None,
    decimals: int | None = None,
) -> str:
    r"""Format a table as a LaTeX `tabular`, which needs `\usepackage{booktabs}`.

    A column `x` with `x_low` and `x_high` becomes one cell, `mean [low, high]`. Text from the table
    is escaped. The values of `columns` and `labels` are the caller's LaTeX, and are not.

    Args:
        table: Such as that of `Results.best`, `summary`, `aggregate_tasks` or `confirm_best`.
        columns: The columns after the row names; a mapping also gives their headers. The default
            is every column that has a value, except standard deviations and medians.
        labels: Replacements for row names, which are methods or else labels.
        decimals: Digits after the decimal point of an estimate and its bounds. The default gives
            two significant digits of the column's median margin of error.

    Returns:
        The LaTeX source.

    Raises:
        InputError: If a column or a row name is not in the table.
    """

    def format_cell(cell: Cell) -> str:
        if cell.number is None:
            return "".join(LATEX_ESCAPES.get(character, character) for character in cell.text)
        text = re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", cell.text)
        return "$" + text.replace(" [", r"\;[").replace("inf", r"\infty") + "$"

    (header, *rows), is_numeric = _format_rows(table, columns, labels, decimals, format_cell)
    header_line, *lines = (" & ".join(row) + r" \\" for row in (header, *rows))
    alignments = "".join("r" if each else "l" for each in is_numeric)
    opening = [rf"\begin{{tabular}}{{{alignments}}}", r"\toprule", header_line, r"\midrule"]
    return "\n".join([*opening, *lines, r"\bottomrule", r"\end{tabular}", ""])


def format_markdown(
    table: pd.DataFrame,
    columns: Columns = None,
    labels: Mapping[str, str] | None = None,
    decimals: int | None = None,
) -> str:
    """Format a table as GitHub-flavored Markdown, with the same cells as `format_latex`.

    Args:
        table: Such as that of `Results.best`, `summary`, `aggregate_tasks` or `confirm_best`.
        columns: The columns after the row names; a mapping also gives their headers, in Markdown.
        labels: Replacements for row names, in Markdown.
        decimals: Digits after the decimal point of an estimate and its bounds.

    Returns:
        The Markdown source.

    Raises:
        InputError: If a column or a row name is not in the table.
    """

    def format_cell(cell: Cell) -> str:
        if cell.number is not None:
            return cell.text
        # An underscore between letters or digits has no meaning in Markdown.
        return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", cell.text)

    (header, *rows), is_numeric = _format_rows(table, columns, labels, decimals, format_cell)
    alignments = ["--:" if each else ":--" for each in is_numeric]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, alignments, *rows))


def format_html(table: pd.DataFrame, columns: Sequence[str] | None = None) -> str:
    """Format a table as HTML. A numeric cell has its number in the attribute `data-number`."""
    cells = _build_cells(table, columns, None)

    def format_cell(cell: Cell) -> str:
        attribute = "" if cell.number is None else f' data-number="{cell.number}"'
        return f"<td{attribute}>{html.escape(cell.text)}</td>"

    header = "".join(f"<th>{html.escape(name)}</th>" for name in cells)
    rows = (
        f"<tr>{''.join(map(format_cell, row))}</tr>" for row in zip(*cells.values(), strict=True)
    )
    return "\n".join([f"<table><thead><tr>{header}</tr></thead><tbody>", *rows, "</tbody></table>"])


def format_notebook_html(
    text: str, table: pd.DataFrame, columns: Sequence[str] | None = None
) -> str:
    """Format a paragraph and a table for a notebook, whose MathJax must not read a label's `$`."""
    content = f"<p>{html.escape(text)}</p>{format_html(table, columns)}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def format_interval(mean: float, low: float, high: float) -> str:
    """Return `mean [low, high]`, rounded as in a table."""
    return _format_intervals(np.array([[mean, low, high]]), None)[0].text


def _format_rows(
    table: pd.DataFrame,
    columns: Columns,
    labels: Mapping[str, str] | None,
    decimals: int | None,
    format_cell: Callable[[Cell], str],
) -> tuple[list[tuple[str, ...]], list[bool]]:
    """The header and the rows as markup, and whether each column has numbers."""
    cells = _build_cells(table, None if columns is None else list(columns), decimals)
    headers = {name: format_cell(Cell(SYMBOLS.get(name, name.replace("_", " ")))) for name in cells}
    headers |= columns if isinstance(columns, Mapping) else {}
    texts = [list(map(format_cell, column)) for column in cells.values()]
    if labels:
        names = [cell.text for cell in next(iter(cells.values()))]
        for name in labels.keys() - names:
            raise create_unknown_name_error("row", name, names[:200])
        texts[0] = list(map(labels.get, names, texts[0], strict=True))
    is_numeric = [any(cell.number is not None for cell in column) for column in cells.values()]
    return [tuple(headers.values()), *zip(*texts, strict=True)], is_numeric


def _build_cells(
    table: pd.DataFrame, names: Sequence[str] | None, decimals: int | None
) -> dict[str, list[Cell]]:
    """The cells of the row names and of each column in `names`."""
    decimals = None if decimals is None else validate_integer("decimals", decimals, 0, 15)
    has_named_index = any(table.index.names)
    table = table.reset_index(drop=not has_named_index).rename(columns=str)
    bounds = {name: [f"{name}_low", f"{name}_high"] for name in table}
    bounds["corrected"] = ["low", "high"]
    bounds = {name: pair for name, pair in bounds.items() if {name, *pair} <= set(table)}
    if names is None:
        omitted = {name for pair in bounds.values() for name in pair}
        omitted |= {f"{name}_{suffix}" for name in bounds for suffix in ("sd", "median")}
        omitted |= {"label"} if table.columns[0] == "method" else set()
        is_empty = (table.isna() | table.eq("")).all()
        names = [name for name in table if name not in omitted and not is_empty[name]]
    for name in set(names) - set(table):
        raise create_unknown_name_error("column", name, table)
    return {
        name: _format_intervals(table[[name, *bounds[name]]].to_numpy(float), decimals)
        if name in bounds
        else list(map(_format_value, table[name].tolist()))
        for name in dict.fromkeys([table.columns[0], *names])
    }


def _format_value(value: object) -> Cell:
    if value is None or value is pd.NA or (isinstance(value, float) and math.isnan(value)):
        return Cell("")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return Cell(re.sub(r"[\x00-\x1f\x7f]", " ", str(value)))
    if isinstance(value, int):
        return Cell(str(value), value)
    return Cell(f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:z.4g}", value)


def _format_intervals(intervals: np.ndarray, decimals: int | None) -> list[Cell]:
    """Cells for rows of mean, low and high."""
    margins = [(high - low) / 2 for _, low, high in intervals.tolist() if 0 < high - low < math.inf]
    if decimals is None and margins:
        decimals = max(0, 1 - math.floor(math.log10(np.median(margins))))

    def format_number(number: float) -> str:
        if decimals is None or not abs(number) < 1e9:
            return _format_value(number).text
        return f"{number:z.{decimals}f}"

    def create_cell(mean: float, low: float, high: float) -> Cell:
        if math.isnan(mean):
            return Cell("")
        bounds = f" [{format_number(low)}, {format_number(high)}]" if low < high else ""
        return Cell(format_number(mean) + bounds, mean)

    return [create_cell(*row) for row in intervals.tolist()]
