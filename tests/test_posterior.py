from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from invsobol import Noise, Prior, Runs, fit, simulate
from invsobol.models import hapke
from invsobol.prior import Choice

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ROOT = Path(__file__).parents[1]
JSC1 = ROOT.parent / "shared/data/jsc1"
HAPKE = partial(hapke.reflectance, geometries=pd.read_csv(ROOT / "workflow/resources/geometries.csv"))
HAPKE_PRIOR = {name: stats.uniform(0, top) for name, top in {"omega": 1, "theta_bar": 30, "b": 1, "c": 1}.items()}
NORMALS = {"a": stats.norm(), "b": stats.norm()}
SLOPES = pd.DataFrame([[1, 1, 0.5], [1, -1, 2]], index=["a", "b"], columns=["p", "q", "r"])
OBSERVED = pd.DataFrame({"p": [1.0, -0.4], "q": [0.2, np.nan], "r": [1.1, 0.3]})
STATISTICS = ["mean", "std", "ci_low", "ci_high"]
ignore_flags = pytest.mark.filterwarnings("ignore::invsobol.posterior.findings.FlaggedObservations")


def linear_model(x):
    return x @ SLOPES


def surrogate_of(model, prior, noise, n_samples=4096, **options):
    return fit(simulate(model, prior, n_samples=n_samples, rng=0), noise=noise, **options)


def wide(summary, column):
    return summary.pivot(index="observation", columns="parameter", values=column)[summary.parameter.unique()]


def hapke_observations(n):
    rng = np.random.default_rng(1)
    x = Prior(HAPKE_PRIOR).from_unit(rng.random((n, 4)))
    y = HAPKE(x)
    return x, (y * rng.normal(1, 0.02, y.shape)).mask(rng.random(y.shape) < 0.2)


@pytest.fixture(scope="module")
def linear():
    return surrogate_of(linear_model, NORMALS, Noise(std=0.3), n_components=1)


@pytest.fixture(scope="module")
def surface():
    return surrogate_of(HAPKE, HAPKE_PRIOR, Noise(relative=0.02), 16384)


@pytest.fixture(params=["surrogate", "refined"])
def finish(request):
    return lambda posterior, *study: posterior.refine(*study) if request.param == "refined" else posterior


def test_linear_gaussian_posterior_with_a_gap_and_uncertainties(linear, finish):
    spread = pd.DataFrame({"r": [0.1, 0.8], "p": [0.4, 0.0], "q": [0.2, np.nan]})
    posterior = finish(linear.posterior(OBSERVED, spread), linear_model, NORMALS)
    summary, draws = posterior.summary(confidence=0.9), posterior.draws(1000)
    for row, values in OBSERVED.iterrows():
        values = values.dropna()
        weighted = SLOPES[values.index] / (0.3**2 + spread.loc[row, values.index] ** 2)
        covariance = np.linalg.inv(np.eye(2) + weighted @ SLOPES[values.index].T)
        mean, std = covariance @ (weighted @ values), np.sqrt(np.diag(covariance))
        expected = np.array([mean, std, mean - 1.645 * std, mean + 1.645 * std]).T
        assert (np.abs(summary[summary.observation == row][STATISTICS] - expected) < 0.1 * std[:, None]).all(axis=None)
        np.testing.assert_allclose(
            draws[draws.observation == row][["a", "b"]].cov(), covariance, 0.15, 0.1 * std.prod()
        )


def test_a_gap_is_the_same_as_an_absent_column(surface):
    y = hapke_observations(6)[1]
    together = surface.posterior(y).summary()
    alone = pd.concat([surface.posterior(y.loc[[row]].dropna(axis=1)).summary() for row in y.index], ignore_index=True)
    pd.testing.assert_frame_equal(together, alone, rtol=1e-4)


def test_columns_go_by_name_and_labels_are_carried(linear):
    messy = OBSERVED[["r", "q", "p"]].rename(columns={"r": " R"}).assign(site=["x", "y"], mean=[7, 8], a=[0.5, 0.6])
    posterior = linear.posterior(messy.set_axis(pd.Index([400, 420], name="nm")))
    summary = posterior.summary()
    pd.testing.assert_frame_equal(summary[STATISTICS], linear.posterior(OBSERVED.to_numpy()).summary()[STATISTICS])
    assert list(summary)[:6] == ["observation", "nm", "site", "mean_label", "a", "parameter"]
    assert summary.nm.tolist() == [400, 400, 420, 420]
    assert list(posterior.draws(1)) == ["observation", "nm", "site", "mean", "a_label", "draw", "a", "b"]
    assert linear.posterior(OBSERVED.set_axis(["x", "y"])).diagnostics().observation.tolist() == ["x", "y"]


