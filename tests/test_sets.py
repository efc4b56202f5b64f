"""Indices of sets of columns, against analytic values."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from lookup import covers, estimates, explained, rows, runs_of
from pytest import approx
from scipy import stats
from threadpoolctl import threadpool_limits

from invsobol import Noise, Runs, analyze, cross_fit, fit, simulate
from invsobol.models import analytic, hapke

N = 16384
SET_KINDS = ["group", "second_order", "total", "shapley", "structural", "correlated"]
CORRELATION = np.array([[1, 0.5, -0.3], [0.5, 1, 0.2], [-0.3, 0.2, 1]])
SLOPES = np.array([[1, 2, -1], [0, 1, 1], [1, 0, 0.5]])
MAP = np.vstack([np.eye(3), SLOPES])
COVARIANCE = MAP @ CORRELATION @ MAP.T + np.diag([0, 0, 0, 0.25, 0.25, 0.25])


def near(expected, tolerance=0.02):
    return approx(expected, abs=tolerance)


def exact_indices(kind, target, players):
    def v(given):
        return explained(COVARIANCE, target, given)

    slopes = np.linalg.solve(COVARIANCE[np.ix_(players, players)], COVARIANCE[players, target])
    structural = slopes**2 * COVARIANCE[players, players] / COVARIANCE[target, target]
    orders = list(permutations(players))
    return {
        "group": [v(players)],
        "second_order": [v(pair) - v(pair[:1]) - v(pair[1:]) for pair in combinations(players, 2)],
        "total": [v(players) - v(set(players) - {i}) for i in players],
        "shapley": [np.mean([v(o[: o.index(i) + 1]) - v(o[: o.index(i)]) for o in orders]) for i in players],
        "structural": structural,
        "correlated": slopes * COVARIANCE[players, target] / COVARIANCE[target, target] - structural,
    }[kind]


@pytest.fixture(scope="module")
def gaussian():
    x = np.random.default_rng(1).multivariate_normal(np.zeros(3), CORRELATION, N)
    return analyze(Runs(x, x @ SLOPES.T), kinds=SET_KINDS, noise=Noise(std=0.5))


@pytest.mark.parametrize("kind", SET_KINDS)
@pytest.mark.parametrize("column", ["estimate", "gllim"])
def test_correlated_linear_gaussian(gaussian, kind, column):
    for direction, name, first_target, players in (("direct", "y", 3, [0, 1, 2]), ("inverse", "x", 0, [3, 4, 5])):
        for i in range(3):
            found = estimates(gaussian, direction, kind, column, target=f"{name}{i + 1}")
            exact = exact_indices(kind, first_target + i, players)
            # Parts of the generalized index can exceed 1, and their error grows with them.
            assert found == approx(
                exact, abs=0.02 if column == "estimate" else 0.03, rel=0.04 * (kind in SET_KINDS[-2:])
            )


def test_shapley_shares_sum_to_the_whole(gaussian):
    for direction in ("direct", "inverse"):
        sums = rows(gaussian, direction, "shapley").groupby("target", sort=False).estimate.sum()
        assert sums.tolist() == approx(estimates(gaussian, direction, "group"))


def test_ishigami():
    prior = dict.fromkeys(["x1", "x2", "x3"], stats.uniform(-np.pi, 2 * np.pi))
    table = analyze(simulate(analytic.ishigami, prior, n_samples=N, rng=0), kinds=SET_KINDS, directions="direct")
    first, second, joint = analytic.ishigami_shares()
    for kind, exact in {
        "group": [1],
        "total": [first + joint, second, joint],
        "second_order": [0, joint, 0],
        "shapley": [first + joint / 2, second, joint / 2],
        "structural": [first, second, 0],
        "correlated": [0, 0, 0],
    }.items():
        assert estimates(table, "direct", kind) == near(exact)
        assert kind in SET_KINDS[-2:] or covers(rows(table, "direct", kind), exact)
    assert estimates(table, "direct", "second_order", "given") == ["x1, x2", "x1, x3", "x2, x3"]


def test_shapley_for_dependent_inputs(rng):
    z = rng.normal(size=(2, 5000))
    table = analyze(runs_of([z[0], 0.5 * z[0] + 0.75**0.5 * z[1]], y=z[0]), kinds="shapley")
    assert estimates(table, "direct", "shapley") == near([0.875, 0.125])


def test_sampled_shapley_holds_its_error_in_the_interval(rng):
    """With independent effects a share is the effect's own, and two copies of an input split theirs."""
    z, slopes = rng.normal(size=(14, 8000)), np.r_[3, 2, np.ones(12) / 2]
    table = analyze(runs_of([*z, z[0]], y=slopes @ z), kinds=["shapley", "group"], directions="direct")
    exact = np.r_[4.5, 4, np.ones(12) / 4, 4.5] / 16
    shares = rows(table, "direct", "shapley")
    assert shares.estimate.tolist() == near(exact)
    assert ((shares.ci_low <= exact) & (exact <= shares.ci_high)).mean() > 0.85
    assert shares.estimate.sum() == approx(estimates(table, "direct", "group")[0])


