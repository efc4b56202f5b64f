"""First-order indices of any model: all of them as a heat map, and the largest with their intervals."""

from collections.abc import Iterator

import numpy as np
from matplotlib.patches import Patch

from invsobol.study.figures import marks
from invsobol.study.figures.style import (
    BLUE,
    DIRECTIONS,
    ORANGE,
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

_MOST_BARS = 8


def plots(results: ResultTables) -> Iterator[Plot]:
    yield _heat_map(results)
    if results.informative("parameter"):
        yield _strongest(results)


def _heat_map(results: ResultTables) -> Plot:
    n_measurements = len(results.measurements)
    height = 2 * marks.heat_map_height(len(results.parameters)) + 0.9
    figure = new_figure(height, min(WIDTH, 3.6 + 0.45 * n_measurements))
    axes = figure.subplots(2)
    for ax, (direction, title) in zip(axes, DIRECTIONS.items(), strict=True):
        rows = results.pairs[results.pairs["direction"] == direction]
        image = marks.heat_map(ax, marks.wide(rows, "parameter", "measurement"), results.pairs["estimate"].max())
        ax.set_title(title, loc="left")
        ax.label_outer(remove_inner_ticks=True)
    figure.colorbar(image, ax=axes, label="First-order index", aspect=25, pad=0.02).ax.spines[:].set_visible(False)
    caption = (
        "Top: how much of each parameter's variance one measurement explains on its own. Bottom: how much of each "
        "measurement's variance one parameter explains. 0 is nothing and 1 is everything."
    )
    if results.pairs["estimate"].isna().any():
        caption += " Grey cells have no index, as their target is text or constant, or a column is a row label."
    if n_measurements > marks.MOST_CELLS:
        caption += f" With {n_measurements:,} measurements, each stripe shows the largest of a few neighbours."
    return Plot("heat_map", figure, "First-order indices in both directions", caption)


def _strongest(results: ResultTables) -> Plot:
    """A panel for each column of the shorter side."""
    by_parameter = len(results.parameters) <= len(results.measurements)
    side, other = ("parameter", "measurement") if by_parameter else ("measurement", "parameter")
    names, note = leading(results.informative(side), 12, f"{side}s")
    n_bars = min(_MOST_BARS, results.pairs[other].nunique())
    n_rows, n_columns = grid_shape(len(names), 3)
    figure = new_figure(0.4 + n_rows * (0.6 + 0.19 * n_bars), WIDTH if n_columns > 1 else 4.5)
    for ax, name in zip(panels(figure, len(names), 3), names, strict=True):
        rows = results.pairs[results.pairs[side] == name].set_index(other)
        inverse, direct = (rows[rows["direction"] == direction] for direction in DIRECTIONS)
        best = list(inverse["estimate"].fillna(direct["estimate"]).fillna(0).nlargest(n_bars).index)
        marks.bars(ax, np.arange(n_bars) - 0.19, inverse.reindex(best), BLUE, 0.38)
        marks.bars(ax, np.arange(n_bars) + 0.19, direct.reindex(best), ORANGE, 0.38)
        marks.name_rows(ax, best)
        ax.set(title=heading(name), xlabel="First-order index", xlim=(0, max(ax.get_xlim()[1], 0.02)))
    legend(figure, [(Patch(color=BLUE), "Inverse"), (Patch(color=ORANGE), "Direct")])
    caption = (
        f"For each {side}, the {other}s with the largest inverse index: the share of the parameter's variance that "
        "the measurement explains alone. The direct index is the reverse. Black lines are confidence intervals, and "
        f"each panel has its own scale.{note}"
    )
    return Plot("strongest", figure, "The strongest single links", caption)
