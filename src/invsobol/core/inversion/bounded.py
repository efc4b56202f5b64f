"""Moments, intervals and draws of posterior mixtures that are cut off at the prior's bounds."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from invsobol.core.arrays import Array, Indices
from invsobol.core.inversion.components import SMALLEST_STD, Components
from invsobol.core.inversion.normal import PEAK, rough_quantile, tail_and_height
from invsobol.core.inversion.quantiles import Curves, find_quantiles
from invsobol.core.inversion.weighted import averaged, pooled, resample
from invsobol.core.mixture import Mixture
from invsobol.core.scales import Scales

_FAR = 5.0  # Standard deviations beyond which a Gaussian counts as empty.
_SPILL_KEPT = 0.45  # One Gaussian fitted to a uniform prior then gives about that prior's 95% interval.
_MAX_REDRAWS = 8
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(20)
_INWARDS = np.array([1, -1], dtype=np.float32)[:, None, None]  # From the low bound, and from the high one.


class Bounds(NamedTuple):
    """The parameters' range, and how the fitted components lie in it."""

    ends: Array  # (2, L): low and high
    spills: Array  # (2, L, K): the share past each end
    masses: Array  # (K,): the share within them all

    @classmethod
    def of(cls, prior: Mixture, ends: Array) -> "Bounds":
        stds = np.maximum(np.sqrt(prior.component_variances()), SMALLEST_STD)
        spills = ndtr(_INWARDS * (ends[:, None] - prior.means) / stds).mT
        return cls(
            ends, spills.astype(np.float32, order="C"), np.maximum((1 - spills.sum(axis=0)).prod(axis=0), 1e-100)
        )


class Moments(NamedTuple):
    """In the user's units, a component has mean `origin` + `unit` * `means`, and variance `unit`^2 * `variances`."""

    origin: Array  # (L, n)
    unit: Array  # (L, 1)
    means: Array  # (L, M, n)
    variances: Array  # (L, M, n)

    def overall(self, weights: Array) -> tuple[Array, Array]:
        """Mean and standard deviation of the mixture, shape (L, n)."""
        mean, variance = pooled(weights, self.means, self.variances)
        return self.origin + self.unit * mean, self.unit * np.sqrt(variance)

    def mean_of(self, cells: Indices) -> Array:
        """Of one component per observation, given by its position in the flattened (M, n)."""
        return self.origin + self.unit * self.means.reshape(len(self.means), -1).take(cells, axis=1)

    def of_rows(self, rows: Indices) -> tuple[Array, Array]:
        unit = self.unit[..., None]
        return self.origin[:, None, rows] + unit * self.means[..., rows], unit**2 * self.variances[..., rows]


