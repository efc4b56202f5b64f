"""v(S) = Var E[target | S] / Var target: a surrogate's regression on S, scored on runs that it never saw.

Any regression scores at most the true v(S), so the score is a lower bound, short by the regression's squared error.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from invsobol.core.arrays import Array, Indices
from invsobol.core.gllim_index import expected_values
from invsobol.core.mixture import Mixture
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

    def __call__(self, given: Indices, rows: Indices | None = None) -> Array:
        """With `rows`, only those runs are scored."""
        rows = np.arange(len(self.values)) if rows is None else rows
        return self.sampling.block_sums_of(rows, self._truth[rows] ** 2 - self.errors(given, rows) ** 2)

    @cached_property
    def variances(self) -> Array:
        return np.maximum(self.values[:, self.target].var(axis=0), np.finfo(float).tiny)

    def predict(self, given: Indices, rows: Indices) -> Array:
        """E[target | given] for `rows`, with each target scaled to mean 0 and variance 1."""
        predicted = np.zeros((len(rows), len(self.target)))
        for number, predictor in enumerate(self.predictors if len(given) else []):
            if (mine := self._predictor_of[rows] == number).any():
                predicted[mine] = self._predict(predictor, given, self._scaled[np.ix_(given, rows[mine])].T)
        return predicted

    def errors(self, given: Indices, rows: Indices) -> Array:
        return self._truth[rows] - self.predict(given, rows)

    def squares(self) -> Array:
        """The score of a perfect regression."""
        return self.sampling.block_sums(self._truth**2)

    def leftover_structure(self, given: Indices) -> Array:
        """Share of each target's variance that the regression misses although neighbouring runs agree on it."""
        from scipy.spatial import KDTree  # Slow to import, and only groups need it.

        if not len(given):
            return np.zeros(len(self.target))
        # One fit throughout, since each has errors of its own.
        predictor = max(self.predictors, key=lambda each: len(each.rows))
        rows = self.sampling.distinct_rows[:_MOST_NEIGHBOUR_RUNS]
        scaled = predictor.scales.take(given).forward(self.values[np.ix_(rows, given)])
        predicted = self._predict(predictor, given, scaled)
        points = scaled if len(given) <= _MOST_NEIGHBOUR_DIMENSIONS else predicted[:, :: -(-len(self.target) // 64)]
        points = points @ np.linalg.eigh(points.T @ points)[1][:, -_MOST_NEIGHBOUR_DIMENSIONS:]
        points = points + 1e-9 * np.random.default_rng(0).standard_normal(points.shape)  # Ties defeat the tree.
        unseen = np.isin(rows, predictor.rows)
        neighbours = KDTree(points).query(points[unseen], k=_N_NEIGHBOURS + 1, eps=0.5)[1][:, 1:]
        residuals = self._truth[rows] - predicted
        agreement = np.mean([(residuals[unseen] * residuals[each]).mean(axis=0) for each in neighbours.T], axis=0)
        return _NEIGHBOUR_ALLOWANCE * np.maximum(agreement, 0)

    def _predict(self, predictor: Predictor, given: Indices, scaled: Array) -> Array:
        expected = expected_values(predictor.joint, predictor.scales, self.target, given=given, values=scaled)
        return ((expected - self._means) / np.sqrt(self.variances)).clip(*self._range)

    @cached_property
    def _means(self) -> Array:
        return self.values[:, self.target].mean(axis=0)

    @cached_property
    def _truth(self) -> Array:
        return (self.values[:, self.target] - self._means) / np.sqrt(self.variances)

    @cached_property
    def _range(self) -> tuple[Array, Array]:
        return self._truth.min(axis=0), self._truth.max(axis=0)

    @cached_property
    def _predictor_of(self) -> Indices:
        numbers = np.zeros(len(self.values), dtype=np.intp)
        for number, predictor in enumerate(self.predictors):
            numbers[predictor.rows] = number
        return numbers

    @cached_property
    def _scaled(self) -> Array:
        """Shape (P, N): each run on the scale of its own predictor."""
        scaled = np.empty(self.values.shape[::-1])
        for predictor in self.predictors:
            scaled[:, predictor.rows] = predictor.scales.forward(self.values[predictor.rows]).T
        return scaled


def margin_of_error(scores: Array, squares: Array, sampling: Sampling, confidence: float) -> Array:
    """Half the width of the interval of `scores.sum(axis=0)`, allowing for the error in the target's variance."""
    contrasts = sampling.contrasts(scores - scores.sum(axis=0) * squares)
    return critical_value(contrasts, confidence) * np.sqrt(np.sum(contrasts**2, axis=0))
