"""Islam & Seraj's ten figures, and a verdict on each of their claims."""

from pathlib import Path

from jaxsigma.plots.output import get_save_options, save_outputs
from jaxsigma.render_process import Submit
from jaxsigma.reproductions.paper.claims import FIGURES, evaluate_claims, format_claims
from jaxsigma.reproductions.paper.figures import draw_figures
from jaxsigma.results import Results
from jaxsigma.storage.datasets import write_csv
from jaxsigma.storage.files import write_output, write_text

SUMMARY_NAME, CLAIMS_NAME = "summary.csv", "claims.md"


def _get_figure_path(directory: Path, number: int, suffix: str) -> Path:
    return directory / f"fig{number:02}.{suffix}"


def list_output_paths(directory: Path) -> list[Path]:
    """Return the paths that `write_figures` writes."""
    figure_paths = [
        _get_figure_path(directory, figure.number, suffix)
        for figure in FIGURES
        for suffix in ("png", "pdf")
    ]
    return [directory / SUMMARY_NAME, directory / CLAIMS_NAME, *figure_paths]


def write_figures(results: Results, directory: Path, submit: Submit) -> None:
    """Write `summary.csv`, `claims.md`, and each figure as PNG and, through `submit`, as PDF."""
    write_csv(results.summary(), directory / SUMMARY_NAME)
    findings = evaluate_claims(results)
    write_text(directory / CLAIMS_NAME, format_claims(findings, results))
    pdfs = {}
    for number, figure in draw_figures(findings, results):
        pdfs[_get_figure_path(directory, number, "pdf")] = submit(figure, get_save_options("pdf"))
        save_outputs(figure, _get_figure_path(directory, number, "png"))
    for path, pdf in pdfs.items():
        with write_output(path) as temporary_path:
            temporary_path.write_bytes(pdf.result())
