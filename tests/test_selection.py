from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from lookup import explained, runs_of
from pytest import approx

from invsobol import Noise, Runs, fit, select

NOISE = Noise(std=0.5)


def chosen(table):
    return table[table.step > 0].drop_duplicates("step").measurement.tolist()


def linear_problem(seed, n_candidates=10):
    rng = np.random.default_rng(seed)
    x, slopes = rng.normal(size=(8000, 3)), rng.normal(size=(n_candidates, 3))
    stacked = np.vstack([np.eye(3), slopes])
    covariance = stacked @ stacked.T + np.diag([0] * 3 + [0.25] * n_candidates)

    def worth(names):
        return np.mean([explained(covariance, target, [2 + int(name[1:]) for name in names]) for target in range(3)])

    return Runs(x, x @ slopes.T), worth


@pytest.mark.parametrize("seed", range(4))
def test_as_good_as_exhaustive_search(seed):
    runs, worth = linear_problem(seed)
    table = select(runs, n_measurements=3, noise=NOISE)
    assert worth(chosen(table)) == approx(max(map(worth, combinations(runs.y, 3))), abs=0.005)
    assert table[table.step == 3].estimate.mean() == approx(worth(chosen(table)), abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_budget_against_exhaustive_search(seed):
    runs, worth = linear_problem(seed, 8)
    costs = dict(zip(runs.y, [1, 1, 1, 2, 2, 3, 3, 4], strict=True))
    table = select(runs, costs=costs, budget=5, noise=NOISE)
    affordable = (s for n in range(1, 5) for s in combinations(costs, n) if sum(map(costs.get, s)) <= 5)
    assert table.cost.max() == sum(map(costs.get, chosen(table))) <= 5
    assert worth(chosen(table)) == approx(max(map(worth, affordable)), abs=0.01)


@pytest.fixture
def trap(rng):
    """The best single measurement is in no best pair."""
    z = rng.normal(size=(3, 5000))
    return runs_of(z, decent=z[0] + 0.6 * z[2], masked=z[0] + 2 * z[1], mask=z[1], again=z[0] + 0.61 * z[2])


def test_swaps_escape_the_greedy_choice(trap):
    table = select(trap, n_measurements=2, parameters=["x1"], candidates=["decent", "masked", "mask"])
    assert chosen(table) == ["masked", "mask"]
    assert table.estimate.tolist() == approx([0.2, 1], abs=0.04)
    assert table.ranked_measurement.tolist() == ["decent", "masked"]


def test_measurements_already_made(trap):
    table = select(trap, n_measurements=1, parameters=["x1"], made=["mask"])
    assert table[["step", "measurement"]].values.tolist() == [[0, "mask"], [1, "masked"]]


def test_choosing_among_pure_noise_scores_nothing(rng):
    runs = Runs(rng.normal(size=(300, 1)), rng.normal(size=(300, 60)))
    table = select(runs, n_measurements=5, surrogate=fit(runs, n_components=1, covariance="full"))
    assert table.ci_low.max() == 0


def test_order_of_rows_and_columns_changes_nothing(trap):
    shuffled = Runs(trap.x.iloc[::-1], trap.y.iloc[::-1, ::-1])
    tables = [select(runs, n_measurements=2, noise=NOISE)[["measurement", "estimate"]] for runs in (trap, shuffled)]
    pd.testing.assert_frame_equal(*tables, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give n_measurements, a budget"),
        ({"n_measurements": 9}, "with 4 candidates, must be a whole number from 1 to 4"),
        ({"budget": 0.5}, "buys nothing"),
        ({"budget": 2, "costs": {"mask": -1}}, "positive number"),
        ({"n_measurements": 1, "made": ["musk"]}, "Did you mean 'mask'"),
    ],
)
def test_bad_requests_are_refused(trap, options, message):
    with pytest.raises(ValueError, match=message):
        select(trap, **options)
