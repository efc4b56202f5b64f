"""From standardised runs to a fitted mixture, for each kind of noise covariance."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, slices
from invsobol.core.axes import principal_axes
from invsobol.core.em import Em, Fit
from invsobol.core.gllim import Family
from invsobol.core.mixture import Mixture
from invsobol.core.pairs import Pairs
from invsobol.core.rows import Rows, single
from invsobol.core.start import find_start
from invsobol.core.threads import Map

VARIANCE_FLOOR = 1e-8
_MAX_FACTORS = 24
_AXIS_RUNS = 4096
_COLUMNS_AT_ONCE = 64


@dataclass(frozen=True)
class Trained:
    mixture: Mixture
    log_likelihoods: list[float]
    converged: bool
    n_free: int  # Parameters of the mixture.


@dataclass(frozen=True)
class Training:
    """How to fit. Rows must come in random order, with the parameters in their first `n_parameters` columns."""

    n_parameters: int
    n_components: int
    tol: float
    floor: float  # Detail with less variance than this is not worth a component's attention.
    map_tasks: Map = map

    def run(self, rows: Array, covariance: str, *, iterations: Iterable[int], rng: Generator) -> Trained:
        if covariance == "factor":
            return self._run_on_principal_axes(rows, iterations, rng)
        n_inputs = rows.shape[1] if covariance == "full" else self.n_parameters
        em = self._em(Rows.of(rows, n_inputs, self.map_tasks), isotropic=covariance == "iso")
        return self._run(em, iterations, rng)[0]

    def _em(self, rows: Rows, *, isotropic: bool = False) -> Em:
        blur = np.where(np.arange(rows.inputs.shape[1] - 1) < self.n_parameters, VARIANCE_FLOOR, self.floor)
        return Em(rows, Family(blur, rows.outputs.shape[1], self.floor, isotropic), self.map_tasks)

    def _run(self, em: Em, iterations: Iterable[int], rng: Generator) -> tuple[Trained, Fit]:
        fit = em.run(
            *find_start(em, self.n_parameters, self.n_components, rng=rng), iterations=iterations, tol=self.tol
        )
        n_free = len(fit.components) * em.family.n_parameters - 1
        return Trained(fit.components.mixture(), fit.log_likelihoods, fit.converged, n_free), fit

    def _run_on_principal_axes(self, rows: Array, iterations: Iterable[int], rng: Generator) -> Trained:
        """Full covariance along the measurements' leading principal axes, and independent noise in what is left."""
        x, y = np.hsplit(rows, [self.n_parameters])
        most = int(np.clip(len(x) // (4 * self.n_components) - self.n_parameters, 1, _MAX_FACTORS))
        axes = principal_axes(y[:_AXIS_RUNS], most, self.floor, rng)
        em = self._em(Rows.projected(x, y, axes, self.map_tasks))
        scores = em.rows.inputs[:, 1 + self.n_parameters :]
        reduced, fit = self._run(em, iterations, rng)

        def leftover_moments(pairs: Pairs) -> Array:
            weights = em.responsibilities(fit.components, pairs)[:, None]
            sums = np.empty((len(fit.components), 3, y.shape[1]))
            sums[:, 0] = pairs.collect(weights.sum(axis=2))
            for columns in slices(y.shape[1], _COLUMNS_AT_ONCE):
                left = pairs.gather(single(y[pairs.block, columns] - scores[pairs.block] @ axes[columns].T))
                sums[:, 1:, columns] = pairs.collect(np.hstack([weights @ left, weights @ np.square(left, out=left)]))
            return sums

        moments = reduce(np.add, self.map_tasks(leftover_moments, em.shortlist(fit.components)))
        moments += moments.sum(axis=0) / len(y)  # A run's worth of the whole, for components that have almost none.
        counts, sums, squares = moments.swapaxes(0, 1)
        offsets = sums / counts
        noise = np.maximum(squares / counts - offsets**2, self.floor)

        inner, split = reduced.mixture, self.n_parameters
        mixture = Mixture(
            inner.weights,
            np.hstack([inner.means[:, :split], inner.means[:, split:] @ axes.T + offsets]),
            np.hstack([inner.factors[:, :split], axes @ inner.factors[:, split:]]),
            np.hstack([inner.diagonal[:, :split], noise]),
        )
        return Trained(mixture, reduced.log_likelihoods, reduced.converged, reduced.n_free + 2 * noise.size + axes.size)
