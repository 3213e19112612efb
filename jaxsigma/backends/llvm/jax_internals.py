"""Every use of an undocumented JAX attribute. After an upgrade of JAX, check these first."""

from collections.abc import Sequence
from typing import Any

from jax.extend.random import threefry_prng_impl
from jax.extend.source_info_util import summarize

#: The functions of a key's two words, behind the `random_*` primitives.
seed_key, split_key = threefry_prng_impl.seed, threefry_prng_impl.split
fold_into_key, draw_key_bits = threefry_prng_impl.fold_in, threefry_prng_impl.random_bits
#: The name of their keys' dtype.
KEY_DTYPE_NAME = "key<fry>"
#: The parameters of `scan` that describe its operands and results.
SCAN_STRUCTURE_PARAMETERS = "ft_in ft_out"
MAX_FRAME_COUNT = 100


def split_scan_operands(parameters: dict[str, Any], operands: Sequence[object]) -> list[list[Any]]:
    """Return a `scan`'s constants, its carry, and the arrays that it iterates over."""
    return [*map(list, parameters["ft_in"].update(operands).unpack())]


def describe_source(equations: Sequence[Any]) -> str:
    """Return the innermost source line of nested `equations`, outside libraries if there is one."""
    # An equation's traceback ends where its jaxpr was traced.
    summaries = (summarize(equation.source_info, MAX_FRAME_COUNT) for equation in equations)
    frames = [frame for summary in summaries for frame in summary.splitlines()] or ["unknown"]
    return ([frame for frame in frames if "-packages" not in frame] or frames)[-1]
