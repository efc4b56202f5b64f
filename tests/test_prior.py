import numpy as np
import pytest
from scipy import stats

from invsobol.core.design import sobol_points
from invsobol.prior import Choice, Prior, distribution


def draw(prior, n=16384):
    return prior.from_unit(sobol_points(prior.n_dims, n, seed=0))


@pytest.mark.parametrize(
    ("marginal", "mean", "std"),
    [
        (distribution("uniform", low=2, high=5), 3.5, 3 / 12**0.5),
        (distribution("loguniform", low=1, high=np.e), np.e - 1, ((np.e**2 - 1) / 2 - (np.e - 1) ** 2) ** 0.5),
        (distribution("normal", mean=-1, std=3), -1, 3),
        (distribution("truncnormal", mean=1, std=2, low=1), 1 + 2 * (2 / np.pi) ** 0.5, 2 * (1 - 2 / np.pi) ** 0.5),
        (distribution("lognormal", mu=1, sigma=0.5), np.exp(1.125), np.exp(1.125) * np.expm1(0.25) ** 0.5),
        (distribution("beta", alpha=2, beta=3, low=10, high=20), 14, 2),
        (distribution("triangular", low=1, mode=1, high=4), 2, 0.5**0.5),
        (distribution("choice", values=[10, 0], weights=[1, 4]), 2, 4),
        (stats.gamma(4), 4, 2),
        (stats.poisson(9), 9, 3),
        (2 * stats.Normal(mu=1, sigma=2), 2, 4),
    ],
)
def test_moments(marginal, mean, std):
    values = draw(Prior({"a": marginal})).a
    assert (values.mean(), values.std()) == pytest.approx((mean, std), rel=0.005)


def test_choice_keeps_text_and_booleans():
    x = draw(Prior({"rock": Choice(["basalt", "ice"], [3, 1]), "wet": Choice([True, False])}))
    assert (x.rock == "basalt").mean() == pytest.approx(0.75, abs=0.001)
    assert x.wet.dtype == bool


def test_copula_correlates_normal_scores_and_keeps_marginals():
    x = draw(Prior({"a": stats.norm(), "b": stats.uniform(), "c": stats.lognorm(1)}, {("c", "a"): -0.7}))
    scores = np.column_stack([x.a, stats.norm.ppf(x.b), np.log(x.c)])
    np.testing.assert_allclose(np.cov(scores.T), [[1, 0, -0.7], [0, 1, 0], [-0.7, 0, 1]], atol=0.005)


def test_fractions_are_dirichlet():
    x = draw(Prior(fractions=[{"ice": 0.5, "dust": 2, "rock": 3}]))
    np.testing.assert_allclose(x.sum(axis=1), 1)
    np.testing.assert_allclose(x.mean(), stats.dirichlet([0.5, 2, 3]).mean(), atol=2e-4)
    np.testing.assert_allclose(x.cov(), stats.dirichlet([0.5, 2, 3]).cov(), atol=2e-4)


def test_to_unit_inverts_from_unit():
    prior = Prior({"a": stats.expon(), "b": stats.Uniform(a=1, b=2)}, {("a", "b"): 0.6}, [{"p": 1, "q": 2, "r": 3}])
    u = sobol_points(prior.n_dims, 256, seed=1)
    np.testing.assert_allclose(prior.to_unit(prior.from_unit(u)), u, atol=1e-9)


NORMALS = dict.fromkeys("abc", stats.norm())


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: distribution("loguniform", low=-1, high=10), "low must be above 0"),
        (lambda: distribution("uniform", low=1, high=1), "must be below high"),
        (lambda: distribution("uniform", low=0, high=np.inf), "finite"),
        (lambda: distribution("normal", mean=0, sd=1), "normal takes mean, std"),
        (lambda: distribution("gauss"), "dist must be one of"),
        (lambda: Choice(["a", 1]), "all numbers, all text"),
        (lambda: Choice([1, 2], [1]), "2 values but 1 weights"),
        (lambda: Prior({}), "no parameters"),
        (lambda: Prior({"a": (0, 1)}), "prior of 'a' must be"),
        (lambda: Prior({"a": stats.gamma}), "prior of 'a' must be"),
        (lambda: Prior({"a": stats.norm(0, -1)}), "prior of 'a' has the median nan"),
        (lambda: Prior(NORMALS, {("a", "z"): 0.5}), "two different parameters"),
        (lambda: Prior(NORMALS, {("a", "b"): 0.9, ("b", "c"): 0.9}), "contradict"),
        (lambda: Prior(NORMALS, fractions=[{"a": 1, "z": 1}]), "'a' appears twice"),
    ],
)
def test_bad_priors_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
