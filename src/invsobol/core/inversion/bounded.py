"""Moments, quantiles and draws of posterior mixtures that are cut off at the prior's bounds."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from invsobol.core.arrays import Array, Indices, Mask
from invsobol.core.inversion.components import Components
from invsobol.core.mixture import Mixture
from invsobol.core.scales import Scales

_FAR = 5.0  # Standard deviations beyond which a Gaussian counts as empty.
_SMALLEST_STD = 1e-6
_TOLERANCE = 0.02  # In normal scores, before the last Newton step, which leaves about its square.
_SPILL_KEPT = 0.45  # One Gaussian fitted to a uniform prior then gives about that prior's 95% interval.
_MAX_STEPS = 40
_MAX_REDRAWS = 8
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(20)


class Bounds(NamedTuple):
    """The parameters' range, shape (L,), and the share of each fitted component that spills past it, shape (L, K)."""

    low: Array
    high: Array
    below: Array
    above: Array

    @classmethod
    def of(cls, prior: Mixture, low: Array, high: Array) -> "Bounds":
        stds = np.maximum(np.sqrt(prior.component_variances()), _SMALLEST_STD)
        return cls(low, high, ndtr((low - prior.means) / stds).T, ndtr((prior.means - high) / stds).T)


class Bounded:
    """`components` with each parameter truncated to `bounds`, on the mixture's own scale.

    A component loses weight by as much as it lies further outside than it did in the prior, so a solution outside
    the bounds gives way to one inside. Arrays have shape (L, M, n).
    """

    def __init__(self, components: Components, bounds: Bounds) -> None:
        self.components, self._bounds = components, bounds
        self.low, self.high = bounds.low[:, None, None], bounds.high[:, None, None]
        self.stds = np.maximum(components.stds(), _SMALLEST_STD)
        # From further out, the little that reaches the bounds would be lost in rounding.
        self.means = np.clip(components.means, self.low - _FAR * self.stds, self.high + _FAR * self.stds)
        self.start, self.end = (self.low - self.means) / self.stds, (self.high - self.means) / self.stds
        self.below, self._start_density = _tail(self.start)
        self.above, self._end_density = _tail(-self.end)
        self.mass = np.maximum(1 - self.below - self.above, 1e-12)
        prior_mass = np.maximum((1 - bounds.below - bounds.above).prod(axis=0), 1e-100)
        weights = components.weights * np.maximum(self.mass.prod(axis=0), 1e-100) / prior_mass[components.origins]
        self.inside = weights.sum(axis=0)
        self.weights = weights / self.inside
        self.centres, self.variances = self._truncated_moments()

    def _truncated_moments(self) -> tuple[Array, Array]:
        shift = (self._start_density - self._end_density) / self.mass
        narrowing = (self.end * self._end_density - self.start * self._start_density) / self.mass + shift**2
        return self.means + self.stds * shift, self.stds**2 * np.maximum(1 - narrowing, 1e-12)

    def component_moments(self, scales: Scales) -> tuple[Array, Array]:
        """Mean and variance of each component in the user's units."""
        width = scales.width[:, None, None]
        means, variances = scales.centre[:, None, None] + width * self.centres, width**2 * self.variances
        for i in np.flatnonzero(scales.bent):  # By quadrature.
            start, end = np.maximum(self.start[i], -_FAR - 1), np.minimum(self.end[i], _FAR + 1)
            scores = start + (end - start) * (_NODES[:, None, None] + 1) / 2
            weights = _NODE_WEIGHTS[:, None, None] * _density(scores)
            weights /= weights.sum(axis=0)
            values = scales.take(np.array([i])).backward(self.means[i] + self.stds[i] * scores)
            means[i] = (weights * values).sum(axis=0)
            variances[i] = (weights * (values - means[i]) ** 2).sum(axis=0)
        return means, variances

    def quantiles(self, levels: Array) -> Array:
        """Shape (len(levels), L, n). Newton's method on normal scores, which takes one step for one Gaussian."""
        mean, variance = pooled(self.weights, self.centres, self.variances)
        shares = self.weights / self.mass
        offset = np.einsum("lmn,lmn->ln", shares, self.below).ravel()
        means, sharpness, shares = (
            a.transpose(1, 0, 2).reshape(len(self.weights), -1) for a in (self.means, 1 / self.stds, shares)
        )
        lowest = np.maximum(self.low[:, 0], (self.means - (_FAR + 2) * self.stds).min(axis=1)).ravel()
        highest = np.minimum(self.high[:, 0], (self.means + (_FAR + 2) * self.stds).max(axis=1)).ravel()
        # Gaussians thin out towards a bound where the prior doesn't. Some of what the fit spilt belongs at the bound.
        origins = self.components.origins
        at_low, at_high = (
            _SPILL_KEPT * np.einsum("mn,lmn->ln", self.weights, np.minimum(now, fitted.take(origins, axis=1))).ravel()
            for now, fitted in ((self.below, self._bounds.below), (self.above, self._bounds.above))
        )
        found = []
        for level in levels:
            score = ndtri(np.clip((level - at_low) / (1 - at_low - at_high), level / 4, 1 - (1 - level) / 4))
            guess = mean.ravel() + score * np.sqrt(variance).ravel()
            found.append(_find_quantile(score, guess, lowest, highest, offset, means, sharpness, shares))
        return np.reshape(found, (len(levels), *mean.shape))

    def sample(self, n_draws: int, rng: Generator, *, flattening: float = 1.0) -> Array:
        """Shape (n, n_draws, L). With `flattening` below 1, light components get more than their share."""
        n_parameters, _, n_rows = self.means.shape
        chosen = rng.permuted(resample(self.weights.T**flattening, n_draws, rng), axis=1).ravel()
        rows = np.repeat(np.arange(n_rows), n_draws)
        roots = np.linalg.cholesky(self.components.covariances.T + _SMALLEST_STD**2 * np.eye(n_parameters))
        low, high = self.low.ravel(), self.high.ravel()
        draws, left = np.empty((len(rows), n_parameters)), np.arange(len(rows))
        for _ in range(_MAX_REDRAWS):
            at = rows[left], chosen[left]
            draws[left] = self.means.T[at]
            for j in range(n_parameters):
                draws[left] += roots[..., j][at] * rng.standard_normal((len(left), 1))
            left = left[((draws[left] < low) | (draws[left] > high)).any(axis=1)]
        # What lies mostly outside is drawn one parameter at a time.
        at = rows[left], chosen[left]
        levels = self.below.T[at] + self.mass.T[at] * rng.random((len(left), n_parameters))
        draws[left] = self.means.T[at] + self.stds.T[at] * ndtri(levels)
        return np.clip(draws, low, high).reshape(n_rows, n_draws, n_parameters)


