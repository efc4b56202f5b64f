"""Each observation's posterior as a short Gaussian mixture. Observations are on the last axis of every array."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from invsobol.core.arrays import Array, Indices, Mask


class Components(NamedTuple):
    """M components over L parameters for each of n observations. Padding has weight 0."""

    rows: Indices  # (n,): which observations these are
    weights: Array  # (M, n)
    means: Array  # (L, M, n)
    covariances: Array  # (L, L, M, n)
    origins: Indices  # (M, n): each one's number in the joint mixture
    distances: Array  # (M, n): squared Mahalanobis distance of the observation

    def stds(self) -> Array:
        """Shape (L, M, n)."""
        return np.sqrt(np.einsum("iimn->imn", self.covariances))


def grouped_by_count(counts: Indices) -> Iterator[tuple[Indices, Indices, Array]]:
    """Turns a flat list, with `counts` items per row, into a few rectangles that need little padding.

    Yields the rows, the position of their items in the list, shape (M, n), and 1 for an item or 0 for padding.
    """
    starts = np.cumsum(counts) - counts
    sizes = np.ceil(np.log(counts) / np.log(1.35))
    for size in np.unique(sizes):
        rows = np.flatnonzero(sizes == size)
        ranks = np.arange(counts[rows].max())[:, None]
        yield rows, starts[rows] + np.minimum(ranks, counts[rows] - 1), (ranks < counts[rows]).astype(float)


def true_cells(mask: Mask) -> tuple[Indices, Indices]:
    """`np.nonzero` of a matrix, several times faster."""
    flat = np.flatnonzero(mask)
    rows = flat // mask.shape[1]
    return rows, flat - rows * mask.shape[1]


def eliminate(matrices: Array) -> Array:
    """Cholesky factors of many small matrices, in place; much faster than LAPACK, which takes them one by one.

    `matrices` has shape (R + extra, R, n) and holds the lower triangle of A above some rows B. These become
    the root C of A = C C', and B inverse(C)'. Returns the log determinants of A.
    """
    log_determinants = np.zeros(matrices.shape[2])
    for j in range(matrices.shape[1]):
        column = matrices[j:, j]
        if j:
            column -= np.einsum("irn,rn->in", matrices[j:, :j], matrices[j, :j])
        pivot = np.maximum(column[0], 1e-100)  # Rounding can take it below 0.
        log_determinants += np.log(pivot)
        column *= 1 / np.sqrt(pivot)
    return log_determinants
