import numpy as np
import pandas as pd
import pytest

from invsobol import Noise, Runs, analyze, fit

X = pd.DataFrame({"a": [1.0, 2, 3]})


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, np.zeros(4), "x has 3 rows and y has 4"),
        (X, X, "repeated: 'a'"),
        (X, np.zeros((3, 2, 2)), "3 dimensions"),
        (X, np.zeros((3, 0)), "0 columns"),
        (np.zeros((3, 201)), np.zeros(3), "201 columns"),
        (X, {"all": [1, 2, 3]}, "named 'all'"),
        (X, {"y": [1, np.inf, 3]}, r"1 of 3 runs .* in 'y': rows 1\."),
        (X, {"y": ["p", None, "q"]}, "rows 1"),
        (X, {"y": [1.0, "failed", 3.0]}, "mixes numbers and text: row 1 is 'failed'"),
        (X, {"y": [1j, 2, 3]}, "complex"),
        (X[:0], np.zeros(0), "no runs"),
        (X.set_axis([5, 7, 6]), X.set_axis([7, 5, 6]).add_prefix("y"), "different order"),
        (X, X.iloc[[2, 0, 1]].add_prefix("y"), "different order"),
    ],
)
def test_bad_runs_are_refused(x, y, message):
    with pytest.raises(ValueError, match=message):
        Runs(x, y)


def test_columns_become_float_bool_or_text():
    x = pd.DataFrame({"n": pd.array([1, 2], "Int64"), "c": pd.Categorical([3, 4]), "b": [True, False], 7: ["u", "v"]})
    runs = Runs(x, [1, 2])
    assert runs.x.dtypes.astype(str).to_dict() == {"n": "float64", "c": "float64", "b": "bool", "7": "string"}
    assert list(runs.y) == ["y1"]


def test_too_few_runs(rng):
    with pytest.raises(ValueError, match="at least 20 distinct runs are needed, and there are 8"):
        analyze(Runs(rng.random((8, 2)), rng.random(8)))


def test_split_keeps_repeats_together_and_ignores_row_order(rng):
    x = rng.random((200, 2)).repeat(3, axis=0)
    runs = Runs(x, x.sum(axis=1))
    training, held_out = runs.split()
    assert (len(training), len(held_out)) == (450, 150)
    assert not set(training.x.x1) & set(held_out.x.x1)
    assert not set(runs.head(300).split()[0].x.x1) & set(held_out.x.x1)
    assert set(Runs(x[::-1], x[::-1].sum(axis=1)).split()[1].x.x1) == set(held_out.x.x1)


def test_noise_has_the_stated_variance_and_spares_flags(rng):
    y = pd.DataFrame({"flag": rng.random(20_000) > 0.5, "p": 10.0, "q": 0.0})
    noisy = Runs(rng.random(20_000), y).with_noise(Noise(std={"p": 3, "q": 1}, relative=0.4)).y
    assert noisy[["p", "q"]].std().tolist() == pytest.approx([5, 1], rel=0.02)
    assert noisy.flag.equals(y.flag)


@pytest.mark.parametrize("level", [-1, np.nan, np.inf, "2%", {"y": -1}])
def test_bad_noise_is_refused(level):
    with pytest.raises(ValueError, match="Noise std must be"):
        Noise(std=level)


def test_wrong_kinds_of_argument_are_named(rng):
    with pytest.raises(ValueError, match="noise must be a Noise"):
        analyze(Runs(rng.random(30), rng.random(30)), noise=0.02)
    with pytest.raises(ValueError, match="Expected Runs, not DataFrame"):
        analyze(X)


def test_a_fold_keeps_the_kinds_of_column_of_the_whole(rng):
    """Eighteen sites are a factor in 60 runs, and would be row labels in 45."""
    runs = Runs({"site": [f"s{i % 18}" for i in range(60)], "z": rng.random(60)}, rng.random(60))
    assert "site" in fit(runs.split()[0], n_components=1).encoding.levels