def test_exact_shapley_of_many_players(rng):
    z, slopes = rng.normal(size=(11, 12_000)), np.r_[3, 2, np.ones(9)]
    table = analyze(runs_of(z, y=slopes @ z), kinds=["shapley", "group"], directions="direct")
    assert estimates(table, "direct", "shapley") == near(slopes**2 / 22)
    assert sum(estimates(table, "direct", "shapley")) == approx(1)


def test_groups_stand_in_for_their_members(rng):
    z = rng.normal(size=(3, 5000))
    table = analyze(runs_of(z, y=z.sum(axis=0)), kinds=["shapley", "total"], groups={"pair": ["x1", "x2"]})
    assert estimates(table, "direct", "group") == near([2 / 3, 1])
    assert estimates(table, "direct", "shapley", "given") == ["pair", "x3"]
    assert estimates(table, "direct", "shapley") == near([2 / 3, 1 / 3])
    assert estimates(table, "direct", "total") == near([1 / 3, 1 / 3, 1 / 3, 2 / 3])


def test_measurement_that_is_useless_alone(rng):
    z = rng.normal(size=(2, 5000))
    table = analyze(runs_of(z, y1=z[0] + z[1], y2=z[1]), kinds=["first_order", "group"])
    assert estimates(table, "inverse", target="x1") == near([0.5, 0])
    assert estimates(table, "inverse", "group", target="x1") == near([1], 1e-3)


def test_aggregate_weighs_measurements_by_variance_and_parameters_alike(rng):
    z = rng.normal(size=(2, 5000))
    table = analyze(runs_of(z * [[1], [100]], y1=z[0], y2=3 * z[1]), kinds=["first_order", "group", "total"])
    for kind in ("first_order", "total"):
        assert estimates(table, "direct", kind, target="all") == near([0.1, 0.9])
        assert estimates(table, "inverse", kind, target="all") == near([0.5, 0.5])
    assert covers(rows(table, "direct", target="all"), [0.1, 0.9])


def test_overfitted_surrogate_is_not_believed(rng):
    runs = Runs(rng.normal(size=(600, 2)), rng.normal(size=(600, 6)))
    hopeful = fit(runs, n_components=100, covariance="diag")
    everything = rows(analyze(runs, kinds="group", surrogate=hopeful), "inverse", "group", target="x1")
    assert everything.gllim.item() > 0.3
    assert everything.estimate.item() < 0.02


def test_headroom_shows_what_a_poor_surrogate_misses(rng):
    u = rng.random((1, 3000))
    runs = runs_of(u, y=(2 * u[0] - 1) ** 2)
    everything = rows(analyze(runs, kinds="group", surrogate=fit(runs, n_components=1)), "direct", "group")
    assert everything.estimate.item() < 0.02
    assert covers(everything, 1)


