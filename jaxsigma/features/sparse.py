"""Binary features of which only a few are 1."""

import functools
from typing import Annotated, ClassVar

import jax.numpy as jnp
import numpy as np
from annotated_types import Interval
from jax import Array, lax
from jaxtyping import Int

from jaxsigma.envs import Environment, get_state_count
from jaxsigma.errors import InputError
from jaxsigma.features.base import MAX_FEATURES, Features, Position, SparseFeatures
from jaxsigma.types import STATIC, Size

type PerTiling = Int[Array, " tilings"]

#: A prime near 2³² divided by the golden ratio, for multiplicative hashing.
HASH_MULTIPLIER = 0x9E3779B1


def _find_tile_coordinates(position: Position, tiles: int, tilings: int) -> list[PerTiling]:
    """Return, for each dimension, the coordinate of the tile that holds a point in each tiling."""
    resolution, tiling = tiles * tilings, np.arange(tilings, dtype=np.int32)
    # The upper bound belongs to the last interval, as the points just below it do.
    quantized = jnp.clip((position * resolution).astype(jnp.int32), 0, resolution - 1)
    return [
        lax.div(value + tiling * (2 * axis + 1) % tilings, np.int32(tilings))
        for axis, value in enumerate(jnp.unstack(quantized))
    ]


def _ravel_coordinates(coordinates: list[PerTiling], length: int) -> PerTiling:
    return functools.reduce(lambda index, coordinate: index * length + coordinate, coordinates)


def _hash_coordinates(coordinates: list[PerTiling], bucket_count: int) -> PerTiling:
    # Each tiling has its own seed, so that two tiles do not collide in all tilings at once.
    state = jnp.arange(1, len(coordinates[0]) + 1, dtype=jnp.uint32) << 17
    for coordinate in coordinates:
        state = (state + coordinate.astype(jnp.uint32)) * np.uint32(HASH_MULTIPLIER)
        state ^= state >> 15
    return lax.rem(state, np.uint32(bucket_count)).astype(jnp.int32)


class OneHot(SparseFeatures, name="one_hot"):
    """One feature for each state of a finite task, which makes a learner tabular."""

    unused_methods: ClassVar[dict[str, str]] = dict.fromkeys(
        ("active", "vector", "tabulate_active"), "subclass SparseFeatures or Features"
    )

    def bind(self, env: Environment) -> Features:
        if env.state_count is None:
            raise InputError(
                f"one_hot needs a finite task: for {env.name}, use tile_coding, or set its"
                " state_count if it observes an index"
            )
        return self

    def size(self, env: Environment) -> int:
        return get_state_count(env, self.name)

    def measure_squared_norm(self, env: Environment) -> float:
        return 1.0

    def tabulate_active(self, env: Environment) -> Int[Array, "states 1"]:
        return jnp.arange(self.size(env))[:, None]


class TileCoding(SparseFeatures, name="tile_coding"):
    """Overlapping grids, with one active tile in each (Sutton & Barto, section 9.5.4).

    Tiling k is shifted by k·(1, 3, 5, …)/`tilings` of a tile. Its tile c, counted row by row, is
    feature c·`tilings` + k.

    Attributes:
        tilings: The number of grids.
        tiles: The number of tiles across each dimension. The shifts add one more.
        hash_size: The largest number of features, a multiple of `tilings`. If there are more
            tiles, c is a hash of the tile. Only tiles of the same tiling can collide, so the
            active features stay distinct.
    """

    tilings: Annotated[int, Interval(ge=1, le=256), STATIC] = 8
    tiles: Size = 8
    hash_size: Annotated[int, Interval(ge=1, le=MAX_FEATURES), STATIC] | None = None

    has_valid_indices = True

    def validate(self) -> None:
        if self.hash_size is not None and self.hash_size % self.tilings:
            raise InputError(
                f"hash_size must be a multiple of tilings = {self.tilings}, not {self.hash_size}"
            )

    def bind(self, env: Environment) -> Features:
        if (size := self.size(env.bind())) > MAX_FEATURES:
            raise InputError(
                f"{self.name} makes {size:,} features; the limit is {MAX_FEATURES:,}: set hash_size"
            )
        return super().bind(env)

    def size(self, env: Environment) -> int:
        tile_count = self._count_tiles(env.dimensions)
        return min(tile_count, self.hash_size or tile_count)

    def active(self, position: Position) -> Int[Array, " active"]:
        coordinates = _find_tile_coordinates(position, self.tiles, self.tilings)
        if self.hash_size is not None and self.hash_size < self._count_tiles(len(position)):
            tile = _hash_coordinates(coordinates, self.hash_size // self.tilings)
        else:
            tile = _ravel_coordinates(coordinates, self.tiles + 1)
        # Interleaving the tilings puts a point's features in the same cache lines.
        return tile * self.tilings + np.arange(self.tilings, dtype=np.int32)

    def _count_tiles(self, dimensions: int) -> int:
        return self.tilings * (self.tiles + 1) ** dimensions


class Aggregation(SparseFeatures, name="aggregation"):
    """State aggregation: one feature for each cell of a single grid.

    Attributes:
        groups: The number of cells across each dimension.
    """

    groups: Size = 10

    has_valid_indices = True

    def size(self, env: Environment) -> int:
        return self.groups**env.dimensions

    def active(self, position: Position) -> Int[Array, " active"]:
        return _ravel_coordinates(_find_tile_coordinates(position, self.groups, 1), self.groups)
