"""The JAX settings that jaxsigma's own code assumes."""

import contextlib
from collections.abc import Iterator

import jax

# Importing this extends the key of JAX's trace cache. If that happened during a trace, a process's
# first program would differ from its later ones, and so would its fingerprint.
import jax.extend


@contextlib.contextmanager
def use_default_settings() -> Iterator[None]:
    """Set aside a user's strict promotion rules, and checks for NaN, which marks missing values."""
    with (
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
        jax.debug_nans(False),
        jax.debug_infs(False),
    ):
        yield
