"""The longer studies, drawn from the files in `experiments/studies`."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from jaxsigma.plots.output import save_outputs
from jaxsigma.reproductions import gains
from jaxsigma.reproductions.studies import conjecture, deep_q_sigma
from jaxsigma.results import Results
from jaxsigma.storage.files import write_text

NEURAL_SIGMA = gains.Design(
    families=("replay", "streaming"),
    schedules=("decay", "count(cells=3)", "random", "explore", "error_ratio"),
    tasks={"cartpole": "CartPole", "acrobot": "Acrobot"},
)


class Study[Findings](NamedTuple):
    draw_figure: Callable[[Findings], Figure]
    format_table: Callable[[Findings], str]
    #: Makes any further runs that both need. Without it, they take the results.
    analyze_results: Callable[[Results], Findings] | None = None


STUDIES: dict[str, Study[Any]] = {
    "conjecture": Study(
        conjecture.draw_findings, conjecture.format_tables, conjecture.run_confirmation
    ),
    "deep_q_sigma": Study(deep_q_sigma.draw_claims, deep_q_sigma.format_claim_table),
    "neural_sigma": Study(
        functools.partial(gains.draw_gains, NEURAL_SIGMA),
        functools.partial(gains.format_gain_table, NEURAL_SIGMA),
    ),
}


def list_output_paths(name: str, directory: Path) -> list[Path]:
    """Return the paths of a study's table and of its figure in two formats."""
    return [directory / f"{name}.{suffix}" for suffix in ("md", "png", "pdf")]


def write_study(name: str, results: Results, directory: Path) -> None:
    """Write the table and the figure of the study `name`."""
    table_path, *figure_paths = list_output_paths(name, directory)
    study = STUDIES[name]
    findings = study.analyze_results(results) if study.analyze_results else results
    write_text(table_path, study.format_table(findings))
    save_outputs(study.draw_figure(findings), *figure_paths)
