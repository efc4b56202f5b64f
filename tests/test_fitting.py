import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lookup import estimates, runs_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from invsobol import Noise, Runs, Surrogate, cross_fit, fit

COVARIANCES = ["diag", "iso", "full", "factor"]


def curved(rng, n=1500):
    x = rng.uniform(-1, 1, (2, n))
    y = np.array([np.sin(3 * x[0]) + x[1], np.exp(x[0] * x[1]), x[1] ** 2, 5 * x[0]])
    return Runs(x.T, (y + 0.05 * rng.normal(size=y.shape)).T)


@pytest.mark.filterwarnings("ignore:EM had not converged")
@pytest.mark.parametrize("covariance", COVARIANCES)
def test_likelihood_never_falls(rng, covariance):
    runs = curved(rng)
    fits = [
        fit(runs, n_components=12, covariance=covariance, transform="none", max_iter=n, tol=0) for n in (1, 2, 4, 25)
    ]
    assert [each.n_iter for each in fits] == [1, 2, 4, 25]
    assert np.all(np.diff(fits[-1].history) > 0)
    assert np.all(np.diff([each.log_likelihood(runs) for each in fits]) > 0)


def test_one_full_component_is_the_sample_gaussian_in_the_users_units(rng):
    values = rng.normal(size=(500, 4)) @ rng.normal(size=(4, 4)) * [1, 1e3, 1e-3, 1] + 50
    runs = Runs(values[:, :2], values[:, 2:])
    surrogate = fit(runs, n_components=1, covariance="full", transform="none")
    covariance, centred = np.cov(values.T, bias=True), values - values.mean(axis=0)
    exact = (
        stats.multivariate_normal(cov=stats.Covariance.from_cholesky(np.linalg.cholesky(covariance)))
        .logpdf(centred)
        .mean()
    )
    assert surrogate.log_likelihood(runs) == pytest.approx(exact)
    assert surrogate.bic(runs) == pytest.approx(14 * np.log(500) - 1000 * exact)


def test_isotropic_noise_is_isotropic_in_the_users_units(rng):
    surrogate = fit(curved(rng), n_components=4, covariance="iso", transform="none")
    noise = surrogate.mixture.diagonal[:, 2:] * surrogate.scales.width[2:] ** 2
    assert_allclose(noise, noise[:, :1] * np.ones(4))


def test_full_covariance_does_as_well_as_scikit_learn(rng):
    runs = curved(rng)
    values = np.hstack([runs.x, runs.y])
    peer = GaussianMixture(8, random_state=0).fit(values)
    assert (
        fit(runs, n_components=8, covariance="full", transform="none").log_likelihood(runs) > peer.score(values) - 0.05
    )


def test_papers_value_is_exact_for_a_linear_gaussian_model(rng):
    z = rng.normal(size=(2, 3000))
    runs = runs_of(z, y=z[0] + 2 * z[1] + rng.normal(size=3000))
    table = fit(runs, n_components=1, covariance="diag", transform="none").indices()
    squared_correlations = (runs.x.corrwith(runs.y.y) ** 2).tolist()
    for direction in ("inverse", "direct"):
        assert estimates(table, direction, column="gllim") == pytest.approx(squared_correlations, abs=1e-6)


def test_noise_added_afterwards_is_exact_when_additive(rng):
    z = rng.normal(size=(1, 4000))
    runs = runs_of(z, y=2 * z[0])
    surrogate = fit(runs, n_components=1, noise=Noise(std=1))
    signal = runs.y.y.var(ddof=0)
    assert surrogate.indices().gllim.tolist() == pytest.approx([signal / (signal + 1)] * 2, abs=1e-3)
    assert surrogate.with_noise(Noise(std=2)).indices().gllim[0] == pytest.approx(signal / (signal + 4), abs=1e-3)
    noisy = fit(runs, n_components=1, noise=Noise(std=1), add_noise="before")
    assert noisy.indices().gllim[0] == pytest.approx(0.8, abs=0.02)
    with pytest.raises(ValueError, match="noise built in"):
        noisy.with_noise(Noise(std=2))


def test_same_seed_same_fit_on_any_number_of_threads(rng):
    runs = curved(rng, 20_000)
    first = fit(runs, n_components=6, rng=3)
    with threadpool_limits(2):
        assert_array_equal(first.mixture.factors, fit(runs, n_components=6, rng=3).mixture.factors)
    assert not np.array_equal(first.mixture.means, fit(runs, n_components=6, rng=4).mixture.means)


def test_unconverged_fit_says_so(rng):
    with pytest.warns(UserWarning, match="not converged after 2 iterations"):
        assert not fit(curved(rng), n_components=10, max_iter=2, tol=0).converged


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_more_components_than_distinct_runs(rng, covariance):
    x = rng.integers(2, size=(2, 400))
    runs = runs_of(x, y=x[0] + 2.0 * x[1])
    surrogate = fit(runs, n_components=20, covariance=covariance)
    assert surrogate.n_components <= 4
    assert np.isfinite(surrogate.log_likelihood(runs))


