"""v(S) = Var E[target | S] / Var target: a surrogate's regression on S, scored on runs that it never saw.

Any regression scores at most the true v(S), so the score is a lower bound, short by the regression's squared error.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from invsobol.core.arrays import Array, Indices
from invsobol.core.mixture import Mixture
from invsobol.core.regression.expectation import expectation
from invsobol.core.regression.routes import experts_for
from invsobol.core.sampling import Sampling, critical_value
from invsobol.core.scales import Scales

_N_NEIGHBOURS = 4
_NEIGHBOUR_ALLOWANCE = 2  # Neighbours are some way off, so they share only a part of the error.
_MOST_NEIGHBOUR_DIMENSIONS = 6
_MOST_NEIGHBOUR_RUNS = 16384


@dataclass(frozen=True)
class Predictor:
    joint: Mixture
    scales: Scales
    rows: Indices  # Those that it is to predict.


@dataclass(frozen=True)
class SetFunction:
    """Scores come as sums over each block of runs, shape (blocks, targets).

    They add up to v(S). Sums and differences of them are still such arrays, and their spread gives the interval.
    """

    values: Array  # (N, P): every column, with noise, in the user's units.
    predictors: list[Predictor]
    sampling: Sampling
    target: Indices

    def __call__(self, given: Indices) -> Array:
        """Remembers its answers, since every kind of index asks for the whole."""
        if (key := frozenset(given.tolist())) not in self._scores:
            self._scores[key] = next(self.each([given]))
        return self._scores[key]

    def each(self, sets: Sequence[Indices], rows: Indices | None = None) -> Iterator[Array]:
        """The score of each set, quickest if it starts as the one before does. With `rows`, only those runs count."""
        rows = np.arange(len(self.values)) if rows is None else rows
        numbers, filled = self._predictor_of[rows], [given for given in sets if len(given)]
        *others, last = (self._scores_of(self.predictors[i], filled, rows[numbers == i]) for i in np.unique(numbers))
        # One predictor at a time, since what its sets share can be large.
        parts = [*(iter(list(scores)) for scores in others), last]
        nothing = np.zeros((self.sampling.n_blocks, len(self.target)))
        for given in sets:
            yield sum(map(next, parts), nothing) if len(given) else nothing

    @cached_property
    def variances(self) -> Array:
        return np.maximum(self.values[:, self.target].var(axis=0), np.finfo(float).tiny)

    @property
    def main_predictor(self) -> Predictor:
        return max(self.predictors, key=lambda each: len(each.rows))

    def errors(self, given: Indices, rows: Indices) -> Array:
        """Shape (targets, rows): what the main predictor is off by, in standard deviations of the target."""
        (predicted,) = self._predict(self.main_predictor, [given], self._on_scale(self.main_predictor, rows))
        return self._truth[:, rows] - predicted

    def squares(self) -> Array:
        """The score of a perfect regression."""
        return self.sampling.block_sums(self._truth.T**2)

    def leftover_structure(self, given: Indices) -> Array:
        """Share of each target's variance that the regression misses although neighbouring runs agree on it."""
        if (key := frozenset(given.tolist())) not in self._leftovers:
            self._leftovers[key] = self._leftover_structure(given) if key else np.zeros(len(self.target))
        return self._leftovers[key]

    def _leftover_structure(self, given: Indices) -> Array:
        from scipy.spatial import KDTree  # Slow to import, and only groups need it.

        predictor = self.main_predictor  # One fit throughout, since each has errors of its own.
        rows = self.sampling.distinct_rows[:_MOST_NEIGHBOUR_RUNS]
        scaled = self._on_scale(predictor, rows)
        (predicted,) = self._predict(predictor, [given], scaled)
        points = scaled[given] if len(given) <= _MOST_NEIGHBOUR_DIMENSIONS else predicted[:: -(-len(predicted) // 64)]
        points = points.T @ np.linalg.eigh(points @ points.T)[1][:, -_MOST_NEIGHBOUR_DIMENSIONS:]
        points = points + 1e-9 * np.random.default_rng(0).standard_normal(points.shape)  # Ties defeat the tree.
        unseen = np.isin(rows, predictor.rows)
        neighbours = KDTree(points).query(points[unseen], k=_N_NEIGHBOURS + 1, eps=0.5)[1][:, 1:]
        residuals = np.ascontiguousarray((self._truth[:, rows] - predicted).T)
        agreement = np.mean([(residuals[unseen] * residuals[each]).mean(axis=0) for each in neighbours.T], axis=0)
        return _NEIGHBOUR_ALLOWANCE * np.maximum(agreement, 0)

    def _scores_of(self, predictor: Predictor, sets: Sequence[Indices], rows: Indices) -> Iterator[Array]:
        if not sets:
            return
        summing, doubled = self.sampling.summing(rows), 2 * self._truth.take(rows, axis=1)
        for predicted in self._predict(predictor, sets, self._scaled[rows].T):
            yield summing @ (predicted * (doubled - predicted)).T  # truth^2 - (truth - predicted)^2

    def _predict(self, predictor: Predictor, sets: Sequence[Indices], scaled: Array) -> Iterator[Array]:
        """E[target | set] on the scale of `_truth`, from columns on the predictor's scale."""
        scales, spreads = predictor.scales.take(self.target), np.sqrt(self.variances)
        scales = replace(scales, centre=(scales.centre - self._means) / spreads, width=scales.width / spreads)
        for experts in experts_for(predictor.joint, self.target, sets, scaled, single=True):
            yield expectation(experts, scales).clip(*self._range)

    def _on_scale(self, predictor: Predictor, rows: Indices) -> Array:
        return predictor.scales.forward(self.values[rows]).T

    @cached_property
    def _scores(self) -> dict[frozenset[int], Array]:
        return {}

    @cached_property
    def _leftovers(self) -> dict[frozenset[int], Array]:
        return {}

    @cached_property
    def _means(self) -> Array:
        return self.values[:, self.target].mean(axis=0)

    @cached_property
    def _truth(self) -> Array:
        """Shape (targets, N), each with mean 0 and variance 1."""
        return np.ascontiguousarray(((self.values[:, self.target] - self._means) / np.sqrt(self.variances)).T)

    @cached_property
    def _range(self) -> tuple[Array, Array]:
        return self._truth.min(axis=1, keepdims=True), self._truth.max(axis=1, keepdims=True)

    @cached_property
    def _predictor_of(self) -> Indices:
        numbers = np.zeros(len(self.values), dtype=np.intp)
        for number, predictor in enumerate(self.predictors):
            numbers[predictor.rows] = number
        return numbers

    @cached_property
    def _scaled(self) -> Array:
        """Shape (N, P): each run on the scale of its own predictor."""
        scaled = np.empty(self.values.shape)
        for predictor in self.predictors:
            scaled[predictor.rows] = predictor.scales.forward(self.values[predictor.rows])
        return scaled


def margin_of_error(scores: Array, squares: Array, sampling: Sampling, confidence: float) -> Array:
    """Half the width of the interval of `scores.sum(axis=0)`, allowing for the error in the target's variance."""
    contrasts = sampling.contrasts(scores - scores.sum(axis=0) * squares)
    return critical_value(contrasts, confidence) * np.sqrt(np.sum(contrasts**2, axis=0))
