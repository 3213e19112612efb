"""Eligibility traces that cost what adding x costs (after Wiering & Schmidhuber 1998).

The trace is scale·unscaled and the function is base + pending·unscaled, so decaying the trace and
adding it to the function each change one number. An *epoch* ends, and those numbers are reset,
before `scale` is small or large enough to cost precision.
"""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from jaxsigma.numerics import pick, set_at
from jaxsigma.types import Flag, Index, Integer, Number, PerAction, Scalar
from jaxsigma.value_functions.base import Encoded, Parameters, TDUpdate
from jaxsigma.value_functions.bases import Basis

#: An epoch ends when `scale` leaves [1/range, range]. Rounding errors grow with the range, so it is
#: smaller where ending an epoch is cheap.
FLUSHED_SCALE_RANGE, DEFERRED_SCALE_RANGE = 128, 16


def _is_epoch_over(scale: Scalar, scale_range: int) -> Flag:
    return (scale < 1 / scale_range) | (scale > scale_range)


class LazyTrace(NamedTuple):
    """A lazy trace that updates all weights at the end of each epoch."""

    base: Parameters
    unscaled: Parameters
    scale: Scalar
    pending: Scalar

    @classmethod
    def create(cls, w: Parameters) -> LazyTrace:
        return cls(w, jnp.zeros_like(w), jnp.float32(1), jnp.float32(0))

    @property
    def w(self) -> Parameters:
        return self.base + self.pending * self.unscaled

    @property
    def e(self) -> Parameters:
        return self.scale * self.unscaled

    def predict(self, basis: Basis, x: Encoded) -> PerAction:
        return basis.read(self.base, x) + self.pending * basis.read(self.unscaled, x)

    def predict_one(self, basis: Basis, x: Encoded, output: Integer = 0) -> Scalar:
        base, unscaled = (basis.read_one(part, x, output) for part in (self.base, self.unscaled))
        return base + self.pending * unscaled

    def read_trace(self, basis: Basis, x: Encoded, output: Integer) -> Scalar:
        return self.scale * basis.read_one(self.unscaled, x, output)

    def add(self, basis: Basis, x: Encoded, amount: Scalar, output: Integer) -> LazyTrace:
        return self._replace(base=basis.add(self.base, x, amount, output))

    def update(self, basis: Basis, update: TDUpdate) -> LazyTrace:
        decayed = self._replace(scale=self.scale * update.decay)
        current = lax.cond(
            _is_epoch_over(decayed.scale, FLUSHED_SCALE_RANGE),
            LazyTrace.flush,
            lambda t: t,
            decayed,
        )
        return current.apply_update(basis, update)

    def flush(self) -> LazyTrace:
        """The same function and trace, at the start of an epoch."""
        return LazyTrace(self.w, self.e, jnp.float32(1), jnp.float32(0))

    def apply_update(self, basis: Basis, update: TDUpdate) -> LazyTrace:
        """Add x to the trace, which has been decayed, and then the trace to the function."""
        x, output, increment = update.x, update.output, update.weight / self.scale
        if update.trace == "replacing":
            increment -= pick(self.unscaled, x, output)
        return LazyTrace(
            basis.add(self.base, x, -self.pending * increment, output),
            basis.add(self.unscaled, x, increment, output),
            self.scale,
            self.pending + update.step_size * update.error * self.scale,
        )


class DeferredTrace(NamedTuple):
    """A lazy trace over many sparse features, each of which stays in the epoch of its last use.

    A feature's row is refreshed with two numbers that are kept for its epoch. All rows are only
    when the table of epochs is full, so an epoch costs the square root of the function's size.
    """

    stale: LazyTrace
    #: The epoch of each feature's row, and the current one.
    epochs: Int[Array, " features"]
    epoch: Index
    #: From each epoch to the current one: the trace's factor, and how much of it the function adds.
    scales: Float[Array, " epochs"]
    pendings: Float[Array, " epochs"]

    @classmethod
    def create(cls, current: LazyTrace) -> DeferredTrace:
        count, epochs = math.isqrt(current.base.size), jnp.zeros(len(current.base), jnp.int32)
        return cls(current, epochs, jnp.int32(0), jnp.ones(count), jnp.zeros(count))

    @property
    def w(self) -> Parameters:
        return self._refresh_rows(slice(None)).w

    @property
    def e(self) -> Parameters:
        return self._refresh_rows(slice(None)).e

    def predict(self, basis: Basis, x: Encoded) -> PerAction:
        return self._refresh_rows(x).w.sum(0)

    def predict_one(self, basis: Basis, x: Encoded, output: Integer = 0) -> Scalar:
        return pick(self.predict(basis, x), output)

    def read_trace(self, basis: Basis, x: Encoded, output: Integer) -> Scalar:
        return pick(self._refresh_rows(x).e.sum(0), output)

    def add(self, basis: Basis, x: Encoded, amount: Scalar, output: Integer) -> DeferredTrace:
        return self._replace(stale=self.stale.add(basis, x, amount, output))

    def update(self, basis: Basis, update: TDUpdate) -> DeferredTrace:
        x = update.x
        state = self._decay(update.decay)
        is_full = state.epoch == len(state.scales) - 1
        state = lax.cond(is_full, DeferredTrace._flush, lambda state: state, state)
        rows = state._refresh_rows(x)
        base, unscaled = (set_at(a, x, b) for a, b in zip(state.stale[:2], rows[:2], strict=True))
        current = rows._replace(base=base, unscaled=unscaled)
        current = current.apply_update(basis, update)
        return state._replace(stale=current, epochs=set_at(state.epochs, x, state.epoch))

    def _refresh_rows(self, features: object) -> LazyTrace:
        """The rows of `features`, as they stand in the current epoch."""
        base, unscaled, epochs = (pick(a, features) for a in (*self.stale[:2], self.epochs))
        scales, pendings = (pick(table, epochs)[:, None] for table in (self.scales, self.pendings))
        return self.stale._replace(base=base + pendings * unscaled, unscaled=scales * unscaled)

    def _decay(self, decay: Number) -> DeferredTrace:
        def end_epoch(scale: Scalar, pending: Scalar, epoch: Index, *tables: Array) -> Any:
            is_used = jnp.arange(len(self.scales)) <= epoch
            pendings = jnp.where(is_used, tables[1] + tables[0] * pending, 0)
            scales = jnp.where(is_used, tables[0] * scale, 1)
            return jnp.float32(1), jnp.float32(0), epoch + 1, scales, pendings

        numbers = self.stale.scale * decay, self.stale.pending, *self[2:]
        scale, pending, *rest = lax.cond(
            _is_epoch_over(numbers[0], DEFERRED_SCALE_RANGE), end_epoch, lambda *n: n, *numbers
        )
        return DeferredTrace(self.stale._replace(scale=scale, pending=pending), self.epochs, *rest)

    def _flush(self) -> DeferredTrace:
        return DeferredTrace.create(self._refresh_rows(slice(None)))
