"""One Gaussian conditioned on many observations that each add their own noise, by Woodbury's identity."""

from collections.abc import Iterable

import numpy as np

from invsobol.core.arrays import Array
from invsobol.core.inversion.batched import eliminate, lower_triangle

_BLOCK_BYTES = 2**18  # A few arrays of this size stay in the processor's cache.


class Gaussian:
    """Measurements with a `mean` (D,) and covariance F F' + diag(`noise`). Works in the precision of F."""

    def __init__(self, mean: Array, factors: Array, noise: Array) -> None:
        self._mean, self._noise = mean.astype(factors.dtype)[:, None], noise.astype(factors.dtype)[:, None]
        self._factors = np.ascontiguousarray(factors.T)

    def solve(self, blocks: Iterable[Array], loadings: Array | None = None) -> tuple[Array, Array, Array]:
        """Each of `blocks` stacks some observations' values and added variances, shape (2, D, n).

        Returns their squared distances, their log determinants, and (1 + T, R, n) rows: the latent mean and then the
        `loadings` (T, R) of any targets, in coordinates in which the latent posterior has covariance I.
        """
        rank = len(self._factors)
        i, j = lower_triangle(rank)
        products = self._factors.take(i, axis=0) * self._factors.take(j, axis=0)
        sums = np.concatenate([self._sums(products, *block) for block in blocks], axis=1)
        n_targets = 0 if loadings is None else len(loadings)
        system = np.empty((rank + 1 + n_targets, rank, sums.shape[1]), sums.dtype)
        system[i, j], system[rank] = sums[: len(i)], sums[len(i) : -2]
        np.einsum("iin->in", system[:rank])[:] += 1
        if loadings is not None:
            system[rank + 1 :] = loadings[..., None]
        log_determinants = sums[-1] + eliminate(system)
        return sums[-2] - np.einsum("rn,rn->n", system[rank], system[rank]), log_determinants, system[rank:]

    def _sums(self, products: Array, values: Array, added: Array) -> Array:
        """Stacks the lower triangle of F'PF, F'Pr, r'Pr and the log determinant of 1 / P, the noise's variance."""
        sums = np.empty((len(products) + len(self._factors) + 2, values.shape[1]), values.dtype)
        variances = added + self._noise
        precisions = 1 / variances
        np.log(variances, out=variances).sum(axis=0, out=sums[-1])
        np.matmul(products, precisions, out=sums[: len(products)])
        residuals = np.subtract(values, self._mean, out=variances)
        precisions *= residuals
        np.matmul(self._factors, precisions, out=sums[len(products) : -2])
        residuals *= precisions
        residuals.sum(axis=0, out=sums[-2])
        return sums


def spans(n_observations: int, bytes_each: int) -> list[slice]:
    """Splits observations into the blocks that `Gaussian.solve` is quickest on."""
    step = max(_BLOCK_BYTES // bytes_each, 64)
    return [slice(start, start + step) for start in range(0, n_observations, step)]
