"""Array operations on items that are many and small."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np

from invsobol.core.arrays import Array, Indices, Mask, slices

_BLOCK_BYTES = 2**18


@contextmanager
def unbuffered() -> Iterator[None]:
    """To broadcast along rows shorter than its buffer, NumPy first copies them, which costs more than a sum."""
    with np.errstate():  # Restores the size.
        np.setbufsize(256)
        yield


def spans(n_items: int, bytes_each: int, least: int = 1) -> list[slice]:
    """Splits items into blocks, a few of which stay in the processor's cache."""
    return slices(n_items, max(_BLOCK_BYTES // max(bytes_each, 1), least))


def true_cells(mask: Mask) -> tuple[Indices, Indices]:
    """`np.nonzero` of a matrix, several times faster."""
    flat = np.flatnonzero(mask)
    rows = flat // mask.shape[1]
    return rows, flat - rows * mask.shape[1]


def stable_order(keys: Indices) -> Indices:
    """`np.argsort` of small natural numbers. In a narrow type they get a radix sort."""
    return np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")


@lru_cache
def lower_triangle(size: int) -> tuple[Indices, Indices]:
    return np.tril_indices(size)


def eliminate(matrices: Array) -> Array:
    """Cholesky factors of many small matrices, in place; much faster than LAPACK, which takes them one by one.

    `matrices` has shape (R + extra, R, n) and holds the lower triangle of A above some rows B. These become
    the root C of A = C C', and B inverse(C)'. Returns the log determinants of A.
    """
    pivots = np.empty(matrices.shape[1:], matrices.dtype)
    smallest = np.finfo(matrices.dtype).tiny ** (1 / 3)  # Rounding can take a pivot below 0.
    for j, pivot in enumerate(pivots):
        column = matrices[j:, j]
        if j:
            column -= np.einsum("irn,rn->in", matrices[j:, :j], matrices[j, :j])
        np.maximum(column[0], smallest, out=pivot)
        column *= 1 / np.sqrt(pivot)
    return np.log(pivots).sum(axis=0)
