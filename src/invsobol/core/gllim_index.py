"""The paper's estimator: the Sobol index of the fitted mixture itself (Kugler et al. 2020, section 2.3)."""

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Indices
from invsobol.core.mixture import Mixture
from invsobol.core.regression.expectation import expectation
from invsobol.core.regression.routes import experts_for
from invsobol.core.scales import Scales

_REACH = 6.0  # Standard deviations.


def expected_values(joint: Mixture, scales: Scales, target: Indices, *, given: Indices, values: Array) -> Array:
    """E[target | given = values] in the user's units (eq. 8), shape (n, T). `values` are on the mixture's scale."""
    columns = np.empty((joint.means.shape[1], len(values)))
    columns[given] = values.T
    (experts,) = experts_for(joint, target, [given], columns, single=False)
    return expectation(experts, scales.take(target)).T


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
