"""The moments of a bounded posterior, in the user's units."""

from typing import NamedTuple

import numpy as np

from invsobol.core.arrays import Array, Indices
from invsobol.core.inversion.bounded import FAR, INWARDS, Bounded
from invsobol.core.inversion.weighted import pooled
from invsobol.core.scales import Scales

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(20)


class Moments(NamedTuple):
    """In the user's units, a component has mean `origin` + `unit` * `means`, and variance `unit`^2 * `variances`."""

    origin: Array  # (L, n)
    unit: Array  # (L, 1)
    means: Array  # (L, M, n)
    variances: Array  # (L, M, n)

    @classmethod
    def of(cls, posterior: Bounded, scales: Scales) -> "Moments":
        origin, means, variances = scales.backward(posterior.anchor.T).T, posterior.centres, posterior.variances
        if scales.bent.any():
            means, variances = means.astype(float), variances.astype(float)
        for i in np.flatnonzero(scales.bent).tolist():
            mean, variance = _bent_moments(posterior, i, scales.take(np.array([i])))
            means[i], variances[i] = (mean - origin[i]) / scales.width[i], variance / scales.width[i] ** 2
        return cls(origin, scales.width[:, None], means, variances)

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


def _bent_moments(posterior: Bounded, i: int, scale: Scales) -> tuple[Array, Array]:
    """Of parameter `i` in the user's units, by quadrature."""
    start, end = (INWARDS * -np.minimum(posterior.depths[:, i], FAR + 1)).astype(float)
    middle, radius = (start + end) / 2, (end - start) / 2
    means, stds = posterior.anchor[i] + posterior.means[i], posterior.stds[i].astype(float)
    typical = scale.backward(posterior.anchor[i] + posterior.centres[i])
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
