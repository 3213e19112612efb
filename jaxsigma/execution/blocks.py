"""A block of runs, and how one process simulates it."""

import functools
import importlib.metadata
import platform
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsigma.components.description import compute_digest
from jaxsigma.execution.programs import Backend, Shared, load_program
from jaxsigma.execution.run_program import Job, define_run
from jaxsigma.numerics import select_rows
from jaxsigma.simulation import Record

#: The results of a block: arrays by name, with a row for each run.
type Rows = dict[str, np.ndarray]


class Block(NamedTuple):
    """Runs that share a compiled program, and differ only in run index and learner settings."""

    shared: Shared
    #: Each leaf has a row for each run.
    jobs: Job
    backend: Backend
    #: The program's fingerprint if it contains a user's code, or else empty.
    fingerprint: str


def simulate(block: Block, device: jax.Device | None = None) -> Rows:
    """Simulate a block. If the device runs out of memory, simulate each half in turn.

    Args:
        block: The runs.
        device: A JAX device; by default, the first local one.

    Returns:
        The scores, counts and curves, each with a leading axis of runs.
    """
    device, job_count = device or jax.local_devices()[0], len(block.jobs.run)
    program = load_program(define_run, block.shared, select_rows(block.jobs, 0), block.fingerprint)
    compiled = program.compile(block.backend, device)
    try:
        leaves = compiled.run(jax.tree.leaves(block.shared), jax.tree.leaves(block.jobs), job_count)
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error) or job_count == 1:
            raise
        halves = slice(job_count // 2), slice(job_count // 2, None)
        parts = [simulate(block._replace(jobs=select_rows(block.jobs, h)), device) for h in halves]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    record = jax.tree.unflatten(program.traced.result_structure, leaves)
    return _convert_record(record, block.shared.simulation.is_endless)


def _convert_record(record: Record, is_endless: bool) -> Rows:
    with np.errstate(invalid="ignore", divide="ignore"):
        means = {name: total.to_float64() / count for name, (total, count) in record.means.items()}
    if is_endless:
        means["mean_return"] = means["final_return"] = np.full(len(record.steps), np.nan)
    # The accumulator's exact scores replace the recorder's.
    measured = record.measured
    scores: dict[str, Any] = {
        k: v for k, v in measured.scores.items() if k.split("_", 1)[1] != "episode_return"
    }
    # A value can overflow, and recover, in a state whose TD error is not computed meanwhile.
    has_overflowed = ~np.isfinite(scores.get("mean_error", 0)) & (record.episodes > 0)
    diverged = record.diverged | has_overflowed
    rows: dict[str, Any] = {n: getattr(record, n) for n in ("episodes", "steps", "truncated")}
    rows |= {"diverged": diverged, "fault": np.stack(record.fault, 1)}
    has_no_score = diverged
    if record.untrained is not None:
        rows["untrained"], has_no_score = record.untrained & ~diverged, record.untrained | diverged
    rows |= {name: np.where(has_no_score, np.nan, each) for name, each in (scores | means).items()}
    return {**rows, **measured.curves, **measured.finals}


def get_environment_info() -> dict[str, str]:
    """Return the package versions, device and processor, on which results can depend.

    Only the XLA backend's results depend on the `processor`.
    """
    device = jax.local_devices()[0]
    kind = f"cpu ({platform.machine()})" if device.platform == "cpu" else device.device_kind
    return _get_versions() | {"device": kind, "processor": _describe_processor()}


def _describe_processor() -> str:
    try:
        from llvmlite import binding
    except ImportError, OSError:  # then every sweep runs on XLA
        return platform.processor() or platform.machine()
    features = compute_digest(binding.get_host_cpu_features().flatten())
    return f"{binding.get_host_cpu_name()} {features[:8]}"


@functools.cache
def _get_versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in ("jaxsigma", "jax", "jaxlib")}
