"""Eq. 5 where no two observations share their noise, so that each pair with a component is a problem of its own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from invsobol.core.arrays import Array, Indices, Mask, concatenated
from invsobol.core.inversion.batched import spans, unbuffered
from invsobol.core.inversion.components import LOG_NEGLIGIBLE, Components, Pairs, Spreads
from invsobol.core.inversion.screen import Screen
from invsobol.core.inversion.woodbury import SHORTEST_BLOCK, Gaussian
from invsobol.core.mixture import SMALLEST_DIAGONAL, Mixture

_MISSING = 1e19  # This variance swallows any other in rounding, and its square still fits single precision.
_MARGIN = 0.5  # In log weight. Where the screen is as tight as this, one round is enough.
_FAINT = 1e-5  # A factor that adds less than this share to the variance in every direction is left out.


class OwnNoise:
    def __init__(self, joint: Mixture, n_parameters: int) -> None:
        joint = _with_fewest_factors(joint)
        wanted, seen = map(joint.marginal, np.split(np.arange(joint.means.shape[1]), [n_parameters]))
        seen = replace(seen, diagonal=np.maximum(seen.diagonal, SMALLEST_DIAGONAL))
        self._screen = Screen(seen)
        self._components = [_Component(k, wanted, seen) for k in range(len(joint.weights))]

    def __call__(self, values: Array, variances: Array | None, rows: Indices) -> Iterator[Components]:
        """`values` has shape (n, D), with NaN where one is missing. `variances` add to the mixture's noise."""
        observed = np.empty((2, *values.T.shape))
        observed[0], observed[1] = values.T, 0 if variances is None else variances.T.clip(0, _MISSING)
        if (missing := np.isnan(observed[0])).any():
            observed[0][missing], observed[1][missing] = 0, _MISSING

        # First whatever is near the highest ceiling, then whatever may be near the highest weight found.
        highest = np.full(len(rows), -np.inf)
        with unbuffered():
            ceilings = self._screen.ceilings(observed)
            first = ceilings >= ceilings.max(axis=0) + (LOG_NEGLIGIBLE - _MARGIN)
            parts = list(self._solved(observed, first, highest))
            parts += self._solved(observed, (ceilings >= highest + LOG_NEGLIGIBLE) & ~first, highest)

        pairs = Pairs(*concatenated([pairs for pairs, _ in parts], axis=-1))
        spreads = Spreads.of(np.concatenate([covariances for _, covariances in parts], axis=2))
        return pairs.grouped(rows, highest, spreads, slots=np.arange(len(pairs.origins)))

    def _solved(self, observed: Array, chosen: Mask, highest: Array) -> Iterator[tuple[Pairs, Array]]:
        """The `chosen` (K, n) pairs and their covariances. Raises each observation's `highest` log weight in place."""
        for k in np.flatnonzero(chosen.any(axis=1)):
            for pairs, covariances in self._components[k].given(observed, np.flatnonzero(chosen[k])):
                highest[pairs.observations] = np.maximum(highest.take(pairs.observations), pairs.log_weights)
                yield pairs, covariances


class _Component:
    """Number `k` of a mixture of `wanted` and `seen` columns, with only the factors that `seen` can tell of."""

    def __init__(self, k: int, wanted: Mixture, seen: Mixture) -> None:
        used = seen.factors[k].any(axis=0) | wanted.factors[k].any(axis=0)
        factors, loadings = seen.factors[k][:, used], wanted.factors[k][:, used]
        untold = np.diag(wanted.diagonal[k])
        if factors.shape[1] > len(factors):
            told, rest = np.hsplit(np.linalg.qr(factors.T, mode="complete").Q, [len(factors)])
            untold += (loadings @ rest) @ (loadings @ rest).T
            factors, loadings = factors @ told, loadings @ told
        self._k, self._log_weight, self._mean = k, np.log(seen.weights[k]), wanted.means[k, :, None]
        self._loadings, self._untold = loadings, untold[..., None]
        self._gaussian = Gaussian(seen.means[k], factors, seen.diagonal[k])

    def given(self, observed: Array, columns: Indices) -> Iterator[tuple[Pairs, Array]]:
        """Its pairs with some `columns` of `observed`, and their covariances, shape (L, L, P)."""
        parts = spans(len(columns), observed[0, :, 0].nbytes, SHORTEST_BLOCK)
        blocks = (observed.take(columns[part], axis=2) for part in parts)
        for span, distances, log_determinants, latent, roots in self._gaussian.solve(blocks, self._loadings):
            means = self._mean + np.einsum("lrp,rp->lp", roots, latent)
            covariances = np.empty((len(roots), *means.shape))
            for i, root in enumerate(roots):
                covariances[i:, i] = np.einsum("rp,jrp->jp", root, roots[i:], out=covariances[i, i:])
            covariances += self._untold
            log_weights = self._log_weight - (distances + log_determinants) / 2
            yield Pairs(columns[span], np.full(len(distances), self._k), log_weights, distances, means), covariances


def _with_fewest_factors(mixture: Mixture) -> Mixture:
    """A full covariance has most of its variances at the fit's floor, which the diagonal can hold."""
    n_columns, rank = mixture.factors.shape[1:]
    if rank < n_columns:
        return mixture
    variances, axes = np.linalg.eigh(mixture.factors @ mixture.factors.mT)
    floor = np.maximum(variances[:, :1], 0)
    factors, diagonal = axes * np.sqrt(np.maximum(variances - floor, 0))[:, None], mixture.diagonal + floor
    strengths = (factors**2 / np.maximum(diagonal, SMALLEST_DIAGONAL)[..., None]).sum(axis=1, keepdims=True)
    return replace(mixture, factors=factors * (strengths > _FAINT), diagonal=diagonal)
