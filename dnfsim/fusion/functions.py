"""Mathematical functions from arithmetic alone, so that they work on whole vectors. All are within a few roundings."""

import functools
import math
import statistics
from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import chebyshev

from dnfsim.fusion.arrays import clip, full, where
from dnfsim.fusion.graph import Array, apply

_LN2_HIGH = 0.693359375  # so short that its multiples are exact
_LN2_LOW = -2.1219444005469058e-4


def _by_precision(x: Array, single: int, double: int) -> int:
    return single if x.dtype.itemsize == 4 else double


def _bits(x: Array) -> Array:
    return apply("bitcast", x, dtype=np.dtype(f"{'i' if x.dtype.kind == 'f' else 'f'}{x.dtype.itemsize}"))


def _polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    """A long one is taken as its even and its odd powers, which need not wait for each other."""
    if len(coefficients) > 6:
        return _horner(x * x, coefficients[1::2]) * x + _horner(x * x, coefficients[::2])
    return _horner(x, coefficients)


def _horner(x: Array, coefficients: Sequence[float]) -> Array:
    total = full((), coefficients[-1], x.dtype)
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _unless(rare: Array, exception: Array, usual: Array) -> Array:
    """Like `where`, but the exception need not be worked out for a vector in which no lane has it."""
    return apply("seldom", rare, exception, usual)


@functools.cache
def _fitted(function: Callable[[float], float], low: float, high: float, degree: int) -> list[float]:
    middle, half = (low + high) / 2, (high - low) / 2
    points = chebyshev.chebpts1(8 * degree)
    series = chebyshev.chebfit(points, [function(middle + half * point) for point in points], degree)
    return [float(own / half**power) for power, own in enumerate(chebyshev.cheb2poly(series))]


def _approximation(function: Callable[[float], float], x: Array, low: float, high: float, *degrees: int) -> Array:
    """A smooth function between two bounds, by its Chebyshev polynomial of a degree for each precision."""
    return _polynomial(x - (low + high) / 2, _fitted(function, low, high, _by_precision(x, *degrees)))


def _exp_series(x: Array, factor: float = 1.0) -> list[float]:
    return [factor / math.factorial(power) for power in range(_by_precision(x, 8, 14))]


def exp(x: Array) -> Array:
    """`2**n exp(rest)`. Adding a large number rounds `n` and leaves it in the low bits, to become an exponent."""
    info = np.finfo(x.dtype)
    x = clip(x, info.minexp * math.log(2), (info.maxexp + 0.4) * math.log(2))
    large = 1.5 * 2**info.nmant - info.minexp
    shifted = x * (1 / math.log(2)) + large
    n = shifted - large
    rest = x - n * _LN2_HIGH - n * _LN2_LOW
    return _polynomial(rest, _exp_series(x, 2.0)) * _bits(_bits(shifted) << info.nmant)  # 2**n itself can overflow


def expm1(x: Array) -> Array:
    """`exp(x) - 1`."""
    return where(abs(x) < 0.34, x * _polynomial(x, _exp_series(x)[1:]), exp(x) - 1)


def _log_of_positive(x: Array) -> Array:
    """From the exponent, and the series of `2 atanh` for a mantissa near 1."""
    digits = np.finfo(x.dtype).nmant
    lowest = int(x.dtype.type(math.sqrt(0.5)).view(f"i{x.dtype.itemsize}"))
    above = _bits(x) - lowest
    mantissa = _bits((above & (2**digits - 1)) + lowest)
    z = (mantissa - 1) / (mantissa + 1)
    series = _polynomial(z * z, [2 / (2 * power + 1) for power in range(_by_precision(x, 5, 11))])
    return (above >> digits).astype(np.int32).astype(x.dtype) * math.log(2) + z * series


def _at_zero(x: Array, value: float) -> Array:
    return where(abs(x) < np.finfo(x.dtype).tiny, value, full((), np.nan, x.dtype))


def log(x: Array) -> Array:
    """The natural logarithm. A number that is too small to be normal counts as 0."""
    return where(x >= np.finfo(x.dtype).tiny, where(x < np.inf, _log_of_positive(x), x), _at_zero(x, -np.inf))


