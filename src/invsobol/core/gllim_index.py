"""The paper's estimator: the Sobol index of the fitted mixture itself (Kugler et al. 2020, section 2.3)."""

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from invsobol.core.arrays import Array, Indices
from invsobol.core.mixture import Mixture
from invsobol.core.scales import Scales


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
    draws, weights = _stratified_draws(joint.marginal(given), n_draws, rng)
    expected = expected_values(joint, scales, target, given=given, values=draws)
    return weights @ (expected - weights @ expected) ** 2


def _stratified_draws(mixture: Mixture, n_draws: int, rng: Generator) -> tuple[Array, Array]:
    """Equally many weighted draws from each component, one in each slice of its range, with its exact moments."""
    n_components, n_columns = mixture.means.shape
    n_each = max(n_draws // n_components, 16 * n_columns)
    offsets = rng.random((n_components, 1, 1)) / 2 + 0.25
    normal = ndtri((np.arange(n_each)[:, None] + offsets) / n_each) * np.ones(n_columns)
    normal[:, :, 1:] = rng.permuted(normal[:, :, 1:], axis=1)
    normal = (normal - normal.mean(axis=1, keepdims=True)) / normal.std(axis=1, keepdims=True)
    draws = mixture.means[:, None] + normal @ np.linalg.cholesky(mixture.component_covariances()).mT
    return draws.reshape(-1, n_columns), np.repeat(mixture.weights / n_each, n_each)