@pytest.mark.parametrize("given", [0.5, [0.5] * 3, dict.fromkeys("rqp", 0.5), pd.Series(0.5, list("pqr"))])
def test_one_row_of_uncertainties_serves_all(linear, given):
    expected = linear.with_noise(Noise(std=np.hypot(0.3, 0.5))).posterior(OBSERVED).summary()
    pd.testing.assert_frame_equal(linear.posterior(OBSERVED, given).summary(), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("observed", "uncertainties", "message"),
    [
        (OBSERVED.add_prefix("band_"), None, "No column of the observations"),
        (OBSERVED.head(0), None, "no rows"),
        (np.ones((4, 2)), None, r"shape \(4, 2\)"),
        (OBSERVED.assign(p=["1.0", "cloud"]), None, "row 1, column 'p': 'cloud' is not a number"),
        (OBSERVED.assign(r=[np.inf, 1]), None, "row 0, column 'r': inf is infinite"),
        (OBSERVED[["p", "p"]], None, "several columns named 'p'"),
        (OBSERVED, -0.1, "is negative"),
        (OBSERVED, np.ones((3, 3)), "2 observations but 3 rows"),
        (OBSERVED, OBSERVED.abs()[::-1], "another order"),
        (OBSERVED.assign(nm=[1, 2]), OBSERVED.abs().assign(nm=[2, 1]), "same rows in the same order"),
    ],
)
def test_bad_observations_are_refused(linear, observed, uncertainties, message):
    with pytest.raises(ValueError, match=message):
        linear.posterior(observed, uncertainties)


def test_a_misspelt_column_and_a_lacking_uncertainty_are_pointed_out(surface, linear):
    with pytest.warns(UserWarning, match="Is it 'i30_e10_a036'"):
        surface.posterior(hapke_observations(1)[1].rename(columns={"i30_e10_a036": "i30_e10_a36"}))
    with pytest.warns(UserWarning, match="'r' have no uncertainty"):
        linear.posterior(OBSERVED, {"p": 0.1, "q": 0.1})


@ignore_flags
def test_intervals_are_calibrated_and_inside_the_prior(surface):
    x, y = hapke_observations(4000)
    summary = surface.posterior(y).summary()
    low, mean, high = (wide(summary, column) for column in ("ci_low", "mean", "ci_high"))
    assert ((low <= x) & (x <= high)).mean().between(0.92, 0.98).all()
    assert ((low >= 0) & (mean > 0) & (mean < [1, 30, 1, 1]) & (high <= [1, 30, 1, 1])).all(axis=None)
    assert (summary.flag != "").mean() < 0.005


@ignore_flags
def test_refined_intervals_are_calibrated_within_the_budget(surface):
    x, y = hapke_observations(300)
    calls = []
    posterior = surface.posterior(y).refine(lambda x: calls.append(len(x)) or HAPKE(x), HAPKE_PRIOR, budget=3000)
    summary, diagnostics = posterior.summary(), posterior.diagnostics()
    assert ((wide(summary, "ci_low") <= x) & (x <= wide(summary, "ci_high"))).mean().between(0.91, 0.985).all()
    assert diagnostics.n_runs.sum() == sum(calls)
    assert diagnostics.n_runs.max() <= 3000
    assert diagnostics.ess.median() > 500


def test_both_roots_are_reported(finish):
    def model(x):
        return {"y": (2 * x.u - 1) ** 2}

    prior = {"u": stats.uniform()}
    posterior = finish(surrogate_of(model, prior, Noise(std=0.01)).posterior({"y": [0.36, 0.0]}), model, prior)
    solutions = posterior.solutions().sort_values("mean")
    assert posterior.summary().n_solutions.tolist() == [2, 1]
    np.testing.assert_allclose(solutions["mean"], [0.2, 0.8], atol=0.003)
    np.testing.assert_allclose(solutions["std"], 0.01 / 2.4, rtol=0.35)
    np.testing.assert_allclose(solutions.weight, 0.5, atol=0.1)
    assert posterior.fitted().fitted[0] == pytest.approx(0.36, abs=0.01)
    assert not posterior.draws(500).query("observation == 0").u.between(0.25, 0.75).any()


