import made_up_results as made_up
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PatchCollection
from matplotlib.text import Text
from PIL import Image

from invsobol.study.figures import draw_figures, plots
from invsobol.study.figures.numeric_axis import find_series
from invsobol.study.figures.sky import place
from invsobol.study.figures.style import journal_style, short_names
from invsobol.study.result_tables import ResultTables

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def drawn(tmp_path):
    def draw(geometries=None, axis_label=None, **tables):
        results = ResultTables(made_up.write(tmp_path, **tables))
        return {plot.name: plot for plot in plots(results, geometries, axis_label)}

    with journal_style():
        yield draw


def geometries_at(*angles):
    table = pd.DataFrame(angles, columns=["incidence", "emergence", "azimuth"])
    return table.assign(name=[f"view {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"[: len(table)]])


def values_at(ax, emergence, azimuth):
    (cells,) = (artist for artist in ax.collections if isinstance(artist, PatchCollection))
    inside = [path.contains_point(place(emergence, azimuth)) for path in cells.get_paths()]
    return list(cells.get_array()[inside])


def texts(figure):
    return {text.get_text() for text in figure.findobj(Text)}


def test_each_figure_is_saved_twice_with_awkward_names(tmp_path):
    geometries = geometries_at(*[(30, e, a) for e in (20, 40) for a in (0, 90, 180)]).assign(name=made_up.AWKWARD)
    tables = made_up.write(tmp_path / "tables", **made_up.everything(["_p", r"$\frac$"], made_up.AWKWARD))
    draw_figures(tables, tmp_path / "figures", geometries=geometries)
    names = {"inverse_indices", "chosen_geometries", "heat_map", "strongest", "shapley", "sweep"}
    names |= {"selection", "recoverability", "posterior", "fitted"}
    assert {path.name for path in (tmp_path / "figures").iterdir()} == {
        f"{n}.{s}" for n in names for s in ("png", "pdf")
    }
    assert b"/Type3" not in (tmp_path / "figures/heat_map.pdf").read_bytes()
    with Image.open(tmp_path / "figures/sweep.png") as image:
        assert "paper's estimator" in image.info["Description"]


def test_same_tables_give_the_same_files(tmp_path):
    tables = made_up.write(tmp_path / "tables", indices=made_up.indices(["a"], ["y"]))
    for out in ("first", "second"):
        draw_figures(tables, tmp_path / out)
    for path in (tmp_path / "first").iterdir():
        assert path.read_bytes() == (tmp_path / "second" / path.name).read_bytes()


def test_names_stay_text_in_legends(drawn):
    figure = drawn(indices=made_up.indices(made_up.AWKWARD, [f"t_{i}" for i in range(6)]))["index_curves"].figure
    labels = figure.legends[0].get_texts()
    assert [label.get_text() for label in labels] == made_up.AWKWARD
    assert not any(label.get_parse_math() for label in labels)


def test_characters_without_a_font_give_one_warning(tmp_path):
    tables = made_up.write(tmp_path, indices=made_up.indices(["\U0010fffd"], ["y"]))
    with pytest.warns(UserWarning, match="The figures show boxes") as caught:
        draw_figures(tables, tmp_path)
    assert len(caught) == 1


def test_long_names_keep_what_tells_them_apart():
    names = [f"temperature of the {side} sensor [K]" for side in ("upper", "lower")]
    assert short_names(names) == ["…upper sensor [K]", "…lower sensor [K]"]
    assert short_names(["band_1", "band_2"]) == ["band_1", "band_2"]


def test_polar_maps_put_each_value_at_its_geometry_and_nowhere_else(drawn):
    geometries = geometries_at(*[(i, e, a) for i in (20, 60) for e in (10, 20, 30, 70) for a in (0, 180)])
    indices = made_up.indices(["omega", "b"], geometries["name"])
    shuffled = geometries.sample(frac=1, random_state=0)
    maps = np.reshape(drawn(shuffled, indices=indices)["inverse_indices"].figure.axes[:4], (2, 2))
    assert [ax.get_ylabel() for ax in maps[:, 0]] == ["Incidence 20°", "Incidence 60°"]
    for row in (
        indices[indices["direction"] == "inverse"].merge(geometries, left_on="given", right_on="name").itertuples()
    ):
        ax = maps[int(row.incidence == 60), int(row.target == "b")]
        assert values_at(ax, row.emergence, abs(row.azimuth - 1)) == [row.estimate]
        assert values_at(ax, row.emergence, 90) == values_at(ax, 50, abs(row.azimuth - 1)) == []


def test_azimuths_past_180_are_not_folded_onto_others(drawn):
    geometries = geometries_at((30, 40, 90), (30, 40, -90))
    indices = made_up.indices(["p"], geometries["name"])
    ax = drawn(geometries, indices=indices)["inverse_indices"].figure.axes[0]
    expected = indices.loc[indices["direction"] == "inverse", "estimate"].tolist()
    assert values_at(ax, 40, 90) + values_at(ax, 40, 270) == expected


def test_geometries_of_another_convention_cost_only_the_maps(drawn):
    geometries = geometries_at((30, -40, 0), (30, 40, 0))
    with pytest.warns(UserWarning, match="No polar maps.*emergence"):
        assert set(drawn(geometries, indices=made_up.indices(["p"], geometries["name"]))) == {"heat_map", "strongest"}


