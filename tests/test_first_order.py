"""First-order indices on inputs that trip other tools, and the properties that they must have."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lookup import covers, estimates, rows, runs_of
from pytest import approx
from scipy import stats

from invsobol import Noise, Runs, analyze, simulate
from invsobol.first_order import first_order
from invsobol.models import analytic

N = 5000
BOTH = ("direct", "inverse")
ISHIGAMI_PRIOR = dict.fromkeys(["x1", "x2", "x3"], stats.uniform(-np.pi, 2 * np.pi))
ISHIGAMI = [*analytic.ishigami_shares()[:2], 0]
NUMBERS = ["estimate", "ci_low", "ci_high", "gllim"]
STRESS = Path(__file__).parents[2] / "shared/data/stress/stress.csv"


def near(expected, tolerance=0.03):
    return approx(expected, abs=tolerance)


@pytest.fixture
def z(rng):
    return rng.normal(size=(2, N))


@pytest.fixture
def u(rng):
    return rng.random((2, N))


def test_constant_column(z):
    with pytest.warns(UserWarning, match="Constant.*'fixed'"):
        table = analyze(runs_of(z, y=z[0] + 2 * z[1], fixed=np.full(N, 192.53)))
    assert estimates(table, "direct", target="y") == near([0.2, 0.8])
    assert estimates(table, "inverse", given="y") == near([0.2, 0.8])
    assert rows(table, "direct", target="fixed")[NUMBERS].isna().all(axis=None)
    assert (rows(table, "inverse", given="fixed")[NUMBERS] == 0).all(axis=None)


def test_only_constant_measurements(z):
    with pytest.warns(UserWarning, match="Constant"):
        assert estimates(analyze(runs_of(z, y=np.ones(N))), "inverse") == [0, 0]


def test_failed_runs_are_refused_or_dropped_with_a_note(u):
    y = np.where(u[0] > u[1], np.nan, u[0] + u[1])
    with pytest.raises(ValueError, match=rf"{np.isnan(y).sum():,} of 5,000 runs .* rows {np.isnan(y).argmax()}, "):
        Runs(u.T, y)
    with pytest.warns(UserWarning, match="changes the prior"):
        table = analyze(Runs(u.T, y, drop_failed=True))
    assert estimates(table, "direct") == near([3 / 4] * 2)
    assert estimates(table, "inverse") == near([13 / 16] * 2)


def test_latin_hypercube():
    x = pd.DataFrame(stats.qmc.LatinHypercube(3, rng=0).random(500) * 2 * np.pi - np.pi)
    assert estimates(analyze(Runs(x, analytic.ishigami(x))), "direct") == near(ISHIGAMI, 0.07)


def test_no_effect(z):
    table = analyze(runs_of(z, y=z[0]))
    for direction in BOTH:
        assert estimates(table, direction) == near([1, 0], 0.003)
        assert covers(rows(table, direction), [1, 0])
    assert table[NUMBERS].stack().between(0, 1).all()


@pytest.mark.parametrize(
    ("offset", "unit", "dtype"), [(1e9, 1, float), (0, 1e-4, float), (0, 1e-4, np.float32), (0, 1e6, float)]
)
def test_offsets_units_and_identical_outputs(z, offset, unit, dtype):
    y = (offset + unit * (z[0] + 2 * z[1])).astype(dtype)
    table = analyze(runs_of(z.astype(dtype), a=y, b=y))
    for column in ("estimate", "gllim"):
        assert estimates(table, "inverse", column=column) == near([0.2, 0.8] * 2)
        assert estimates(table, "direct", column=column) == near([0.2, 0.2, 0.8, 0.8])


def test_discrete_input(u):
    table = analyze(runs_of([u[0] > 0.5, u[1]], y=(u[0] > 0.5) + u[1]))
    assert estimates(table, "direct") == near([0.75, 0.25])
    assert estimates(table, "inverse") == near([1, 1], 0.003)


def test_threshold_is_not_blurred():
    prior = dict.fromkeys(["x1", "x2"], stats.uniform())
    table = analyze(simulate(lambda x: (x.x1 > 0.6) + 2 * x.x2, prior, n_samples=4096, rng=0))
    assert estimates(table, "direct") == near([0.24 / (0.24 + 1 / 3), 1 / 3 / (0.24 + 1 / 3)], 0.003)


def test_fast_oscillation(u):
    assert estimates(analyze(runs_of(u, y=np.sin(20 * np.pi * u[0]))), "direct") == near([1, 0], 0.005)


def test_sorted_rows(u):
    table = analyze(runs_of([np.sort(u[0]), u[1] > 0.5], y=np.sort(u[0])))
    assert estimates(table, "direct") == near([1, 0], 0.002)


def test_repeated_rows_count_once(z):
    z = z[:, :500]
    once, repeated = (first_order(runs_of(each, y=each[0])) for each in (z, z.repeat(10, axis=1)))
    assert estimates(repeated, "direct") == near([1, 0], 0.02)
    assert repeated.ci_high.tolist() == near(once.ci_high.tolist(), 0.002)


def test_replicates_of_a_random_simulator_count_as_one_draw(rng):
    x = rng.normal(size=(2, 100)).repeat(50, axis=1)
    dummy = rows(first_order(runs_of(x, y=x[0] + 0.1 * rng.normal(size=N))), "direct", given="x2")
    assert covers(dummy, 0)
    assert dummy.ci_high.item() > 0.02


def test_all_discrete_rows_are_separate_draws(u):
    x = u > 0.5
    direct = rows(analyze(runs_of(x, y=x[0] + 2.0 * x[1])), "direct")
    assert direct.estimate.tolist() == near([0.2, 0.8])
    assert (direct.ci_high - direct.ci_low).max() < 0.05


def test_log_uniform(u):
    assert estimates(analyze(runs_of([10 ** (6 * u[0] - 6), u[1]], y=u[0] + u[1])), "direct") == near([0.5, 0.5])


def test_not_one_to_one(u):
    table = analyze(runs_of(u[:1], y=(2 * u[0] - 1) ** 2))
    assert table.estimate.tolist() == near([0, 1], 0.005)
    assert covers(table, [0, 1])


def test_dependent_inputs(z):
    table = analyze(runs_of([z[0], 0.5 * z[0] + 0.75**0.5 * z[1]], y=z[0]))
    for direction in BOTH:
        assert estimates(table, direction) == near([1, 0.25])


def test_many_outputs(z):
    t = np.linspace(0, 4, 200)
    table = analyze(Runs(z.T, z[0, :, None] + z[1, :, None] * t))
    assert estimates(table, "direct", given="x1") == near(1 / (1 + t**2))
    assert estimates(table, "inverse", target="x1") == near(1 / (1 + t**2))


def test_confidence_level(z):
    runs = runs_of(z, y=z[0] + 2 * z[1])
    wide, narrow = (analyze(runs, confidence=level).eval("ci_high - ci_low") for level in (0.99, 0.9))
    assert (wide / narrow).tolist() == near([1.57] * 4)
    with pytest.raises(ValueError, match="confidence"):
        analyze(runs, confidence=1.0)


def test_text_flags_and_row_labels(rng, z):
    soil, wet = rng.choice(["clay", "sand", "silt"], N), rng.random(N) > 0.5
    x = pd.DataFrame({"soil type": soil, "wet?": wet, "z [m]": z[0], "run.id": [f"r{i}" for i in range(N)]})
    y = 3 * (soil == "sand") + 2 * wet + z[0]
    with pytest.warns(UserWarning) as told:
        table = analyze(Runs(x, y))
    assert ["'soil type'" in str(told[0].message), "'run.id'" in str(told[1].message)] == [True, True]
    for column in ("estimate", "gllim"):
        assert estimates(table, "direct", column=column) == approx([0.5, 0.25, 0.25, np.nan], abs=0.03, nan_ok=True)
    assert rows(table, "inverse").estimate.isna().tolist() == [True, False, False, True]


@pytest.mark.parametrize("noise", [Noise(std=1.5), Noise(std={"y1": 1.5}), Noise(std=[1.5])])
def test_known_noise_is_integrated_out(noise):
    runs = simulate(lambda x: x.a + 2 * x.b, {"a": stats.norm(), "b": stats.norm()}, n_samples=2048, rng=0)
    assert analyze(runs, noise=noise).estimate.tolist() == near(np.array([1, 4, 1, 4]) / 7.25, 0.001)


def test_relative_noise_on_a_discrete_measurement(u):
    x = (u[:1] > 0.5) + 1.0
    grid = np.linspace(-8, 12, 20_001)
    low, high = stats.norm(1, 0.5).pdf(grid), stats.norm(2, 1).pdf(grid)
    inverse = np.trapezoid((high - low) ** 2 / (high + low) / 2, grid)
    assert first_order(runs_of(x, y=x[0]), noise=Noise(relative=0.5)).estimate.tolist() == near(
        [inverse, 0.25 / 0.875], 0.01
    )


def test_simulated_design_is_accurate_to_four_digits():
    table = first_order(simulate(analytic.ishigami, ISHIGAMI_PRIOR, n_samples=4096, rng=1))
    assert estimates(table, "direct") == near(ISHIGAMI, 3e-4)


def test_table_gains_from_its_prior_and_a_wrong_prior_is_refused(rng):
    x = pd.DataFrame(rng.uniform(-np.pi, np.pi, (2000, 3)), columns=list(ISHIGAMI_PRIOR))
    assert estimates(first_order(Runs(x, analytic.ishigami(x), prior=ISHIGAMI_PRIOR)), "direct") == near(ISHIGAMI, 1e-3)
    with pytest.raises(ValueError, match="differ in 'x2'"):
        first_order(Runs(x, analytic.ishigami(x), prior=ISHIGAMI_PRIOR | {"x2": stats.norm()}))


def test_detail_that_the_emulator_misses_is_not_lost():
    """The second parameter is a tiny ripple on steps of the first, yet the measurement reveals it."""
    prior = dict.fromkeys(["x1", "x2"], stats.uniform())
    runs = simulate(lambda x: np.floor(30 * x.x1) + x.x2 / 2, prior, n_samples=8192, rng=0)
    assert estimates(first_order(runs), "inverse", target="x2")[0] > 0.5


@pytest.mark.parametrize("seed", range(4))
def test_units_offsets_and_order_change_nothing(seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"a": rng.normal(size=600), "b": rng.lognormal(size=600), "c": rng.integers(3, size=600)})
    y = pd.DataFrame({"p": x.a * x.b + rng.normal(size=600), "q": np.exp(x.a) + x.c, "r": np.round(x.a + x.c)})

    def disguised(table, order):
        units = 10 ** rng.uniform(-6, 6, 3) * rng.choice([-1, 1], 3)
        return (table * units + 100 * units * rng.normal(size=3)).iloc[order, rng.permutation(3)]

    order = rng.permutation(600)
    tables = [analyze(Runs(x, y)), analyze(Runs(disguised(x, order), disguised(y, order)))]
    plain, changed = (table.set_index(["given", "target"]).sort_index()[NUMBERS] for table in tables)
    np.testing.assert_allclose(changed[NUMBERS[:3]], plain[NUMBERS[:3]], atol=1e-6)
    np.testing.assert_allclose(changed.gllim, plain.gllim, atol=2e-3)
    pd.testing.assert_frame_equal(tables[0], analyze(Runs(x, y)), check_exact=True)


@pytest.mark.parametrize("simulated", [False, True])
def test_intervals_cover_and_are_not_too_wide(simulated):
    prior = {"x1": stats.lognorm(0.5), "x2": stats.uniform(), "dummy": stats.expon()}
    signal = np.array([prior["x1"].var(), 4 * prior["x2"].var(), 0])
    truth, noise, tables = signal / (signal.sum() + 0.25), Noise(std=0.5), []
    for seed in range(60):
        runs = simulate(lambda x: x.x1 + 2 * x.x2, prior, n_samples=512, rng=seed)
        if not simulated:
            x = pd.DataFrame(
                {name: law.rvs(1000, random_state=3 * seed + i) for i, (name, law) in enumerate(prior.items())}
            )
            runs = Runs(x, x.x1.add(2 * x.x2).rename("y")).with_noise(noise, rng=seed)
        tables.append(first_order(runs, noise=noise if simulated else None, directions=["direct"]))
    estimate, low, high = (np.array([table[name] for table in tables]) for name in NUMBERS[:3])
    assert ((low <= truth) & (truth <= high)).mean() >= 0.92
    assert (high - low).mean() <= 1.5 * 3.92 * np.sqrt(((estimate - truth) ** 2).mean(axis=0)).mean()


@pytest.mark.skipif(not STRESS.exists(), reason="SimDec's stress table is not part of this project")
def test_steel_fatigue_table():
    table = pd.read_csv(STRESS)
    found = analyze(Runs(table.drop(columns="delta_sig"), table.delta_sig))
    assert estimates(found, "direct") == near([0.04, 0.50, 0.11, 0.28], 0.02)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("law", "centre"), [(stats.uniform(), 0.5), (stats.norm(), 0)])
def test_simulated_fold_gives_nothing_away(law, centre, seed):
    table = first_order(simulate(lambda x: (x.u - centre) ** 2, {"u": law}, n_samples=4096, rng=seed))
    assert table.estimate[0] < 0.001
    assert table.estimate[1] > 0.997
    assert covers(table, [0, 1])
