"""What each route to a regression ends in."""

from collections.abc import Callable
from dataclasses import dataclass

from invsobol.core.arrays import Array


@dataclass(frozen=True)
class Experts:
    """Given G columns of n runs, each component predicts T targets by an affine map, and has a weight."""

    inputs: Array  # (1 + G, n): ones, then the columns.
    maps: Array  # (K, T, 1 + G): b* and A*.
    variances: Array  # (K, T): the diagonal of Sigma*.
    weights: Callable[[slice], Array]  # (K, some runs): w*, up to a factor per run.
