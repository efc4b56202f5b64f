"""The likelihood of observations under the real simulator, over the normal scores of the prior."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from invsobol.checks import listing
from invsobol.core.arrays import Array, Indices
from invsobol.posterior.approximate import Approximate
from invsobol.posterior.observations import Observations
from invsobol.prior import Prior
from invsobol.simulation import Model, evaluate

TOLERANCE = 0.01  # Of a measurement's spread over the prior: stands in for its noise where none is stated.
_FURTHEST_SCORE = 6.5  # The simulator isn't asked for anything less likely than 1e-10.
_IMPOSSIBLE = -1e100


def parameters_at(prior: Prior, scores: Array) -> pd.DataFrame:
    return prior.from_unit(ndtr(np.clip(scores, -_FURTHEST_SCORE, _FURTHEST_SCORE)).reshape(-1, prior.n_dims))


class SimulatorLikelihood:
    """Counts each observation's runs, and keeps the one that fits it best."""

    def __init__(
        self, start: Approximate, observations: Observations, model: Model, prior: Prior, vectorized: bool
    ) -> None:
        self._start, self._model, self._prior, self._vectorized = start, model, prior, vectorized
        self.present = ~np.isnan(observations.values)
        self._values = np.nan_to_num(observations.values)
        tolerances = (TOLERANCE / np.exp(start.y_scales.log_slope(self._values))) ** 2
        # A trace of the tolerance keeps relative noise above 0 where a measurement is 0.
        self._variances = observations.variances() + tolerances * np.where(start.exact(observations), 1, 1e-12)
        self.n_runs = np.zeros(len(observations), dtype=np.intp)
        self.chi_square = np.full(len(observations), np.inf)
        self.fitted = np.full(observations.values.shape, np.nan)

    def __call__(self, rows: Indices, scores: Array) -> tuple[Array, Array]:
        """Residuals (P, n, D) and log likelihoods (P, n) at `scores` (P, n, d). A failed run is impossible."""
        clean = self._simulate(scores).reshape(*scores.shape[:2], -1)
        present = self.present[rows, None]
        with np.errstate(invalid="ignore", over="ignore"):
            variances = np.where(present, self._start.noise_variance(clean) + self._variances[rows, None], 1)
            residuals = np.where(present, (self._values[rows, None] - clean) / np.sqrt(variances), 0)
            chi_squares = np.einsum("pnd,pnd->pn", residuals, residuals)
            log_likelihoods = -(chi_squares + np.log(variances).sum(axis=2)) / 2
        failed = ~(log_likelihoods > _IMPOSSIBLE) | (np.abs(scores) > _FURTHEST_SCORE).any(axis=2)
        residuals[failed], chi_squares[failed], log_likelihoods[failed] = 0, np.inf, -np.inf
        self._record(rows, chi_squares, clean)
        return residuals, log_likelihoods

    def _simulate(self, scores: Array) -> Array:
        encoding = self._start.surrogate.encoding
        y = evaluate(self._model, parameters_at(self._prior, scores), self._vectorized, allow_failed=True)
        if absent := [name for name in encoding.measurements if name not in y]:
            raise ValueError(f"The model doesn't return measurements that the surrogate has: {listing(absent)}.")
        return np.ascontiguousarray(encoding.numbers(y, encoding.measurements))

    def _record(self, rows: Indices, chi_squares: Array, clean: Array) -> None:
        np.add.at(self.n_runs, rows, chi_squares.shape[1])
        lowest = chi_squares.min(axis=1)
        np.minimum.at(self.chi_square, rows, lowest)
        new = np.flatnonzero((lowest == self.chi_square[rows]) & np.isfinite(lowest))
        self.fitted[rows[new]] = clean[new, chi_squares[new].argmin(axis=1)]
