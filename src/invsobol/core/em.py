"""Expectation-maximisation for GLLiM, as matrix products on blocks of runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from invsobol.core.arrays import Array
from invsobol.core.gllim import Components, Family
from invsobol.core.mixture import normalise
from invsobol.core.threads import Map

_BLOCK_BYTES = 2**20  # Features of this size stay in the processor's cache between the two products.
_KEPT_BYTES = 2**27  # Features beyond this are made again in each iteration, which keeps memory flat.
_ROWS_PER_TASK = 8192  # Fixed, so that sums are taken in the same order on any number of threads.
_EMPTY = 1e-6  # Runs.


@dataclass(frozen=True)
class Fit:
    components: Components
    log_likelihoods: list[float]  # Mean per run: at the start, then after each iteration.
    converged: bool


class Blocks:
    """The features of some runs, a block at a time."""

    def __init__(self, rows: Array, family: Family) -> None:
        self.rows, self.family = rows, family
        self._size = int(np.clip(_BLOCK_BYTES // (8 * family.n_features), 256, 512))
        self._n_kept = _KEPT_BYTES // (8 * family.n_features)
        self._kept: dict[int, Array] = {}

    def head(self, n_rows: int) -> "Blocks":
        """At least `n_rows` of the first runs, in whole blocks whose features are shared."""
        head = Blocks(self.rows[: -(-n_rows // self._size) * self._size], self.family)
        head._kept = self._kept
        return head

    def tasks(self) -> list[range]:
        starts = range(0, len(self.rows), self._size)
        step = _ROWS_PER_TASK // self._size
        return [starts[first : first + step] for first in range(0, len(starts), step)]

    def of(self, starts: Iterable[int]) -> Iterator[tuple[slice, Array]]:
        for start in starts:
            span = slice(start, start + self._size)
            features = self._kept.get(start)
            if features is None:
                features = self.family.features(self.rows[span])
                if span.stop <= self._n_kept:
                    self._kept[start] = features
            yield span, features

    def __iter__(self) -> Iterator[tuple[slice, Array]]:
        return self.of(range(0, len(self.rows), self._size))


def run_em(blocks: Blocks, start: Components, *, iterations: Iterable[int], tol: float, map_tasks: Map = map) -> Fit:
    """Iterates until the mean log-likelihood gains less than `tol` per column, or `iterations` run out."""
    components, converged = start, False
    moments, log_likelihood = _expect(blocks, components, map_tasks)
    history = [log_likelihood]
    for _ in iterations:
        candidate = update(blocks.family, moments, components)
        moments, log_likelihood = _expect(blocks, candidate, map_tasks)
        gain = log_likelihood - history[-1]
        if gain >= 0:  # Only rounding can make it fall, at the very end.
            components = candidate
        history.append(max(log_likelihood, history[-1]))
        if converged := gain < tol * blocks.rows.shape[1]:
            break
    return Fit(components, history, converged)


def update(family: Family, moments: Array, previous: Components) -> Components:
    """The M-step. An empty component is dropped; one about to collapse onto a few runs keeps its last shape.

    Neither lowers the likelihood.
    """
    alive = moments[:, 0] > _EMPTY
    components = family.maximise(moments[alive])
    starved = moments[alive, 0] < family.n_inputs + 2
    if starved.any() and not starved.all():
        for name, values in vars(components).items():
            if name != "weights":
                values[starved] = getattr(previous, name)[alive][starved]
    return components


def _expect(blocks: Blocks, components: Components, map_tasks: Map) -> tuple[Array, float]:
    """The E-step: each component's weighted sums of features, and the mean log-likelihood."""
    coefficients = blocks.family.coefficients(components)

    def sweep(starts: range) -> tuple[Array, float]:
        moments, total = np.zeros(coefficients.shape[::-1]), 0.0
        for _, features in blocks.of(starts):
            responsibilities, log_density = normalise(coefficients @ features)
            moments += features @ responsibilities.T
            total += log_density.sum()
        return moments.T, total

    moments, total = np.zeros(coefficients.shape), 0.0
    for task_moments, task_total in map_tasks(sweep, blocks.tasks()):
        moments += task_moments
        total += task_total
    return moments, float(total / len(blocks.rows))
