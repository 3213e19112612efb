"""The `jaxsigma` command. Each command imports what it needs, so the small ones are instant."""

import argparse
import atexit
import contextlib
import gc
import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import jaxsigma as js  # imports each name when it is first used
from jaxsigma.errors import InputError, create_unknown_name_error, validate_integer
from jaxsigma.storage.ownership import check_replaceable


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, or in `sys.argv`, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # σ must not crash a terminal that lacks it
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # collecting the libraries' objects at exit takes 0.4 s
    gc.set_threshold(200_000)  # collecting while they are imported takes longer still
    options = _create_parser().parse_args(argv)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _print_status(f"warning: {message}")
            options.command(options)
    except InputError as error:
        _print_status(f"error: {error}")
        return 2
    except BrokenPipeError:
        os._exit(0)
    except OSError as error:
        _print_status(f"error: {error}. Finished runs are saved: repeat the command to resume.")
        return 1
    except KeyboardInterrupt:
        _print_status("Interrupted. Finished runs are saved: repeat the command to resume.")
        os._exit(130)  # without waiting for the blocks in progress
    return 0


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "jaxsigma", description="Fast TD learning on JAX.", suggest_on_error=True
    )
    parser.add_argument("--version", action="version", version=f"jaxsigma {js.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(
        function: Callable[[argparse.Namespace], None], name: str
    ) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=function.__doc__, description=function.__doc__)
        subparser.set_defaults(command=function)
        return subparser

    def add_integer(
        subparser: argparse.ArgumentParser, flag: str, text: str, default: int | None = None
    ) -> None:
        subparser.add_argument(flag, type=_parse_integer, default=default, metavar="N", help=text)

    figures = add_command(_reproduce_paper, "figures")
    add_integer(figures, "--runs", "runs of each variant (default: 20)", 20)
    add_integer(figures, "--seed", "0 to 2^63 - 1 (default: 0)", 0)
    figures.add_argument("--out", type=Path, default=Path("figures"), metavar="DIR")

    book = add_command(_reproduce_book, "book")
    book.add_argument("names", nargs="*", metavar="NAME", help="such as fig11_2 (default: all)")
    book.add_argument("--out", type=Path, default=Path("book"), metavar="DIR")

    study = add_command(_run_study, "study")
    study.add_argument("name", metavar="NAME", help="conjecture, deep_q_sigma or neural_sigma")
    add_integer(study, "--runs", "default: up to 25 minutes' worth on two cores")
    study.add_argument("--out", type=Path, default=Path("studies"), metavar="DIR")

    run = add_command(_run_experiment, "run")
    run.add_argument("file", type=Path, metavar="FILE")
    run.add_argument("--out", type=Path, metavar="DIR", help="required, except with --dry-run")
    run.add_argument(
        "--dry-run", action="store_true", help="show variants, compilations and memory"
    )

    confirm = add_command(_confirm_best, "confirm")
    confirm.add_argument("directory", type=Path, metavar="DIR", help="the pilot's results")
    confirm.add_argument("--out", type=Path, metavar="DIR", required=True)
    add_integer(confirm, "--seed", "default: the pilot's seed plus 1")
    add_integer(confirm, "--runs", "default: as many as the pilot")
    confirm.add_argument("--against", metavar="METHOD", help="the baseline (default: the first)")
    confirm.add_argument("--score", help="the score to tune and compare (default: the main one)")
    confirm.add_argument(
        "--over", nargs="+", metavar="AXIS", help="the axes to tune, or all (default: step sizes)"
    )

    merge = add_command(_merge_results, "merge")
    merge.add_argument("directories", type=Path, nargs="+", metavar="DIR")
    merge.add_argument("--out", type=Path, metavar="DIR", required=True)

    for subparser in (run, confirm):
        subparser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler")
        add_integer(subparser, "--workers", "local cores to use (default: all)")
    for subparser in (run, confirm, merge):
        subparser.add_argument(
            "--no-report", action="store_true", help="write no summary, plots or HTML page"
        )
    for subparser in (figures, book, study, run, confirm):
        subparser.add_argument(
            "--backend",
            choices=("auto", "llvm", "xla"),
            default="auto",
            help="llvm compiles one kernel; auto (the default) uses xla where that cannot run",
        )

    report = add_command(_regenerate_report, "report")
    report.add_argument("out", type=Path, metavar="DIR")
    report.set_defaults(no_report=False)
    add_command(_list_components, "list").add_argument(
        "kind_or_name", nargs="?", metavar="KIND_OR_NAME"
    )

    steps = add_command(_print_steps, "steps")
    steps.add_argument("file", type=Path, metavar="FILE")
    steps.add_argument("--label", help="the variant (default: the first)")
    add_integer(steps, "--run", "default: 0", 0)
    add_integer(steps, "--steps", "default: 20", 20)
    return parser


def _parse_integer(text: str) -> int:
    """Read a whole number exactly, also from 1e4 or 2.0."""
    with contextlib.suppress(ValueError):
        if text.isdecimal() or float(text).is_integer():
            return int(text if text.isdecimal() else float(text))
    raise argparse.ArgumentTypeError(f"should be a whole number, not {text!r}")


