"""Finds the few components that may have a claim on each run.

It scores every pair by one matrix product. The expanded squares cancel, which is harmless for a shortlist.
"""

from collections.abc import Iterator

import numpy as np

from invsobol.core.arrays import Array, Mask, slices
from invsobol.core.gllim import Components, Family
from invsobol.core.pairs import Pairs
from invsobol.core.quadratic import coefficients_of, products
from invsobol.core.rows import Rows, single

_CACHE_VALUES = 2**17
_LARGEST_SINGLE = 1e6  # With larger coefficients, single precision would be off by over 1 in the log density.
_SAMPLED_RUNS = 128


class Survey:
    def __init__(self, rows: Rows, family: Family, components: Components) -> None:
        coefficients = _coefficients(family, components)
        self._coefficients = single(coefficients) if np.abs(coefficients).max() < _LARGEST_SINGLE else coefficients
        self._rows = rows

    def scores(self, block: slice) -> Iterator[Array]:
        """log(pi_k) plus the log density, less its largest value for the run. Shape (K, a few runs at a time)."""
        rows, step = self._rows[block], max(_CACHE_VALUES // max(self._coefficients.shape), 256)
        for part in slices(len(rows), step):
            scores = self._coefficients @ _features(rows[part], self._coefficients.dtype)
            scores -= scores.max(axis=0)
            yield scores

    def pairs(self, block: slice, margin: float, per_run: float = 1) -> Pairs:
        """Those within `margin` of the best. It widens until there are about `per_run` pairs for each run."""
        paired: list[Mask] = []
        for scores in self.scores(block):
            if per_run > 1 and not paired:
                margin = max(margin, _shortfall_with(per_run, scores[:, :_SAMPLED_RUNS]))
            paired.append(scores >= -margin)
        return Pairs.of(np.concatenate(paired, axis=1), block.start)


def _shortfall_with(per_run: float, scores: Array) -> float:
    rank = max(scores.size - int(per_run * scores.shape[1]), 0)
    return -float(np.partition(scores.ravel(), rank)[rank])


def _features(rows: Rows, dtype: np.dtype) -> Array:
    """Shape (features, n): u u' (upper triangle), u y' and y^2, where u = (1, inputs) and y = outputs."""
    u, y = (side.T.astype(dtype, order="C") for side in (rows.inputs, rows.outputs))
    n_mixed = (len(u) + 1) * len(y)
    features = products(u, n_mixed)
    by_output = features[len(features) - n_mixed :].reshape(len(u) + 1, *y.shape)
    np.multiply(u[:, None], y, out=by_output[:-1])
    np.multiply(y, y, out=by_output[-1])
    return features


def _coefficients(family: Family, components: Components) -> Array:
    """Shape (K, features)."""
    whiteners, precision = components.whiteners, 1 / components.noise
    maps = whiteners.mT @ components.loadings
    cross = maps * precision
    squares = coefficients_of(whiteners.mT @ whiteners + cross @ maps.mT, family.log_peaks(components))
    return np.hstack([squares, cross.reshape(len(cross), -1), -precision[:, 0] / 2])