@pytest.mark.filterwarnings("ignore:Values of 'y' have neither noise")
def test_a_ridge_is_one_solution(finish):
    def model(x):
        return {"y": x.a + x.b}

    prior = dict.fromkeys("ab", stats.uniform())
    summary = finish(surrogate_of(model, prior, None).posterior({"y": 0.8}), model, prior).summary()
    assert (summary.n_solutions == 1).all()
    np.testing.assert_allclose(summary[["mean", "std"]], [[0.4, 0.8 / 12**0.5]] * 2, atol=0.04)


def test_refining_a_poor_surrogate_matches_a_dense_grid():
    def model(x):
        return pd.DataFrame({"p": x.b - x.a**2, "q": np.exp(x.a / 4) * x.b})

    prior = Prior({"a": stats.norm(), "b": stats.loguniform(0.1, 3)})
    observed = pd.DataFrame({"p": [0.1, -0.5, 2.9], "q": [np.nan, 1.2, 3.0]})
    surrogate = surrogate_of(model, prior, Noise(std=0.05, relative=0.05), n_components=3)
    summary = surrogate.posterior(observed).refine(model, prior, budget=8000).summary()
    grid = prior.from_unit((np.indices((800, 800)).reshape(2, -1).T + 0.5) / 800)
    clean = model(grid)
    for row, values in observed.iterrows():
        weights = np.exp(np.nansum(stats.norm.logpdf(values, clean, np.hypot(0.05, 0.05 * clean)), axis=1))
        mean = np.average(grid, 0, weights)
        std = np.sqrt(np.average((grid - mean) ** 2, 0, weights))
        bounds = np.quantile(grid, [0.025, 0.975], axis=0, weights=weights, method="inverted_cdf")
        errors = summary[summary.observation == row][STATISTICS] - np.array([mean, std, *bounds]).T
        assert (errors.abs() < std[:, None] * [0.06, 0.06, 0.15, 0.15]).all(axis=None)


def test_text_fractions_and_correlated_parameters(finish):
    def model(x):
        shift = x.rock.map({"basalt": 0.0, "clay": 1.0, "ice": 2.0})
        return pd.DataFrame(
            {"p": shift + 0.1 * x.a, "q": x.b + x.fixed, "r": x.wet, "kind": np.where(x.a > 0, "up", "down")}
        )

    marginals = NORMALS | {"rock": Choice(["ice", "basalt", "clay"]), "fixed": Choice([2])}
    prior = Prior(marginals, {("a", "b"): 0.8}, [{"wet": 2, "dry": 3}])
    surrogate = surrogate_of(model, prior, Noise(std=0.05), n_components=20)
    posterior = finish(surrogate.posterior({"p": 1.08, "q": 3.0, "r": 0.3, "kind": "up"}), model, prior)
    mean, draws = posterior.summary().set_index("parameter")["mean"], posterior.draws(200)
    expected = {"a": 0.8, "b": 1, "rock=basalt": 0, "rock=clay": 1, "rock=ice": 0, "wet": 0.3, "dry": 0.7}
    assert mean.to_dict() == pytest.approx(expected, abs=0.1)
    assert (draws.rock == "clay").all()
    np.testing.assert_allclose(draws.wet + draws.dry, 1, atol=0.03)
    with pytest.raises(ValueError, match="'sideways' is not one of 'down', 'up'"):
        surrogate.posterior({"kind": "sideways"})


def test_what_the_model_cannot_explain_is_flagged(surface, finish):
    y = HAPKE(pd.DataFrame({"omega": 0.5, "theta_bar": [15, 46, 15, 15, 15, 15], "b": 0.4, "c": 0.5}))
    y.iloc[2, ::2] *= 1.2
    y.iloc[3] = np.nan
    y.iloc[4] = -9999
    y.iloc[5, 7] = 1e308
    posterior = finish(surface.posterior(y), HAPKE, HAPKE_PRIOR)
    with pytest.warns(UserWarning, match="of 6 observations are flagged"):
        summary = posterior.summary()
    flags = posterior.diagnostics().flag.tolist()
    assert flags[1] in ("outside prior", "misfit")
    assert flags[:1] + flags[2:] == ["", "misfit", "no data", "misfit", "misfit"]
    assert np.isfinite(summary[STATISTICS]).all(axis=None)
    np.testing.assert_allclose(wide(summary, "std").loc[3] / [1, 30, 1, 1], 12**-0.5, rtol=0.15)


