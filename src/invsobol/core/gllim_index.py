"""The paper's estimator: the Sobol index of the fitted mixture itself (Kugler et al. 2020, section 2.3)."""

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Indices
from invsobol.core.mixture import Mixture
from invsobol.core.scales import Scales

_REACH = 6.0  # Standard deviations.


def expected_values(joint: Mixture, scales: Scales, target: Indices, *, given: Indices, values: Array) -> Array:
    """E[target | given = values] in the user's units (eq. 8), shape (n, T). `values` are on the mixture's scale."""
    regression = joint.conditional(target, given=given)
    scales = scales.take(target)
    variances = regression.residual.component_variances()[:, None]
    expected = []
    for block in regression.blocks(values):
        weights = regression.weigh(block)[0]
        if scales.bent.any():
            means = scales.mean_of(regression.component_means(block).mT, variances)
            expected.append(np.einsum("kn,knt->nt", weights, means))
        else:
            expected.append(scales.backward(regression.mean(block, weights)))
    return np.concatenate(expected)


def total_variance(joint: Mixture, scales: Scales) -> Array:
    """The diagonal of the paper's closed-form covariance, in the user's units."""
    variances = joint.component_variances()
    means = scales.mean_of(joint.means, variances)
    return joint.weights @ (scales.variance_of(joint.means, variances) + (means - joint.weights @ means) ** 2)


def explained_variance(
    joint: Mixture, scales: Scales, target: Indices, *, given: Indices, n_draws: int, rng: Generator
) -> Array:
    """Var E[target | given] in the user's units, by Monte-Carlo integration over the mixture of `given`.

    Over `total_variance`, it is the inverse index (eq. 3) when given a measurement, and the direct one (eq. 2) when
    given a parameter. Returns shape (len(target),).
    """
    draws, weights = _weighted_draws(joint.marginal(given), n_draws, rng)
    expected = expected_values(joint, scales, target, given=given, values=draws)
    return weights @ (expected - weights @ expected) ** 2


def _weighted_draws(mixture: Mixture, n_draws: int, rng: Generator) -> tuple[Array, Array]:
    """For one column, systematic importance sampling: each component on an even grid with a random shift."""
    n_components, n_columns = mixture.means.shape
    if n_columns > 1:
        return mixture.sample(8 * n_draws, rng=rng), np.full(8 * n_draws, 1 / (8 * n_draws))
    n_each = max(n_draws // n_components, 16)
    normal = _REACH * (2 * (np.arange(n_each) + rng.random((n_components, 1))) / n_each - 1)
    weights = np.exp(-(normal**2) / 2)
    weights *= (mixture.weights / weights.sum(axis=1))[:, None]
    draws = mixture.means + normal * np.sqrt(mixture.component_variances())
    return draws.reshape(-1, 1), weights.ravel()
