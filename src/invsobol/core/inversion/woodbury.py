"""One Gaussian conditioned on many observations that each add their own noise, by Woodbury's identity."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from invsobol.core.arrays import Array
from invsobol.core.inversion.batched import eliminate, lower_triangle

SHORTEST_BLOCK = 64  # Observations. NumPy is slow along shorter rows.
_CHUNK_VALUES, _SHORTEST_CHUNK = 2**18, 256


class Solved(NamedTuple):
    """Some of the observations. `latent` and `roots` are in coordinates where the factors' posterior is white."""

    span: slice
    distances: Array  # (n,): squared
    log_determinants: Array  # (n,)
    latent: Array  # (R, n): the factors' mean
    roots: Array  # (T, R, n): the targets' loadings


class Gaussian:
    """Measurements with a `mean` (D,) and covariance F F' + diag(`noise`). Works in the precision of F."""

    def __init__(self, mean: Array, factors: Array, noise: Array) -> None:
        self._mean, self._noise = mean.astype(factors.dtype)[:, None], noise.astype(factors.dtype)[:, None]
        self._factors = np.ascontiguousarray(factors.T)

    def solve(self, blocks: Iterable[Array], loadings: Array) -> Iterator[Solved]:
        """Each of `blocks` stacks some observations' values and added variances, shape (2, D, n).

        `loadings` (T, R) are those of any targets on the factors.
        """
        rank, start = len(self._factors), 0
        i, j = lower_triangle(rank)
        products = self._factors.take(i, axis=0) * self._factors.take(j, axis=0)
        for sums in _side_by_side(self._sums(products, *block) for block in blocks):
            stop = start + sums.shape[1]
            system = np.empty((rank + 1 + len(loadings), rank, stop - start), sums.dtype)
            system[i, j], system[rank], system[rank + 1 :] = sums[: len(i)], sums[len(i) : -2], loadings[..., None]
            np.einsum("iin->in", system[:rank])[:] += 1
            log_determinants = sums[-1] + eliminate(system)
            distances = sums[-2] - np.einsum("rn,rn->n", system[rank], system[rank])
            yield Solved(slice(start, stop), distances, log_determinants, system[rank], system[rank + 1 :])
            start = stop

    def _sums(self, products: Array, values: Array, added: Array) -> Array:
        """Stacks the lower triangle of F'PF, F'Pr, r'Pr and the log determinant of 1 / P, the noise's variance."""
        sums = np.empty((len(products) + len(self._factors) + 2, values.shape[1]), values.dtype)
        variances = added + self._noise
        precisions = 1 / variances
        paired, rest = variances[len(variances) // 2 :], variances[: len(variances) // 2]
        paired[: len(rest)] *= rest  # Halves the number of logarithms, the dearest step.
        np.log(paired, out=paired).sum(axis=0, out=sums[-1])
        np.matmul(products, precisions, out=sums[: len(products)])
        residuals = np.subtract(values, self._mean, out=variances)
        precisions *= residuals
        np.matmul(self._factors, precisions, out=sums[len(products) : -2])
        residuals *= precisions
        residuals.sum(axis=0, out=sums[-2])
        return sums


def _side_by_side(blocks: Iterable[Array]) -> Iterator[Array]:
    """Joins blocks into chunks that are worth the many calls of an elimination, and still small."""
    waiting, size = [], 0
    for block in blocks:
        waiting.append(block)
        size += block.size
        if size >= max(_CHUNK_VALUES, _SHORTEST_CHUNK * len(block)):
            yield np.hstack(waiting)
            waiting, size = [], 0
    if waiting:
        yield np.hstack(waiting)
