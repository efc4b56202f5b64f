"""Regression on all but a few columns of a whole."""

import numpy as np

from invsobol.core.arrays import Array, Indices
from invsobol.core.mixture import Mixture, inverse_root, relative_weights
from invsobol.core.quadratic import with_ones
from invsobol.core.regression.chain import Chain
from invsobol.core.regression.experts import Experts


class Downdates:
    """Leaving m columns out of a set takes m squares off each distance, and a term of rank m off each map."""

    def __init__(self, joint: Mixture, target: Indices, whole: Indices, columns: Array, single: bool) -> None:
        self._whole = Chain(joint, target, len(whole)).condition(whole)
        inputs = with_ones(columns[whole])
        distances = np.array([np.sum((whitener @ inputs) ** 2, axis=0) for whitener in self._whole.whitener])
        self._inputs: Array = inputs.astype(self._whole.precision(single))
        self._log_weights = (self._whole.log_peaks[:, None] - distances / 2).astype(self._inputs.dtype)

    def experts(self, left_out: Indices) -> Experts:
        """`left_out` are positions in the whole."""
        form, inputs = self._whole.form[:, 1 + left_out], self._inputs
        root, log_determinant = inverse_root(form[:, :, 1 + left_out])
        # The whitened errors of predicting those columns from the others, and what they told about the targets.
        surprises, effects = root @ form, self._whole.maps[:, :, 1 + left_out] @ root.mT
        stacked = (surprises * 0.5**0.5).reshape(-1, len(inputs)).astype(inputs.dtype)
        offsets = (log_determinant[:, None] / 2).astype(inputs.dtype)

        def weights(runs: slice) -> Array:
            some = inputs[:, runs]
            whitened = (stacked @ some).reshape(len(form), len(left_out), some.shape[1])
            log_weights = np.einsum("kmn,kmn->kn", whitened, whitened)
            log_weights += self._log_weights[:, runs]
            log_weights -= offsets
            return relative_weights(log_weights)

        variances = self._whole.variances + np.einsum("ktm,ktm->kt", effects, effects)
        return Experts(inputs, self._whole.maps - effects @ surprises, variances, weights)
