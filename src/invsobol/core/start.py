"""A start from which EM needs few iterations: k-means on ranks, then EM with momentum on a part of the runs."""

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Indices
from invsobol.core.em import Blocks, update
from invsobol.core.gllim import Components
from invsobol.core.mixture import normalise

_KMEANS_STEPS = 3
_MOMENTUM_LIMIT = 15.0  # Unbounded, momentum lets a narrow component seize runs that are far from it.


def cluster(rows: Array, n_parameters: int, n_clusters: int, *, rng: Generator) -> Indices:
    """k-means++ labels. Ranks keep skewed columns from drawing all clusters into their tails."""
    points = _ranks(rows)
    points[:, n_parameters:] *= np.sqrt(n_parameters / max(rows.shape[1] - n_parameters, 1))  # Both sides count alike.
    norms = np.einsum("np,np->n", points, points)
    chosen, distances = [], np.full(len(points), norms.max() * 4)
    for draw in rng.random(n_clusters):
        cumulative = np.cumsum(distances)
        chosen.append(np.searchsorted(cumulative, draw * cumulative[-1]))
        distances = np.clip(norms - 2 * points @ points[chosen[-1]] + norms[chosen[-1]], 0, distances)
    centres = points[chosen]
    for _ in range(_KMEANS_STEPS):
        labels = (points @ centres.T - np.einsum("kp,kp->k", centres, centres) / 2).argmax(axis=1)
        members = _memberships(labels)
        centres = members @ points / members.sum(axis=1, keepdims=True)
    return labels


def from_labels(blocks: Blocks, labels: Indices) -> Components:
    """Each cluster's own fit. One too small for that borrows a few runs' worth of the whole."""
    members = _memberships(labels)
    moments = np.sum([members[:, span] @ features.T for span, features in blocks], axis=0)
    starved = moments[:, 0] < blocks.family.n_inputs + 2
    moments[starved] += moments.sum(axis=0) / len(labels)
    return blocks.family.maximise(moments)


def hasten(blocks: Blocks, components: Components, n_steps: int) -> Components:
    """EM in which each log responsibility moves on by as much as it last moved.

    Borders between components creep for a hundred plain iterations; this covers that way in about fifteen steps.
    The likelihood may dip, which is why plain EM comes last.
    """
    last: dict[int, Array] = {}
    for _ in range(n_steps):
        coefficients = blocks.family.coefficients(components)
        moments = np.zeros(coefficients.shape[::-1])
        for span, features in blocks:
            now = coefficients @ features
            ahead = last.get(span.start)
            if ahead is None or ahead.shape != now.shape:
                ahead = now.copy()
            np.subtract(now, ahead, out=ahead).clip(-_MOMENTUM_LIMIT, _MOMENTUM_LIMIT, out=ahead)
            ahead += now
            moments += features @ normalise(ahead)[0].T
            last[span.start] = now
        components = update(blocks.family, moments.T, components)
    return components


def _memberships(labels: Indices) -> Array:
    return (labels == np.unique(labels)[:, None]).astype(float)


def _ranks(rows: Array) -> Array:
    """Centred. Equal values share the middle of their ranks."""
    columns = np.ascontiguousarray(rows.T)
    order = columns.argsort(axis=1) + len(rows) * np.arange(len(columns))[:, None]
    ordered = columns.ravel()[order]
    firsts = np.flatnonzero(np.diff(ordered, axis=1, prepend=-np.inf))
    counts = np.diff(firsts, append=columns.size)
    ranks = np.empty(columns.size)
    ranks[order.ravel()] = np.repeat(firsts % len(rows) + (counts - len(rows)) / 2, counts)
    return ranks.reshape(columns.shape).T
