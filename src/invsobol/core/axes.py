"""The leading principal axes of many columns."""

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array


def principal_axes(sample: Array, most: int, floor: float, rng: Generator) -> Array:
    """Shape (columns, 1 to `most`): those with more variance than `floor`, by randomised subspace iteration."""
    sample = np.asarray(sample, dtype=float)
    basis = rng.standard_normal((sample.shape[1], min(most + 8, *sample.shape)))
    for _ in range(3):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    scores = sample @ basis
    variances, turns = np.linalg.eigh(scores.T @ scores / len(sample))
    return basis @ turns[:, ::-1][:, : np.clip(np.count_nonzero(variances > floor), 1, most)]