def log1p(x: Array) -> Array:
    """`log(1 + x)`, with the rounding of the sum made good."""
    total = 1 + x
    return log(total) + where((total > 0) & (total < np.inf), (x - (total - 1)) / total, 0)


def logistic(x: Array) -> Array:
    """The sigmoid."""
    return 1 / (1 + exp(-x))


def tanh(x: Array) -> Array:
    """The hyperbolic tangent."""
    rise = expm1(2 * clip(x, -20, 20))
    return rise / (rise + 2)


def _scaled_erfc(t: float) -> float:
    x = 3 / t - 3
    return math.erfc(x) * math.exp(x * x) / t


def _erf_over_root(square: float) -> float:
    return math.erf(math.sqrt(square)) / math.sqrt(square)


def erfc(x: Array) -> Array:
    """`1 - erf(x)`."""
    t = 3 / (3 + abs(x))
    tail = exp(-x * x) * t * _approximation(_scaled_erfc, t, 3 / 29.6, 1.0, 10, 23)
    return where(x < 0, 2 - tail, tail)


def erf(x: Array) -> Array:
    """The error function."""
    return where(abs(x) < 1, x * _approximation(_erf_over_root, x * x, 0.0, 1.0, 6, 12), 1 - erfc(x))


def _erf_inv_over_x(w: float) -> float:
    x = math.sqrt(-math.expm1(-w))
    return -statistics.NormalDist().inv_cdf(math.exp(-w) / (1 + x) / 2) / math.sqrt(2) / x


def _erf_inv_tail(root: float) -> float:
    return _erf_inv_over_x(root * root)


def erf_inv(x: Array) -> Array:
    """As Giles (2011) does it: polynomials in `w = -log(1 - x**2)`, and far out in its root."""
    room = 1 - x * x
    w = -_log_of_positive(room)
    edge, end = (6, 4) if x.dtype.itemsize == 4 else (6, 6.01)
    far = _approximation(_erf_inv_tail, apply("sqrt", w), math.sqrt(edge), end, 7, 30)
    near = _approximation(_erf_inv_over_x, w, 0.0, edge, 9, 22)
    return x * _unless(room <= math.exp(-edge), where(room > 0, far, _at_zero(room, np.inf)), near)


_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_STIRLING = 8
"""From here on, Stirling's series is exact enough."""


def _half_turn_sine(x: Array) -> Array:
    """`sin(pi x)`, for `x` within a half of 0."""
    series = [(-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(_by_precision(x, 7, 11))]
    return x * _polynomial(x * x, series)


def _raised(x: Array) -> tuple[Array, list[Array], Array]:
    """`x`, or its reflection `1 - x`, in steps of 1 up to where Stirling's series holds; and whether it took any."""
    mirrored = where(x < 0.5, 1 - x, x)
    small = mirrored < _STIRLING
    return where(small, mirrored + _STIRLING, mirrored), [mirrored + step for step in range(_STIRLING)], small


def lgamma(x: Array) -> Array:
    """The logarithm of the size of the gamma function."""
    z, steps, small = _raised(x)
    series = _polynomial(1 / (z * z), [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]) / z
    value = (z - 0.5) * (log(z) - 1) + (math.log(2 * math.pi) - 1) / 2 + series
    value -= log(where(small, math.prod(steps[1:], start=steps[0]), 1))
    reflected = math.log(math.pi) - log(abs(_half_turn_sine(x - apply("roundeven", x)))) - value
    return where(apply("eq", abs(x), np.inf), np.inf, _unless(x < 0.5, reflected, value))


def digamma(x: Array) -> Array:
    """The derivative of `lgamma`."""
    z, steps, small = _raised(x)
    series = _polynomial(1 / (z * z), [0, *(b / (2 * k) for k, b in enumerate(_BERNOULLI, 1))])
    value = log(z) - 0.5 / z - series - where(small, sum(1 / step for step in steps), 0)
    part = x - apply("roundeven", x)
    cotangent = where(apply("eq", part, 0), np.nan, _half_turn_sine(0.5 - abs(part)) / _half_turn_sine(part))
    return _unless(x < 0.5, value - math.pi * cotangent, value)
