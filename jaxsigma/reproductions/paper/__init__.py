"""Islam & Seraj's ten figures, and a verdict on each of their claims."""

from pathlib import Path

from jaxsigma.plots.output import save_outputs
from jaxsigma.reproductions.paper.claims import FIGURES, evaluate_claims, format_claims
from jaxsigma.reproductions.paper.figures import draw_figures
from jaxsigma.results import Results
from jaxsigma.storage.datasets import write_csv
from jaxsigma.storage.files import write_text


def _list_figure_paths(directory: Path, number: int) -> list[Path]:
    return [directory / f"fig{number:02}.{suffix}" for suffix in ("png", "pdf")]


def list_output_paths(directory: Path) -> list[Path]:
    """Return the paths that `write_figures` writes."""
    paths = [path for figure in FIGURES for path in _list_figure_paths(directory, figure.number)]
    return [directory / "summary.csv", directory / "claims.md", *paths]


def write_figures(results: Results, directory: Path) -> None:
    """Write `summary.csv`, `claims.md`, and each figure as PNG and PDF."""
    write_csv(results.summary(), directory / "summary.csv")
    findings = evaluate_claims(results)
    write_text(directory / "claims.md", format_claims(findings, results))
    for number, figure in draw_figures(findings, results):
        save_outputs(figure, *_list_figure_paths(directory, number))
