"""Branch-free scalar activations, written so that LLVM vectorises the loops around them.

Numba's `exp` and `sin` are scalar library calls. Here exp(t) = 2^k · exp(r) with |r| ≤ ln(2)/2,
and exp(r) is the Padé approximant (D + P) / D, where P is twice its odd part. Each activation folds
that quotient into its own division. Clamps are comparisons, so NaN passes through.
"""

from typing import Any, TypeAlias

import numpy as np

from fastelm._kernels.jit import inline

Real: TypeAlias = Any  # a float32 or float64 scalar
f32, u64 = np.float32, np.uint64  # an unsigned index is not checked for being negative

# Adding 1.5 · 2^52 (or 2^23) rounds to a whole number and leaves it in the low mantissa bits.
_ROUND64 = 1.5 * 2.0**52
_ROUND32 = 1.5 * 2.0**23
_LOG2_E = 1.4426950408889634
SINE_LIMIT = 1e6  # up to here, the products in the range reduction of `sine` are exact


@inline
def _exp_parts64(t: Real) -> tuple[Real, Real, Real]:
    """Return (2^k, P, D), for -709.1 ≤ t ≤ 710. At those ends 2^k is 0 and infinity."""
    rounded = t * _LOG2_E + (_ROUND64 + 1023.0)
    k = rounded - (_ROUND64 + 1023.0)
    r = (t - k * 0.6931471803691238) - k * 1.9082149292705877e-10
    square = r * r
    odd = r + r * square * (1 / 33 + square * (1 / 7920))
    even = 1.0 + square * (5 / 44 + square * (1 / 792 + square * (1 / 665280)))
    power = np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)
    return power, odd, even - 0.5 * odd


@inline
def _exp_parts32(t: Real) -> tuple[Real, Real, Real]:
    """The same in float32, for -88 ≤ t ≤ 89."""
    rounded = t * f32(_LOG2_E) + f32(_ROUND32 + 127.0)
    k = rounded - f32(_ROUND32 + 127.0)
    r = (t - k * f32(0.693359375)) + k * f32(2.1219444005469057e-4)
    square = r * r
    odd = r + r * square * f32(1 / 60)
    even = f32(1) + square * f32(1 / 10)
    power = np.int32(f32(rounded).view(np.int32) << 23).view(np.float32)
    return power, odd, even - f32(0.5) * odd


@inline
def clamp(value: Real, low: Real, high: Real) -> Real:
    value = low if value < low else value
    return high if value > high else value


@inline
def sigmoid64(z: Real) -> Real:
    power, odd, base = _exp_parts64(clamp(-z, -50.0, 710.0))
    return base / (power * (base + odd) + base)


@inline
def sigmoid32(z: Real) -> Real:
    power, odd, base = _exp_parts32(clamp(-z, f32(-25), f32(89)))
    return base / (power * (base + odd) + base)


@inline
def short_sigmoid32(z: Real) -> Real:
    """A third shorter, and flat beyond ±20, where the squares of its tail would be denormal."""
    z = clamp(z, f32(-20), f32(20))
    rounded = f32(_ROUND32 + 127.0) - z * f32(_LOG2_E)
    r = z + (rounded - f32(_ROUND32 + 127.0)) * f32(1 / _LOG2_E)
    square = r * r
    even, odd = f32(120) + square * f32(12), f32(60) + square
    power = np.int32(f32(rounded).view(np.int32) << 23).view(np.float32)
    base = even + r * odd
    return base / (power * (even - r * odd) + base)


@inline
def tanh64(z: Real) -> Real:
    power, odd, base = _exp_parts64(clamp(z + z, -50.0, 50.0))
    shared = power * odd
    return ((power - 1.0) * base + shared) / ((power + 1.0) * base + shared)


@inline
def tanh32(z: Real) -> Real:
    power, odd, base = _exp_parts32(clamp(z + z, f32(-25), f32(25)))
    shared = power * odd
    return ((power - f32(1)) * base + shared) / ((power + f32(1)) * base + shared)


@inline
def decay64(t: Real) -> Real:
    """exp(t), for t ≤ 0."""
    power, odd, base = _exp_parts64(clamp(t, -709.1, 0.0))
    return power * ((base + odd) / base)


@inline
def gaussian64(z: Real) -> Real:
    return decay64(-z * z)


@inline
def decay32(t: Real) -> Real:
    power, odd, base = _exp_parts32(clamp(t, f32(-88), f32(0)))
    return power * ((base + odd) / base)


@inline
def growth32(t: Real) -> Real:
    """exp(t), flat beyond ±30, so that sums of it neither overflow nor turn denormal."""
    power, odd, base = _exp_parts32(clamp(t, f32(-30), f32(30)))
    return power * ((base + odd) / base)


@inline
def gaussian32(z: Real) -> Real:
    return decay32(-z * z)


# Most of a radial node is tail, which is cut before its squares become denormal, and slow.
@inline
def radial64(t: Real) -> Real:
    return 0.0 if t < -150.0 else decay64(t)


@inline
def radial32(t: Real) -> Real:
    return decay32(clamp(t, f32(-20), f32(0)))


@inline
def relu(z: Real) -> Real:
    return f32(0) if z < f32(0) else z


@inline
def sine(z: Real) -> Real:
    """sin(z) = (-1)^k · sin(z - kπ) by its Taylor series, in float64, for |z| ≤ SINE_LIMIT."""
    rounded = z * (1 / np.pi) + _ROUND64
    k = rounded - _ROUND64
    r = ((z - k * 3.1415926534682512) - k * 1.2154201012607932e-10) - k * 4.044532497591901e-21
    square = r * r
    series = 1 / 51090942171709440000.0
    series = series * square - 1 / 121645100408832000
    series = series * square + 1 / 355687428096000
    series = series * square - 1 / 1307674368000
    series = series * square + 1 / 6227020800
    series = series * square - 1 / 39916800
    series = series * square + 1 / 362880
    series = series * square - 1 / 5040
    series = series * square + 1 / 120
    series = series * square - 1 / 6
    value = r + r * square * series
    return -value if np.float64(rounded).view(np.int64) & 1 else value
