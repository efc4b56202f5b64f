"""EM on shortlisted pairs against the dense textbook formulas, and the moves that find its start."""

from dataclasses import replace

import numpy as np
import pytest
from made_up_gllim import K, L, random_gllim
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from invsobol.core.axes import principal_axes
from invsobol.core.em import Em
from invsobol.core.gllim import Family
from invsobol.core.growth import grow
from invsobol.core.pairs import Pairs
from invsobol.core.pruning import prune
from invsobol.core.rows import Rows
from invsobol.core.survey import Survey

SHAPES = pytest.mark.parametrize(("n_inputs", "n_outputs"), [(L, 4), (5, 0), (45, 0)])


def em_on(x, y=None):
    rows = Rows.of(x if y is None else np.hstack([x, y]), x.shape[1])
    return Em(rows, Family(np.full(x.shape[1], 1e-8), rows.outputs.shape[1], 1e-8))


def sampled(rng, n_inputs, n_outputs, n_runs=6000):
    theta, components = random_gllim(rng, n_outputs, n_inputs)
    x, y = np.hsplit(components.mixture().sample(n_runs, rng=rng), [n_inputs])
    log_densities = [
        np.log(theta["pi"][k])
        + stats.multivariate_normal(theta["c"][k], theta["gamma"][k]).logpdf(x)
        + stats.norm(x @ theta["a"][k].T + theta["b"][k], np.sqrt(theta["sigma"][k])).logpdf(y).sum(axis=1)
        for k in range(K)
    ]
    return components, x, y, np.array(log_densities)


@SHAPES
def test_survey_scores_are_the_log_densities(rng, n_inputs, n_outputs):
    components, x, y, naive = sampled(rng, n_inputs, n_outputs)
    em = em_on(x, y)
    scores = np.hstack(list(Survey(em.rows, em.family, components).scores(slice(None))))
    assert_allclose(scores, naive - naive.max(axis=0), rtol=1e-4, atol=1e-3)


@SHAPES
def test_an_iteration_is_weighted_least_squares(rng, n_inputs, n_outputs):
    components, x, y, naive = sampled(rng, n_inputs, n_outputs)
    em = em_on(x, y)
    result = em.run(components, em.shortlist(components), iterations=range(1), tol=0)
    assert result.log_likelihoods[0] == pytest.approx(special.logsumexp(naive, axis=0).mean(), rel=1e-6)
    found = result.components.mixture()
    assert result.log_likelihoods[1] == pytest.approx(found.log_density(np.hstack([x, y])).mean(), rel=1e-6)
    design = np.column_stack([x, np.ones(len(x))])
    for k, weights in enumerate(special.softmax(naive, axis=0)):
        fitted = design @ np.linalg.lstsq(design * weights[:, None] ** 0.5, y * weights[:, None] ** 0.5)[0]
        noise = np.r_[np.zeros(n_inputs), weights @ (y - fitted) ** 2 / weights.sum()]
        covariance = np.cov(np.hstack([x, fitted]).T, aweights=weights, bias=True) + np.diag(noise)
        assert found.weights[k] == pytest.approx(weights.mean(), rel=1e-5)
        assert_allclose(found.means[k], np.average(np.hstack([x, y]), weights=weights, axis=0), atol=1e-3)
        assert_allclose(found.component_covariances()[k], covariance, atol=1e-4 * covariance.max())


@pytest.mark.parametrize("seed", range(10))
def test_tiles_hold_each_pair_once_and_weights_sum_to_one(seed):
    rng = np.random.default_rng(seed)
    n_components, n_runs = rng.integers(2, 30), rng.integers(1, 3000)
    paired = rng.random((n_components, n_runs)) < rng.random((n_components, 1)) ** 4
    paired[0], paired[1] = False, True
    pairs = Pairs.of(paired)
    logs = rng.normal(0, 3, pairs.members.shape).astype(np.float32)
    weights, log_sums = pairs.normalise(logs.copy())
    counts, dense = np.zeros((2, n_components, n_runs + 1))
    np.add.at(counts, (pairs.owners[:, None], pairs.members), 1)
    dense[pairs.owners[:, None], pairs.members] = np.exp(logs)
    assert_array_equal(counts[:, :-1], paired)
    assert_allclose(log_sums, np.log(dense[:, :-1].sum(axis=0)), atol=1e-5)
    assert_allclose(
        pairs.collect(weights.sum(axis=1)), (dense / dense.sum(axis=0).clip(1e-99))[:, :-1].sum(axis=1), 1e-4
    )


