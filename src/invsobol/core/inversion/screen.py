"""A cheap ceiling on each component's weight, so that few need be conditioned exactly."""

import numpy as np

from invsobol.core.arrays import Array
from invsobol.core.inversion.batched import spans
from invsobol.core.inversion.woodbury import SHORTEST_BLOCK, Gaussian
from invsobol.core.mixture import Mixture

_USUAL_SLACK = 4.0  # In log weight. More lets more components through the screen, less makes the screen dearer.
_MOST_ROUNDING = 0.1  # Of a distance. Where single precision could lose more, double is used.


class Screen:
    """Stands in for `seen`, a mixture of the measurements, with few factors and mostly in single precision.

    Measured in noise, every direction past the first few gets the variance of the strongest among them.
    No covariance shrinks, so no distance grows, and the log determinant grows by a known amount at most.
    """

    def __init__(self, seen: Mixture) -> None:
        noise = seen.diagonal[:, :, None]
        directions, strengths, _ = np.linalg.svd(seen.factors / np.sqrt(noise), full_matrices=False)
        spectrum = 1 + np.pad(strengths**2, [(0, 0), (0, noise.shape[1] + 1 - strengths.shape[1])])
        for rank in range(1, strengths.shape[1] + 1):
            slack = np.log(spectrum[:, [rank]] / spectrum[:, rank:-1]).sum(axis=1) / 2
            if np.median(slack) < _USUAL_SLACK:
                break
        level = spectrum[:, [rank]]
        factors = directions[..., :rank] * np.sqrt(noise * (spectrum[:, :rank] - level)[:, None])
        # Woodbury's identity subtracts terms that may exceed the distance by the ratio of signal to noise.
        cancellation = 4 * spectrum[:, 0] / level[:, 0]
        single = np.median(cancellation) * np.finfo(np.float32).eps < _MOST_ROUNDING
        self._precision: np.dtype[np.floating] = np.dtype(np.float32 if single else np.float64)
        self._gaussians = [
            Gaussian(*each)
            for each in zip(seen.means, factors.astype(self._precision), noise[..., 0] * level, strict=True)
        ]
        self._no_targets = np.empty((0, rank))
        self._offsets = (np.log(seen.weights) + slack).tolist()
        self._trust = np.maximum(1 - cancellation * np.finfo(self._precision).eps, 0).tolist()

    def ceilings(self, observed: Array) -> Array:
        """Shape (K, n): no log weight is higher. `observed` stacks values and added variances, shape (2, D, n)."""
        _, n_measurements, n_observations = observed.shape
        ceilings = np.empty((len(self._gaussians), n_observations), self._precision)
        summing_error = n_measurements * np.finfo(self._precision).eps
        with np.errstate(over="ignore", invalid="ignore"):  # Wild values overflow, and then rule nothing out.
            blocks = [
                observed[..., span].astype(self._precision, order="C")
                for span in spans(n_observations, n_measurements * self._precision.itemsize, SHORTEST_BLOCK)
            ]
            for k, gaussian in enumerate(self._gaussians):
                for span, distances, log_determinants, *_ in gaussian.solve(blocks, self._no_targets):
                    log_determinants -= summing_error * np.abs(log_determinants)
                    ceilings[k, span] = self._offsets[k] - (self._trust[k] * distances + log_determinants) / 2
        ceilings[~np.isfinite(ceilings)] = np.inf
        return ceilings
