"""Files of observations, streamed into tables."""

import datetime

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy import stats

from invsobol import Noise, Prior, fit, simulate
from invsobol.study import inversion

PRIOR = Prior({"a": stats.uniform(), "b": stats.uniform()})
TABLES = ("posterior", "observations", "solutions", "fitted", "draws")


def model(x):
    return pd.DataFrame({"p": (2 * x.a - 1) ** 2, "q": x.b, "r": x.b**2})


@pytest.fixture(scope="module")
def surrogate():
    return fit(simulate(model, PRIOR, n_samples=2048, rng=0), noise=Noise(std=0.01))


@pytest.fixture
def observed():
    table = model(pd.DataFrame({"a": [0.5] * 4 + [0.1, 0.2, 0.8], "b": np.linspace(0.2, 0.8, 7)}))
    table.loc[2, "q"] = np.nan
    return table.assign(pixel=[f"px{i}" for i in range(7)])


@pytest.fixture
def invert(surrogate, tmp_path, monkeypatch):
    monkeypatch.setattr(inversion, "_MOST_ROWS", 3)
    monkeypatch.setattr(inversion, "_MOST_REFINED_ROWS", 3)

    def run(observed, spread=None, **options):
        paths = [
            table if table is None else tmp_path / name for name, table in [("o.csv", observed), ("s.csv", spread)]
        ]
        for path, table in zip(paths, (observed, spread), strict=True):
            if path:
                table.to_csv(path, sep=";", decimal=",", index=False)
        out = {name: tmp_path / f"{name}.parquet" for name in TABLES}
        inversion.invert(surrogate, *paths, out, **options)
        return {name: pd.read_parquet(path) for name, path in out.items()}

    return run


def test_batches_give_the_tables_of_one_call(surrogate, observed, invert, tmp_path):
    spread = observed.assign(p=0.01, q=np.linspace(0.01, 0.1, 7), r=0.02)
    tables = invert(observed, spread, confidence=0.8, n_draws=5, metadata={"key": "value"})
    posterior = surrogate.posterior(observed, spread)
    pd.testing.assert_frame_equal(tables["posterior"], posterior.summary(0.8))
    pd.testing.assert_frame_equal(tables["observations"], posterior.diagnostics())
    pd.testing.assert_frame_equal(tables["solutions"], posterior.solutions())
    pd.testing.assert_frame_equal(tables["fitted"], posterior.fitted())
    assert tables["solutions"].pixel.unique().tolist() == ["px4", "px5", "px6"]
    assert tables["draws"].observation.tolist() == np.arange(7).repeat(5).tolist()
    assert pq.read_schema(tmp_path / "solutions.parquet").metadata[b"key"] == b"value"


def test_refines_with_some_measurements_and_one_row_of_uncertainties(observed, invert):
    spread = pd.DataFrame({"pixel": ["any"], "p": 0.0, "r": 0.02})
    tables = invert(observed, spread, model=model, prior=PRIOR, budget=1000, measurements=["p", "r"])
    assert (tables["observations"].n_values == 2).all()
    assert (tables["posterior"].ess > 100).all()
    assert "q" not in tables["posterior"]
    assert tables["draws"].empty
    np.testing.assert_allclose(
        tables["posterior"].query("parameter == 'b'")["mean"], np.linspace(0.2, 0.8, 7), atol=0.04
    )


def test_flags_are_counted_over_the_whole_file(observed, invert):
    with pytest.warns(UserWarning) as caught:
        invert(observed.assign(r=observed.r.add([0.5, 0, 0, 0, 0, 0, -0.5])))
    assert [str(warning.message)[:40] for warning in caught] == ["2 of 7 observations are flagged 'misfit'"]


def test_fitted_holds_the_first_observations_only(observed, invert, monkeypatch):
    monkeypatch.setattr(inversion, "FITTED_OBSERVATIONS", 4)
    assert invert(observed)["fitted"].observation.unique().tolist() == [0, 1, 2, 3]


def test_labels_of_any_type_survive_an_empty_first_batch(surrogate, observed, tmp_path, monkeypatch):
    monkeypatch.setattr(inversion, "_MOST_ROWS", 3)
    day = datetime.date(2020, 1, 2)
    observed.assign(day=day, orbit=pd.array([1] * 6 + [None], "Int64")).to_parquet(tmp_path / "o.parquet")
    inversion.invert(surrogate, tmp_path / "o.parquet", None, {"solutions": tmp_path / "s.parquet"})
    assert pq.read_table(tmp_path / "s.parquet").select(["day", "orbit"]).to_pylist()[-1] == {"day": day, "orbit": None}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.head(6), "differ in length"),
        (lambda table: pd.concat([table, table]), "differ in length"),
        (lambda table: table[::-1], "same rows in the same order"),
        (lambda table: table.assign(r=[1] * 6 + [-1]), r"s\.csv: .*row 8, column 'r': -1.0 is negative"),
    ],
)
def test_bad_uncertainties_are_refused_before_any_simulation(observed, invert, change, message):
    with pytest.raises(ValueError, match=message):
        invert(observed, change(observed), model=lambda x: pytest.fail("simulated"), prior=PRIOR)
