import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsigma as js
from jaxsigma.envs import Acrobot

pytestmark = pytest.mark.unoptimized


def test_the_upper_bound_is_in_the_last_tile():
    one = js.TileCoding(tilings=1, tiles=4)
    assert [one.active(jnp.float32([x]))[0] for x in (0, 0.25, 0.999, 1)] == [0, 1, 3, 3]
    assert js.Aggregation(groups=4).active(jnp.float32([1, 1])).tolist() == [15]


def test_tilings_are_shifted_by_odd_multiples():
    # A point 5.5/8 into the first tile both ways crosses a border where k·(1, 3) mod 8 ≥ 3.
    tiles, tilings = divmod(np.array(js.TileCoding().active(jnp.float32([5.5 / 64] * 2))), 8)
    assert tilings.tolist() == list(range(8))
    assert tiles.tolist() == [9 * (k >= 3) + (3 * k % 8 >= 3) for k in range(8)]


def sample_active(features, dimensions, count=5000):
    points = np.random.default_rng(0).random((count, dimensions), np.float32)
    return np.asarray(jax.jit(jax.vmap(features.active))(points))


@pytest.mark.parametrize("hash_size", [8, 800, 4096])
def test_hashing_maps_each_tile_to_one_uniform_bucket_of_its_tiling(hash_size):
    features = js.TileCoding(tiles=4, hash_size=hash_size)
    tiles, hashed = sample_active(js.TileCoding(tiles=4), 6), sample_active(features, 6)
    assert features.size(Acrobot()) == hash_size
    assert (hashed % 8 == np.arange(8)).all()
    pairs = np.unique(np.stack([tiles.ravel(), hashed.ravel()]), axis=1)
    assert pairs.shape[1] == len(np.unique(tiles))
    counts = np.bincount(pairs[1], minlength=hash_size)
    assert len(counts) == hash_size
    # Under a random hash, the tiles in a bucket are Poisson: their variance is their mean.
    by_tiling = counts.reshape(-1, 8)
    assert by_tiling.var(0).mean() < 1.2 * counts.mean()


def test_tiles_that_fit_are_not_hashed():
    features = js.TileCoding(hash_size=4096)
    assert features.size(js.MountainCar()) == 8 * 9**2
    assert (sample_active(features, 2) == sample_active(js.TileCoding(), 2)).all()


def test_hashing_handles_more_tiles_than_an_index_can_count():
    active = sample_active(js.TileCoding(tiles=100, hash_size=2**20), 20)
    assert (active >= 0).all()
    assert len(np.unique(active)) > 0.97 * active.size


def test_invalid_sizes_are_refused():
    with pytest.raises(js.InputError, match="multiple of tilings = 8, not 100"):
        js.TileCoding(hash_size=100)
    with pytest.raises(js.InputError, match="set hash_size"):
        js.prepare("sarsa", "acrobot", js.TileCoding(tiles=20), steps=1)
