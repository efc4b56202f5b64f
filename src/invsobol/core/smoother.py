"""First-order indices held to the runs: Var E[target | given] by regression on the ranks of `given`.

The target is projected on polynomials of the rank. The squared projection is too large by its own sampling variance,
which is estimated and taken off. The degree doubles, or a step is added, for as long as that explains clearly more.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc, ndtri

from invsobol.core.arrays import Array
from invsobol.core.cells import Cells, midranks
from invsobol.core.estimate import RESOLUTION, Estimate, Target
from invsobol.core.sampling import Sampling

_SIGNIFICANCE = 0.001
_FEWEST_FOR_TAILS = 8192  # Runs. From here on, powers of the normal score gain more in the tails than they cost.
_MOST_STEPS = 12
_MOST_BASES = 16


@dataclass(frozen=True)
class _Basis:
    """Functions on the cells that are orthonormal under their mass. The first `n_used` count; the rest look ahead."""

    functions: Array
    n_used: int
    inflated: Array  # Per clean cell: the functions' means over the noise, raised to undo the shrinking of residuals.
    inflated_mass: Array  # (blocks, cells): each block's mass, raised likewise and spread by the noise.


@dataclass(frozen=True)
class _Fit:
    """One target on one basis. The first `n_used` coefficients count, as in the basis."""

    basis: _Basis
    coefficients: Array
    fitted: Array  # Per cell.
    projections: Array  # (blocks, functions)
    errors: Array  # (blocks, functions): the coefficients' contrasts.

    @cached_property
    def gain(self) -> float:
        """What the functions that look ahead would add."""
        return float(np.sum(self.coefficients[self.basis.n_used :] ** 2)) - self._luck

    @cached_property
    def gain_is_real(self) -> bool:
        return _p_value(self.coefficients[self.basis.n_used :], self.errors[:, self.basis.n_used :]) < _SIGNIFICANCE

    @property
    def unresolved(self) -> float:
        """What finer detail may add."""
        return 3 * self.gain if self.gain_is_real else max(self.gain - 1.5 * self._luck, 0)

    @cached_property
    def _luck(self) -> float:
        return float(np.sum(self.errors[:, self.basis.n_used :] ** 2))


class Smoother:
    """Regresses any number of targets on one `given`."""

    def __init__(self, cells: Cells, sampling: Sampling, *, ordered: bool) -> None:
        self.cells, self._sampling = cells, sampling
        n_draws, n_cells = sampling.n_draws, len(cells.mass)
        self._first_degree = round(n_draws**0.25) + 2
        self._top_degree = max(int(min(1.5 * n_draws**0.5, n_cells / 2, 256)), self._first_degree)
        self._by_level = not ordered or n_cells <= min(3 * self._first_degree, n_draws / 5)
        self._bases: dict[tuple, _Basis] = {}
        self._block_sums = sampling.summing_by_cell(cells.of_run, len(cells.tops))
        self._block_mass = self._block_sums(np.ones(len(cells.of_run)))

    def estimate(self, target: Target) -> Estimate:
        cells = self.cells
        block_sums = self._block_sums(target.values)
        fit = self._last_significant_fit(block_sums)
        used = slice(fit.basis.n_used)
        errors = fit.errors[:, used]
        mean, mean_square = cells.over_noise(fit.fitted), cells.over_noise(fit.fitted**2)
        scores = 2 * (block_sums @ mean) - self._block_mass @ mean_square
        plug_in = scores.sum()
        # A long tail holds runs beyond the most extreme one drawn, and the contrasts know nothing of those.
        unseen_tail = plug_in * (1 - plug_in) * target.tail_share
        return Estimate(
            index=(plug_in - np.sum(errors**2) + target.mean_variance) / (1 + target.mean_variance),
            plug_in=plug_in,
            contrasts=self._sampling.contrasts(scores - plug_in * target.squares),
            null_variance=_variance_of_square(errors) + unseen_tail**2,
            unresolved=fit.unresolved,
            p_value=_p_value(fit.coefficients[used], self._sampling.contrasts(fit.projections[:, used])),
            mean=mean,
            mean_square=mean_square,
        )

    def _last_significant_fit(self, block_sums: Array) -> _Fit:
        sums = self.cells.spread(block_sums.T @ np.ones(block_sums.shape[0]))
        degree, steps = self._first_degree, tuple[int, ...]()
        while (fit := self._fit(self._basis(degree, steps), sums, block_sums)).gain_is_real and fit.gain >= RESOLUTION:
            step, step_gain = self._best_step(fit.basis, sums - self.cells.mass * fit.fitted)
            if step_gain > fit.gain / 2 and len(steps) < _MOST_STEPS:
                steps = tuple(sorted((*steps, step)))
            else:
                degree = min(2 * degree, self._top_degree)
        return fit

    def _fit(self, basis: _Basis, sums: Array, block_sums: Array) -> _Fit:
        coefficients = sums @ basis.functions
        # Errors are judged about the coarser fit: the finer one could hide a few wild runs by passing through them.
        fitted = basis.functions[:, : basis.n_used] @ coefficients[: basis.n_used]
        projections = block_sums @ basis.inflated
        errors = self._sampling.contrasts(projections - basis.inflated_mass @ (basis.functions * fitted[:, None]))
        return _Fit(basis, coefficients, fitted, projections, errors)

    def _best_step(self, basis: _Basis, residual_sums: Array) -> tuple[int, float]:
        """The cell after which a jump would explain most, and how much."""
        mass, used = self.cells.mass, basis.functions[:, : basis.n_used]
        pull = np.cumsum(residual_sums)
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
            powers = np.arange(1, 4 if cells.blur is None and self._sampling.n_draws >= _FEWEST_FOR_TAILS else 1)
            tails = ndtri((ranks[:, None] + 1) / 2) ** powers
            used = _orthonormal(np.column_stack([polynomials[:, : degree + 1], linear, tails, jumps]), cells.mass)
            finer = polynomials[:, degree + 1 :]
            finer = _orthonormal(finer - used @ ((used.T * cells.mass) @ finer), cells.mass)
            functions, n_used = np.ascontiguousarray(np.hstack([used, finer])), used.shape[1]
        over_noise = cells.over_noise(functions)
        leverage = np.sum(over_noise[:, :n_used] ** 2, axis=1) / self._sampling.n_draws
        inflation = 1 / np.sqrt(1 - np.minimum(leverage, 0.9))
        return _Basis(functions, n_used, over_noise * inflation[:, None], cells.spread(self._block_mass * inflation))


def _p_value(coefficients: Array, errors: Array) -> float:
    """The chance that coefficients which are truly 0 come out this large: an F test with their effective number."""
    sum_of_squares, expected = np.sum(coefficients**2), np.sum(errors**2)
    if expected < 1e-20:
        return float(sum_of_squares < 1e-20)
    number = expected**2 / np.sum((errors.T @ errors) ** 2)
    return float(fdtrc(number, number * (len(errors) - 1), sum_of_squares / expected))


def _variance_of_square(errors: Array) -> float:
    """Variance of the bias-corrected sum of squares of coefficients that are truly 0, from their contrasts."""
    covariance, own = errors.T @ errors, np.einsum("rj,rj->r", errors, errors)
    return float(2 * max(np.sum(covariance**2) - own @ own, 0))


def _orthonormal(functions: Array, mass: Array) -> Array:
    sizes, axes = np.linalg.eigh((functions.T * mass) @ functions)
    return functions @ (axes[:, sizes > 1e-9] / np.sqrt(sizes[sizes > 1e-9]))
