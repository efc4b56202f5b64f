"""Regression on a set that is built up one column at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from invsobol.core.arrays import Array, Indices
from invsobol.core.mixture import Mixture, relative_weights
from invsobol.core.quadratic import coefficients_of, products, with_ones
from invsobol.core.regression.experts import Experts

_SMALLEST_VARIANCE = 1e-10
_SHARPEST_FOR_SINGLE = 1e6  # Sum of a component's precisions. Rounding then moves its weight by a few percent at most.


@dataclass(frozen=True)
class Conditioned:
    """With u = (1, given), a component's log weight is its log peak less half of |whitener u|^2."""

    log_peaks: Array  # (K,)
    whitener: Array  # (K, G, 1 + G)
    maps: Array
    variances: Array

    @cached_property
    def form(self) -> Array:
        """Shape (K, 1 + G, 1 + G): the squared distance is u' form u."""
        return np.ascontiguousarray(self.whitener.mT) @ self.whitener

    def precision(self, single: bool) -> type:
        return np.float32 if single and np.einsum("kii->k", self.form).max() < _SHARPEST_FOR_SINGLE else np.float64


class Chain:
    """Cholesky's recursion, which whitens each column against those before it. Sets that start alike share steps."""

    def __init__(self, joint: Mixture, target: Indices, longest: int) -> None:
        self._joint, self._wanted = joint, joint.marginal(target)
        self._prior_variances = self._wanted.component_variances()
        n_components, _, self._rank = joint.factors.shape
        self._columns: list[int] = []
        # Per step, the whitened column: its covariance with the latent factors, then its coefficients on u.
        self._steps = np.zeros((n_components, longest, self._rank + 1 + longest))
        self._log_peaks = np.tile(np.log(joint.weights), (1 + longest, 1))

    def condition(self, given: Indices) -> Conditioned:
        """Valid until the next call."""
        columns = given.tolist()
        while self._columns != columns[: len(self._columns)]:
            self._columns.pop()
        for column in columns[len(self._columns) :]:
            self._append(column)
        steps = self._steps[:, : len(given), : self._rank + 1 + len(given)]
        whitener, covariances = steps[:, :, self._rank :], self._wanted.factors @ steps[:, :, : self._rank].mT
        maps = covariances @ whitener
        maps[:, :, 0] += self._wanted.means
        variances = self._prior_variances - np.einsum("ktg,ktg->kt", covariances, covariances)
        return Conditioned(self._log_peaks[len(given)], whitener, maps, variances)

    def _append(self, column: int) -> None:
        done, rank = len(self._columns), self._rank
        factors, noise = self._joint.factors[:, column], self._joint.diagonal[:, column]
        earlier = self._steps[:, :done, : rank + 2 + done]
        overlaps = (earlier[:, :, :rank] @ factors[:, :, None])[:, :, 0]
        unexplained = np.einsum("kr,kr->k", factors, factors) - np.einsum("kg,kg->k", overlaps, overlaps)
        spread = np.sqrt(np.maximum(unexplained + noise, _SMALLEST_VARIANCE))
        step = (-overlaps[:, None] @ earlier)[:, 0]
        step[:, :rank] += factors
        step[:, rank] -= self._joint.means[:, column]
        step[:, -1] = 1
        self._steps[:, done, : step.shape[1]] = step / spread[:, None]
        self._log_peaks[done + 1] = self._log_peaks[done] - np.log(spread)
        self._columns.append(column)


def by_products(conditioned: Conditioned, columns: Array, single: bool) -> Experts:
    inputs = with_ones(columns, conditioned.precision(single))
    coefficients = coefficients_of(conditioned.form, conditioned.log_peaks).astype(inputs.dtype)

    def weights(runs: slice) -> Array:
        return relative_weights(coefficients @ products(inputs[:, runs]))

    return Experts(inputs, conditioned.maps, conditioned.variances, weights)
