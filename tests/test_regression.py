"""Each quick route to a conditional mean, against one dense Gaussian at a time."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from invsobol.core.mixture import Mixture
from invsobol.core.regression.expectation import expectation
from invsobol.core.regression.routes import experts_for
from invsobol.core.scales import Scales

K, TARGET = 5, np.arange(3)
FAMILIES = {  # Of sets, among columns 3 and up.
    "nested": lambda rng: sorted(each for size in (1, 2, 3, 4) for each in combinations(range(3, 7), size)),
    "unrelated": lambda rng: [3 + rng.permutation(70)[:size] for size in (9, 1, 30, 70, 2, 55, 2)],
    "nearly whole": lambda rng: [3 + rng.permutation(20)[:size] for size in (19, 20, 15, 2, 17, 19, 14, 18)],
}


def random_mixture(rng, noise, n_columns=73):
    """Its components overlap however small the noise is, so that their weights matter."""
    factors = rng.normal(size=(n_columns, 4)) / 2 + noise * rng.normal(size=(K, n_columns, 4)) / 8
    means = (factors @ rng.normal(size=(K, 4, 1)))[:, :, 0]
    return Mixture(rng.dirichlet([5] * K), means, factors, noise**2 * rng.uniform(0.8, 1.2, (K, n_columns)))


def dense_mean(joint, scales, given, values):
    log_weights, means = [], []
    for weight, mean, covariance in zip(joint.weights, joint.means, joint.component_covariances(), strict=True):
        seen, cross = covariance[np.ix_(given, given)], covariance[np.ix_(given, TARGET)]
        law = stats.multivariate_normal(mean[given], stats.Covariance.from_cholesky(np.linalg.cholesky(seen)))
        log_weights.append(np.log(weight) + law.logpdf(values[:, given]))
        slopes = np.linalg.solve(seen, cross)
        centres = mean[TARGET] + (values[:, given] - mean[given]) @ slopes
        spreads = np.sqrt(np.diag(covariance[np.ix_(TARGET, TARGET)] - cross.T @ slopes))
        nodes, masses = np.polynomial.hermite_e.hermegauss(20)
        means.append(np.average(scales.backward(centres + nodes[:, None, None] * spreads), axis=0, weights=masses))
    return np.einsum("kn,knt->tn", special.softmax(log_weights, axis=0), means)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("bent", [(False, False, False), (True, False, True), (True, True, True)])
@pytest.mark.parametrize("noise", [0.5, 0.02, 1e-4])
@pytest.mark.parametrize("single", [False, True])
def test_conditional_means_match_dense_formulas(rng, family, bent, noise, single):
    joint, sets = random_mixture(rng, noise), [np.array(each) for each in FAMILIES[family](rng)]
    centre, width, shift, spread = rng.uniform(0.3, 0.8, (4, 3))
    scales = Scales(centre, width, np.array(bent), shift * bent, np.where(bent, spread, 1))
    values = joint.sample(300, rng=rng)
    tolerance = 2e-3 if single else 1e-4 if any(bent) or noise < 0.01 else 1e-9
    for given, experts in zip(sets, experts_for(joint, TARGET, sets, values.T, single=single), strict=True):
        assert_allclose(expectation(experts, scales), dense_mean(joint, scales, given, values), atol=tolerance)


@pytest.mark.parametrize("decisive", [False, True])
def test_screening_loses_nothing(rng, decisive):
    """Also where the one column that tells the components apart is not among those screened on."""
    joint, given = random_mixture(rng, 0.3, n_columns=303), np.arange(3, 303)
    joint.means[:, [4] if decisive else given] += 3 * rng.normal(size=(K, 1))
    scales, values = Scales.standardising(rng.normal(size=(9, 3))), joint.sample(300, rng=rng)
    (experts,) = experts_for(joint, TARGET, [given], values.T, single=True)
    assert_allclose(expectation(experts, scales), dense_mean(joint, scales, given, values), atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_runs_far_from_every_component_get_finite_means(rng, family):
    joint, sets = random_mixture(rng, 0.1), [np.array(each) for each in FAMILIES[family](rng)]
    scales = Scales(np.zeros(3), np.ones(3), np.array([True, False, True]), np.zeros(3), np.ones(3))
    for experts in experts_for(joint, TARGET, sets, 1e4 * rng.normal(size=(73, 50)), single=True):
        assert np.isfinite(expectation(experts, scales)).all()
