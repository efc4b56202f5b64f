"""From standardised runs to a fitted mixture, for each kind of noise covariance."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array
from invsobol.core.blocks import Blocks
from invsobol.core.em import run_em
from invsobol.core.gllim import Components, Family
from invsobol.core.mixture import Mixture, normalise
from invsobol.core.start import find_start
from invsobol.core.threads import Map

VARIANCE_FLOOR = 1e-8
_MAX_FACTORS = 24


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
        family = Family(n_inputs, rows.shape[1] - n_inputs, self.floor, isotropic=covariance == "iso")
        return self._run(Blocks(rows, family), iterations, rng)[0]

    def _run(self, blocks: Blocks, iterations: Iterable[int], rng: Generator) -> tuple[Trained, Components]:
        start = find_start(blocks, self.n_parameters, self.n_components, rng=rng, map_tasks=self.map_tasks)
        fit = run_em(blocks, start, iterations=iterations, tol=self.tol, map_tasks=self.map_tasks)
        n_free = len(fit.components.weights) * blocks.family.n_parameters - 1
        return Trained(fit.components.mixture(), fit.log_likelihoods, fit.converged, n_free), fit.components

    def _run_on_principal_axes(self, rows: Array, iterations: Iterable[int], rng: Generator) -> Trained:
        """Full covariance along the measurements' leading principal axes, and independent noise in what is left."""
        x, y = rows[:, : self.n_parameters], rows[:, self.n_parameters :]
        most = int(np.clip(len(rows) // (4 * self.n_components) - self.n_parameters, 1, _MAX_FACTORS))
        axes = _principal_axes(y, most, self.floor, rng)
        scores = y @ axes
        blocks = Blocks(np.hstack([x, scores]), Family(self.n_parameters + axes.shape[1], 0, self.floor))
        reduced, components = self._run(blocks, iterations, rng)

        coefficients = blocks.family.coefficients(components)

        def leftover_moments(number: int) -> Array:
            span, responsibilities = blocks.spans[number], normalise(coefficients @ blocks.features(number))[0]
            left = y[span] - scores[span] @ axes.T
            return responsibilities @ np.hstack([np.ones((len(left), 1)), left, left * left])

        moments = reduce(np.add, self.map_tasks(leftover_moments, range(len(blocks.spans))))
        counts, sums, squares = np.split(moments, [1, 1 + y.shape[1]], axis=1)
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


def _principal_axes(y: Array, most: int, floor: float, rng: Generator) -> Array:
    """Shape (D, at most `most`), by randomised subspace iteration on the first rows."""
    sample = y[:4096]
    basis = sample.T @ rng.standard_normal((len(sample), min(most + 8, *sample.shape)))
    for _ in range(2):
        basis = sample.T @ (sample @ np.linalg.qr(basis)[0])
    basis = np.linalg.qr(basis)[0]
    _, sizes, turns = np.linalg.svd(sample @ basis, full_matrices=False)
    n_useful = np.count_nonzero(sizes**2 / len(sample) > floor)
    return basis @ turns[: np.clip(n_useful, 1, most)].T
