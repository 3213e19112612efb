"""The Markdown tables of the reproductions, which hold no users' text."""

from collections.abc import Iterable
from typing import SupportsFloat


def format_difference(*interval: SupportsFloat, decimals: int = 1) -> str:
    """Return `mean [low, high]` with signs."""
    return "{} [{}, {}]".format(*(f"{float(number):+.{decimals}f}" for number in interval))


def format_rows(rows: Iterable[dict[str, str]]) -> str:
    """Return a table of rows that have the same keys."""
    rows = list(rows)
    lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
