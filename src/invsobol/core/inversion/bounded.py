"""Posterior mixtures that are cut off at the prior's bounds."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from invsobol.core.arrays import Array
from invsobol.core.inversion.components import SMALLEST_STD, Components
from invsobol.core.inversion.normal import PEAK, tail_and_height
from invsobol.core.inversion.weighted import averaged, resample
from invsobol.core.mixture import Mixture

FAR = 5.0  # Standard deviations beyond which a Gaussian counts as empty.
_MAX_REDRAWS = 8
INWARDS = np.array([1, -1], dtype=np.float32)[:, None, None]  # From the low bound, and from the high one.


class Bounds(NamedTuple):
    """The parameters' range, and how the fitted components lie in it."""

    ends: Array  # (2, L): low and high
    spills: Array  # (2, L, K): the share past each end
    masses: Array  # (K,): the share within them all

    @classmethod
    def of(cls, prior: Mixture, ends: Array) -> "Bounds":
        stds = np.maximum(np.sqrt(prior.component_variances()), SMALLEST_STD)
        spills = ndtr(INWARDS * (ends[:, None] - prior.means) / stds).mT
        masses = np.maximum((1 - spills.sum(axis=0)).prod(axis=0), 1e-100)
        return cls(ends, spills.astype(np.float32, order="C"), masses)


class Bounded:
    """`components` with each parameter truncated to `bounds`, on the mixture's own scale.

    A component loses weight by as much as it lies further outside than it did in the prior, so a solution outside
    the bounds gives way to one inside.

    Arrays have shape (L, M, n), after an axis for the two bounds where these differ. They are in single precision,
    which serves however narrow a posterior is, because positions are measured from an `anchor` within it.
    """

    def __init__(self, components: Components, bounds: Bounds) -> None:
        self.components, self.bounds = components, bounds
        ends = bounds.ends[..., None]
        self.anchor = averaged(components.weights, components.means).clip(*ends)
        self.ends = (ends - self.anchor).astype(np.float32)
        self.stds = components.stds()
        low, high = self.ends[:, :, None]
        with np.errstate(over="ignore"):
            means = (components.means - self.anchor[:, None]).astype(np.float32)
        # From further out, the little that reaches the bounds would be lost in rounding.
        reach = FAR * self.stds
        self.means = np.minimum(np.maximum(means, low - reach, out=means), high + reach, out=means)

        self.depths = np.empty((2, *means.shape), np.float32)  # Of each mean within each bound, in its own stds.
        np.subtract(means, low, out=self.depths[0])
        np.subtract(high, means, out=self.depths[1])
        self.depths /= self.stds
        self.tails, heights = tail_and_height(self.depths)
        # The share past a bound is `beyond` + `tails`. Kept apart, they leave even a sliver within the bounds precise.
        self.beyond = (self.depths < 0).astype(np.float32)
        self.facing = 1 - 2 * self.beyond
        self.tails *= self.facing
        self.mass = (1 - self.beyond[0] - self.beyond[1] - self.tails[0] - self.tails[1]).clip(1e-12, 1)

        weights = components.weights / bounds.masses.take(components.origins)
        weights *= self.mass.prod(axis=0, dtype=float).clip(1e-100, 1)
        self.inside = weights.sum(axis=0)
        self.weights = (weights / self.inside).astype(np.float32)
        self.centres, self.variances = self._truncated_moments(heights)

    def _truncated_moments(self, heights: Array) -> tuple[Array, Array]:
        heights *= PEAK / self.mass
        shift = heights[0] - heights[1]
        heights *= self.depths
        remaining = 1 - heights[0] - heights[1] - np.square(shift)
        return self.means + self.stds * shift, np.square(self.stds) * remaining.clip(1e-12, 1)

    def sample(self, n_draws: int, rng: Generator, *, flattening: float = 1.0) -> Array:
        """Shape (n, n_draws, L). With `flattening` below 1, light components get more than their share."""
        n_parameters, _, n_rows = self.means.shape
        chosen = rng.permuted(resample(self.weights.T**flattening, n_draws, rng), axis=1).ravel()
        rows = np.repeat(np.arange(n_rows), n_draws)
        means = (self.anchor[:, None] + self.means).T
        roots = np.linalg.cholesky(self.components.covariances().T + SMALLEST_STD**2 * np.eye(n_parameters))
        low, high = self.bounds.ends
        draws, left = np.empty((len(rows), n_parameters)), np.arange(len(rows))
        for _ in range(_MAX_REDRAWS):
            at = rows[left], chosen[left]
            draws[left] = means[at]
            for j in range(n_parameters):
                draws[left] += roots[..., j][at] * rng.standard_normal((len(left), 1))
            left = left[((draws[left] < low) | (draws[left] > high)).any(axis=1)]
        # What lies mostly outside is drawn one parameter at a time.
        at = rows[left], chosen[left]
        below, above = ndtr(-self.depths.T[at].astype(float)).transpose(2, 0, 1)
        levels = below + (1 - below - above) * rng.random((len(left), n_parameters))
        draws[left] = means[at] + self.stds.T[at] * ndtri(levels)
        return np.clip(draws, low, high).reshape(n_rows, n_draws, n_parameters)
