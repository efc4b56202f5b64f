"""The posterior's array code, against the formulas written out one observation at a time."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from invsobol.core.inversion.bounded import Bounded, Bounds, pooled
from invsobol.core.inversion.components import Components
from invsobol.core.inversion.conditioning import Conditioner
from invsobol.core.mixture import Mixture
from invsobol.core.scales import Scales

L, D, K = 2, 17, 12


def random_mixture(rank, rng):
    factors = rng.normal(size=(K, L + D, rank)) * 0.75 ** np.arange(rank)
    diagonal = rng.uniform(0.02, 0.2, (K, L + D)) * (np.arange(L + D) >= L)
    return Mixture(rng.dirichlet(np.full(K, 3)), 0.3 * rng.normal(size=(K, L + D)), factors, diagonal)


def dense_posterior(mixture, values, variances):
    seen = np.flatnonzero(~np.isnan(values))
    logs, means, covariances = [], [], []
    for weight, mean, covariance in zip(mixture.weights, mixture.means, mixture.component_covariances(), strict=True):
        gamma = covariance[np.ix_(L + seen, L + seen)] + np.diag(variances[seen])
        gain = np.linalg.solve(gamma, covariance[L + seen, :L]).T
        logs.append(np.log(weight) + stats.multivariate_normal(mean[L + seen], gamma).logpdf(values[seen]))
        means.append(mean[:L] + gain @ (values[seen] - mean[L + seen]))
        covariances.append(covariance[:L, :L] - gain @ covariance[L + seen, :L])
    return softmax(logs), np.array(means), np.array(covariances)


@pytest.mark.parametrize("rank", [L, 8, L + D])
@pytest.mark.parametrize(("missing", "uncertain"), [(0, False), (0.05, False), (0.7, False), (0, True), (0.3, True)])
def test_conditioning_is_exact(rank, missing, uncertain):
    rng = np.random.default_rng(rank)
    mixture = random_mixture(rank, rng)
    values = mixture.sample(25, rng=rng)[:, L:]
    values[:, 1:][rng.random((25, D - 1)) < missing] = np.nan
    values[:, 3] = np.nan
    variances = 10 ** rng.uniform(-3, 1, values.shape) * uncertain
    groups = list(Conditioner(mixture, L)(values, variances if uncertain else None))
    assert sorted(np.concatenate([group.rows for group in groups])) == list(range(25))
    for group in groups:
        for i, row in enumerate(group.rows):
            weights, means, covariances = dense_posterior(mixture, values[row], variances[row])
            origins = group.origins[:, i]
            np.testing.assert_allclose(np.bincount(origins, group.weights[:, i], K), weights, atol=3e-5)
            np.testing.assert_allclose(group.means[..., i].T, means[origins], atol=1e-9)
            np.testing.assert_allclose(group.covariances[..., i].T, covariances[origins], atol=1e-9)


@pytest.mark.parametrize("bent", [False, True])
def test_truncated_moments_and_quantiles_match_a_grid(bent):
    rng = np.random.default_rng(0)
    weights, means, stds = (
        rng.dirichlet(np.ones(4), 40).T,
        rng.uniform(-1.3, 1.3, (4, 40)),
        10 ** rng.uniform(-2, 0, (4, 40)),
    )
    components = Components(np.arange(40), weights, means[None], stds[None, None] ** 2, np.zeros((4, 40), int), weights)
    bounded = Bounded(components, Bounds(np.array([-1.0]), np.array([1.0]), *np.zeros((2, 1, 1))))
    scales = Scales(*np.array([[3.0], [2.0]]), np.array([bent]), *np.array([[1.0 * bent], [1.0 + bent]]))
    grid = np.linspace(-1, 1, 20_001)[1::2]
    density = (weights * stats.norm.pdf(grid[:, None, None], means, stds)).sum(axis=1)
    density /= density.sum(axis=0)
    values = scales.backward(grid)

    mean, variance = pooled(bounded.weights, *bounded.component_moments(scales))
    np.testing.assert_allclose(mean[0], values @ density, rtol=1e-3)
    np.testing.assert_allclose(variance[0], values**2 @ density - (values @ density) ** 2, rtol=5e-3)
    levels = np.array([0.025, 0.5, 0.975])
    for level, quantiles in zip(levels, bounded.quantiles(levels)[:, 0], strict=True):
        reached = [np.interp(q, grid + 1e-4, cdf) for q, cdf in zip(quantiles, density.cumsum(axis=0).T, strict=True)]
        np.testing.assert_allclose(reached, level, atol=2e-3)
    np.testing.assert_allclose(bounded.sample(4000, rng)[..., 0].mean(axis=1), grid @ density, atol=0.03)
