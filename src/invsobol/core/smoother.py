"""First-order indices held to the runs: Var E[target | given] by regression on the ranks of `given`.

The target is projected on polynomials of the rank. The squared projection is too large by its own sampling variance,
which is estimated and taken off. The degree doubles, or a step is added, for as long as that explains clearly more.
"""

from dataclasses import dataclass

import numpy as np

from invsobol.core.arrays import Array
from invsobol.core.cells import Cells, midranks
from invsobol.core.estimate import RESOLUTION, Estimate, Target
from invsobol.core.sampling import Sampling

_EVIDENCE = 3.0  # Standard errors.
_MOST_STEPS = 12
_MOST_BASES = 16


@dataclass(frozen=True)
class _Basis:
    """Functions on the cells that are orthonormal under their mass. The first `n_used` count; the rest look ahead."""

    functions: Array
    n_used: int
    inflation: Array  # Per clean cell: undoes the shrinking of residuals by the fit.
    inflated: Array  # Per clean cell: the functions' means over the noise, times `inflation`.


class Smoother:
    """Regresses any number of targets on one `given`."""

    def __init__(self, cells: Cells, sampling: Sampling, *, ordered: bool) -> None:
        self.cells, self._sampling = cells, sampling
        n_draws, n_cells = sampling.n_draws, len(cells.mass)
        self._first_degree = round(n_draws**0.25) + 2
        self._top_degree = max(int(min(1.5 * n_draws**0.5, n_cells / 2, 256)), self._first_degree)
        self._by_level = not ordered or n_cells <= min(3 * self._first_degree, n_draws / 5)
        self._bases: dict[tuple, _Basis] = {}
        self._block_mass = sampling.block_sums_by_cell(np.ones(len(cells.of_run)), cells.of_run, len(cells.tops))

    def estimate(self, target: Target) -> Estimate:
        cells = self.cells
        block_sums = self._sampling.block_sums_by_cell(target.values, cells.of_run, len(cells.tops))
        basis, coefficients, errors, unresolved = self._refine(block_sums)
        fitted, errors = basis.functions[:, : basis.n_used] @ coefficients[: basis.n_used], errors[:, : basis.n_used]
        mean, mean_square = cells.over_noise(fitted), cells.over_noise(fitted**2)
        scores = 2 * (block_sums @ mean) - self._block_mass @ mean_square
        plug_in = scores.sum()
        # A long tail holds runs beyond the most extreme one drawn, and the contrasts know nothing of those.
        unseen_tail = 2 * plug_in * (1 - plug_in) * target.largest_share
        return Estimate(
            index=(plug_in - np.sum(errors**2) + target.mean_variance) / (1 + target.mean_variance),
            plug_in=plug_in,
            contrasts=self._sampling.contrasts(scores - plug_in * target.squares),
            null_variance=_variance_of_square(errors) + unseen_tail**2,
            unresolved=unresolved,
            mean=mean,
            mean_square=mean_square,
        )

    def _refine(self, block_sums: Array) -> tuple[_Basis, Array, Array, float]:
        """The basis at which the evidence ends, its coefficients, their contrasts, and what finer detail may add."""
        sums = self.cells.spread(block_sums.T @ np.ones(block_sums.shape[0]))
        degree, steps = self._first_degree, tuple[int, ...]()
        while True:
            basis = self._basis(degree, steps)
            coefficients = sums @ basis.functions
            expected = self.cells.over_noise(basis.functions * (basis.functions @ coefficients)[:, None])
            expected *= basis.inflation
            errors = self._sampling.contrasts(block_sums @ basis.inflated - self._block_mass @ expected)

            finer = errors[:, basis.n_used :]
            chance = np.sum(finer**2)
            gain = np.sum(coefficients[basis.n_used :] ** 2) - chance
            doubt = np.sqrt(max(_variance_of_square(finer), 2 * chance**2 / max(finer.shape[1], 1)))
            if gain <= _EVIDENCE * doubt or gain < RESOLUTION:
                return basis, coefficients, errors, max(gain - doubt, 0) * (3 if gain > _EVIDENCE * doubt else 1)
            step, step_gain = self._best_step(basis, coefficients, sums)
            if step_gain > gain / 2 and len(steps) < _MOST_STEPS:
                steps = tuple(sorted((*steps, step)))
            else:
                degree = min(2 * degree, self._top_degree)

    def _best_step(self, basis: _Basis, coefficients: Array, sums: Array) -> tuple[int, float]:
        """The cell after which a jump would explain most, and how much."""
        mass, used = self.cells.mass, basis.functions[:, : basis.n_used]
        pull = np.cumsum(sums - mass * (used @ coefficients[: basis.n_used]))
        novelty = np.cumsum(mass) - np.sum(np.cumsum(used * mass[:, None], axis=0) ** 2, axis=1)
        gains = pull**2 / np.maximum(novelty, 1e-12) * (novelty > 1.5 / self._sampling.n_draws)
        return int(gains.argmax()), gains.max()

    def _basis(self, degree: int, steps: tuple[int, ...]) -> _Basis:
        if (degree, steps) not in self._bases:
            if len(self._bases) == _MOST_BASES:
                self._bases.popitem()
            self._bases[degree, steps] = self._make_basis(degree, steps)
        return self._bases[degree, steps]

    def _make_basis(self, degree: int, steps: tuple[int, ...]) -> _Basis:
        cells = self.cells
        if self._by_level:
            functions, n_used = np.diag(cells.mass**-0.5), len(cells.mass)
        else:
            ranks = 2 * midranks(cells.mass) - 1
            polynomials = np.polynomial.legendre.legvander(ranks, min(2 * degree, self._top_degree))
            jumps = np.arange(len(ranks))[:, None] <= np.array(steps)
            # The value itself makes a linear effect exact, however long its tail.
            linear = cells.values / np.sqrt(cells.mass @ cells.values**2)
            used = _orthonormal(np.column_stack([polynomials[:, : degree + 1], linear, jumps]), cells.mass)
            finer = polynomials[:, degree + 1 :]
            finer = _orthonormal(finer - used @ ((used.T * cells.mass) @ finer), cells.mass)
            functions, n_used = np.ascontiguousarray(np.hstack([used, finer])), used.shape[1]
        over_noise = cells.over_noise(functions)
        leverage = np.einsum("mj,mj->m", over_noise, over_noise) / self._sampling.n_draws
        inflation = 1 / np.sqrt(1 - np.minimum(leverage, 0.9))[:, None]
        return _Basis(functions, n_used, inflation, over_noise * inflation)


def _variance_of_square(errors: Array) -> float:
    """Variance of the bias-corrected sum of squares of coefficients that are truly 0, from their contrasts."""
    covariance, own = errors.T @ errors, np.einsum("rj,rj->r", errors, errors)
    return float(2 * max(np.sum(covariance**2) - own @ own, 0))


def _orthonormal(functions: Array, mass: Array) -> Array:
    sizes, axes = np.linalg.eigh((functions.T * mass) @ functions)
    return functions @ (axes[:, sizes > 1e-9] / np.sqrt(sizes[sizes > 1e-9]))
