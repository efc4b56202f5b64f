"""A start from which EM needs few iterations: k-means on ranks, then EM with momentum on a part of the runs."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Indices
from invsobol.core.blocks import Blocks
from invsobol.core.em import update
from invsobol.core.gllim import Components
from invsobol.core.mixture import normalise
from invsobol.core.threads import Map

_RUNS_PER_COEFFICIENT = (14, 48, 200)  # Of each component's affine map, in each stage.
_STEPS_PER_STAGE = 8
_KMEANS_STEPS = 8
_MOMENTUM = 1.5
_MOMENTUM_LIMIT = 0.3  # Per column. Unbounded, momentum lets a narrow component seize runs that are far from it.
_SINGLE_PRECISION_FLOOR = 3e-6
_MOST_FULL_MEASUREMENTS = 24


def find_start(blocks: Blocks, n_parameters: int, n_components: int, *, rng: Generator, map_tasks: Map) -> Components:
    """Works in single precision, which is twice as fast and good enough while variances stay above its rounding."""
    if n_components == 1:
        return from_labels(blocks, np.zeros(len(blocks.rows), dtype=np.intp))
    family = replace(blocks.family, floor=max(blocks.family.floor, _SINGLE_PRECISION_FLOOR))
    if wide := family.n_inputs > n_parameters + _MOST_FULL_MEASUREMENTS:  # The far cheaper diagonal model leads.
        family = replace(family, n_inputs=n_parameters, n_outputs=family.n_inputs - n_parameters)
    sizes = [min(runs * n_components * (n_parameters + 2), len(blocks.rows)) for runs in _RUNS_PER_COEFFICIENT]
    if 3 * sizes[-1] > len(blocks.rows):  # A last stage pays only where it is much cheaper than EM on all runs.
        sizes.pop()
    rows = cast(Array, blocks.rows[: sizes[-1]].astype(np.float32))
    labels = _cluster(rows[: sizes[0]], n_parameters, n_components, rng)
    components = from_labels(Blocks(rows[: sizes[0]], family), labels)
    for size in sorted(set(sizes)):
        stage = Blocks(rows[:size], family)
        components = _hasten(stage, components, map_tasks)
    if not wide:
        return components
    coefficients = family.coefficients(components).astype(np.float32)
    labels = np.concatenate([(coefficients @ stage.features(i)).argmax(axis=0) for i in range(len(stage.spans))])
    order = np.argsort(labels, kind="stable")
    return from_labels(Blocks(blocks.rows[: len(order)], blocks.family, order), labels[order])


def _cluster(rows: Array, n_parameters: int, n_clusters: int, rng: Generator) -> Indices:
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
    """Each cluster's own fit. One too small for that borrows a run's worth of the whole."""
    labels = np.unique(labels, return_inverse=True)[1]

    def weigh(number: int, features: Array) -> tuple[Indices, Array]:
        own = labels[blocks.spans[number]]
        return np.unique(own), _memberships(own).astype(features.dtype)

    moments = blocks.moments(labels.max() + 1, weigh, map)
    starved = moments[:, 0] < blocks.family.n_inputs + 2
    moments[starved] += moments.sum(axis=0) / len(labels)
    return blocks.family.maximise(moments)


def _hasten(blocks: Blocks, components: Components, map_tasks: Map) -> Components:
    """EM in which each log responsibility moves on in the direction in which it last moved.

    Borders between components creep for a hundred plain iterations; this covers that way in about fifteen steps.
    The likelihood may dip, which is why plain EM comes last.
    """
    limit = _MOMENTUM_LIMIT * blocks.rows.shape[1]
    last: dict[int, Array] = {}

    def weigh(coefficients: Array, number: int, features: Array) -> tuple[slice, Array]:
        now, ahead = coefficients @ features, last.get(number)
        if ahead is None or ahead.shape != now.shape:
            ahead = now.copy()
        np.subtract(now, ahead, out=ahead).clip(-limit, limit, out=ahead)
        ahead *= _MOMENTUM
        ahead += now
        last[number] = now
        return slice(None), normalise(ahead)[0]

    for _ in range(_STEPS_PER_STAGE):
        coefficients = blocks.family.coefficients(components).astype(blocks.rows.dtype)
        moments = blocks.moments(len(coefficients), partial(weigh, coefficients), map_tasks)
        components = update(blocks.family, moments, components)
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
