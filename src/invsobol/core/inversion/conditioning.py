"""Eq. 5 for observations that may each have their own missing values and uncertainties."""

from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np

from invsobol.core.arrays import Array, Indices, concatenated
from invsobol.core.inversion.batched import true_cells
from invsobol.core.inversion.components import LOG_NEGLIGIBLE, Components, Pairs, Spreads
from invsobol.core.inversion.own_noise import OwnNoise
from invsobol.core.mixture import Mixture, Regression


class Conditioner:
    """The posterior of the first `n_parameters` columns of `joint`, given the others."""

    def __init__(self, joint: Mixture, n_parameters: int) -> None:
        self._joint, self._n_parameters = joint, n_parameters
        self._regression = lru_cache(maxsize=1)(self._regression_on)

    def __call__(self, values: Array, variances: Array | None) -> Iterator[Components]:
        """`values` has shape (n, D), with NaN where one is missing. `variances` add to the mixture's noise."""
        missing = np.isnan(values)
        present = ~missing.all(axis=0)
        own = (missing & present).any(axis=1) | (variances is not None) | (not present.any())
        if len(rows := np.flatnonzero(~own)):
            regression = self._regression(tuple(np.flatnonzero(present)))
            yield from _shared_noise(regression, _of_rows(values if present.all() else values[:, present], rows), rows)
        if len(rows := np.flatnonzero(own)):
            yield from self._own_noise(_of_rows(values, rows), variances, rows)  # With `variances`, these are all.

    def _regression_on(self, present: tuple[int, ...]) -> Regression:
        return self._joint.conditional(np.arange(self._n_parameters), given=self._n_parameters + np.array(present))

    @cached_property
    def _own_noise(self) -> OwnNoise:
        return OwnNoise(self._joint, self._n_parameters)


def _shared_noise(regression: Regression, values: Array, rows: Indices) -> Iterator[Components]:
    """Where all rows have the same columns and noise, the K affine maps and covariances serve them all."""
    parts, highest, start = [], np.empty(len(values)), 0
    for block in regression.blocks(values):
        log_weights = regression.log_weights(block)
        bar = log_weights.max(axis=0, out=highest[start : start + len(block)]) + LOG_NEGLIGIBLE
        origins, columns = true_cells(log_weights >= bar)
        cells = origins * len(block) + columns
        kept = log_weights.take(cells)
        means = regression.component_means(block).swapaxes(0, 1).reshape(-1, log_weights.size).take(cells, axis=1)
        parts.append(Pairs(start + columns, origins, kept, 2 * (regression.log_peaks.take(origins) - kept), means))
        start += len(block)
    pairs = Pairs(*concatenated(parts, axis=-1))
    spreads = Spreads.of(regression.residual.component_covariances().T.copy())
    return pairs.grouped(rows, highest, spreads, slots=pairs.origins)


def _of_rows(values: Array, rows: Indices) -> Array:
    return values if len(rows) == len(values) else values[rows]