@ignore_flags
def test_an_observation_beyond_a_bound_is_outside_the_prior(finish):
    prior = dict.fromkeys("ab", stats.uniform())
    surrogate = surrogate_of(linear_model, prior, Noise(std=0.02), n_components=1)
    observed = linear_model(pd.DataFrame({"a": [1.0, 1.2], "b": 0.5}))
    assert finish(surrogate.posterior(observed), linear_model, prior).diagnostics().flag.tolist() == [
        "",
        "outside prior",
    ]


def test_a_parameter_without_effect_keeps_the_interval_of_its_prior(finish):
    def model(x):
        return {"y": x.a}

    prior = dict.fromkeys("ab", stats.uniform())
    posterior = finish(surrogate_of(model, prior, Noise(std=0.02), n_components=1).posterior({"y": 0.5}), model, prior)
    np.testing.assert_allclose(posterior.summary().loc[1, ["ci_low", "ci_high"]].tolist(), [0.025, 0.975], atol=0.012)


def test_refinement_avoids_where_the_model_fails_and_repeats(linear):
    def model(x):
        return linear_model(x).where(x.a > 0.5)

    first, second = (linear.posterior(OBSERVED.head(1)).refine(model, NORMALS, n_draws=n) for n in (10, 500))
    assert second.draws(500).a.min() > 0.5
    pd.testing.assert_frame_equal(first.summary(), second.summary())
    with pytest.raises(ValueError, match="n_draws=11"):
        first.draws(11)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"budget": 10}, "at least 200"),
        ({"prior": {"a": stats.norm()}}, "The prior has the parameters 'a', but"),
        ({"model": lambda x: linear_model(x)[["p"]]}, "doesn't return measurements"),
    ],
)
def test_a_refinement_that_cannot_work_is_refused(linear, arguments, message):
    with pytest.raises(ValueError, match=message):
        linear.posterior(OBSERVED).refine(**{"model": linear_model, "prior": NORMALS} | arguments)


@ignore_flags
@pytest.mark.skipif(not JSC1.exists(), reason=f"The JSC1 laboratory data are not in {JSC1}.")
def test_laboratory_data_are_fitted_as_well_as_by_least_squares():
    model = partial(hapke.reflectance, geometries=pd.read_csv(JSC1 / "geometries.csv"))
    best, observed, spread = (
        pd.read_csv(JSC1 / f"{name}.csv", index_col=0) for name in ("best_fit", "observations", "uncertainties")
    )
    observed, spread = observed.loc[best.index], spread.loc[best.index]
    surrogate = surrogate_of(model, HAPKE_PRIOR, Noise(relative=0.02))
    mean = wide(surrogate.posterior(observed, spread).refine(model, HAPKE_PRIOR).summary(), "mean")
    residuals = np.sqrt(((model(mean).to_numpy() / observed - 1) ** 2).mean(axis=1))
    assert (residuals <= 1.15 * best.relative_rms).all()


@ignore_flags
def test_a_true_or_false_parameter_gets_its_probability():
    rng = np.random.default_rng(0)
    wet = rng.random(4000) < 0.5
    runs = Runs(pd.DataFrame({"wet": wet}), pd.DataFrame({"y": wet + rng.normal(0, 0.5, 4000)}))
    y = np.array([-0.6, 0.2, 0.5, 0.8, 1.6])
    posterior = fit(runs, n_components=2).posterior(y)
    summary = posterior.summary()
    assert summary["mean"].to_numpy() == pytest.approx(1 / (1 + np.exp(2 - 4 * y)), abs=0.05)
    assert summary[["ci_low", "ci_high"]].to_numpy().tolist() == [[0, 0], [0, 1], [0, 1], [0, 1], [1, 1]]
    assert set(posterior.draws(50).wet) == {0, 1}
    vague = fit(runs, n_components=1).posterior(y).summary()
    assert set(vague.ci_low) | set(vague.ci_high) == {0, 1}


@ignore_flags
def test_sigma_includes_the_noise_that_a_table_already_has():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", "b"])
    runs = Runs(x, linear_model(x) + rng.normal(0, 0.3, (2000, 3)))
    fitted = fit(runs, n_components=1).posterior(OBSERVED, 0.1).fitted()
    assert fitted.dropna().sigma.to_numpy() == pytest.approx(np.hypot(0.3, 0.1), rel=0.1)