def test_text_and_constant_columns_in_sets(rng):
    soil, z = rng.choice(["clay", "sand", "silt"], 4000), rng.normal(size=4000)
    runs = Runs(pd.DataFrame({"soil": soil, "z": z, "fixed": 1}), {"y": 3 * (soil == "sand") + z})
    with pytest.warns(UserWarning):
        table = analyze(runs, kinds=SET_KINDS)
    for kind in ("total", "shapley", "structural"):
        assert estimates(table, "direct", kind) == near([2 / 3, 1 / 3, 0], 0.03)


def test_sets_of_only_constant_measurements(rng):
    runs = runs_of(rng.normal(size=(2, 200)), y1=np.ones(200), y2=np.zeros(200))
    with pytest.warns(UserWarning, match="Constant"):
        table = analyze(runs, kinds=SET_KINDS)
    for kind in SET_KINDS:
        assert set(estimates(table, "inverse", kind)) == {0}
        assert rows(table, "direct", kind).estimate.isna().tolist()[-2:] == [True, True]


def test_a_kind_is_the_same_whatever_else_is_asked_for(rng):
    u = rng.random((3, 1000))
    runs = runs_of(u, y1=u[0] * u[1], y2=np.exp(3 * u[1] + u[2]))
    fits = cross_fit(runs, fit(runs, n_components=4, noise=Noise(std=0.05)))
    together = analyze(runs, kinds=["first_order", *SET_KINDS], surrogate=fits).query("target != 'all'")
    for kind, expected in together.groupby("kind"):
        alone = analyze(runs, kinds=kind, surrogate=fits).query("target != 'all'")
        pd.testing.assert_frame_equal(alone.reset_index(drop=True), expected.reset_index(drop=True))


def test_default_study_all_geometries(request):
    geometries = pd.read_csv(request.config.rootpath / "workflow/resources/geometries.csv")
    prior = {name: stats.uniform(0, top) for name, top in {"omega": 1, "theta_bar": 30, "b": 1, "c": 1}.items()}
    runs = simulate(lambda x: hapke.reflectance(x, geometries), prior, n_samples=N, rng=0)
    groups = {"half": list(geometries.name[::2]), "few": list(geometries.name[::7])}
    table = analyze(runs, kinds="group", groups=groups, directions="inverse", noise=Noise(relative=0.02))
    half, few, everything = estimates(table, "inverse", "group", target="all")
    assert everything >= 0.93
    assert everything > max(half, few)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": ["shaply"]}, "Did you mean 'shapley'"),
        ({"groups": {"g": ["x1", "y1"]}}, "not both"),
        ({"groups": {"g": ["x9"]}}, "'x9' is unknown"),
        ({"groups": {"all": ["x1"]}}, "already taken"),
        ({"kinds": "shapley", "groups": {"g": ["y1", "y2"], "h": ["y2"]}}, "'g' and 'h' overlap"),
        ({"surrogate": "fit.npz"}, "surrogate must be what `fit`"),
        ({"kinds": "structural"}, "up to 20 columns.*`among`"),
    ],
)
def test_bad_requests_are_refused(rng, options, message):
    with pytest.raises(ValueError, match=message):
        analyze(Runs(rng.random((100, 2)), rng.random((100, 30))), **options)


def test_sets_do_not_depend_on_the_number_of_threads(rng):
    u = rng.random((2, 1000))
    runs = Runs(u.T, np.sin(u.T @ rng.normal(size=(2, 14))))
    fits = cross_fit(runs, fit(runs, n_components=3, noise=Noise(std=0.05)))
    tables = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            tables.append(analyze(runs, kinds=["second_order", "total", "shapley"], surrogate=fits))
    pd.testing.assert_frame_equal(*tables, check_exact=True)
