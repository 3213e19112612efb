"""Turning measurements into curves and scores, in memory that follows the record."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int

from jaxsigma.components.runtime import Pytree
from jaxsigma.debugging import evaluate_types
from jaxsigma.metrics.base import Metric, MetricContext, Timing
from jaxsigma.metrics.returns import count_final
from jaxsigma.numerics import CompensatedSum
from jaxsigma.types import Flag, Index, Size, Tree, Unit

CURVE_TIMINGS = ("step", "episode", "point")


class RecorderState(NamedTuple):
    """The points of the curves, and the start of the last fifth, cut a run into *intervals*."""

    #: Over the current interval: sums by metric, and numbers of measurements by counter.
    sums: dict[str, CompensatedSum]
    counts: dict[str, Index]
    #: The same for each interval that has ended, and how many have.
    sum_rows: dict[str, Float[Array, " intervals *axes"]]
    count_rows: dict[str, Int[Array, " intervals"]]
    row_count: Index
    run_sums: dict[str, CompensatedSum]
    prepared: dict[str, Tree]


class Measurements(NamedTuple):
    """What was recorded, by metric: at each point, over the run and its last fifth, at the end."""

    curves: dict[str, Float[Array, " points *axes"]]
    scores: dict[str, Float[Array, ""]]
    finals: dict[str, Float[Array, "*axes"]]


def get_curve_points(budget: int, every: int) -> np.ndarray:
    """The number of episodes or steps at each point of the curves."""
    return np.minimum(np.arange(every, budget + every, every), budget)


def _write_row(rows: Array, index: Index, value: Array, applies: Flag) -> Array:
    """A write past the end is dropped. Unlike a `cond`, that stays cheap under `vmap`."""
    index = jnp.where(applies, index, len(rows))
    return rows.at[index].set(value, mode="drop", wrap_negative_indices=False)


class Recorder(Pytree):
    """A run of `budget` episodes or steps, with a point on the curves after `every` of them."""

    metrics: dict[str, Metric]
    unit: Unit
    budget: Size
    every: Size

    @property
    def _final_start(self) -> int:
        return self.budget - count_final(self.budget)

    @property
    def _interval_ends(self) -> np.ndarray:
        ends = np.union1d(get_curve_points(self.budget, self.every), [self._final_start])
        return ends[ends > 0]

    def _get_timing(self, name: str) -> Timing:
        """A metric's timing. One that is measured once between points needs no sum."""
        timing = self.unit if self.metrics[name].timing == "budget" else self.metrics[name].timing
        return "point" if timing == self.unit == "episode" and self.every == 1 else timing

    def _get_counter(self, name: str) -> str:
        """The count of a metric's measurements, which those of one timing can share."""
        return f"valid {name}" if self.metrics[name].skips_nan else self._get_timing(name)

    def _measure(self, name: str, context: MetricContext, prepared: dict[str, Tree]) -> Tree:
        value = self.metrics[name].measure(context._replace(prepared=prepared[name]))
        return None if value is None else jnp.asarray(value, jnp.float32)

    def start(
        self, create_example: Callable[[], MetricContext], prepared: dict[str, Tree]
    ) -> RecorderState:
        """Return the state before any measurement. The example context gives shapes."""

        def measure_all() -> dict[str, Array]:
            context = create_example()
            return {name: self._measure(name, context, prepared) for name in self.metrics}

        types = evaluate_types(measure_all)
        shapes = {name: value.shape for name, value in types.items() if value is not None}
        timings, row_count = {m: self._get_timing(m) for m in shapes}, len(self._interval_ends)

        def create_sums(*included: Timing) -> dict[str, CompensatedSum]:
            return {m: CompensatedSum.create(shapes[m]) for m in shapes if timings[m] in included}

        curves = [name for name in shapes if timings[name] in CURVE_TIMINGS]
        counted = {self._get_counter(name) for name in curves} - {"point"}
        return RecorderState(
            sums=create_sums("step", "episode"),
            counts=dict.fromkeys(counted, jnp.int32(0)),
            sum_rows={m: jnp.zeros((row_count, *shapes[m]), jnp.float32) for m in curves},
            count_rows=dict.fromkeys(counted, jnp.zeros(row_count, jnp.int32)),
            row_count=jnp.int32(0),
            run_sums=create_sums("run"),
            prepared=prepared,
        )

    def record(
        self,
        state: RecorderState,
        context: MetricContext,
        has_ended: Flag,
        elapsed: Index,
        has_advanced: Flag,
    ) -> RecorderState:
        """Measure this iteration. If `has_advanced`, `elapsed` has just reached its value."""
        is_multiple = lax.rem(elapsed.astype(jnp.uint32), jnp.uint32(self.every)) == 0
        is_point = has_advanced & (is_multiple | (elapsed == self.budget))
        is_interval_end = is_point
        if self._final_start % self.every:
            is_interval_end |= has_advanced & (elapsed == self._final_start)
        is_due = {"step": context.step.moved, "run": context.step.moved, "episode": has_ended}
        prepared = {
            name: metric.accumulate(context._replace(prepared=state.prepared[name]))
            for name, metric in self.metrics.items()
        }

        def measure(name: str) -> Array:
            return self._measure(name, context, prepared)

        def add_measurement(name: str, total: CompensatedSum) -> CompensatedSum:
            if self._get_timing(name) == "episode":
                return lax.cond(has_ended, lambda: total.add_term(measure(name)), lambda: total)
            value, counter = measure(name), self._get_counter(name)
            if self.metrics[name].skips_nan:
                is_due[counter] = context.step.moved & ~jnp.isnan(value)
            return total.add_term(jnp.where(is_due[counter], value, 0))

        sums, run_sums = (
            {name: add_measurement(name, total) for name, total in totals.items()}
            for totals in (state.sums, state.run_sums)
        )
        counts = {counter: count + is_due[counter] for counter, count in state.counts.items()}

        def write_sum(name: str, rows: Array) -> Array:
            if name in sums:
                return _write_row(rows, state.row_count, sums[name].value, is_interval_end)
            unused = lambda: lax.empty(rows.shape[1:], rows.dtype)  # noqa: E731
            value = lax.cond(is_point, lambda: measure(name), unused)
            return _write_row(rows, state.row_count, value, is_point)

        sum_rows = {name: write_sum(name, rows) for name, rows in state.sum_rows.items()}
        count_rows = {
            counter: _write_row(rows, state.row_count, counts[counter], is_interval_end)
            for counter, rows in state.count_rows.items()
        }
        sums, counts = lax.cond(
            is_interval_end, lambda x: jax.tree.map(jnp.zeros_like, x), lambda x: x, (sums, counts)
        )
        row_count = state.row_count + is_interval_end
        return RecorderState(sums, counts, sum_rows, count_rows, row_count, run_sums, prepared)

    def summarize(self, state: RecorderState | None, context: MetricContext) -> Measurements:
        """Return the record of a finished run. What was never measured is NaN."""
        if state is None:
            return Measurements({}, {}, {})
        ends = self._interval_ends
        final_row = int(np.sum(ends <= self._final_start))
        is_split = self._final_start % self.every != 0

        def sum_to_points(rows: Array) -> Array:
            if not is_split:
                return rows
            joined = rows[final_row - 1 : final_row] + rows[final_row : final_row + 1]
            return jnp.concatenate([rows[: final_row - 1], joined, rows[final_row + 1 :]])

        rows = jnp.arange(len(ends))
        is_measured = (rows < state.row_count) & (rows != (final_row - 1 if is_split else -1))
        curves, scores = {}, {}
        for name, sums in state.sum_rows.items():
            counts = state.count_rows.get(self._get_counter(name), is_measured).astype(jnp.float32)
            divisors = jnp.expand_dims(sum_to_points(counts), range(1, sums.ndim))
            curves[name] = sum_to_points(sums) / divisors
            if sums.ndim == 1:
                scores[f"mean_{name}"] = sums.sum() / counts.sum()
                scores[f"final_{name}"] = sums[final_row:].sum() / counts[final_row:].sum()
        steps = context.step.clock.step.astype(jnp.float32)
        finals = {m: self.metrics[m].summarize(s.value / steps) for m, s in state.run_sums.items()}
        for name in self.metrics:
            if self._get_timing(name) == "end":
                finals[name] = self._measure(name, context, state.prepared)
        return Measurements(curves, scores, {m: v for m, v in finals.items() if v is not None})
