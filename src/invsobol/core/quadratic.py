"""Gaussian log densities as one matrix product: each is linear in the products of u = (1, columns) with itself."""

from functools import cache

import numpy as np
from numpy.typing import DTypeLike

from invsobol.core.arrays import Array, Indices


def with_ones(columns: Array, precision: DTypeLike = np.float64) -> Array:
    """u, shape (1 + columns, n), for `columns` of shape (columns, n)."""
    inputs: Array = np.empty((1 + len(columns), columns.shape[1]), precision)
    inputs[0], inputs[1:] = 1, columns
    return inputs


def products(inputs: Array, n_spare: int = 0) -> Array:
    """A row for each product of two rows of `inputs`, above `n_spare` rows that are left for the caller."""
    result = rest = np.empty((len(inputs) * (len(inputs) + 1) // 2 + n_spare, inputs.shape[1]), inputs.dtype)
    for i in range(len(inputs)):
        np.multiply(inputs[i], inputs[i:], out=rest[: len(inputs) - i])
        rest = rest[len(inputs) - i :]
    return result


def coefficients_of(forms: Array, log_peaks: Array) -> Array:
    """Shape (K, products): times the products of u, they give log_peaks - u' forms u / 2."""
    first, second, factors = _upper_triangle(forms.shape[1])
    coefficients = forms[:, first, second] * factors
    coefficients[:, 0] += log_peaks
    return coefficients


@cache
def _upper_triangle(size: int) -> tuple[Indices, Indices, Array]:
    first, second = np.triu_indices(size)
    return first, second, np.where(first == second, -0.5, -1)
