"""Separate solutions: sets of mixture components that overlap among themselves, but not with the others."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from invsobol.core.arrays import Array, Indices, Mask, concatenated
from invsobol.core.inversion.batched import eliminate, true_cells
from invsobol.core.inversion.weighted import pooled

_APART = 10.0  # Two equal Gaussians are then 4.5 standard deviations apart, with a sixth of the density between.
_SLIGHT = 0.01  # Of the heaviest component's weight. A lighter one neither makes nor joins solutions.
_SMALLEST_SOLUTION = 0.02
_JITTER = 1e-8  # Fractions that sum to one have a singular covariance.


class Solutions(NamedTuple):
    """The solutions of those observations that have several, heaviest first."""

    rows: Indices  # (S,)
    ranks: Indices  # (S,)
    weights: Array  # (S,)
    means: Array  # (S, L)
    stds: Array  # (S, L)

    @classmethod
    def join(cls, parts: Sequence["Solutions"]) -> "Solutions":
        """In the order of the rows."""
        fields = concatenated(parts, axis=0)
        by_row = np.argsort(fields[0], kind="stable")
        return cls(*(field[by_row] for field in fields))

    def renumbered(self, rows: Indices) -> "Solutions":
        return self._replace(rows=rows[self.rows])


class Ellipsoids(NamedTuple):
    """The components of n mixtures. A cell is a position in the flattened (M, n)."""

    weights: Array  # (M, n)
    means: Array  # (L, M, n)
    covariances_at: Callable[[Indices], Array]  # Of P cells, shape (L, L, P). Few are ever asked for.

    def overlap(self, first: Indices, second: Indices) -> Mask:
        """Of pairs of cells."""
        means = self.means.reshape(len(self.means), -1)
        covariances = self.covariances_at(first)
        system = np.empty((len(means) + 1, len(means), len(first)), covariances.dtype)
        np.add(covariances, self.covariances_at(second), out=system[:-1])
        np.einsum("iip->ip", system[:-1])[:] += _JITTER
        system[-1] = means.take(first, axis=1) - means.take(second, axis=1)
        eliminate(system)
        return np.einsum("lp,lp->p", system[-1], system[-1]) < _APART


def doubtful_rows(components: Ellipsoids, heaviest: Indices) -> Indices:
    """The mixtures in which enough lies apart from the `heaviest` cell to make a second solution. Usually few."""
    weights = components.weights
    others = weights > _SLIGHT * weights.take(heaviest)
    others.put(heaviest, False)
    others &= (weights * others).sum(axis=0) >= _SMALLEST_SOLUTION
    members, rows = true_cells(others)
    cells = members * len(heaviest) + rows
    apart = ~components.overlap(heaviest.take(rows), cells)
    return np.flatnonzero(np.bincount(rows, weights.take(cells) * apart) >= _SMALLEST_SOLUTION)


def link(components: Ellipsoids, rows: Indices) -> Indices:
    """The number of the solution that each component of some `rows` belongs to, or -1. Shape (M, len(rows)).

    A solution grows from its heaviest component through overlaps, so that a long ridge is one solution.
    """
    weights, n_mixtures = components.weights.take(rows, axis=1), components.weights.shape[1]
    labels = np.full(weights.shape, -1)
    waiting = weights > _SLIGHT * weights.max(axis=0)
    frontier = np.zeros(weights.shape, dtype=bool)  # In a solution, with neighbours not yet looked for.
    latest = np.full(len(rows), -1)
    while len(at := np.flatnonzero(waiting.any(axis=0))):
        growing = frontier.any(axis=0)
        latest += ~growing
        sources = (weights * (frontier | (waiting & ~growing))).argmax(axis=0)
        labels[sources[at], at], waiting[sources[at], at], frontier[sources[at], at] = latest[at], False, False
        others, at = true_cells(waiting)
        near = components.overlap(sources[at] * n_mixtures + rows[at], others * n_mixtures + rows[at])
        others, at = others[near], at[near]
        labels[others, at], waiting[others, at], frontier[others, at] = latest[at], False, True
    return labels


def gather(labels: Indices, weights: Array, means: Array, variances: Array) -> Solutions:
    """Pools the members (M, n) of each solution, which have moments of shape (L, M, n)."""
    rows = np.flatnonzero(labels.max(axis=0) > 0)
    labels, weights, means, variances = labels[:, rows], weights[:, rows], means[..., rows], variances[..., rows]
    members = [weights * (labels == label) for label in range(labels.max(initial=0) + 1)]
    totals = np.sum(members, axis=1)
    moments = np.array(
        [pooled(own / np.maximum(total, 1e-300), means, variances) for own, total in zip(members, totals, strict=True)]
    )
    totals[totals < _SMALLEST_SOLUTION] = 0
    totals[:, np.count_nonzero(totals, axis=0) < 2] = 0
    order = np.argsort(-totals, axis=0, kind="stable")
    at, ranks = np.nonzero(np.take_along_axis(totals, order, axis=0).T)
    label = order[ranks, at]
    shares = totals[label, at] / totals.sum(axis=0)[at]
    return Solutions(rows[at], ranks, shares, moments[label, 0, :, at], np.sqrt(moments[label, 1, :, at]))
