"""Quantiles of many one-dimensional Gaussian mixtures at once, by Halley's method."""

from typing import NamedTuple

import numpy as np

from invsobol.core.arrays import Array, Mask
from invsobol.core.inversion.normal import PEAK, cdf_and_height

# The last step is taken from within these shares of the level, and of the width of the mixture and of its terms nearby.
# It leaves an error of about their cube.
_LEVEL_TOLERANCE, _STEP_TOLERANCE = 0.15, 0.1
_NARROWEST_BRACKET = 1e-4  # In standard deviations. Rounding may never let an extreme level be met.
_MAX_STEPS = 40


class Curves(NamedTuple):
    """P increasing functions: the sum over M terms of shares * Phi((x - centres) * sharpness). Shapes are (M, P)."""

    shares: Array
    centres: Array
    sharpness: Array

    def at(self, x: Array) -> tuple[Array, Array, Array, Array]:
        """Their values and slopes, the slopes' relative rate of change, and the terms' mean squared sharpness there."""
        scores = x - self.centres
        scores *= self.sharpness
        masses, terms = cdf_and_height(scores)
        masses *= self.shares
        terms *= self.shares
        terms *= self.sharpness
        slope = terms.sum(axis=0).clip(1e-15, np.inf)
        terms *= self.sharpness
        scores *= terms
        terms *= self.sharpness
        return masses.sum(axis=0), PEAK * slope, -scores.sum(axis=0) / slope, terms.sum(axis=0) / slope


class Searches(NamedTuple):
    """For where each curve reaches `target`, between `low` and `high`. Shapes are (P,)."""

    x: Array
    low: Array
    high: Array
    target: Array
    level: Array  # The probability that `target` stands for. This and `std` set the tolerances.
    std: Array


def find_quantiles(curves: Curves, searches: Searches) -> Array:
    """A step that would leave the bracket halves it instead."""
    found, left = np.empty_like(searches.x), np.arange(len(searches.x))
    for _ in range(_MAX_STEPS):
        x, low, high, target, level, std = searches
        reached, slope, bend, sharpness = curves.at(x)
        shortfall = target - reached
        newton = shortfall / slope
        stepped = x + newton / (1 + 0.5 * newton * bend).clip(0.5, 2)  # Far from the root, the bend is a poor guide.
        found[left] = np.minimum(np.maximum(stepped, low), high)
        steep = np.abs(newton) * np.maximum(np.sqrt(sharpness), 1 / std) > _STEP_TOLERANCE
        far = steep | (np.abs(shortfall) > _LEVEL_TOLERANCE * level)
        unsettled = np.flatnonzero(far & (high - low > _NARROWEST_BRACKET * std))
        if not len(unsettled):
            break
        curves = Curves(*(each.take(unsettled, axis=1) for each in curves))
        left, searches = left.take(unsettled), Searches(*(each.take(unsettled) for each in searches))
        searches = _narrowed(searches, stepped.take(unsettled), short=shortfall.take(unsettled) > 0)
    return found


def _narrowed(searches: Searches, stepped: Array, *, short: Mask) -> Searches:
    low, high = np.where(short, searches.x, searches.low), np.where(short, searches.high, searches.x)
    x = np.where((stepped > low) & (stepped < high), stepped, (low + high) / 2)
    return searches._replace(x=x, low=low, high=high)