def _reproduce_paper(options: argparse.Namespace) -> None:
    """Reproduce Islam & Seraj's ten figures, and test their claims."""
    from jaxsigma.render_process import open_render_process

    with open_render_process() as submit:  # it starts on another core while this one imports JAX
        from jaxsigma.execution.store import archive_other_version
        from jaxsigma.reproductions.paper import list_output_paths, write_figures

        check_replaceable(*list_output_paths(options.out))
        experiment = js.Experiment.bundled("paper", runs=options.runs, seed=options.seed)
        if archive := archive_other_version(options.out):
            _print_status(f"Moved the results of another version to {archive}")
        write_figures(_simulate_runs(experiment, options.out, options.backend), options.out, submit)
    _print_status(f"Wrote ten figures and claims.md to {options.out}")


def _reproduce_book(options: argparse.Namespace) -> None:
    """Reproduce figures from Sutton & Barto and others, and compare with published values."""
    from jaxsigma.reproductions.book import write_book

    for line in write_book(options.out, options.names, options.backend):
        _print_status(line)


def _run_study(options: argparse.Namespace) -> None:
    """Run a study of Q(σ), and write its figure and table."""
    from jaxsigma.reproductions.studies import STUDIES, list_output_paths, write_study

    if options.name not in STUDIES:
        raise create_unknown_name_error("study", options.name, STUDIES)
    changes = {} if options.runs is None else {"runs": options.runs}
    experiment = js.Experiment.bundled(f"studies/{options.name}", **changes)
    paths = list_output_paths(options.name, options.out)
    check_replaceable(*paths)
    results = _simulate_runs(experiment, options.out / "results" / options.name, options.backend)
    write_study(options.name, results, options.out)
    _print_status(f"Wrote {', '.join(map(str, paths))}")


def _run_experiment(options: argparse.Namespace) -> None:
    """Run an experiment file. The same command resumes it."""
    experiment = js.Experiment.load(options.file)
    if options.dry_run:
        from jaxsigma.execution.plan import Plan

        print(Plan(experiment, options.backend).format_overview())
        return
    if options.out is None:
        raise InputError("--out: name the directory for the results")
    _check_report_paths(options)
    results = _simulate_runs(
        experiment, options.out, options.backend, options.workers, options.scheduler
    )
    _write_report(results, options)


def _confirm_best(options: argparse.Namespace) -> None:
    """Run each method's best setting on a fresh seed, and print how much of each lead remains."""
    from jaxsigma.storage.datasets import write_csv

    table_path = options.out / "confirmation.csv"
    check_replaceable(table_path)
    _check_report_paths(options)
    names = ("against", "seed", "runs", "score", "backend", "workers")
    arguments = {name: getattr(options, name) for name in names}
    over = "all" if options.over == ["all"] else options.over
    pilot = js.Results.load(options.directory)
    with _connect_client(options.scheduler) as client:
        table, results = js.confirm_best(pilot, options.out, over=over, client=client, **arguments)
    _print_run_counts(results)
    write_csv(table.reset_index(), table_path)
    print(js.format_markdown(table), end="")
    _write_report(results, options)


def _merge_results(options: argparse.Namespace) -> None:
    """Combine the results of several directories, if they are comparable."""
    _check_report_paths(options)
    results = js.Results.merge(options.directories)
    results.save(options.out)
    _print_status(f"Wrote {results!r} to {options.out}")
    _write_report(results, options)


def _regenerate_report(options: argparse.Namespace) -> None:
    """Write the summary, plots and HTML report from stored results."""
    from jaxsigma.storage.datasets import IncompleteResultsWarning

    # The report's own notes say that results are incomplete.
    with warnings.catch_warnings(action="ignore", category=IncompleteResultsWarning):
        results = js.Results.load(options.out)
    _write_report(results, options)


def _list_components(options: argparse.Namespace) -> None:
    """Describe the components and their settings."""
    from jaxsigma.catalog import format_catalog

    print(format_catalog(options.kind_or_name))


def _print_steps(options: argparse.Namespace) -> None:
    """Print one run of an experiment file step by step."""
    experiment = js.Experiment.load(options.file)
    labels = [variant.label for variant in experiment.variants]
    if (label := options.label or labels[0]) not in labels:
        raise create_unknown_name_error("label", label, labels[:50])
    run = validate_integer("--run", options.run, 0, int(experiment.runs) - 1)
    simulation = experiment.simulations()[labels.index(label)]
    table = js.walkthrough(simulation, options.steps, int(experiment.seed), run)
    print(table.to_string(float_format="{:.4g}".format))


def _simulate_runs(
    experiment: js.Experiment,
    out: Path,
    backend: str,
    workers: int | None = None,
    scheduler: str | None = None,
) -> js.Results:
    with _connect_client(scheduler) as client:
        results = experiment.run(out, backend=backend, workers=workers, client=client)
    _print_run_counts(results)
    return results


def _connect_client(scheduler: str | None) -> contextlib.AbstractContextManager[object]:
    from jaxsigma.execution.cluster import connect_client

    return connect_client(scheduler) if scheduler else contextlib.nullcontext()


def _print_run_counts(results: js.Results) -> None:
    stored = results.dataset.steps.size - results.simulated
    _print_status(
        f"Simulated {results.simulated:,} runs in {results.seconds:.1f} s;"
        f" {stored:,} were already stored."
    )


def _check_report_paths(options: argparse.Namespace) -> None:
    """Refuse before any work if the report would replace a user's file."""
    if not options.no_report:
        check_replaceable(options.out / "summary.csv", options.out / "report.html")


def _write_report(results: js.Results, options: argparse.Namespace) -> None:
    if not options.no_report:
        from jaxsigma.report import write_report

        for note in (*write_report(results, options.out), f"Wrote {options.out / 'report.html'}"):
            _print_status(note)


def _print_status(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
