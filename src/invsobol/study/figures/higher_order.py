"""Indices of sets of columns: Shapley shares, totals, groups, pairs, and the structural and correlated parts."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import SubFigure
from matplotlib.typing import ColorType

from invsobol.study.figures import marks
from invsobol.study.figures.style import BLUE, DIRECTIONS, ORANGE, Plot, grid_shape, heading, new_figure, panels
from invsobol.study.glossary import KINDS
from invsobol.study.result_tables import ResultTables

_MOST_PANELS = 9
_MOST_BARS = 10
_MOST_HEAT_MAP_ROWS = 20


def plots(results: ResultTables) -> Iterator[Plot]:
    for kind, (title, meaning) in KINDS.items():
        sides = {direction: results.of_kind(kind, direction).dropna(subset="estimate") for direction in DIRECTIONS}
        sides = {direction: rows for direction, rows in sides.items() if rows["given"].nunique() > 1}
        if kind == "first_order" or not sides:
            continue
        heights = [_height(rows) for rows in sides.values()]
        figure = new_figure(sum(heights))
        parts = figure.subfigures(len(sides), squeeze=False, height_ratios=heights)[:, 0]
        for part, (direction, rows) in zip(parts, sides.items(), strict=True):
            part.suptitle(DIRECTIONS[direction], x=0.01, ha="left", fontweight="bold", fontsize=8.5)
            if rows["target"].nunique() <= _MOST_PANELS:
                _bar_panels(part, rows, BLUE if direction == "inverse" else ORANGE)
            else:
                _heat_map(part, rows)
        caption = f"{meaning} Black lines are confidence intervals."
        if any(rows["target"].eq("all").any() for rows in sides.values()):
            caption += " As a target, “all” or a group is the aggregate over its columns."
        if any(rows["given"].nunique() > _MOST_BARS for rows in sides.values()):
            caption += " Only the largest are drawn; the tables have them all."
        yield Plot(kind, figure, title, caption)


def _height(rows: pd.DataFrame) -> float:
    n_targets, n_given = rows["target"].nunique(), rows["given"].nunique()
    if n_targets > _MOST_PANELS:
        return 1.0 + marks.heat_map_height(min(n_given, _MOST_HEAT_MAP_ROWS))
    return 0.25 + grid_shape(n_targets, 3)[0] * (0.55 + 0.15 * min(n_given, _MOST_BARS))


def _bar_panels(part: SubFigure, rows: pd.DataFrame, colour: ColorType) -> None:
    targets = rows.groupby("target", sort=False)
    limits = 1.05 * min(rows["ci_low"].min(), 0), 1.05 * max(rows[["estimate", "ci_high"]].max(axis=None), 0.02)
    for ax, (target, shares) in zip(panels(part, len(targets), 3), targets, strict=True):
        largest = shares  # a few keep their order, so that panels can be compared
        if len(shares) > _MOST_BARS:
            largest = shares.loc[shares["estimate"].abs().nlargest(_MOST_BARS).index]
        marks.bars(ax, range(len(largest)), largest, colour, 0.7)
        marks.name_rows(ax, list(largest["given"]))
        ax.set(title=heading(target), xlim=limits)


def _heat_map(part: SubFigure, rows: pd.DataFrame) -> None:
    matrix = marks.wide(rows, "given", "target")
    largest = matrix.abs().max(axis=1).nlargest(_MOST_HEAT_MAP_ROWS).index
    ax = part.subplots()
    image = marks.heat_map(ax, matrix[matrix.index.isin(largest)], rows["estimate"].abs().max())
    part.colorbar(image, ax=ax, label="Share", aspect=12, pad=0.02).ax.spines[:].set_visible(False)