class Bounded:
    """`components` with each parameter truncated to `bounds`, on the mixture's own scale.

    A component loses weight by as much as it lies further outside than it did in the prior, so a solution outside
    the bounds gives way to one inside.

    Arrays have shape (L, M, n), after an axis for the two bounds where these differ. They are in single precision,
    which serves however narrow a posterior is, because positions are measured from an `anchor` within it.
    """

    def __init__(self, components: Components, bounds: Bounds) -> None:
        self.components, self._bounds = components, bounds
        ends = bounds.ends[..., None]
        self.anchor = averaged(components.weights, components.means).clip(*ends)
        self._ends = (ends - self.anchor).astype(np.float32)
        self._stds = components.stds()
        low, high = self._ends[:, :, None]
        with np.errstate(over="ignore"):
            means = (components.means - self.anchor[:, None]).astype(np.float32)
        # From further out, the little that reaches the bounds would be lost in rounding.
        reach = _FAR * self._stds
        self._means = np.minimum(np.maximum(means, low - reach, out=means), high + reach, out=means)

        self._depths = np.empty((2, *means.shape), np.float32)  # Of each mean within each bound, in its own stds.
        np.subtract(means, low, out=self._depths[0])
        np.subtract(high, means, out=self._depths[1])
        self._depths /= self._stds
        self._tails, heights = tail_and_height(self._depths)
        # With the tails kept apart from the whole numbers, a sliver within the bounds is as precise as any mass.
        self._beyond = (self._depths < 0).astype(np.float32)
        self._facing = 1 - 2 * self._beyond
        self._tails *= self._facing
        self._mass = (1 - self._beyond[0] - self._beyond[1] - self._tails[0] - self._tails[1]).clip(1e-12, 1)

        weights = components.weights / bounds.masses.take(components.origins)
        weights *= self._mass.prod(axis=0, dtype=float).clip(1e-100, 1)
        self.inside = weights.sum(axis=0)
        self.weights = (weights / self.inside).astype(np.float32)
        self.centres, self._variances = self._truncated_moments(heights)

    def _truncated_moments(self, heights: Array) -> tuple[Array, Array]:
        heights *= PEAK / self._mass
        shift = heights[0] - heights[1]
        heights *= self._depths
        remaining = 1 - heights[0] - heights[1] - np.square(shift)
        return self._means + self._stds * shift, np.square(self._stds) * remaining.clip(1e-12, 1)

    def moments(self, scales: Scales) -> Moments:
        origin, means, variances = scales.backward(self.anchor.T).T, self.centres, self._variances
        if scales.bent.any():
            means, variances = means.astype(float), variances.astype(float)
        for i in np.flatnonzero(scales.bent).tolist():
            mean, variance = self._bent_moments(i, scales.take(np.array([i])))
            means[i], variances[i] = (mean - origin[i]) / scales.width[i], variance / scales.width[i] ** 2
        return Moments(origin, scales.width[:, None], means, variances)

    def _bent_moments(self, i: int, scale: Scales) -> tuple[Array, Array]:
        """Of parameter `i` in the user's units, by quadrature."""
        start, end = (_INWARDS * -np.minimum(self._depths[:, i], _FAR + 1)).astype(float)
        middle, radius = (start + end) / 2, (end - start) / 2
        means, stds = self.anchor[i] + self._means[i], self._stds[i].astype(float)
        typical = scale.backward(self.anchor[i] + self.centres[i])
        total, first, second = np.zeros((3, *means.shape))
        for node, node_weight in zip(_NODES, _NODE_WEIGHTS, strict=True):
            scores = middle + node * radius
            offsets = scale.backward(means + stds * scores) - typical
            terms = node_weight * np.exp(-0.5 * scores**2)
            total += terms
            terms *= offsets
            first += terms
            second += terms * offsets
        return typical + first / total, np.maximum(second / total - (first / total) ** 2, 0)

    def interval(self, tail: float) -> Array:
        """The points that leave `tail` of each posterior below and above them, shape (2, L, n).

        The upper one is found as the lower one of the mirror image, so that both rest on small, precise tails.
        """
        level = self._levels(tail)
        mean, variance = pooled(self.weights, self.centres, self._variances)
        mean, std = _INWARDS * mean, np.sqrt(variance)
        odds = np.sqrt(level / (1 - level))  # Cantelli's inequality brackets any quantile.
        shares = self.weights / self._mass
        curves = Curves(*np.empty((3, len(self.weights), *level.shape), np.float32))
        np.multiply(shares, self._facing, out=np.moveaxis(curves.shares, 0, 2))
        np.multiply(self._means, _INWARDS[..., None], out=np.moveaxis(curves.centres, 0, 2))
        np.divide(self._facing, self._stds, out=np.moveaxis(curves.sharpness, 0, 2))
        found = find_quantiles(
            Curves(*(values.reshape(len(values), -1) for values in curves)),
            start=np.einsum("lmn,slmn->sln", shares, self._tails).ravel(),
            level=level.ravel(),
            guess=self._guesses(tail).ravel(),
            low=np.maximum(_INWARDS * self._ends, mean - std / odds).ravel(),
            high=np.minimum(_INWARDS * self._ends[::-1], mean + std * odds).ravel(),
            std=np.tile(std.ravel(), 2),
        )
        return self.anchor + _INWARDS * found.reshape(level.shape)

    def _levels(self, tail: float) -> Array:
        """Gaussians thin out towards a bound where the prior doesn't. Some of what the fit spilt belongs there."""
        spills = self._bounds.spills.take(self.components.origins, axis=2)
        at_bound = _SPILL_KEPT * averaged(self.weights, np.minimum(spills, self._beyond + self._tails, out=spills))
        return ((tail - at_bound) / (1 - at_bound[0] - at_bound[1])).clip(tail / 4, 1 - (1 - tail) / 4)

    def _guesses(self, tail: float) -> Array:
        """The first point, going inwards, where one component alone would fill the tail."""
        needed = tail / self.weights.clip(tail / 2, 1)
        scores = rough_quantile(needed.clip(0, 0.99)) + (needed > 1) * np.float32(1e9)
        reach = np.sqrt(self._variances) * scores
        return np.array([(reach + self.centres).min(axis=1), (reach - self.centres).min(axis=1)])

    def sample(self, n_draws: int, rng: Generator, *, flattening: float = 1.0) -> Array:
        """Shape (n, n_draws, L). With `flattening` below 1, light components get more than their share."""
        n_parameters, _, n_rows = self._means.shape
        chosen = rng.permuted(resample(self.weights.T**flattening, n_draws, rng), axis=1).ravel()
        rows = np.repeat(np.arange(n_rows), n_draws)
        means = (self.anchor[:, None] + self._means).T
        roots = np.linalg.cholesky(self.components.covariances().T + SMALLEST_STD**2 * np.eye(n_parameters))
        low, high = self._bounds.ends
        draws, left = np.empty((len(rows), n_parameters)), np.arange(len(rows))
        for _ in range(_MAX_REDRAWS):
            at = rows[left], chosen[left]
            draws[left] = means[at]
            for j in range(n_parameters):
                draws[left] += roots[..., j][at] * rng.standard_normal((len(left), 1))
            left = left[((draws[left] < low) | (draws[left] > high)).any(axis=1)]
        # What lies mostly outside is drawn one parameter at a time.
        at = rows[left], chosen[left]
        below, above = ndtr(-self._depths.T[at].astype(float)).transpose(2, 0, 1)
        levels = below + (1 - below - above) * rng.random((len(left), n_parameters))
        draws[left] = means[at] + self._stds.T[at] * ndtri(levels)
        return np.clip(draws, low, high).reshape(n_rows, n_draws, n_parameters)
