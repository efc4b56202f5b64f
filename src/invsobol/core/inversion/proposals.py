"""Importance-sampling proposals: one mixture of Student's t distributions per observation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from invsobol.core.arrays import Array
from invsobol.core.inversion.batched import spans
from invsobol.core.inversion.weighted import resample
from invsobol.core.mixture import normalise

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
            memberships = normalise(proposal.component_log_densities(points).swapaxes(0, 1))[0].swapaxes(0, 1)
        return cls.of_members(points, memberships / points.shape[2], n_effective)

    @classmethod
    def of_members(cls, points: Array, shares: Array, n_effective: Array) -> "Proposal":
        """The moments of `points` under `shares` (B, C, n). A component with few points borrows the others' spread."""
        n_dims = points.shape[1]
        weights = np.maximum(shares.sum(axis=2), 1e-30)
        means = shares @ points.mT / weights[..., None]
        scatter = np.empty((*means.shape, n_dims))
        for rows in spans(len(points), shares[0].nbytes * n_dims):
            offsets = points[rows, None] - means[rows, ..., None]
            scatter[rows] = (offsets * shares[rows, :, None]) @ offsets.mT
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
        return np.concatenate(list(self._by_block(points)))

    def log_density(self, points: Array) -> Array:
        """Shape (B, n)."""
        return np.concatenate([normalise(block.swapaxes(0, 1))[1] for block in self._by_block(points)])

    def _by_block(self, points: Array) -> Iterator[Array]:
        """`component_log_densities` of a few observations at a time."""
        n_rows, n_components, n_dims = self.means.shape
        power = (_DEGREES + n_dims) / 2
        peaks = np.log(self.weights) - np.log(np.linalg.diagonal(self._roots)).sum(axis=2)
        peaks += gammaln(power) - gammaln(_DEGREES / 2) - n_dims / 2 * np.log(_DEGREES * np.pi)
        points = np.concatenate([points, np.ones_like(points[:, :1])], axis=1)
        for rows in spans(n_rows, n_components * points[0].nbytes):
            whitened = self._whitening[rows] @ points[rows]
            squares = np.square(whitened, out=whitened).reshape(len(whitened), n_dims, n_components, -1)
            densities = np.log(squares.sum(axis=1, initial=1))
            densities *= -power
            densities += peaks[rows, :, None]
            yield densities

    @cached_property
    def _whitening(self) -> Array:
        """Shape (B, d * C, d + 1): from a point and a 1 to its offsets from the means, in units of the t's scale."""
        whiteners = np.linalg.inv(self._roots) / _DEGREES**0.5
        maps = np.concatenate([whiteners, -whiteners @ self.means[..., None]], axis=3)
        return maps.swapaxes(1, 2).reshape(len(maps), -1, maps.shape[3])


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
