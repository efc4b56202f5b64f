"""Eq. 5 for observations that each have their own missing values and uncertainties."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from invsobol.core.arrays import Array, Indices
from invsobol.core.inversion.components import Components, eliminate, grouped_by_count, true_cells
from invsobol.core.mixture import Mixture, Regression, normalise

_NEGLIGIBLE = 1e-5  # A lighter component is left out of an observation's posterior.
_MISSING = 1e20  # This variance swallows any other in rounding, so that the value tells nothing.
_TERMS_PER_LOG = 14  # A product of so many variances neither overflows nor underflows.
_SMALLEST_DIAGONAL = 1e-10
_USUAL_SLACK = 4.0  # In log weight. More lets more components through the screen, less makes the screen dearer.
_CACHE_VALUES = 2**15
_CHUNK_VALUES = 2**18


class Conditioner:
    """The posterior of the first `n_parameters` columns of `joint`, given the others."""

    def __init__(self, joint: Mixture, n_parameters: int) -> None:
        self.joint, self.n_parameters = joint, n_parameters
        self._regression = lru_cache(maxsize=1)(self._regression_on)

    def __call__(self, values: Array, variances: Array | None) -> Iterator[Components]:
        """`values` has shape (n, D), with NaN where one is missing. `variances` add to the mixture's noise."""
        missing = np.isnan(values)
        present = np.flatnonzero(~missing.all(axis=0))
        own = missing[:, present].any(axis=1) | (variances is not None) | (len(present) == 0)
        if not own.all():
            rows = np.flatnonzero(~own)
            yield from _shared_noise(self._regression(tuple(present)), values[rows][:, present], rows)
        if own.any():
            rows = np.flatnonzero(own)
            added = np.where(missing, _MISSING, 0 if variances is None else np.minimum(variances, _MISSING))
            yield from self._own_noise(np.where(missing, 0, values)[rows].T.copy(), added[rows].T.copy(), rows)

    def _regression_on(self, present: tuple[int, ...]) -> Regression:
        return self.joint.conditional(np.arange(self.n_parameters), given=self.n_parameters + np.array(present))

    @cached_property
    def _screen(self) -> tuple[Mixture, Array]:
        """A mixture of the measurements with few factors, and how far each log weight under it can be too low.

        Measured in noise, every direction past the first few gets the variance of the strongest among them.
        No covariance shrinks, so no distance grows, and the log determinant grows by a known amount at most.
        """
        seen = self.joint.marginal(np.arange(self.n_parameters, self.joint.means.shape[1]))
        noise = np.maximum(seen.diagonal, _SMALLEST_DIAGONAL)[:, :, None]
        directions, strengths, _ = np.linalg.svd(seen.factors / np.sqrt(noise), full_matrices=False)
        spectrum = 1 + np.pad(strengths**2, [(0, 0), (0, noise.shape[1] + 1 - strengths.shape[1])])
        for rank in range(1, strengths.shape[1] + 1):
            slack = np.log(spectrum[:, [rank]] / spectrum[:, rank:-1]).sum(axis=1) / 2
            if np.median(slack) < _USUAL_SLACK:
                break
        level = spectrum[:, [rank]]
        factors = directions[..., :rank] * np.sqrt(noise * (spectrum[:, :rank] - level)[:, None])
        return Mixture(seen.weights, seen.means, factors, noise[..., 0] * level), slack

    def _candidates(self, values: Array, added: Array) -> tuple[Indices, Indices]:
        """The pairs of a component and an observation whose weight may not be negligible."""
        screen, slack = self._screen
        step = max(_CACHE_VALUES // len(values), 64)
        parts = []
        for start in range(0, values.shape[1], step):
            block, block_added = values[:, start : start + step].copy(), added[:, start : start + step].copy()
            pairs = np.indices((len(slack), block.shape[1])).reshape(2, -1)
            parts.append(_solve(screen, 0, block, block_added, *pairs)[0].reshape(len(slack), -1))
        screened = np.hstack(parts)
        likeliest = screened.argmax(axis=0)
        order = np.argsort(likeliest, kind="stable")
        reached = np.empty(len(order))
        reached[order] = _solve(self.joint, self.n_parameters, values, added, likeliest[order], order)[0]
        possible = screened + slack[:, None] > reached + np.log(_NEGLIGIBLE)
        possible[likeliest[order], order] = True  # Even where rounding swamps the bound.
        return true_cells(possible)

    def _own_noise(self, values: Array, added: Array, rows: Indices) -> Iterator[Components]:
        origins, columns = self._candidates(values, added)
        log_weights, distances, means, covariances = _solve(
            self.joint, self.n_parameters, values, added, origins, columns
        )
        table = np.full((len(self.joint.weights), len(rows)), -np.inf)
        table[origins, columns] = log_weights
        weights = normalise(table)[0][origins, columns]
        kept = np.flatnonzero(weights > _NEGLIGIBLE)
        kept = kept[np.argsort(columns[kept], kind="stable")]
        for group, positions, real in grouped_by_count(np.bincount(columns[kept])):
            at = kept[positions]
            yield Components(
                rows[group],
                weights[at] * real,
                means.take(at, -1),
                covariances.take(at, -1),
                origins[at],
                distances[at],
            )


def _shared_noise(regression: Regression, values: Array, rows: Indices) -> Iterator[Components]:
    """Where all rows have the same columns and noise, the K affine maps serve them all."""
    parts = []
    for block in regression.blocks(values):
        weights, log_density = regression.weigh(block)
        columns, origins = true_cells((weights > _NEGLIGIBLE).T)
        kept = weights[origins, columns]
        distances = 2 * (regression.log_peaks[origins] - np.log(kept) - log_density[columns])
        means = regression.component_means(block)[origins, :, columns].T
        parts.append((np.bincount(columns), origins, kept, distances, means))
    counts, origins, weights, distances, means = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    covariances = regression.residual.component_covariances().transpose(1, 2, 0).copy()
    for group, at, real in grouped_by_count(counts):
        yield Components(
            rows[group],
            weights[at] * real,
            means.take(at, -1),
            covariances.take(origins[at], -1),
            origins[at],
            distances[at],
        )


def _solve(
    joint: Mixture, n_targets: int, values: Array, added: Array, origins: Indices, columns: Indices
) -> tuple[Array, Array, Array, Array]:
    """Conditions component `origins[p]` on column `columns[p]` of `values`, by Woodbury's identity.

    The pairs are sorted by component. Returns, with the pairs on the last axis, their log weights (up to a constant
    per column), squared distances, and the means and covariances of the first `n_targets` columns of `joint`.
    """
    rank = joint.factors.shape[2]
    step = max(_CHUNK_VALUES // ((rank + 1 + n_targets) * rank), 256)
    parts = []
    for start in range(0, len(origins), step):
        ks, at = origins[start : start + step], columns[start : start + step]
        system = np.empty((rank + 1 + n_targets, rank, len(ks)))
        distances, log_determinants = np.empty((2, len(ks)))
        for first, last in pairwise([0, *np.flatnonzero(np.diff(ks)) + 1, len(ks)]):
            run, k = slice(first, last), ks[first]
            system[rank + 1 :, :, run] = joint.factors[k, :n_targets, :, None]
            distances[run], log_determinants[run] = _normal_equations(
                joint.factors[k, n_targets:],
                _columns(values, at[run]) - joint.means[k, n_targets:, None],
                _columns(added, at[run]) + np.maximum(joint.diagonal[k, n_targets:, None], _SMALLEST_DIAGONAL),
                out=system[: rank + 1, :, run],
            )
        log_determinants += eliminate(system)
        explained, roots = system[rank], system[rank + 1 :]
        distances -= np.einsum("rp,rp->p", explained, explained)
        means = joint.means[ks, :n_targets].T + np.einsum("lrp,rp->lp", roots, explained)
        covariances = np.einsum("irp,jrp->ijp", roots, roots)
        np.einsum("iip->ip", covariances)[:] += joint.diagonal[ks, :n_targets].T
        parts.append((np.log(joint.weights)[ks] - (distances + log_determinants) / 2, distances, means, covariances))
    log_weights, distances, means, covariances = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    return log_weights, distances, means, covariances


def _normal_equations(factors: Array, residuals: Array, variances: Array, *, out: Array) -> tuple[Array, Array]:
    """Writes I + F'PF, and r'PF below it, with P = 1 / variances. Returns r'Pr and the log determinant of 1 / P."""
    log_determinants = sum(
        np.log(variances[start : start + _TERMS_PER_LOG].prod(axis=0))
        for start in range(0, len(variances), _TERMS_PER_LOG)
    )
    precisions = np.reciprocal(variances, out=variances)
    i, j, identity = _lower_triangle(factors.shape[1])
    out[i, j] = (factors[:, i] * factors[:, j]).T @ precisions + identity
    precisions *= residuals
    out[-1] = factors.T @ precisions
    return np.einsum("dp,dp->p", precisions, residuals), np.asarray(log_determinants)


@lru_cache
def _lower_triangle(size: int) -> tuple[Indices, Indices, Array]:
    i, j = np.tril_indices(size)
    return i, j, (i == j).astype(float)[:, None]


def _columns(values: Array, at: Indices) -> Array:
    """`values[:, at]` for increasing `at`, without a copy where they are all in a row."""
    return values[:, at[0] : at[-1] + 1] if at[-1] - at[0] + 1 == len(at) else values.take(at, axis=1)