@pytest.mark.parametrize("full", [False, True])
def test_single_precision_resolves_a_thin_component_far_from_the_origin(rng, full):
    x = rng.normal(3, 1, (4000, 2))
    residuals = 3e-4 * rng.normal(size=(4000, 1))
    y = x @ [[0.5], [-1]] + residuals
    em = em_on(np.hstack([x, y])) if full else em_on(x, y)
    start = em.family.standard()
    joint = em.run(start, em.shortlist(start), iterations=range(10), tol=1e-6).components.mixture()
    left = joint.conditional(np.array([2]), given=np.arange(2)).residual.var()
    assert left == pytest.approx(residuals.var() + (2.25e-8 if full else 0), rel=0.01)  # The blur of x and of y.


def test_empty_component_is_dropped_and_a_lone_run_captures_none(rng):
    x, y = np.hsplit(np.vstack([rng.normal(size=(200, 2)), [[30, 30]]]), 2)
    em = em_on(x, y)
    start = em.family.standard().take(np.zeros(3, dtype=int))
    start.roots[:, 1, 0], start.loadings[:, 0, 0] = [0, 1e3, 30], [0, 0, 30]
    start = replace(start, whiteners=np.linalg.inv(start.roots))
    result = em.run(start, em.shortlist(start), iterations=range(30), tol=0)
    assert result.components.weights == pytest.approx([200 / 201, 1 / 201])
    assert result.components.mixture().component_variances().min() > 0.5
    assert np.all(np.diff(result.log_likelihoods) >= 0)


def test_growth_cuts_across_the_direction_that_bends(rng):
    x, bending = rng.normal(size=(3000, 4)), np.array([0.5, 0.5, -0.5, 0.5])
    em = em_on(x, np.column_stack([np.abs(x @ bending) + x[:, 0], (x @ bending) ** 2]))
    gap = np.subtract(*grow(em.rows, em.family, 4, 2, rng).mixture().means[:, :4])
    assert abs(gap @ bending) / np.linalg.norm(gap) > 0.9


@pytest.mark.parametrize("full", [False, True])
def test_growth_parts_two_branches_that_no_parameter_tells_apart(rng, full):
    x = rng.normal(size=(3000, 2))
    y = x + rng.choice([-1, 1], (3000, 1)) + 0.05 * rng.normal(size=x.shape)
    em = em_on(np.hstack([x, y])) if full else em_on(x, y)
    means = grow(em.rows, em.family, 2, 2, rng).mixture().means
    assert np.sort(means[:, 2] - means[:, 0]) == pytest.approx([-1, 1], abs=0.05)


def test_pruning_takes_one_of_two_twins_before_a_light_loner(rng):
    x = np.where(rng.random((2000, 1)) < 0.1, 20, 0) + rng.normal(size=(2000, 2))
    em = em_on(x)
    components = replace(em.family.standard().take(np.zeros(3, dtype=int)), weights=np.array([0.45, 0.45, 0.1]))
    components.roots[:, 1:, 0] = [[-0.1], [0.1], [20]]
    components = replace(components, whiteners=np.linalg.inv(components.roots))
    assert prune(em, components, 2).mixture().means[:, 0] == pytest.approx([0, 20], abs=0.11)


def test_principal_axes_span_what_the_svd_finds(rng):
    sample = rng.normal(size=(500, 3)) * [9, 3, 1] @ rng.normal(size=(3, 60)) + 1e-3 * rng.normal(size=(500, 60))
    axes = principal_axes(sample, 10, 1e-4, rng)
    assert_allclose(np.abs(np.linalg.svd(sample)[2][:3] @ axes), np.eye(3), atol=1e-6)
