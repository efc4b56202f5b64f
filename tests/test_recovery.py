import numpy as np
import pytest
from lookup import runs_of
from pytest import approx

from invsobol import Noise, fit, recoverability


def findings(runs, **options):
    return recoverability(runs, **options).query("current").set_index("parameter")


@pytest.mark.parametrize("noise", [None, Noise(std=0.01)])
def test_two_solutions(rng, noise):
    u = rng.random((1, 5000))
    found = findings(runs_of(u, y=(2 * u[0] - 1) ** 2), noise=noise).loc["x1"]
    assert (found.verdict, found.cause) == ("not recoverable", "several solutions")
    assert found.note.startswith("x1 cannot be recovered")


@pytest.mark.parametrize("law", ["normal", "uniform"])
def test_only_the_sum_is_fixed_and_a_dummy_has_no_effect(rng, law):
    x = getattr(rng, law)(size=(4, 5000))
    found = findings(runs_of(x, total=x[0] + x[1], alone=x[2]), noise=Noise(std=0.01))
    assert found.cause.tolist() == ["trade-off", "trade-off", "", "no effect"]
    assert found.estimate.tolist() == approx([0.5, 0.5, 1, 0], abs=0.03)
    assert found.note["x1"].endswith("above all x2.")


@pytest.mark.parametrize("add_noise", ["after", "before"])
def test_error_in_own_units_against_noise(rng, add_noise):
    z = rng.normal(size=(1, 8000))
    runs = runs_of(10 * z, y=z[0])
    table = recoverability(runs, surrogate=fit(runs, n_components=1, noise=Noise(std=1), add_noise=add_noise))
    exact = 1 / (1 + table.noise_level**2)
    assert table.estimate.tolist() == approx(exact.tolist(), abs=0.02)
    assert table.error.tolist() == approx((10 * np.sqrt(1 - exact)).tolist(), rel=0.04)
    assert add_noise == "before" or set(table.cause) == {"noise"}


def test_parameter_that_is_lost_in_part_of_the_prior(rng):
    u = rng.random((2, 8000))
    found = findings(runs_of(u, a=u[0], b=u[1] * np.maximum(u[0] - 0.2, 0)), noise=Noise(std=0.002)).loc["x2"]
    assert found.cause == "part of the prior"
    assert "where x1 is small" in found.note
