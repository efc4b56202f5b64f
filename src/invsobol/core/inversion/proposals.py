"""Importance-sampling proposals: one mixture of Student's t distributions per observation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from invsobol.core.arrays import Array
from invsobol.core.inversion.weighted import resample

_DEGREES = 7  # Tails heavier than the posterior's keep the weights bounded.
_EM_STEPS = 4
_JITTER = 1e-14


@dataclass(frozen=True)
class Proposal:
    """C components in d dimensions for each of B observations."""

    weights: Array  # (B, C)
    means: Array  # (B, C, d)
    covariances: Array  # (B, C, d, d)

    @classmethod
    def blend(cls, *parts: tuple[float, "Proposal"]) -> "Proposal":
        return cls(
            np.hstack([share * part.weights for share, part in parts]),
            np.hstack([part.means for _, part in parts]),
            np.hstack([part.covariances for _, part in parts]),
        )

    @classmethod
    def standard(cls, n_rows: int, n_dims: int) -> "Proposal":
        return cls(np.ones((n_rows, 1)), np.zeros((n_rows, 1, n_dims)), np.tile(np.eye(n_dims), (n_rows, 1, 1, 1)))

    @classmethod
    def fit(cls, points: Array, n_components: int, n_effective: Array, rng: Generator) -> "Proposal":
        """A few EM steps on `points` (B, d, n), which are worth `n_effective` (B,) independent ones."""
        memberships = _clusters(points, n_components, rng)
        for _ in range(_EM_STEPS):
            proposal = cls.of_members(points, memberships / points.shape[2], n_effective)
            densities = proposal.component_log_densities(points)
            memberships = np.exp(np.maximum(densities - densities.max(axis=1, keepdims=True), -60))
            memberships /= memberships.sum(axis=1, keepdims=True)
        return cls.of_members(points, memberships / points.shape[2], n_effective)

    @classmethod
    def of_members(cls, points: Array, shares: Array, n_effective: Array) -> "Proposal":
        """The moments of `points` under `shares` (B, C, n). A component with few points borrows the others' spread."""
        n_dims = points.shape[1]
        weights = np.maximum(shares.sum(axis=2), 1e-30)
        means = shares @ points.mT / weights[..., None]
        offsets = points[:, None] - means[..., None]
        scatter = (offsets * shares[:, :, None]) @ offsets.mT
        borrowed = 1 / (1 + (weights * n_effective[:, None] / (2 * n_dims)) ** 3)[..., None, None]
        covariances = (1 - borrowed) * scatter / weights[..., None, None] + borrowed * scatter.sum(
            axis=1, keepdims=True
        )
        return cls(weights, means, covariances)

    @cached_property
    def _roots(self) -> Array:
        jitter = _JITTER * (1 + np.linalg.trace(self.covariances))[..., None, None]
        return np.linalg.cholesky(self.covariances + jitter * np.eye(self.means.shape[2]))

    def sample(self, n_draws: int, rng: Generator) -> Array:
        """Shape (B, d, n_draws)."""
        n_rows, _, n_dims = self.means.shape
        at = np.arange(n_rows)[:, None], resample(self.weights, n_draws, rng)
        steps = rng.standard_normal((n_rows, n_draws, n_dims))
        steps *= np.sqrt(_DEGREES / rng.chisquare(_DEGREES, (n_rows, n_draws, 1)))
        return (self.means[at] + np.einsum("bnij,bnj->bni", self._roots[at], steps)).mT

    def component_log_densities(self, points: Array) -> Array:
        """Each times its weight. Shape (B, C, n), for points of shape (B, d, n)."""
        n_rows, n_components, n_dims = self.means.shape
        whiteners = np.linalg.inv(self._roots)
        whitened = (whiteners.reshape(n_rows, -1, n_dims) @ points).reshape(n_rows, n_components, n_dims, -1)
        whitened -= whiteners @ self.means[..., None]
        power = (_DEGREES + n_dims) / 2
        peaks = np.log(self.weights) + np.log(np.linalg.diagonal(whiteners)).sum(axis=2)
        peaks += gammaln(power) - gammaln(_DEGREES / 2) - n_dims / 2 * np.log(_DEGREES * np.pi)
        return peaks[..., None] - power * np.log(1 + np.einsum("bcdn,bcdn->bcn", whitened, whitened) / _DEGREES)

    def log_density(self, points: Array) -> Array:
        """Shape (B, n)."""
        densities = self.component_log_densities(points)
        largest = densities.max(axis=1)
        return largest + np.log(np.exp(np.maximum(densities - largest[:, None], -60)).sum(axis=1))


def _clusters(points: Array, n_clusters: int, rng: Generator) -> Array:
    """Memberships (B, C, n) of 0 or 1, around seeds that are spread out as in k-means++."""
    points = points / (points.std(axis=2, keepdims=True) + 1e-12)
    distances = np.empty((len(points), n_clusters, points.shape[2]))
    nearest = np.ones((len(points), points.shape[2]))
    for cluster in range(n_clusters):
        seeds = np.take_along_axis(points, resample(nearest + 1e-30, 1, rng)[:, None], axis=2)
        distances[:, cluster] = ((points - seeds) ** 2).sum(axis=1)
        nearest = np.minimum(nearest, distances[:, cluster]) if cluster else distances[:, 0]
    return (distances.argmin(axis=1)[:, None] == np.arange(n_clusters)[:, None]).astype(float)
