"""Each observation's posterior as a short Gaussian mixture. Observations are on the last axis of every array."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from invsobol.core.arrays import Array, Indices
from invsobol.core.inversion.batched import stable_order

NEGLIGIBLE = 1e-5  # A lighter component is left out of an observation's posterior.
LOG_NEGLIGIBLE = float(np.log(NEGLIGIBLE))
SMALLEST_STD = 1e-6

_GROUP_VALUES = 2**16  # So that a group's arrays stay in the processor's cache.
_PADDING_VALUES = 2**14  # Working through so much padding costs as much as starting another group.


class Spreads(NamedTuple):
    """A table of S covariances, to which components refer. Observations with the same noise share K of them."""

    covariances: Array  # (L, L, S)
    stds: Array  # (L, S), in single precision

    @classmethod
    def of(cls, covariances: Array) -> "Spreads":
        variances = np.einsum("iis->is", covariances).astype(np.float32, order="C")
        return cls(covariances, np.sqrt(variances.clip(SMALLEST_STD**2, np.inf)))


class Components(NamedTuple):
    """M components over L parameters for each of n observations. Padding has weight 0."""

    rows: Indices  # (n,): which observations these are
    weights: Array  # (M, n)
    means: Array  # (L, M, n)
    origins: Indices  # (M, n): each one's number in the joint mixture
    distances: Array  # (M, n): squared Mahalanobis distance of the observation
    slots: Indices  # (M, n): each one's place in `spreads`
    spreads: Spreads

    def stds(self) -> Array:
        """Shape (L, M, n)."""
        return self.spreads.stds.take(self.slots, axis=1)

    def covariances(self) -> Array:
        """Shape (L, L, M, n)."""
        return self.spreads.covariances.take(self.slots, axis=2)


class Pairs(NamedTuple):
    """A flat list of P pairs of an observation and a component, in any order."""

    observations: Indices  # (P,)
    origins: Indices  # (P,)
    log_weights: Array  # (P,): up to a constant per observation
    distances: Array  # (P,)
    means: Array  # (L, P)

    def grouped(self, rows: Indices, highest: Array, spreads: Spreads, slots: Indices) -> Iterator[Components]:
        """Those that matter, as a few rectangles in each of which the observations have about as many.

        `rows` are the observations' numbers, and `highest` their highest log weights.
        """
        all_weights = np.exp(self.log_weights - highest.take(self.observations))
        totals = np.bincount(self.observations, all_weights)
        kept = np.flatnonzero(all_weights > NEGLIGIBLE * totals.take(self.observations))
        observations = self.observations.take(kept)
        kept, all_counts = kept.take(stable_order(observations)), np.bincount(observations)
        starts = np.cumsum(all_counts) - all_counts
        for group in _similar(all_counts, len(self.means)):
            counts = all_counts.take(group)
            ranks = np.arange(counts[-1])[:, None]
            at = kept.take(starts.take(group) + np.minimum(ranks, counts - 1))
            weights = all_weights.take(at)
            weights *= ranks < counts
            weights /= weights.sum(axis=0)
            yield Components(
                rows.take(group),
                weights,
                self.means.take(at, axis=1),
                self.origins.take(at),
                self.distances.take(at),
                slots.take(at),
                spreads,
            )


def _similar(counts: Indices, values_each: int) -> Iterator[Indices]:
    """Splits the positions of `counts` into groups, each in increasing order of count."""
    order = stable_order(counts)
    while len(order):
        largest = counts[order[-1]] * values_each
        fitting = order[-max(_GROUP_VALUES // largest, 1) :]
        padding = np.cumsum(largest - counts.take(fitting[::-1]) * values_each)
        size = np.searchsorted(padding, _PADDING_VALUES)
        yield order[-size:]
        order = order[:-size]
