"""Running an experiment from start to finish."""

import collections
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
from jaxsigma.components.paths import ConfigPath
from jaxsigma.config.specification import Specification
from jaxsigma.envs import Environment
from jaxsigma.errors import BackendWarning, DivergenceWarning, InputError
from jaxsigma.execution.cluster import Cluster
from jaxsigma.execution.layout import build_layout
from jaxsigma.execution.plan import Batch, Plan
from jaxsigma.execution.store import XLA_MARKER, Store, build_manifest
from jaxsigma.execution.workers import LocalWorkers, Workers
from jaxsigma.faults import NO_FAULT, Fault
from jaxsigma.learners.termination import can_terminate
from jaxsigma.results import Results
from jaxsigma.storage.run_table import Layout, RunTable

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
        reason = f"the llvm backend failed: {error}"
        if backend == "llvm":
            raise InputError(reason) from error
        warnings.warn(f"{reason}; using the slower xla backend", BackendWarning, stacklevel=3)
        return run(
            experiment, out, backend="xla", workers=workers, client=client, progress=progress
        )
    _warn_of_runs(results, "diverged", "diverged")
    _warn_of_runs(results, "untrained", "ended before their first update")
    return results


def _run_plan(plan: Plan, pool: Workers, out: Path | None, progress: bool) -> Results:
    experiment, environment = plan.experiment, dict(pool.environment)
    # XLA rounds differently on different processors.
    suffixes = {"llvm": "", "xla": f"{XLA_MARKER}{environment.pop('processor', '')}"}
    code = [f + suffixes[name] for f, name in zip(plan.fingerprints, plan.backends, strict=True)]
    keys = [variant.compute_key(experiment) for variant in experiment.variants]
    # Variants with equal settings and code are simulated once, as the first of them.
    identities = np.char.add(keys, plan.fingerprints)
    _, first_indices, key_indices = np.unique(identities, return_index=True, return_inverse=True)
    source_indices = first_indices[key_indices]
    duplicate_indices = np.flatnonzero(source_indices != np.arange(len(keys)))
    layout = build_layout(plan, environment)
    table = RunTable(len(keys), experiment.runs)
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
            _raise_faults(experiment, batch, rows.pop("fault"))
            if store is not None:
                store.save_block(batch.variants, batch.runs, rows)
            table.fill(batch.variants, batch.runs, rows)
            bar.advance(task, len(batch.runs))
        seconds = time.perf_counter() - started

        table.copy_variants(source_indices[duplicate_indices], duplicate_indices)
        _score_endless_tasks(plan, table, layout)
        results = Results(table.build_dataset(layout), simulated, seconds)
        if out is not None:
            results.save(out)
        return results


def _raise_faults(experiment: Specification, batch: Batch, faults: np.ndarray) -> None:
    for index in np.flatnonzero((faults != NO_FAULT).any(1))[:1]:
        variant = experiment.variants[batch.variants[index]]
        with ConfigPath(block=variant.label).prefix_errors():
            Fault(*faults[index]).raise_error(variant.task.env.bind(), variant.learner.name)


def _score_endless_tasks(plan: Plan, table: RunTable, layout: Layout) -> None:
    """Score a task by its reward if it is not known to end, and no run ended an episode."""
    indices: dict[Environment, list[int]] = collections.defaultdict(list)
    for index, variant in enumerate(plan.experiment.variants):
        indices[variant.task.env].append(index)
    for env, members in indices.items():
        has_ended = table.arrays["episodes"][members].any()
        if has_ended or "reward" not in table.arrays or can_terminate(env) is not None:
            continue
        for name in ("mean_return", "final_return"):
            table.arrays[name][members] = np.nan
        if plan.experiment.score is None and layout.attributes["main_score"] == "mean_return":
            layout.attributes["main_score"] = "mean_reward"


def _warn_of_runs(results: Results, name: str, predicate: str) -> None:
    if name not in results.dataset:
        return
    flags = results.dataset.variables[name].values
    labels = [results.labels[index] for index in np.flatnonzero(flags.any(1))]
    if labels:
        shown = ", ".join(labels[:MAX_LISTED_LABELS])
        if len(labels) > MAX_LISTED_LABELS:
            shown += f" and {len(labels) - MAX_LISTED_LABELS:,} more"
        message = f"{flags.sum():,} of {flags.size:,} runs {predicate}, in {shown}"
        warnings.warn(message, DivergenceWarning, stacklevel=4)


def _create_progress_bar(is_enabled: bool) -> Progress:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # Without ipywidgets, a notebook would show a warning in place of the bar.
    has_widgets = console.is_jupyter and importlib.util.find_spec("ipywidgets") is not None
    is_visible = is_enabled and (has_widgets if console.is_jupyter else console.is_terminal)
    return Progress(*columns, console=console, transient=True, disable=not is_visible)
