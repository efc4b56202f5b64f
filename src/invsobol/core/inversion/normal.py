"""The standard normal distribution in single precision, in a fraction of SciPy's time."""

import numpy as np

from invsobol.core.arrays import Array

PEAK = float((2 * np.pi) ** -0.5)

_FURTHEST = 8.0  # Much smaller tails would lead to subnormal numbers, on which arithmetic is slow.
# The form of Abramowitz and Stegun's 26.2.17, fitted for the least relative error up to 6 standard deviations: 8e-6.
_POLE = 2.79
_COEFFICIENTS = (-16.44144749, 15.34725542, 0.8445997420, 1.277411875, 0.3933059168)


def tail_and_height(scores: Array) -> tuple[Array, Array]:
    """The probability beyond each score, on its side of 0, and the density there as a share of PEAK."""
    distances = np.abs(scores)
    distances.clip(0, _FURTHEST, out=distances)
    heights = np.square(distances)
    heights *= -0.5
    np.exp(heights, out=heights)
    distances += _POLE
    t = np.divide(1, distances, out=distances)
    tails = _COEFFICIENTS[0] * t
    for coefficient in _COEFFICIENTS[1:]:
        tails += coefficient
        tails *= t
    tails *= heights
    return tails, heights


def cdf_and_height(scores: Array) -> tuple[Array, Array]:
    tails, heights = tail_and_height(scores)
    tails -= (scores > 0).astype(tails.dtype)
    return np.abs(tails, out=tails), heights


def rough_quantile(levels: Array) -> Array:
    """Tukey's lambda distribution: good enough for a first guess."""
    return 4.91 * (levels**0.14 - (1 - levels) ** 0.14)
