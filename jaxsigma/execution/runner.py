"""Running an experiment from start to finish."""

import contextlib
import importlib.util
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from jaxsigma.backends.program import DeviceError
from jaxsigma.config.specification import Specification
from jaxsigma.errors import BackendWarning, DivergenceWarning, InputError
from jaxsigma.execution.blocks import Rows
from jaxsigma.execution.cluster import Cluster
from jaxsigma.execution.layout import build_layout
from jaxsigma.execution.plan import Batch, Plan
from jaxsigma.execution.store import XLA_MARKER, Store, build_manifest
from jaxsigma.execution.workers import LocalWorkers, Workers
from jaxsigma.results import Results
from jaxsigma.simulation import MAX_BUSY_ITERATIONS, MAX_STEPS
from jaxsigma.storage.run_table import RunTable

MAX_LISTED_LABELS = 5


def run(
    experiment: Specification,
    out: Path | None = None,
    *,
    backend: str = "auto",
    workers: int | None = None,
    client: Any = None,
    progress: bool = True,
) -> Results:
    """Simulate every run that `out` does not hold yet, and write the results there.

    Args:
        experiment: The sweep.
        out: The output directory, or None to keep the results in memory only.
        backend: "llvm", "xla", or "auto" for "llvm" wherever it can run.
        workers: The number of local devices or cores to use; by default, all.
        client: A Dask client, whose workers are used instead of local ones.
        progress: Whether to show a progress bar on a terminal or in a notebook.

    Returns:
        The results of every run, including those that were already stored.

    Raises:
        InputError: If the sweep would change stored results, or `backend` cannot run it.
    """
    plan = Plan(experiment, backend)
    pool: Workers = (
        LocalWorkers(workers) if client is None else Cluster(client, "xla" in plan.backends)
    )
    try:
        results = _run_plan(plan, pool, out, progress)
    except DeviceError as error:
        reason = f"the llvm backend cannot use this device: {error}"
        if backend == "llvm":
            raise InputError(reason) from error
        warnings.warn(f"{reason}; using the slower xla backend", BackendWarning, stacklevel=3)
        return run(
            experiment, out, backend="xla", workers=workers, client=client, progress=progress
        )
    _warn_of_divergence(results)
    return results


def _run_plan(plan: Plan, pool: Workers, out: Path | None, progress: bool) -> Results:
    experiment, environment = plan.experiment, dict(pool.environment)
    # XLA rounds differently on different processors.
    suffixes = {"llvm": "", "xla": f"{XLA_MARKER}{environment.pop('processor', '')}"}
    code = [digest + suffixes[name] for digest, name in zip(plan.code, plan.backends, strict=True)]
    keys = [variant.compute_key(experiment.protocol) for variant in experiment.variants]
    # Variants with equal settings are simulated once, as the first of them.
    _, first_indices, key_indices = np.unique(keys, return_index=True, return_inverse=True)
    source_indices = first_indices[key_indices]
    duplicate_indices = np.flatnonzero(source_indices != np.arange(len(keys)))
    for index in duplicate_indices:
        if plan.code[index] != plan.code[source_indices[index]]:
            label = experiment.variants[index].label
            raise InputError(f"{label}: two different classes of your own have the same name")
    layout = build_layout(plan, environment)
    table = RunTable(len(keys), experiment.protocol.runs)
    table.missing[duplicate_indices] = False

    with contextlib.ExitStack() as stack:
        store = None
        if out is not None:
            manifest = build_manifest(experiment, keys, code, layout, environment)
            store = stack.enter_context(Store.open(out, manifest, table))

        simulated, started = int(table.missing.sum()), time.perf_counter()
        bar = stack.enter_context(_create_progress_bar(progress))
        task = bar.add_task("Simulating runs", total=simulated)
        completed = pool.simulate(plan.create_batches(table.missing, pool.hardware))
        for batch, rows in stack.enter_context(contextlib.closing(completed)):
            _check_rows(experiment, batch, rows)
            if store is not None:
                store.save_block(batch.variants, batch.runs, rows)
            table.fill(batch.variants, batch.runs, rows)
            bar.advance(task, len(batch.runs))
        seconds = time.perf_counter() - started

        table.copy_variants(source_indices[duplicate_indices], duplicate_indices)
        results = Results(table.build_dataset(layout), simulated, seconds)
        if out is not None:
            results.save(out)
        return results


def _check_rows(experiment: Specification, batch: Batch, rows: Rows) -> None:
    if rows["steps"].max() > MAX_STEPS:
        raise InputError(f"a run exceeded the limit of {MAX_STEPS:,} steps: use a smaller budget")
    for index in batch.variants[rows.pop("stalled")][:1]:
        variant = experiment.variants[index]
        raise InputError(
            f"{variant.label}: the learner {variant.learner.name} stayed busy for more than"
            f" {MAX_BUSY_ITERATIONS:,} iterations in a row: `busy` must become false"
        )


def _warn_of_divergence(results: Results) -> None:
    diverged = results.dataset.variables["diverged"].values
    labels = [results.labels[index] for index in np.flatnonzero(diverged.any(1))]
    if labels:
        shown = ", ".join(labels[:MAX_LISTED_LABELS])
        if len(labels) > MAX_LISTED_LABELS:
            shown += f" and {len(labels) - MAX_LISTED_LABELS:,} more"
        message = f"{diverged.sum():,} of {diverged.size:,} runs diverged, in {shown}"
        warnings.warn(message, DivergenceWarning, stacklevel=4)


def _create_progress_bar(is_enabled: bool) -> Progress:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # Without ipywidgets, a notebook would show a warning in place of the bar.
    has_widgets = console.is_jupyter and importlib.util.find_spec("ipywidgets") is not None
    is_visible = is_enabled and (has_widgets if console.is_jupyter else console.is_terminal)
    return Progress(*columns, console=console, transient=True, disable=not is_visible)
