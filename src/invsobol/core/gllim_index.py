"""The paper's estimator: the Sobol index of the fitted mixture itself (Kugler et al. 2020, section 2.3)."""

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Indices
from invsobol.core.mixture import Mixture, Regression
from invsobol.core.scales import Scales

_BENT_BLOCK = 4096
_NEGLIGIBLE_WEIGHT = 1e-5
_REACH = 6.0  # Standard deviations.


def expected_values(joint: Mixture, scales: Scales, target: Indices, *, given: Indices, values: Array) -> Array:
    """E[target | given = values] in the user's units (eq. 8), shape (n, T). `values` are on the mixture's scale."""
    regression = joint.conditional(target, given=given)
    scales = scales.take(target)
    if not scales.bent.any():
        blocks = regression.blocks(values)
        return scales.backward(np.concatenate([regression.mean(each, regression.weigh(each)[0]) for each in blocks]))
    starts = range(0, len(values), _BENT_BLOCK)
    return np.concatenate([_bent_mean(regression, scales, values[start : start + _BENT_BLOCK]) for start in starts])


def _bent_mean(regression: Regression, scales: Scales, values: Array) -> Array:
    """Each component's mean must be taken back to the user's units before averaging, so skip those with no weight."""
    weights = np.hstack([regression.weigh(block)[0] for block in regression.blocks(values)])
    weights[weights < _NEGLIGIBLE_WEIGHT] = 0
    variances = regression.residual.component_variances()
    total = np.zeros((len(values), variances.shape[1]))
    for k in np.flatnonzero(weights.any(axis=1)):
        rows = np.flatnonzero(weights[k])
        means = values[rows] @ regression.slopes[k].T + regression.residual.means[k]
        total[rows] += weights[k, rows, None] * scales.mean_of(means, variances[k])
    return total / weights.sum(axis=0)[:, None]


def total_variance(joint: Mixture, scales: Scales, bounds: Array) -> Array:
    """The diagonal of the paper's closed-form covariance, in the user's units.

    Columns that `scales` bends have no such form, and are integrated numerically within `bounds`, shape (2, P).
    """
    variances = joint.var() * scales.width**2
    for column in np.flatnonzero(scales.bent)[:, None]:
        draws, weights = _weighted_draws(
            joint.marginal(column), max(32 * len(joint.weights), 4096), np.random.default_rng(0)
        )
        variances[column] = _variance(scales.take(column).backward(draws).clip(*bounds[:, column]), weights)
    return variances


def explained_variance(
    joint: Mixture, scales: Scales, bounds: Array, target: Indices, *, given: Indices, n_draws: int, rng: Generator
) -> Array:
    """Var E[target | given] in the user's units, by Monte-Carlo integration over the mixture of `given`.

    Over `total_variance`, it is the inverse index (eq. 3) when given a measurement, and the direct one (eq. 2) when
    given a parameter. Returns shape (len(target),).
    """
    draws, weights = _weighted_draws(joint.marginal(given), n_draws, rng)
    return _variance(
        expected_values(joint, scales, target, given=given, values=draws).clip(*bounds[:, target]), weights
    )


def _variance(values: Array, weights: Array) -> Array:
    return weights @ (values - weights @ values) ** 2


def _weighted_draws(mixture: Mixture, n_draws: int, rng: Generator) -> tuple[Array, Array]:
    """For one column, systematic importance sampling: each component on an even grid with a random shift."""
    n_components, n_columns = mixture.means.shape
    if n_columns > 1:
        return mixture.sample(8 * n_draws, rng=rng), np.full(8 * n_draws, 1 / (8 * n_draws))
    n_each = max(n_draws // n_components, 16)
    normal = _REACH * (2 * (np.arange(n_each) + rng.random((n_components, 1))) / n_each - 1)
    weights = np.exp(-(normal**2) / 2)
    weights *= (mixture.weights / weights.sum(axis=1))[:, None]
    normal *= np.where(mixture.means < 0, -1, 1)  # So that a column and its negative get the same draws.
    draws = mixture.means + normal * np.sqrt(mixture.component_variances())
    return draws.reshape(-1, 1), weights.ravel()
