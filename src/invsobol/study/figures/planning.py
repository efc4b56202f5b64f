"""Figures for planning measurements: what a selection explains, and what noise takes away."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from invsobol.study.figures import marks
from invsobol.study.figures.style import (
    BLUE,
    COLOURS,
    GREY,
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

_EXPLAINED = "Variance explained"


def plots(results: ResultTables) -> Iterator[Plot]:
    if len(results.selection):
        yield _selection(results.selection)
    if len(results.recoverability) and results.recoverability["estimate"].notna().any():
        yield _recoverability(results.recoverability.dropna(subset="estimate"))


def _selection(selection: pd.DataFrame) -> Plot:
    targets, note = leading(list(selection["target"].unique()), 12, "parameters")
    n_rows, n_columns = grid_shape(len(targets), 4)
    figure = new_figure(0.6 + 1.65 * n_rows, min(WIDTH, 1.4 + 2.2 * n_columns))
    for i, (ax, target) in enumerate(zip(panels(figure, len(targets), 4), targets, strict=True)):
        rows = selection[selection["target"] == target]
        (ranked,) = ax.plot(rows["step"], rows["ranked_estimate"], "s--", color=ORANGE, markersize=3)
        chosen = marks.band(ax, rows["step"], rows, BLUE, marker="o")
        ax.set(title=heading(target), ylim=(-0.02, 1.03), ylabel="" if i % n_columns else _EXPLAINED)
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        ax.set_xlabel("Measurements added" if selection["step"].min() == 0 else "Measurements")
        ax.grid(axis="y", color="0.92", linewidth=0.5)
    legend(figure, [(chosen, "Chosen together"), (ranked, "Ranked by first-order index")])
    caption = (
        "How much of each parameter's variance the chosen measurements explain as they are added, with the confidence "
        f"band. The dashed line takes as many from the top of the first-order ranking instead.{note}"
    )
    return Plot("selection", figure, "What each added measurement brings", caption)


def _recoverability(table: pd.DataFrame) -> Plot:
    parameters, note = leading(list(table["parameter"].unique()), len(COLOURS), "parameters")
    n_rows, n_columns = grid_shape(len(parameters), 4)
    figure = new_figure(0.4 + 3.2 * n_rows, min(WIDTH, 1.8 + 2.2 * n_columns))
    plots_area = figure.add_subfigure(figure.add_gridspec()[0])  # keeps its label clear of the legend
    plots_area.supxlabel(table["noise_unit"].iloc[0].capitalize(), fontsize="medium")
    grid = plots_area.add_gridspec(2 * n_rows, n_columns)
    for i, parameter in enumerate(parameters):
        rows = table[table["parameter"] == parameter].sort_values("noise_level")
        row, column = divmod(i, n_columns)
        share, error = (plots_area.add_subplot(grid[2 * row + half, column]) for half in (0, 1))
        marks.band(share, rows["noise_level"], rows, BLUE, marker="o")
        share.set(title=heading(parameter), ylim=(-0.02, 1.03), ylabel="" if column else _EXPLAINED)
        error.plot(rows["noise_level"], rows["error"], "o-", color=BLUE, markersize=3)
        prior = error.axhline(rows["prior_std"].iloc[0], color=ORANGE, linestyle="--", linewidth=1)
        error.set(ylim=(0, None), ylabel="" if column else "Error left, own units")
        for ax in (share, error):
            current = _noise_axis(ax, rows)
        share.tick_params(labelbottom=False)
        error.tick_params(axis="x", labelrotation=90 if n_columns > 2 else 0)
    legend(figure, [(current, "This study's noise"), (prior, "Error without measurements")])
    caption = (
        "What all measurements together explain of each parameter (with the confidence band), and the root-mean-square "
        f"error that is left, against {table['noise_unit'].iloc[0]}. A curve that stays low at the least "
        f"noise is limited by the model, not by the instrument.{note}"
    )
    return Plot("recoverability", figure, "Recoverability against noise", caption)


def _noise_axis(ax: Axes, rows: pd.DataFrame) -> Line2D:
    if rows["noise_level"].max() > 0:
        marks.log_axis(ax, list(rows["noise_level"]))
    return ax.axvline(rows.loc[rows["current"], "noise_level"].min(), color=GREY, linestyle=":", linewidth=1)
