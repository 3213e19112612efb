"""Random numbers as a pure function of seed, run, stream and time.

A stream comes from Threefry-2x32 with 20 rounds (Salmon et al. 2011), as JAX's numbers do. That
can cost a fifth of a step, so the three draws that most steps make come from xoshiro128++ (Blackman
& Vigna 2021), which Threefry seeds for each run. Splitting keys at every step would cost more than
learning.
"""

import math
import zlib
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import ArrayLike, Float, UInt32

from jaxsigma.errors import InputError
from jaxsigma.numerics import cos_turns

type Word = UInt32[Array, "..."]
type Words = tuple[Word, ...]
#: An integer, a `jax.random` key, or two 32-bit words.
type Seed = int | Array | tuple[ArrayLike, ArrayLike]

#: The streams that use xoshiro's outputs, in this order at each step.
XOSHIRO_STREAMS = ("action", "start", "outcome")

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_KEY_PARITY = np.uint32(0x1BD11BDA)


def _rotate_left(word: Word, bits: int) -> Word:
    up = lax.shift_left(word, np.uint32(bits))
    return lax.bitwise_or(up, lax.shift_right_logical(word, np.uint32(32 - bits)))


def threefry(key: Words, counter: Words) -> Words:
    """64 random bits for each value of the counter."""
    return jax.jit(_run_threefry_rounds)(key, counter)  # traced once for each shape


def _run_threefry_rounds(key: Words, counter: Words) -> Words:
    keys = (*key, key[0] ^ key[1] ^ _KEY_PARITY)
    left, right = lax.add(counter[0], keys[0]), lax.add(counter[1], keys[1])
    for group in range(1, 6):
        for bits in _ROTATIONS[(group - 1) % 2]:
            left = lax.add(left, right)
            right = lax.bitwise_xor(_rotate_left(right, bits), left)
        left = lax.add(left, keys[group % 3])
        right = lax.add(right, lax.add(keys[(group + 1) % 3], np.uint32(group)))
    return left, right


def xoshiro(state: Words, skipped: int) -> tuple[Word, Words]:
    """The next 32 random bits once some have been skipped, and the state that gives them."""
    a, b, c, d = state
    for _ in range(skipped):
        ac, bd = a ^ c, b ^ d
        a, b, c, d = a ^ bd, b ^ ac, ac ^ (b << 9), _rotate_left(bd, 11)
    return _rotate_left(a + d, 7) + a, (a, b, c, d)


def _convert_to_fraction(word: Word) -> Float[Array, "..."]:
    """The top 24 bits, as a number in [0, 1)."""
    return (word >> 8).astype(jnp.float32) * 2.0**-24


class Noise(NamedTuple):
    """The random numbers of one run at one moment.

    Draws with different stream names are independent; the same name gives the same number.
    """

    key: Words
    time: UInt32[Array, ""]
    xoshiro_state: Words = ()

    @classmethod
    def of(cls, seed: Seed, run: ArrayLike = 0) -> Noise:
        """Create the noise of run `run`. A seed is an integer, a `jax.random` key, or two words."""
        high, low = seed if isinstance(seed, tuple) else split_seed(seed)
        key = threefry((jnp.uint32(high), jnp.uint32(low)), (jnp.uint32(run), jnp.uint32(0)))
        return cls._from_key(key, jnp.uint32(0))

    @classmethod
    def _from_key(cls, key: Words, time: UInt32[Array, ""]) -> Noise:
        return cls(key, time, jnp.unstack(cls(key, time).draw_bits("xoshiro", (4,))[0]))

    def fold_in(self, index: ArrayLike) -> Noise:
        """Return independent noise for each integer `index`, to draw from one stream in a loop."""
        key = threefry(self.draw_bits("fold_in"), (jnp.uint32(index), jnp.uint32(0)))
        return self._from_key(key, self.time)

    def advance(self) -> Noise:
        return Noise(self.key, self.time + 1, xoshiro(self.xoshiro_state, len(XOSHIRO_STREAMS))[1])

    def draw_bits(self, stream: str, shape: tuple[int, ...] = ()) -> Words:
        offsets = jnp.arange(math.prod(shape), dtype=np.uint32).reshape(shape) if shape else 0
        streams = jnp.asarray(offsets + np.uint32(zlib.crc32(stream.encode())))
        return threefry(self.key, (jnp.broadcast_to(self.time, shape), streams))

    def uniform(self, stream: str, shape: tuple[int, ...] = ()) -> Float[Array, "..."]:
        """Draw from the uniform distribution on [0, 1), with this `shape`, from `stream`."""
        if stream in XOSHIRO_STREAMS and not shape:
            return _convert_to_fraction(
                xoshiro(self.xoshiro_state, XOSHIRO_STREAMS.index(stream))[0]
            )
        return _convert_to_fraction(self.draw_bits(stream, shape)[0])

    def normal(self, stream: str, shape: tuple[int, ...] = ()) -> Float[Array, "..."]:
        """Draw from the standard normal distribution, by Box & Muller's method."""
        distance, turns = map(_convert_to_fraction, self.draw_bits(stream, shape))
        return jnp.sqrt(-2 * jnp.log(1 - distance)) * cos_turns(turns)

    def jax_key(self, stream: str) -> Array:
        """Return a key for `jax.random`, for any other distribution."""
        return jax.random.wrap_key_data(jnp.stack(self.draw_bits(stream)), impl="threefry2x32")


def split_seed(seed: Any) -> tuple[Any, Any]:
    """The high and low 32 bits of a seed, since JAX holds no 64-bit integers by default."""
    if isinstance(seed, int | np.integer):
        return np.uint32(int(seed) >> 32), np.uint32(int(seed) & 0xFFFFFFFF)
    if jax.dtypes.issubdtype(seed.dtype, jax.dtypes.prng_key):
        seed = jax.random.key_data(seed)
    if seed.shape not in ((), (2,)) or seed.dtype.kind not in "iu":
        raise InputError(
            f"seed must be an integer or one threefry key, not {seed.dtype}{list(seed.shape)}"
        )
    return (seed[0], seed[1]) if seed.shape else (np.uint32(0), seed)
