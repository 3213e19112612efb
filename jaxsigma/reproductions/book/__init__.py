"""Figures from Sutton & Barto and others, drawn from the files in `experiments/book`."""

import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path

from matplotlib.figure import Figure

from jaxsigma.components.registry import import_modules
from jaxsigma.errors import create_unknown_name_error
from jaxsigma.execution.store import archive_other_version
from jaxsigma.experiment import Experiment
from jaxsigma.plots.output import get_save_options, save_outputs
from jaxsigma.render_process import open_render_process
from jaxsigma.reproductions import gains
from jaxsigma.reproductions.book import figures, published_values
from jaxsigma.reproductions.book.agreement import ResultsLoader, format_agreement_table
from jaxsigma.results import Results
from jaxsigma.storage.files import write_output, write_text

#: The paper's open question: do its backup and schedules help with traces or n steps?
OPEN_QUESTION = gains.Design(
    families=("traces", "4 steps"),
    schedules=("decay", "count", "random", "explore", "error_ratio"),
    tasks={
        "windy_gridworld": "Windy",
        "windy_gridworld(noise=0.1)": "Stochastic windy",
        "cliff_walking": "Cliff walking",
        "mountain_cliff": "Mountain cliff",
    },
)


def _get_chapter(entry: tuple[str, object]) -> float:
    """Return the chapter in a name such as `fig11_2`, or infinity for a figure from elsewhere."""
    match = re.match(r"[a-z]+(\d+)_", entry[0])
    return int(match[1]) if match else math.inf


_CHAPTERS = import_modules(f"{__name__}.chapters")
_ENTRIES = [entry for module in (*_CHAPTERS, figures) for entry in module.FIGURES.items()]
FIGURES: dict[str, Callable[[ResultsLoader], Figure]] = {
    **dict(sorted(_ENTRIES, key=_get_chapter)),
    "open_question": lambda load: gains.draw_gains(OPEN_QUESTION, load("open_question")),
}
PUBLISHED_VALUES = [
    value for module in (*_CHAPTERS, published_values) for value in module.PUBLISHED_VALUES
]


def _write_rendered(contents: dict[Path, Future[bytes]]) -> None:
    for path, content in contents.items():
        with write_output(path) as temporary_path:
            temporary_path.write_bytes(content.result())


def write_book(directory: Path, names: Sequence[str] = (), backend: str = "auto") -> Iterator[str]:
    """Run the experiments of some figures, draw them, and compare them with published values.

    Args:
        directory: Receives the figures, the tables, and the runs under `results/`.
        names: Keys of `FIGURES`. The default is all of them.
        backend: As in `Experiment.run`.

    Yields:
        A progress message for each figure, and one for the table of published values.

    Raises:
        InputError: If a name is unknown, or an output would replace a user's file.
    """
    for name in set(names) - FIGURES.keys():
        raise create_unknown_name_error("figure", name, FIGURES)

    @functools.lru_cache(maxsize=2)
    def load_results(name: str) -> Results:
        results_directory = directory / "results" / name
        archive_other_version(results_directory)
        return Experiment.bundled(f"book/{name}").run(results_directory, backend=backend)

    agreements = []
    pdfs: dict[Path, Future[bytes]] = {}
    with open_render_process() as submit:
        for number, name in enumerate(names or FIGURES, start=1):
            figure = FIGURES[name](load_results)
            _write_rendered(pdfs)  # the previous figure's, which was rendered meanwhile
            directory.mkdir(parents=True, exist_ok=True)
            save_outputs(figure, directory / f"{name}.png")
            pdfs = {directory / f"{name}.pdf": submit(figure, get_save_options("pdf"))}
            agreements += [
                value.check_agreement(load_results)
                for value in PUBLISHED_VALUES
                if value.figure == name
            ]
            if name == "open_question":
                table = gains.format_gain_table(OPEN_QUESTION, load_results(name))
                write_text(directory / "open_question.md", table)
            yield f"[{number}/{len(names or FIGURES)}] {directory / name}.png"
        _write_rendered(pdfs)
    if agreements:
        path = directory / ("published_selection.md" if names else "published.md")
        write_text(path, format_agreement_table(agreements))
        yield (
            f"{sum(agreement.is_reproduced for agreement in agreements)} of {len(agreements)}"
            f" published values are reproduced within their tolerance: see {path}"
        )
