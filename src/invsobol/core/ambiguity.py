"""Measures that tell why a parameter stays uncertain. Values are on the mixture's scale, and results are in nats."""

import numpy as np

from invsobol.core.arrays import Array, Indices
from invsobol.core.mixture import Mixture


def sharpness(joint: Mixture, column: int, *, given: Indices, values: Array) -> Array:
    """log p(column | given) at each run's true value."""
    both = np.append(given, column)
    evidence = joint.marginal(given).log_density(values[:, given]) if len(given) else 0.0
    return joint.marginal(both).log_density(values[:, both]) - evidence


def lumpiness(joint: Mixture, column: int, *, given: Indices, values: Array) -> Array:
    """How much likelier the true value is under the posterior than under one Gaussian with its mean and variance.

    Near 0 for a single hump, and large for narrow solutions that lie far apart.
    """
    regression = joint.conditional(np.array([column]), given=given)
    within = regression.residual.component_variances()
    moments = []
    for block in regression.blocks(values[:, given]):
        weights, means = regression.weigh(block)[0], regression.component_means(block)[:, 0]
        mean = np.sum(weights * means, axis=0)
        moments.append([mean, np.sum(weights * (within + (means - mean) ** 2), axis=0)])
    mean, variance = np.hstack(moments)
    gaussian = -((values[:, column] - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
    return sharpness(joint, column, given=given, values=values) - gaussian


def typical(nats: Array) -> float:
    """A mean that a few wild runs can't sway."""
    return float(nats.clip(*np.quantile(nats, [0.02, 0.98])).mean())
