"""The coordinates in which a posterior is sampled."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from invsobol.core.arrays import Array, Mask

_WIDTH = 12**0.5  # Of a uniform distribution with variance 1.


@dataclass(frozen=True)
class Space:
    """Quantiles of the prior along `bounded` axes, and its normal scores along the others; all with variance 1.

    Normal scores would stretch the neighbourhood of a bound into a long tail, and bend a straight ridge.
    Points have their axes last.
    """

    bounded: Mask

    def from_scores(self, scores: Array) -> Array:
        return np.where(self.bounded, _WIDTH * (ndtr(scores) - 0.5), scores)

    def to_scores(self, points: Array) -> Array:
        return np.where(self.bounded, ndtri(np.clip(points / _WIDTH + 0.5, 1e-15, 1 - 1e-15)), points)

    def slopes(self, scores: Array) -> Array:
        """The derivative of `from_scores`."""
        return np.where(self.bounded, _WIDTH * np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi), 1)

    def contains(self, points: Array) -> Mask:
        return np.abs(points * self.bounded).max(axis=-1) < _WIDTH / 2

    def log_prior(self, points: Array) -> Array:
        """Up to a constant."""
        return np.where(self.contains(points), -(points[..., ~self.bounded] ** 2).sum(axis=-1) / 2, -np.inf)
