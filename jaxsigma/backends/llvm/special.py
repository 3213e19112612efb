"""Special functions as plain arithmetic, so that they use SIMD and round alike on every target.

Most are series, cut where the remainder is below the dtype's rounding error. Those that are marked
`compute_in_float64` lose a few digits in float64, and none in float32.
"""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from jaxsigma.backends.llvm.builder import Builder
from jaxsigma.backends.llvm.conversions import convert
from jaxsigma.backends.llvm.memory import Slot
from jaxsigma.backends.llvm.subroutines import call_where
from jaxsigma.backends.llvm.values import FLOAT64, Operand, Value, clamp, fma, minimum, select

#: ln 2 and π/2, each as the nearest float64 and the remainder.
LN2 = math.log(2), 2.3190468138462996e-17
HALF_PI = math.pi / 2, 6.123233995736766e-17
#: `HALF_PI` has enough digits to reduce an angle below this.
MAX_SMALL_ANGLE = 1e15
#: Larger angles are multiplied by 2/π in this many parts of 52 bits, enough for any float64.
TWO_OVER_PI_PART_COUNT = 23
#: B₂, B₄, …, for Stirling's series.
BERNOULLI = 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6
#: Stirling's series is applied to x plus this.
GAMMA_SHIFT = 10
#: Giles (2010), "Approximating the erfinv function": the central and the tail polynomial.
ERF_INV_COEFFICIENTS = (
    (1.50140941, 2.83297682),
    (0.246640727, 1.00167406),
    (-0.00417768164, 0.00943887047),
    (-0.00125372503, -0.0076224613),
    (0.00021858087, 0.00573950773),
    (-4.39150654e-06, -0.00367342844),
    (-3.5233877e-06, 0.00134934322),
    (3.43273939e-07, 0.000100950558),
    (2.81022636e-08, -0.000200214257),
)


def compute_in_float64(function: Callable[..., Value]) -> Callable[..., Value]:
    @functools.wraps(function)
    def compute(*operands: Value) -> Value:
        return convert(function(*(convert(x, FLOAT64) for x in operands)), operands[0].dtype)

    return compute


