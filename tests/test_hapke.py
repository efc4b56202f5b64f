from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from invsobol.models.hapke import reflectance

REFERENCE = pd.read_csv(Path(__file__).parent / "data/hapke_reference.csv").rename(
    columns={"theta_bar_deg": "theta_bar"}
)
SURFACE = {"omega": 0.6, "theta_bar": 25.0, "b": 0.3, "c": 0.6}


def one(incidence=30, emergence=60, azimuth=45, h_function="2002", **surface):
    geometry = pd.DataFrame({"incidence": [incidence], "emergence": emergence, "azimuth": azimuth})
    return reflectance(pd.DataFrame([SURFACE | surface]), geometry, h_function).iat[0, 0]


def random_case(n_runs, n_geometries):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.random((n_runs, 6)) * [1, 60, 0.99, 1, 1, 1], columns=[*SURFACE, "b0", "h"])
    angles = rng.random((n_geometries, 3)) * [89, 89, 180]
    return x, pd.DataFrame(angles, columns=["incidence", "emergence", "azimuth"])


@pytest.mark.parametrize(("h_function", "tolerance"), [(1981, 1e-10), (1993, 1e-10), (2002, 1e-7)])
def test_matches_xllim_and_refmod(h_function, tolerance):
    rows = REFERENCE[REFERENCE.h_function == h_function]
    values = [reflectance(rows.loc[[row]], rows.loc[[row]], h_function).iat[0, 0] for row in rows.index]
    np.testing.assert_allclose(values, rows.reflectance_factor, rtol=tolerance)


@pytest.mark.parametrize(
    ("h_function", "value"), [("1981", 0.1278325874), ("1993", 0.133435202), ("2002", 0.1324589368)]
)
def test_rough_surface_with_opposition_peak(h_function, value):
    assert one(50, 70, 120, h_function, b0=0.5, h=0.1) == pytest.approx(value, abs=1e-10)


def test_reciprocity_and_azimuth_folding():
    x, geometries = random_case(50, 40)
    expected = reflectance(x, geometries)
    swapped = geometries.rename(columns={"incidence": "emergence", "emergence": "incidence"})
    np.testing.assert_allclose(reflectance(x, swapped), expected, rtol=1e-12)
    for azimuth in (-geometries.azimuth, 360 - geometries.azimuth, geometries.azimuth + 720):
        np.testing.assert_allclose(reflectance(x, geometries.assign(azimuth=azimuth)), expected, rtol=1e-10)


def test_a_run_does_not_depend_on_the_others():
    x, geometries = random_case(1500, 30)
    pd.testing.assert_frame_equal(reflectance(x, geometries).iloc[::-97], reflectance(x.iloc[::-97], geometries))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("edge", "near"),
    [
        ({"theta_bar": 0}, {"theta_bar": 1e-7}),
        ({"incidence": 0}, {"incidence": 1e-7}),
        ({"emergence": 0}, {"emergence": 1e-7}),
        ({"azimuth": 180}, {"azimuth": 180 + 1e-7}),
        ({"omega": 1}, {"omega": 1 - 1e-15}),
        ({"b": 1}, {"b": 1 - 1e-9}),
        (
            {"incidence": 12, "emergence": 12, "azimuth": 0, "b0": 0, "h": 0},
            {"incidence": 12, "emergence": 12, "azimuth": 1e-7},
        ),
    ],
)
def test_edges_are_the_limits_of_their_neighbours(edge, near):
    assert one(**edge) == pytest.approx(one(**near), rel=1e-6)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"incidence": 90}, "incidence must be"),
        ({"emergence": -10}, "emergence must be.*-10"),
        ({"azimuth": np.nan}, "azimuth must be"),
        ({"azimuth": "north"}, "azimuth must be.*north"),
        ({"omega": 1.01}, "omega must be"),
        ({"theta_bar": 90}, "theta_bar must be"),
        ({"c": -0.2}, "c must be"),
        ({"b0": 1}, "need a column 'h'"),
        ({"h": 0.1}, "need a column 'b0'"),
        ({"b0": 1, "h": 0}, "h must be above 0"),
        ({"b": 1, "emergence": 30, "azimuth": 360}, "exact opposition"),
        ({"h_function": "2012"}, "h_function must be"),
    ],
)
def test_impossible_input_is_refused(bad, message):
    with pytest.raises(ValueError, match=message):
        one(**bad)


def test_columns_are_named_by_the_geometries():
    x = pd.DataFrame([SURFACE])
    geometries = pd.DataFrame({" Incidence": [30, 0], "EMERGENCE": [10, 7.5], "Azimuth ": [36, 180]})
    assert list(reflectance(x, geometries)) == ["i30_e10_a036", "i00_e7.5_a180"]
    assert list(reflectance(x, geometries.assign(Name=["near", "far"]))) == ["near", "far"]
    with pytest.raises(ValueError, match="appears twice"):
        reflectance(x, geometries.assign(name="same"))
