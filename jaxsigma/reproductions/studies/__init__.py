"""The longer studies, drawn from the files in `experiments/studies`."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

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


class Study(NamedTuple):
    draw_figure: Callable[[Results], Figure]
    format_table: Callable[[Results], str]


STUDIES = {
    "conjecture": Study(conjecture.draw_findings, conjecture.format_tables),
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
    write_text(table_path, STUDIES[name].format_table(results))
    save_outputs(STUDIES[name].draw_figure(results), *figure_paths)
