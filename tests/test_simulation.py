import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from invsobol.simulation import SimulationError, evaluate, simulate

PRIOR = {"a": stats.uniform(), "b": stats.norm()}
X = pd.DataFrame({"a": np.arange(100) / 4, "n": np.arange(100)}, index=np.arange(100) + 500)


def test_a_longer_design_starts_with_the_shorter_one():
    short, long = (simulate(lambda x: x.a + x.b, PRIOR, n_samples=n, rng=3) for n in (512, 5000))
    pd.testing.assert_frame_equal(short.x, long.x.head(512))
    np.testing.assert_array_equal(long.y.y1, long.x.a + long.x.b)


@pytest.mark.parametrize(
    ("model", "vectorized"),
    [
        (lambda x: np.column_stack([x.a, 2 * x.n]), True),
        (lambda x: {"y1": x.a, "y2": 2 * x.n}, True),
        (lambda x: pd.DataFrame({"y1": x.a, "y2": 2 * x.n}).sort_values("y1", ascending=False), True),
        (lambda run: [run["a"], len(range(2 * run["n"]))], False),
        (lambda run: np.array([run.a, 2 * run.n]), False),
        (lambda run: {"y1": run.a, "y2": 2 * run.n}, False),
    ],
)
def test_every_form_of_result_gives_the_same_table(model, vectorized):
    expected = pd.DataFrame({"y1": X.a, "y2": 2 * X.n})
    pd.testing.assert_frame_equal(evaluate(model, X, vectorized), expected, check_dtype=False)


def test_the_model_cannot_change_the_parameters():
    def model(x):
        x["a"] *= 2
        return x.a

    x = X.copy()
    evaluate(model, x)
    pd.testing.assert_frame_equal(x, X)


def diverging(x):
    if np.any(x.n == 37):
        raise RuntimeError("diverged")
    return x.a


@pytest.mark.parametrize(
    ("model", "vectorized", "message"),
    [
        (diverging, True, "for a=9.25, n=37. RuntimeError: diverged"),
        (diverging, False, "for a=9.25, n=37. RuntimeError: diverged"),
        (lambda x: 1 / (x.n - 37), True, "inf as 'y1' for a=9.25, n=37. 1 of 100"),
        (lambda run: None if run.n == 37 else 1.0, False, "as 'y1' for a=9.25, n=37"),
        (lambda run: [1.0] * (2 + (run.n == 37)), False, "3 measurements for a=9.25, n=37"),
        (lambda run: np.ones((2, 2)), False, "one value per measurement.*a=0.0"),
        (lambda x: np.ones((3, len(x))), True, r"shape \(3, 100\).*Transpose"),
        (lambda x: np.ones((len(x), 2, 2)), True, "one row per run"),
        (lambda x: None, True, "one row per run"),
        (lambda x: math.exp(x.a), True, "vectorized"),
        (lambda x: np.emath.sqrt(36 - x.n), True, "complex 'y1' for a=9.25, n=37"),
    ],
)
def test_failures_name_the_parameter_values(model, vectorized, message):
    with pytest.raises(SimulationError, match=message):
        evaluate(model, X, vectorized)


def test_failed_runs_can_be_dropped():
    with pytest.warns(UserWarning):
        runs = simulate(lambda x: {"y": x.a.where(x.b > 0)}, PRIOR, n_samples=512, rng=0, drop_failed=True)
    assert len(runs) == 256


@pytest.mark.parametrize("n_samples", [0, 2.5, 10**12])
def test_an_impossible_number_of_runs_is_refused(n_samples):
    with pytest.raises(ValueError, match="n_samples"):
        simulate(diverging, PRIOR, n_samples=n_samples)
