"""The structured mixture against the paper's equations, written out with dense matrices."""

import numpy as np
import pytest
from made_up_gllim import K, L, random_gllim
from numpy.linalg import inv
from numpy.testing import assert_allclose
from scipy import integrate, stats

from invsobol.core.gllim_index import expected_values, explained_variance, total_variance
from invsobol.core.scales import Scales


def equation_6(theta, k, d):
    c, gamma, a, b, sigma = (
        theta["c"][k],
        theta["gamma"][k],
        theta["a"][k][d],
        theta["b"][k][d],
        np.diag(theta["sigma"][k][d]),
    )
    sigma_star = inv(inv(gamma) + a.T @ inv(sigma) @ a)
    a_star = sigma_star @ a.T @ inv(sigma)
    b_star = sigma_star @ (inv(gamma) @ c - a.T @ inv(sigma) @ b)
    return a @ c + b, sigma + a @ gamma @ a.T, sigma_star, a_star, b_star


def equation_8(theta, d, y):
    """The conditional mean of X, and the density of y."""
    stars = [equation_6(theta, k, d) for k in range(K)]
    weights = np.array(
        [pi * stats.multivariate_normal(*star[:2]).pdf(y) for pi, star in zip(theta["pi"], stars, strict=True)]
    )
    means = np.array([y @ star[3].T + star[4] for star in stars])
    return np.einsum("kn,knl->nl", weights / weights.sum(axis=0), means), weights.sum(axis=0)


def identity(n_columns):
    return Scales.standardising(np.array([[-1.0], [1.0]]) * np.ones(n_columns))


def unbounded(n_columns):
    return np.array([[-np.inf], [np.inf]]) * np.ones(n_columns)


@pytest.mark.parametrize("n_given", [1, 2, 7], ids=["one", "dense", "low rank"])
def test_conditional_is_equations_5_to_8(rng, n_given):
    theta, components = random_gllim(rng, 7)
    joint, d, y = components.mixture(), np.arange(n_given), rng.normal(size=(20, n_given))
    regression = joint.conditional(np.arange(L), given=L + d)
    for k in range(K):
        _, _, sigma_star, a_star, b_star = equation_6(theta, k, d)
        assert_allclose(regression.slopes[k], a_star, atol=1e-10)
        assert_allclose(regression.residual.means[k], b_star, atol=1e-10)
        assert_allclose(regression.residual.component_covariances()[k], sigma_star, atol=1e-10)
    mean, density = equation_8(theta, d, y)
    assert_allclose(expected_values(joint, identity(9), np.arange(L), given=L + d, values=y), mean, atol=1e-10)
    assert_allclose(joint.marginal(L + d).log_density(y), np.log(density), atol=1e-10)


def test_covariance_is_the_papers_closed_form(rng):
    theta, components = random_gllim(rng, 3)
    mean = theta["pi"] @ theta["c"]
    second = sum(
        pi * (gamma + np.outer(c, c)) for pi, gamma, c in zip(theta["pi"], theta["gamma"], theta["c"], strict=True)
    )
    assert_allclose(components.mixture().marginal(np.arange(L)).cov(), second - np.outer(mean, mean))
    assert_allclose(np.cov(components.mixture().sample(200_000, rng=rng).T), components.mixture().cov(), atol=0.1)


def test_papers_index_matches_quadrature_of_equation_8(rng):
    theta, components = random_gllim(rng, 3)
    joint, grid = components.mixture(), np.linspace(-25, 25, 20_001)
    mean, density = equation_8(theta, [1], grid[:, None])
    exact = integrate.trapezoid((mean - theta["pi"] @ theta["c"]).T ** 2 * density, grid)
    found = explained_variance(
        joint, identity(5), unbounded(5), np.arange(L), given=np.array([L + 1]), n_draws=1024, rng=rng
    )
    assert_allclose(found, exact, rtol=1e-6)
    assert_allclose(total_variance(joint, identity(5), unbounded(5)), np.diag(joint.cov()))


def test_bent_scale_removes_skew_and_inverts(rng):
    values = rng.lognormal(size=(2000, 1))
    extremes = values.min(axis=0), values.max(axis=0)
    scales = Scales.standardising(values).unskewed(values, extremes=extremes, logarithmic=np.array([False]))
    assert scales.bent.all()
    assert abs(stats.skew(scales.forward(values))[0]) < 0.5
    assert_allclose(scales.backward(scales.forward(values)), values)