def test_auto_reshapes_skewed_columns_and_sizes_by_held_out_runs(rng):
    z = rng.normal(size=(2, 4000))
    assert fit(runs_of(z, a=np.exp(z[0] + z[1]), b=np.exp(z[0])), noise=Noise(relative=0.05)).transform != "none"
    assert fit(runs_of(z, y=z[0] + z[1] + rng.normal(size=4000))).n_components <= 2
    assert fit(curved(rng, 4000)).n_components > 8


def test_cross_fit_leaves_every_run_unseen_once(rng):
    runs = curved(rng)
    for training, n_fits in ((runs, 5), (runs.split()[0], 4), (curved(rng), 1)):
        fits = cross_fit(runs, fit(training, n_components=3))
        assert len(fits) == n_fits
        assert not np.all([each.has_seen(runs) for each in fits], axis=0).any()
        assert len(cross_fit(runs, fits)) == n_fits


def test_saved_surrogate_opens_whole_without_pickle(rng, tmp_path):
    runs = curved(rng)
    runs = Runs(runs.x.assign(kind=rng.choice(["é", "b", "c"], len(runs)), fixed=1.0), runs.y)
    surrogate = fit(runs, n_components=5, noise=Noise(std={"y1": 0.1}))
    surrogate.save(tmp_path / "fit.npz")
    loaded = Surrogate.load(tmp_path / "fit.npz")
    assert loaded.log_likelihood(runs) == surrogate.log_likelihood(runs)
    assert (loaded.noise, loaded.settings, loaded.n_iter) == (surrogate.noise, surrogate.settings, surrogate.n_iter)
    pd.testing.assert_frame_equal(loaded.indices(), surrogate.indices())


def test_format_1_keeps_opening():
    """The file holds one component fitted to y = x1 + 2 x2 with unit noise, for exactly orthonormal x1 and x2."""
    surrogate = Surrogate.load(Path(__file__).parent / "data/surrogate_format_1.npz")
    assert estimates(surrogate.indices(), "inverse", column="gllim") == pytest.approx([1 / 6, 4 / 6], abs=1e-3)


def test_damaged_or_newer_file_is_named(rng, tmp_path):
    path = tmp_path / "fit.npz"
    fit(curved(rng), n_components=2).save(path)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(ValueError, match=r"fit\.npz can't be read"):
        Surrogate.load(path)
    np.savez(path, header=np.frombuffer(json.dumps({"format_version": 99}).encode(), dtype=np.uint8))
    with pytest.raises(ValueError, match="needs a newer invsobol"):
        Surrogate.load(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 10}, "need at least 40 runs"),
        ({"n_components": 10**6}, "from 1 to 1,000"),
        ({"n_components": 1.5}, "whole number"),
        ({"covariance": "diagonal"}, "Did you mean 'diag'"),
        ({"tol": -1}, "tol must be"),
        ({"n_components": 1, "noise": Noise(std={"y9": 1})}, "'y9' is unknown"),
    ],
)
def test_bad_settings_are_refused(rng, options, message):
    with pytest.raises(ValueError, match=message):
        fit(curved(rng, 8), **options)


def test_column_that_varies_in_a_single_run(rng):
    x = rng.normal(size=(1, 20_000))
    runs = runs_of(x, y=x[0], rare=np.where(np.arange(20_000) == 7, 1e6, 192.53))
    assert estimates(fit(runs, n_components=4).indices(), "inverse", column="gllim") == pytest.approx([1, 0], abs=0.01)


@pytest.mark.filterwarnings("ignore:EM had not converged")
@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize("seed", range(12))
def test_awkward_tables_fit_no_worse_than_one_component(covariance, seed):
    """Few runs, heaps of equal values, copied columns, long tails and no noise, in random combinations."""
    rng = np.random.default_rng(seed)
    n_runs, n_parameters, n_measurements = rng.choice([40, 300, 5000]), rng.choice([1, 2, 5]), rng.choice([1, 6, 70])
    shapes = [np.positive, np.round, np.sign, np.sin, lambda v: np.exp(5 * v), lambda v: 1e9 + v, lambda v: v > 1]
    x = np.column_stack([rng.choice(shapes)(rng.normal(size=n_runs)) for _ in range(n_parameters)]).astype(float)
    mixed = stats.zscore(x).clip(-3, 3) @ rng.normal(size=(n_parameters, n_measurements))
    y = np.column_stack([rng.choice(shapes)(column) for column in mixed.T])
    runs = Runs(x, np.column_stack([y, x[:, 0], x[:, 0]]))
    most = min(n_runs // (n_parameters + 2), 30)
    one, many = (fit(runs, n_components=k, covariance=covariance, transform="none") for k in (1, most))
    assert many.n_components <= most
    assert np.isfinite(many.log_likelihood(runs))
    is_determined = covariance != "full" or n_runs > most * (n_parameters + n_measurements)
    if is_determined and covariance != "factor":  # Whose axes depend on K.
        assert many.history[-1] >= one.history[-1] - 0.01


def test_outlier_beyond_the_first_runs_overflows_nothing(rng):
    x = rng.normal(size=(1, 40_000))
    for row in range(3):
        runs = runs_of(x, y=x[0], spiked=np.where(np.arange(40_000) == row, 1e36, rng.normal(size=40_000)))
        table = fit(runs, n_components=3, transform="none").indices()
        assert estimates(table, "inverse", column="gllim") == pytest.approx([1, 0], abs=0.01)
