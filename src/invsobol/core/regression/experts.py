"""What each route to a regression ends in."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from invsobol.core.arrays import Array

_SMALLEST_LOG_WEIGHT = -30.0  # Far smaller weights are subnormal numbers, on which arithmetic is slow.


@dataclass(frozen=True)
class Experts:
    """Given G columns of n runs, each component predicts T targets by an affine map, and has a weight."""

    inputs: Array  # (1 + G, n): ones, then the columns.
    maps: Array  # (K, T, 1 + G): b* and A*.
    variances: Array  # (K, T): the diagonal of Sigma*.
    weights: Callable[[slice], Array]  # (K, some runs): w*, up to a factor per run.


def with_ones(columns: Array, precision: type) -> Array:
    inputs: Array = np.ones((1 + len(columns), columns.shape[1]), precision)
    inputs[1:] = columns
    return inputs


def relative_weights(log_weights: Array) -> Array:
    """In place, with 1 for the likeliest component of each run."""
    log_weights -= log_weights.max(axis=0)
    floor = np.full(log_weights.shape[1], _SMALLEST_LOG_WEIGHT, log_weights.dtype)  # Far quicker than a scalar.
    return np.exp(np.maximum(log_weights, floor, out=log_weights), out=log_weights)


def slices(length: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, length, step)]