def evaluate_polynomial(x: Value, coefficients: Sequence[Operand]) -> Value:
    """Σₖ coefficients[k]·xᵏ."""
    total = x.coerce(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def _count_terms(x: Value, single: int, double: int) -> range:
    return range(double if x.dtype == FLOAT64 else single)


def _get_bits(x: Value) -> Value:
    return x.cast("bitcast", np.dtype(f"i{x.dtype.itemsize}"))


def _divide_expm1(x: Value) -> Value:
    """(eˣ − 1)/x, for |x| ≤ ln(2)/2."""
    return evaluate_polynomial(x, [1 / math.factorial(k + 1) for k in _count_terms(x, 7, 13)])


def exp(x: Value) -> Value:
    """2ⁿ·eʳ, where x = n·ln 2 + r."""
    info, high = np.finfo(x.dtype), float(x.dtype.type(LN2[0]))
    x = clamp(x, (info.minexp - 0.4) * LN2[0], (info.maxexp + 0.4) * LN2[0])
    # Adding this rounds to an integer, and leaves the biased exponent of 2ⁿ⁻¹ in the lowest bits.
    shift = 1.5 * 2**info.nmant + info.maxexp - 2
    shifted = fma(x, 1 / LN2[0], shift)
    n = shifted - shift
    r = fma(n, high - LN2[0] - LN2[1], fma(n, -high, x))
    scale = _get_bits(shifted).apply("shl", info.nmant).cast("bitcast", x.dtype)
    return fma(_divide_expm1(r), r + r, 2) * scale


def expm1(x: Value) -> Value:
    return select(abs(x) < LN2[0] / 2, x * _divide_expm1(x), exp(x) - 1)


def log(x: Value) -> Value:
    """n·ln 2 + 2·atanh((m − 1)/(m + 1)), where x = 2ⁿ·m and m lies in [√½, √2)."""
    info, bits = np.finfo(x.dtype), _get_bits(x)
    root_bits = np.asarray(math.sqrt(0.5), x.dtype).view(bits.dtype).item()
    n = (bits - root_bits).apply("ashr", info.nmant)
    m = (bits - n.apply("shl", info.nmant)).cast("bitcast", x.dtype)
    s = (m - 1) / (m + 1)
    tail = s * s * evaluate_polynomial(s * s, [2 / (2 * k + 3) for k in _count_terms(x, 4, 10)])
    result = fma(convert(n, x.dtype), LN2[0], fma(s, tail - (m - 1), m - 1))
    result = select(x < math.inf, result, x)
    tiny = info.tiny.item()
    return select(x < tiny, select(x > -tiny, x.coerce(-math.inf), math.nan), result)


def log1p(x: Value) -> Value:
    """The quotient corrects for the rounding of 1 + x."""
    rounded = 1 + x
    result = log(rounded) * select(x < math.inf, x / (rounded - 1), 1)
    return select(rounded.equals(1), x, result)


def sine(x: Value, quarter_turns: int = 0) -> Value:
    """sin(x + quarter_turns·π/2)."""
    is_large, small = abs(x) >= MAX_SMALL_ANGLE, _compute_small_sine(x, quarter_turns)
    return call_where(is_large, _compute_large_sine, x, x.coerce(quarter_turns), default=small)


def _compute_small_sine(x: Value, quarter_turns: int = 0) -> Value:
    wide = convert(x, FLOAT64)
    n = (wide * (1 / HALF_PI[0])).call("roundeven")
    r = convert(clamp(fma(n, -HALF_PI[1], fma(n, -HALF_PI[0], wide)), -1, 1), x.dtype)
    return _sum_sine_series(n, r, quarter_turns)


@functools.cache
def _split_two_over_pi() -> list[float]:
    """Return parts that add up to 2²⁰⁰·2/π. Without that factor the last ones would underflow."""
    bit_count = 52 * TWO_OVER_PI_PART_COUNT + 64
    pi = 0  # = 2 + 1/3·(2 + 2/5·(2 + 3/7·(…))), in fixed point
    for k in range(bit_count, 0, -1):
        pi = (2 << bit_count) + pi * k // (2 * k + 1)
    digits, ends = (2 << 2 * bit_count) // pi, range(52, bit_count - 52, 52)
    return [math.ldexp((digits >> bit_count - end) % 2**52, 200 - end) for end in ends]


def _compute_large_sine(builder: Builder, x: Value, quarter_turns: Value) -> Value:
    """Payne and Hanek's reduction: x·2/π modulo 4, as a sum of exact products."""
    scaled, parts = convert(x, FLOAT64) * 2.0**-200, _split_two_over_pi()
    high, low = (Slot.create(scaled.coerce(0), x.width) for _ in range(2))
    for index in builder.iterate_range(len(parts)):
        part = scaled.coerce(0)
        for k, number in enumerate(parts):
            part = select(index.equals(k), number, part)
        product = scaled * part
        for term in product, fma(scaled, part, -product):
            term -= (term * 0.25).call("roundeven") * 4
            leading = (term * 2.0**45).call("roundeven") * 2.0**-45  # so that `high` is exact
            high.store(high.load() + leading)
            low.store(low.load() + (term - leading))
    n = high.load().call("roundeven")
    r = convert((high.load() - n + low.load()) * HALF_PI[0], x.dtype)
    return _sum_sine_series(n, r, quarter_turns)


def _sum_sine_series(n: Value, r: Value, quarter_turns: Operand) -> Value:
    """sin(r + (n + quarter_turns)·π/2), for |r| ≤ 1, an integer n, and 0 or 1 quarter turns."""
    quadrant = convert(n - (n * 0.25).call("floor") * 4, r.dtype) + quarter_turns

    def sum_series(first: int) -> Value:
        terms = [-((-1) ** k) / math.factorial(2 * k + first) for k in _count_terms(r, 5, 8)]
        return r * r * evaluate_polynomial(r * r, terms)

    is_odd = quadrant.equals(1) | quadrant.equals(3)
    magnitude = select(is_odd, 1 + sum_series(2), fma(sum_series(3), r, r))
    return select(quadrant.equals(2) | quadrant.equals(3), -magnitude, magnitude)


@compute_in_float64
def take_remainder(x: Value, y: Value) -> Value:
    """`fmod`, which is exact. Each pass removes at least 52 bits of the quotient."""
    divisor = abs(y)
    remainder = _subtract_multiple(abs(x), divisor)
    is_large = abs(x) * 2.0**-50 > divisor
    remainder = call_where(is_large, _subtract_multiples, abs(x), divisor, default=remainder)
    remainder = select(remainder < 0, remainder + divisor, remainder)
    return select(abs(x) < divisor, x, remainder.call("copysign", x))


def _subtract_multiple(x: Value, divisor: Value) -> Value:
    return fma(-(x / divisor).call("roundeven"), divisor, x)


def _subtract_multiples(builder: Builder, x: Value, divisor: Value) -> Value:
    slot = Slot.create(x)
    for _ in builder.iterate_range(42):  # the quotient is below 2²⁰⁴⁶
        is_finite = abs(remainder := slot.load()) / divisor < math.inf
        slot.store(_subtract_multiple(remainder, select(is_finite, divisor, divisor * 2.0**1023)))
    return slot.load()


def tanh(x: Value) -> Value:
    growth = expm1(2 * minimum(abs(x), 20))
    return (growth / (growth + 2)).call("copysign", x)


def atan2(y: Value, x: Value) -> Value:
    is_steep, is_diagonal = abs(y) > abs(x), abs(y).equals(abs(x))
    slope = select(is_steep, abs(x), abs(y)) / select(is_steep, abs(y), abs(x))
    slope = select(is_diagonal, convert(abs(y) > 0, x.dtype), slope)
    is_shifted = slope > math.tan(math.pi / 8)
    t = select(is_shifted, (slope - 1) / (slope + 1), slope)
    series = evaluate_polynomial(t * t, [(-1) ** k / (2 * k + 1) for k in _count_terms(x, 9, 21)])
    angle = fma(t, series, select(is_shifted, x.coerce(math.pi / 4), 0))
    angle = select(is_steep, math.pi / 2 - angle, angle)
    return select(_get_bits(x) < 0, math.pi - angle, angle).call("copysign", y)


@compute_in_float64
def power(x: Value, y: Value) -> Value:
    is_integer = y.call("floor").equals(y)
    is_odd = is_integer & ~(y * 0.5).call("floor").equals(y * 0.5)
    magnitude = select(abs(x).equals(1) & y.equals(y), 1, exp(y * log(abs(x))))
    result = select(is_odd, magnitude.call("copysign", x), magnitude)
    result = select((x < 0) & (x > -math.inf) & ~is_integer, math.nan, result)
    return select(y.equals(0) | x.equals(1), 1, result)


@compute_in_float64
def cbrt(x: Value) -> Value:
    return exp(log(abs(x)) / 3).call("copysign", x)


@compute_in_float64
def sinh(x: Value) -> Value:
    # 2·sinh(x/2)·cosh(x/2), since eˣ overflows before the result does.
    up, down = expm1(x * 0.5), expm1(x * -0.5)
    return (up - down) * 0.5 * (up + down + 2)


@compute_in_float64
def cosh(x: Value) -> Value:
    root = exp(abs(x) * 0.5)
    return root * 0.5 * root + 0.5 / (root * root)


@compute_in_float64
def asinh(x: Value) -> Value:
    near = log1p(abs(x) + x * x / (1 + fma(x, x, 1).call("sqrt")))
    return select(abs(x) > 1e9, log(abs(x)) + LN2[0], near).call("copysign", x)


@compute_in_float64
def acosh(x: Value) -> Value:
    near = log1p(x - 1 + (x - 1).call("sqrt") * (x + 1).call("sqrt"))
    return select(x > 1e9, log(x) + LN2[0], near)


def _sum_erf_series(x: Value) -> Value:
    """erf(x) for |x| < 2, by Abramowitz & Stegun 7.1.6."""
    terms = [2**k / math.prod(range(1, 2 * k + 2, 2)) for k in range(30)]
    return x * (2 / math.sqrt(math.pi)) * exp(-x * x) * evaluate_polynomial(x * x, terms)


def _expand_erfc_fraction(x: Value) -> Value:
    """erfc(x) for x ≥ 2, by the even part of Abramowitz & Stegun 7.1.14."""
    x = minimum(x, 30)
    square = 2 * x * x
    fraction = square + 121
    for k in range(30, 0, -1):
        fraction = square + (4 * k - 3) - (2 * k - 1) * 2 * k / fraction
    return x * (2 / math.sqrt(math.pi)) * exp(-x * x) / fraction


@compute_in_float64
def erf(x: Value) -> Value:
    far = (1 - _expand_erfc_fraction(abs(x))).call("copysign", x)
    return select(abs(x) < 2, _sum_erf_series(x), far)


@compute_in_float64
def erfc(x: Value) -> Value:
    tail = _expand_erfc_fraction(abs(x))
    return select(abs(x) < 2, 1 - _sum_erf_series(x), select(x < 0, 2 - tail, tail))


def erf_inv(x: Value) -> Value:
    w = -log((1 - x) * (1 + x))
    is_central = w < 5
    coefficients = [select(is_central, x.coerce(a), b) for a, b in ERF_INV_COEFFICIENTS]
    t = select(is_central, w - 2.5, minimum(w, 16).call("sqrt") - 3)
    y = abs(x) * evaluate_polynomial(t, coefficients)
    for _ in _count_terms(x, 0, 5):  # Newton's method on log erfc, which is nearly quadratic
        tail = erfc(y)
        error = select(y < 2, abs(x) - erf(y), tail * log(tail / (1 - abs(x))))
        y = fma(error * exp(y * y), math.sqrt(math.pi) / 2, y)
    return select(abs(x).equals(1), math.inf, y).call("copysign", x)


def _reflect(x: Value) -> tuple[Value, Value]:
    """Return x, or 1 − x if x is negative, and π times x's distance to the nearest integer."""
    return select(x < 0, 1 - x, x), (x - x.call("roundeven")) * math.pi


@compute_in_float64
def lgamma(x: Value) -> Value:
    positive, angle = _reflect(x)
    z, factor = positive + GAMMA_SHIFT, minimum(positive, 1e25)
    product = functools.reduce(Value.__mul__, (factor + k for k in range(GAMMA_SHIFT)))
    terms = [b / ((2 * k + 1) * (2 * k + 2)) for k, b in enumerate(BERNOULLI)]
    result = (z - 0.5) * (log(z) - 1) + (math.log(2 * math.pi) - 1) / 2 - log(product)
    result += evaluate_polynomial(1 / (z * z), terms) / z
    result = select(x < 0, log(math.pi / abs(_compute_small_sine(angle))) - result, result)
    is_infinite = abs(x).equals(math.inf) | ((x < 0) & angle.equals(0))
    return select(x.equals(1) | x.equals(2), 0, select(is_infinite, math.inf, result))


@compute_in_float64
def digamma(x: Value) -> Value:
    positive, angle = _reflect(x)
    z = positive + GAMMA_SHIFT
    terms = [0, *(b / (2 * k + 2) for k, b in enumerate(BERNOULLI))]
    result = log(z) - 0.5 / z - evaluate_polynomial(1 / (z * z), terms)
    for k in range(GAMMA_SHIFT):
        result -= 1 / (positive + k)
    reflected = result - math.pi * _compute_small_sine(angle, 1) / _compute_small_sine(angle)
    result = select(x < 0, select(angle.equals(0), math.nan, reflected), result)
    return select(x.equals(0), -1 / x, result)
