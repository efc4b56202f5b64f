"""Separate solutions: sets of mixture components that overlap among themselves, but not with the others."""

from typing import NamedTuple

import numpy as np

from invsobol.core.arrays import Array, Indices
from invsobol.core.inversion.bounded import pooled
from invsobol.core.inversion.components import eliminate, true_cells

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


def link(weights: Array, means: Array, covariances: Array) -> Indices:
    """The number of the solution that each component belongs to, or -1. Shapes are those of `Components`.

    A solution grows from its heaviest component through overlaps, so that a long ridge is one solution.
    """
    labels = np.full(weights.shape, -1)
    waiting = weights > _SLIGHT * weights.max(axis=0)
    frontier = np.zeros(weights.shape, dtype=bool)  # In a solution, with neighbours not yet looked for.
    latest = np.full(weights.shape[1], -1)
    while len(rows := np.flatnonzero(waiting.any(axis=0))):
        growing = frontier[:, rows].any(axis=0)
        latest[rows] += ~growing
        source = (weights[:, rows] * np.where(growing, frontier[:, rows], waiting[:, rows])).argmax(axis=0)
        labels[source, rows], waiting[source, rows], frontier[source, rows] = latest[rows], False, False
        others, at = true_cells(waiting[:, rows])
        source, rows = source[at], rows[at]
        system = np.empty((len(means) + 1, len(means), len(rows)))
        system[:-1] = (
            covariances[..., source, rows] + covariances[..., others, rows] + _JITTER * np.eye(len(means))[..., None]
        )
        system[-1] = means[:, source, rows] - means[:, others, rows]
        eliminate(system)
        near = np.einsum("lp,lp->p", system[-1], system[-1]) < _APART
        others, rows = others[near], rows[near]
        labels[others, rows], waiting[others, rows], frontier[others, rows] = latest[rows], False, True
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