def test_chosen_geometries_are_numbered_in_place(drawn):
    geometries = geometries_at((30, 10, 0), (30, 50, 90), (30, 70, 180))
    selection = made_up.selection(["p"], ["view c", "view b"])
    ax = drawn(geometries, indices=made_up.indices(["p"], geometries["name"]), selection=selection)[
        "chosen_geometries"
    ].figure.axes[0]
    places = {text.get_text(): text.get_position() for text in ax.texts}
    np.testing.assert_allclose([places["1"], places["2"]], [(-70, 0), (0, 50)], atol=1e-9)


def test_a_lone_peak_shows_among_2000_measurements(drawn):
    indices = made_up.indices(["a", "b"], [f"y{i}" for i in range(2000)]).assign(estimate=0.0)
    indices.loc[(indices["given"] == "y1233") & (indices["target"] == "b"), "estimate"] = 0.9
    figures = drawn(indices=indices)
    top, bottom = figures["heat_map"].figure.axes[:2]
    assert np.argwhere(top.images[0].get_array() == 0.9).tolist() == [[1, 1233 // 5]]
    assert len(bottom.get_xticks()) <= 40
    assert figures["strongest"].figure.axes[1].get_yticklabels()[0].get_text() == "y1233"


def test_undefined_indices_and_groups_as_targets(drawn, tmp_path):
    indices = made_up.indices(["rock", "depth", "all"], ["y"]).query("given != 'all'")
    indices.loc[indices["target"] == "rock", ["estimate", "ci_low", "ci_high", "gllim"]] = np.nan
    heat_map = drawn(indices=indices)["heat_map"]
    heat_map.save(tmp_path)
    assert "n/a" in texts(heat_map.figure)
    assert "all" not in texts(heat_map.figure)


@pytest.mark.parametrize(
    ("form", "numbers"),
    [("t_{}", [10, 0.5, -1, 2, 1e-5]), ("band-{}nm", [450, 500, 550, 600, 650]), ("CO2 at {} m2", [1, 2, 3, 4, 5])],
)
def test_numbers_are_found_in_names(form, numbers):
    series = find_series([*map(form.format, numbers), "mass", "phase_1"])
    assert list(series) == [form.format("*")]
    assert series[form.format("*")].tolist() == sorted(numbers)


def test_curves_follow_the_numbers_not_the_column_order(drawn):
    indices = made_up.indices(["T1"], [f"t_{t}" for t in (10, 2, 0.5, 30, 4)])
    ax = drawn(indices=indices, axis_label="Time (ms)")["index_curves"].figure.axes[0]
    by_name = indices.set_index("given")["estimate"]
    assert ax.lines[0].get_xydata().tolist() == [[t, by_name[f"t_{t}"]] for t in (0.5, 2, 4, 10, 30)]
    assert ax.get_xlabel() == "Time (ms)"


def test_sweep_shows_the_distance_from_the_final_estimates(drawn):
    indices = made_up.indices(["a", "b"], ["y", "z"])
    ax = drawn(indices=indices, **made_up.fits_and_sweep(indices))["sweep"].figure.axes[0]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [(5, 0.02), (10, 0.01)])


def test_many_observations_are_sampled_from_end_to_end(drawn):
    labels = pd.DataFrame({"site": "A", "pixel": 5 + np.arange(150_000)})
    plot = drawn(indices=made_up.indices(["a"], ["y"]), **made_up.inversion(["a"], ["y"], labels))["posterior"]
    ax = plot.figure.axes[0]
    assert ax.get_xlabel() == "pixel"
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), labels["pixel"][::150])
    assert "One in 150 of the 150,000" in plot.caption


def test_text_labels_name_the_points_and_flags_are_marked(drawn):
    labels = pd.DataFrame({"sample": made_up.AWKWARD})
    ax = drawn(indices=made_up.indices(["a"], ["y"]), **made_up.inversion(["a"], ["y"], labels))[
        "posterior"
    ].figure.axes[0]
    assert [label.get_text() for label in ax.get_xticklabels()] == made_up.AWKWARD
    assert [list(line.get_xdata()) for line in ax.lines if line.get_marker() == "x"] == [[1]]


@pytest.mark.parametrize(("sigma", "residual"), [(0.1, 3), (0, 0.3)])
def test_residuals_are_in_standard_deviations_where_noise_is_stated(drawn, sigma, residual):
    tables = made_up.inversion(["a"], ["y"], pd.DataFrame({"pixel": range(5)}))
    tables["fitted"] = tables["fitted"].assign(observed=1.3, fitted=1.0, sigma=sigma)
    ax = drawn(indices=made_up.indices(["a"], ["y"]), **tables)["fitted"].figure.axes[1]
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), [residual])


def test_row_labels_get_no_panel_or_curve(drawn):
    indices = made_up.indices(["a", "run id"], [f"t_{t}" for t in range(5)])
    indices.loc[(indices[["given", "target"]] == "run id").any(axis=1), ["estimate", "ci_low", "ci_high"]] = np.nan
    figures = drawn(indices=indices)
    for name in ("strongest", "index_curves"):
        assert texts(figures[name].figure) & {"a", "run id"} == {"a"}
