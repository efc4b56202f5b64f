"""Moments and draws of weighted items, for many observations at once."""

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Indices


def averaged(weights: Array, values: Array) -> Array:
    """Shape (..., n), for `weights` (M, n) and `values` (..., M, n)."""
    return np.einsum("mn,...mn->...n", weights, values)


def pooled(weights: Array, means: Array, variances: Array) -> tuple[Array, Array]:
    """Mean and variance, shape (L, n), of mixtures with `weights` (M, n) and moments (L, M, n)."""
    mean = averaged(weights, means)
    squares = np.square(means - mean[:, None])
    squares += variances
    return mean, averaged(weights, squares)


def resample(weights: Array, n_draws: int, rng: Generator) -> Indices:
    """For each row of `weights`, `n_draws` sorted positions, each as near to its share as whole numbers allow."""
    reached = np.cumsum(weights, axis=1, dtype=float)
    counts = np.diff(np.floor(reached / reached[:, -1:] * n_draws + rng.random((len(weights), 1))), prepend=0)
    return np.repeat(np.arange(weights.size) % weights.shape[1], counts.astype(int).ravel()).reshape(-1, n_draws)
