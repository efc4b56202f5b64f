"""The posterior's array code, against the formulas written out one observation at a time."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import stats
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtr, softmax

from invsobol.core.inversion import batched, woodbury
from invsobol.core.inversion.bounded import Bounded, Bounds
from invsobol.core.inversion.components import Components, Spreads
from invsobol.core.inversion.conditioning import Conditioner
from invsobol.core.inversion.intervals import interval
from invsobol.core.inversion.moments import Moments
from invsobol.core.inversion.normal import PEAK, cdf_and_height
from invsobol.core.inversion.screen import Screen
from invsobol.core.inversion.solutions import Ellipsoids, doubtful_rows, gather, link
from invsobol.core.mixture import Mixture
from invsobol.core.scales import Scales

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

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


def assert_exact(mixture, values, variances):
    groups = list(Conditioner(mixture, L)(values, variances if variances.any() else None))
    assert sorted(np.concatenate([group.rows for group in groups])) == list(range(len(values)))
    for group in groups:
        for i, row in enumerate(group.rows):
            weights, means, covariances = dense_posterior(mixture, values[row], variances[row])
            origins = group.origins[:, i]
            np.testing.assert_allclose(np.bincount(origins, group.weights[:, i], K), weights, atol=3e-5)
            np.testing.assert_allclose(group.means[..., i].T, means[origins], atol=1e-9)
            np.testing.assert_allclose(group.covariances()[..., i].T, covariances[origins], atol=1e-9)


def truncated(weights, means, stds):
    """Mixtures of one parameter, given as (M, n), within -1 and 1."""
    slots = np.arange(stds.size).reshape(stds.shape)
    spreads = Spreads.of(stds.reshape(1, 1, -1) ** 2)
    components = Components(slots[0], weights, means[None], 0 * slots, weights, slots, spreads)
    return Bounded(components, Bounds(np.array([[-1.0], [1.0]]), np.zeros((2, 1, 1), np.float32), np.ones(1)))


@pytest.mark.parametrize("rank", [L, 8, L + D])
@pytest.mark.parametrize(("missing", "uncertain"), [(0, False), (0.05, False), (0.7, False), (0, True), (0.3, True)])
def test_conditioning_is_exact(rank, missing, uncertain):
    rng = np.random.default_rng(rank)
    mixture = random_mixture(rank, rng)
    values = mixture.sample(25, rng=rng)[:, L:]
    values[:, 1:][rng.random((25, D - 1)) < missing] = np.nan
    values[:, 3] = np.nan
    assert_exact(mixture, values, 10 ** rng.uniform(-3, 1, values.shape) * uncertain)


def test_conditioning_is_exact_where_variances_lie_at_a_floor(rng):
    axes = np.linalg.qr(rng.normal(size=(K, L + D, L + D))).Q
    above_floor = np.arange(L + D) < np.linspace(0, L + D, K)[:, None]
    variances = 0.01 + above_floor * 0.5 ** np.arange(L + D)
    mixture = replace(random_mixture(1, rng), factors=axes * np.sqrt(variances)[:, None])
    values = mixture.sample(25, rng=rng)[:, L:]
    assert_exact(mixture, values, 10 ** rng.uniform(-3, 0, values.shape))


@pytest.mark.parametrize("missing", [0, 0.1])
def test_conditioning_is_exact_across_blocks(rng, monkeypatch, missing):
    monkeypatch.setattr(batched, "_BLOCK_BYTES", 1)
    monkeypatch.setattr(woodbury, "_CHUNK_VALUES", 1)
    monkeypatch.setattr(woodbury, "_SHORTEST_CHUNK", 100)
    monkeypatch.setattr("invsobol.core.mixture._BLOCK_VALUES", 1)
    monkeypatch.setattr("invsobol.core.inversion.components._GROUP_VALUES", 100)
    mixture = replace(random_mixture(3, rng), weights=softmax(-np.arange(K)))
    values = mixture.sample(300, rng=rng)[:, L:]
    values[rng.random(values.shape) < missing] = np.nan
    assert_exact(mixture, values, np.zeros(values.shape))


@pytest.mark.parametrize("noise", [1, 1e-2, 1e-4, 1e-5, 1e-7])
@pytest.mark.parametrize("rank", [2, 10])
def test_no_weight_passes_its_ceiling(rng, rank, noise):
    seen = random_mixture(rank, rng).marginal(L + np.arange(D))
    seen = replace(seen, diagonal=noise * seen.diagonal)
    values = seen.sample(40, rng=rng)
    added = noise * 10 ** rng.uniform(-3, 1, values.shape)
    missing = rng.random(values.shape) < rng.random((40, 1))
    observed = np.array([np.where(missing, 0, values).T, np.where(missing, 1e19, added).T])
    for row, ceilings in enumerate(Screen(seen).ceilings(observed).T):
        here = np.flatnonzero(~missing[row])
        covariances = seen.marginal(here).plus_noise(added[row, here]).component_covariances()
        residuals = (values[row] - seen.means)[:, here, None]
        distances = (residuals * np.linalg.solve(covariances, residuals)).sum(axis=(1, 2))
        log_determinants = np.linalg.slogdet(covariances)[1] + np.log(1e19) * missing[row].sum()
        assert (np.log(seen.weights) - (distances + log_determinants) / 2 < ceilings + 0.1).all()


def test_the_quick_normal_is_precise_far_into_its_tail():
    scores = np.linspace(-6, 6, 10_001, dtype=np.float32)
    masses, heights = cdf_and_height(scores)
    np.testing.assert_allclose(masses, ndtr(scores.astype(float)), rtol=1.2e-5)
    np.testing.assert_allclose(PEAK * heights, stats.norm.pdf(scores), rtol=1e-5)


@pytest.mark.parametrize("bent", [False, True])
def test_truncated_moments_and_quantiles_match_a_grid(bent):
    rng = np.random.default_rng(0)
    weights, means, stds = (
        rng.dirichlet(np.ones(4), 40).T,
        rng.uniform(-1.3, 1.3, (4, 40)),
        10 ** rng.uniform(-2, 0, (4, 40)),
    )
    bounded = truncated(weights, means, stds)
    scales = Scales(*np.array([[3.0], [2.0]]), np.array([bent]), *np.array([[1.0 * bent], [1.0 + bent]]))
    grid = np.linspace(-1, 1, 20_001)[1::2]
    density = (weights * stats.norm.pdf(grid[:, None, None], means, stds)).sum(axis=1)
    density /= density.sum(axis=0)
    values = scales.backward(grid)

    mean, std = Moments.of(bounded, scales).overall(bounded.weights)
    np.testing.assert_allclose(mean[0], values @ density, rtol=1e-3)
    np.testing.assert_allclose(std[0] ** 2, values**2 @ density - (values @ density) ** 2, rtol=5e-3)
    for level, quantiles in zip(
        [0.025, 0.975, 0.5, 0.5], [*interval(bounded, 0.025), *interval(bounded, 0.5)], strict=True
    ):
        reached = [
            np.interp(q, grid + 1e-4, cdf) for q, cdf in zip(quantiles[0], density.cumsum(axis=0).T, strict=True)
        ]
        np.testing.assert_allclose(reached, level, atol=2e-3)
    np.testing.assert_allclose(bounded.sample(4000, rng)[..., 0].mean(axis=1), grid @ density, atol=0.03)


@pytest.mark.parametrize("tail", [1e-4, 0.025, 0.25])
@pytest.mark.parametrize("size", [1, 1e-4])
def test_intervals_of_lumpy_and_narrow_mixtures_match_bisection(rng, tail, size):
    weights = rng.dirichlet(np.full(6, 0.3), 2000).T
    stds = size * 10 ** rng.uniform(-2, -0.5, weights.shape)
    means = rng.choice([-1, 0.7, 1], 2000) + size * rng.uniform(-1, 1, weights.shape)
    means = means.clip(-1 - 4 * stds, 1 + 4 * stds)
    bounded = truncated(weights, means, stds)

    def mass_below(x):
        return (weights * (ndtr((x[:, None] - means) / stds) - ndtr((-1 - means) / stds))).sum(axis=1)

    low, high = np.full((2, 2000), -1.0), np.ones((2, 2000))
    targets = [[tail], [1 - tail]] * mass_below(high)
    for _ in range(40):
        middle = (low + high) / 2
        short = mass_below(middle) < targets
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    std = Moments.of(bounded, Scales.standardising(np.array([[-1.0], [1.0]]))).overall(bounded.weights)[1]
    assert (np.abs(interval(bounded, tail)[:, 0] - low) / std).max() < 0.02


def test_solutions_are_the_connected_sets_of_overlapping_components(rng):
    n_components, n_rows = 7, 300
    weights = rng.dirichlet(np.full(n_components, 0.3), n_rows).T
    means = rng.normal(size=(L, n_components, n_rows)) * rng.uniform(0, 6, n_rows)
    roots = rng.normal(size=(n_rows, n_components, L, L))
    covariances = roots @ roots.mT
    ellipsoids = Ellipsoids(weights, means, partial(covariances.T.reshape(L, L, -1).take, axis=2))
    rows = doubtful_rows(ellipsoids, weights.argmax(axis=0) * n_rows + np.arange(n_rows))
    found = gather(link(ellipsoids, rows), weights[:, rows], means[..., rows], 0 * means[..., rows]).renumbered(rows)
    assert 0 < len(set(found.rows)) < len(rows) < n_rows
    for row in range(n_rows):
        heavy = weights[:, row] > 0.01 * weights[:, row].max()
        centres, spreads = means[:, heavy, row].T[..., None], covariances[row, heavy]
        gaps = centres - centres[:, None]
        distances = (gaps * np.linalg.solve(spreads + spreads[:, None], gaps)).sum(axis=(2, 3))
        totals = np.bincount(connected_components(distances < 10)[1], weights[heavy, row])
        totals = np.sort(totals[totals >= 0.02])[::-1]
        np.testing.assert_allclose(found.weights[found.rows == row], totals / totals.sum() if len(totals) > 1 else [])
