"""Polar maps over viewing geometries: the inverse indices (Kugler et al. 2020, Figure 1) and the selection."""

import warnings
from collections.abc import Iterator, Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from invsobol.models.hapke import named_geometries
from invsobol.study.figures.sky import Sky, place
from invsobol.study.figures.style import (
    BLUE,
    GREY,
    SHARES,
    WIDTH,
    Plot,
    grid_shape,
    heading,
    leading,
    legend,
    new_figure,
    panels,
)
from invsobol.study.result_tables import ResultTables

_MOST_ROWS = 8
_HOW_TO_READ = "The radius is the emergence and the angle the azimuth, in degrees; a star marks the source."


def placed_measurements(geometries: pd.DataFrame | None, measurements: Sequence[str]) -> pd.DataFrame:
    """The angles of those measurements that are named after a geometry, indexed by name."""
    if geometries is None:
        return pd.DataFrame()
    try:
        angles = named_geometries(geometries).set_index("name")
    except ValueError as error:  # the user's own simulator may follow other conventions
        warnings.warn(f"No polar maps were drawn. {error}", stacklevel=2)
        return pd.DataFrame()
    return angles.assign(azimuth=angles["azimuth"] % 360)[angles.index.isin(measurements)]


def plots(results: ResultTables, geometries: pd.DataFrame) -> Iterator[Plot]:
    yield _inverse_indices(results, geometries)
    if results.selection_order:
        yield _chosen_geometries(results, geometries)


def _by_incidence(geometries: pd.DataFrame) -> list[tuple[str, float | None, pd.DataFrame]]:
    """Title, incidence and geometries of each map. Too many incidences are gathered in ranges."""
    incidence = geometries["incidence"]
    keys = incidence if incidence.nunique() <= _MOST_ROWS else pd.cut(incidence, 4, labels=False)
    maps = []
    for _, rows in geometries.groupby(keys):
        low, high = rows["incidence"].min(), rows["incidence"].max()
        title = f"Incidence {low:.3g}°" + (f" to {high:.3g}°" if high > low else "")
        maps.append((title, None if high > low else low, rows))
    return maps


def _inverse_indices(results: ResultTables, geometries: pd.DataFrame) -> Plot:
    sky, maps = Sky.around(geometries), _by_incidence(geometries)
    parameters, note = leading(results.parameters, 8, "parameters")
    inverse = results.of_kind("first_order", "inverse").set_index("given")
    figure, axes_by_parameter = _map_grid(len(parameters), len(maps), sky)
    for axes, parameter in zip(axes_by_parameter, parameters, strict=True):
        indices = inverse[inverse["target"] == parameter].reindex(geometries.index)
        scale = _colour_scale(indices)
        for ax, (title, incidence, rows) in zip(axes, maps, strict=True):
            sky.draw_frame(ax, incidence)
            sky.draw_values(ax, rows, indices["estimate"][rows.index].to_numpy(), scale)
            if len(maps) > 1 and parameter == parameters[0]:
                ax.set_ylabel(title.replace(" to ", "\nto "), fontsize=7)
        axes[0].set_title(heading(parameter), fontweight="bold")
        below = axes[-1].inset_axes((0.145, -0.08 if len(maps) == 1 else -0.14, 0.71, 0.055))
        bar = figure.colorbar(ScalarMappable(scale, SHARES), cax=below, location="bottom")
        bar.set_label("Inverse index", fontsize=7, labelpad=2)
        below.locator_params(nbins=5 if len(maps) == 1 else 3)
        below.spines[:].set_visible(False)
    if len(maps) == 1:
        figure.supxlabel(f"{maps[0][0]} (★). Radius: emergence. Angle: azimuth.", fontsize=7.5)
    caption = (
        f"The share of each parameter's variance that the measurement at one geometry explains. {_HOW_TO_READ} "
        f"Each parameter has its own colour scale, and directions far from any geometry are left blank.{note}"
    )
    return Plot("inverse_indices", figure, "Inverse indices by viewing geometry", caption)


def _map_grid(n_parameters: int, n_maps: int, sky: Sky) -> tuple[Figure, list[list[Axes]]]:
    """Each parameter's maps: in a column, or in large panels if there is one incidence."""
    if n_maps == 1:
        n_rows, n_columns = grid_shape(n_parameters, 3)
        width = min(3.6, WIDTH / n_columns)
        figure = new_figure(0.25 + n_rows * (0.7 + width * sky.aspect), width * n_columns)
        return figure, [[ax] for ax in panels(figure, n_parameters, 3)]
    width = min(2.6, max(1.75, WIDTH / n_parameters))
    figure = new_figure(0.7 + n_maps * width * sky.aspect, max(3, width * n_parameters))
    return figure, figure.subplots(n_maps, n_parameters, squeeze=False).T.tolist()


def _colour_scale(indices: pd.DataFrame) -> Normalize:
    """Spans the estimates, and at least two intervals, so that sampling error isn't drawn as a pattern."""
    indices = indices[["estimate", "ci_low", "ci_high"]].fillna(0)
    low, high = indices["estimate"].min(), indices["estimate"].max()
    span = max(high - low, 2 * (indices["ci_high"] - indices["ci_low"]).median(), 0.002)
    low = 0 if low < 0.2 * span else min(low, 1 - span)
    return Normalize(low, max(high, low + span))


def _chosen_geometries(results: ResultTables, geometries: pd.DataFrame) -> Plot:
    sky, maps = Sky.around(geometries), _by_incidence(geometries)
    steps = pd.Series(results.selection_order)
    n_rows, n_columns = grid_shape(len(maps), 2)
    figure = new_figure(0.4 + n_rows * (0.35 + 3.5 * sky.aspect), 3.6 * n_columns)
    for ax, (title, incidence, rows) in zip(panels(figure, len(maps), 2), maps, strict=True):
        sky.draw_frame(ax, incidence)
        ax.set_title(title)
        ax.plot(*place(rows["emergence"], rows["azimuth"]), "o", color=GREY, markersize=2.7, markeredgewidth=0)
        for name, row in rows[rows.index.isin(steps.index)].iterrows():
            x, y = place(row["emergence"], row["azimuth"])
            ax.scatter(x, y, s=95, color=BLUE, edgecolors="white", linewidths=0.5, zorder=4)
            ax.text(x, y, str(steps[name]), color="white", ha="center", va="center_baseline", fontsize=6.5, zorder=5)
    dots = (BLUE, 8, "Chosen, with its step"), (GREY, 3, "Not chosen")
    legend(figure, [(Line2D([], [], ls="", marker="o", color=c, ms=size), label) for c, size, label in dots])
    caption = f"The geometries that together explain most of the parameters. {_HOW_TO_READ}"
    if (steps == 0).any():
        caption += " Step 0 marks those already measured."
    return Plot("chosen_geometries", figure, "The chosen geometries", caption)