def pooled(weights: Array, means: Array, variances: Array) -> tuple[Array, Array]:
    """Mean and variance, shape (L, n), of mixtures with `weights` (M, n) and moments (L, M, n)."""
    mean = np.einsum("mn,lmn->ln", weights, means)
    return mean, np.einsum("mn,lmn->ln", weights, variances + (means - mean[:, None]) ** 2)


def resample(weights: Array, n_draws: int, rng: Generator) -> Indices:
    """For each row of `weights`, `n_draws` sorted positions, each as near to its share as whole numbers allow."""
    reached = np.cumsum(weights, axis=1)
    counts = np.diff(np.floor(reached / reached[:, -1:] * n_draws + rng.random((len(weights), 1))), prepend=0)
    return np.repeat(np.arange(weights.size) % weights.shape[1], counts.astype(int).ravel()).reshape(-1, n_draws)


def _find_quantile(score: Array, guess: Array, low: Array, high: Array, offset: Array, *mixture: Array) -> Array:
    """Solves cdf = ndtr(score) for each column, halving the bracket wherever Newton's step would leave it."""
    found, left = np.empty(len(guess)), np.arange(len(guess))
    for _ in range(_MAX_STEPS):
        guess = np.where((guess > low) & (guess < high), guess, (low + high) / 2)
        means, sharpness, shares = mixture
        masses, densities = _quick_normal((guess - means) * sharpness)
        reached = ndtri(np.clip(np.einsum("mn,mn->n", shares, masses) - offset, 1e-15, 1 - 1e-15))
        slope = np.einsum("mn,mn,mn->n", shares, sharpness, densities) / _density(reached)
        low, high = np.where(reached < score, guess, low), np.where(reached < score, high, guess)
        guess = guess + (score - reached) / np.maximum(slope, 1e-100)
        found[left] = np.clip(guess, low, high)
        unsettled = np.flatnonzero(np.abs(score - reached) > _TOLERANCE)
        if not len(unsettled):
            break
        left = left[unsettled]
        score, guess, low, high, offset = (values[unsettled] for values in (score, guess, low, high, offset))
        mixture = tuple(values.take(unsettled, axis=1) for values in mixture)
    return found


def _quick_normal(scores: Array) -> tuple[Array, Array]:
    """The normal distribution function to within 1e-7, and its density, in under half of SciPy's time.

    Abramowitz and Stegun's formula 26.2.17.
    """
    density = _density(scores)
    t = 1 / (1 + 0.2316419 * np.abs(scores))
    tail = 1.330274429 * t
    for coefficient in (-1.821255978, 1.781477937, -0.356563782, 0.319381530):
        tail += coefficient
        tail *= t
    tail *= density
    return 0.5 + np.copysign(0.5 - tail, scores), density


def _tail(scores: Array) -> tuple[Array, Array]:
    """The normal distribution function and density, computed only where they aren't as good as 0."""
    near: Mask = scores > -_FAR
    mass, density = np.zeros((2, *scores.shape))
    scores = scores[near]
    mass[near], density[near] = ndtr(scores), _density(scores)
    return mass, density


def _density(scores: Array) -> Array:
    return np.exp(-0.5 * np.minimum(scores * scores, 200)) * (2 * np.pi) ** -0.5
