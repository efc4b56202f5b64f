"""Ways to draw estimates that several figures use."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike

from invsobol.study.figures.style import SHARES, short_names

MOST_CELLS = 400  # across a heat map, so that each is still a few pixels wide


def band(
    ax: Axes, x: ArrayLike, rows: pd.DataFrame, colour: ColorType, value: str = "estimate", marker: str = ""
) -> Line2D:
    ax.fill_between(x, rows["ci_low"], rows["ci_high"], color=colour, alpha=0.25, linewidth=0)
    return ax.plot(x, rows[value], color=colour, marker=marker, markersize=3)[0]


def bars(ax: Axes, y: ArrayLike, rows: pd.DataFrame, colour: ColorType, height: float) -> None:
    ax.barh(y, rows["estimate"], height=height, color=colour, linewidth=0)
    ax.hlines(y, rows["ci_low"], rows["ci_high"], color="0.1", linewidth=0.8)


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    ax.set_yticks(range(len(names)), short_names(names))
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=4)


def name_ticks(axis: Axis, names: Sequence[object], most: int) -> None:
    """Label positions 0, 1, ... with `names`, or with evenly spaced ones where there are more than `most`."""
    positions = range(0, len(names), -(-len(names) // most))
    labels = short_names([names[i] for i in positions])
    crowded = isinstance(axis, XAxis) and len(labels) * (max(map(len, labels)) + 2) > 2 * most
    axis.set_ticks(positions, labels, rotation=90 if crowded else 0)


def log_axis(ax: Axes, ticks: Sequence[float] = ()) -> None:
    """A logarithmic x axis with plain labels, at `ticks` if they are few. A tick at zero is put one step below."""
    positive = sorted(tick for tick in ticks if tick > 0)
    if positive and len(positive) < len(ticks):
        ax.set_xscale("symlog", linthresh=positive[0], linscale=0.4)
        ax.set_xlim(-0.3 * positive[0], 1.3 * positive[-1])
    else:
        ax.set_xscale("log")
    if len(ticks):
        ax.set_xticks(sorted(ticks)[:: -(-len(ticks) // 8)])
    elif ax.get_xlim()[1] < 1e4 * ax.get_xlim()[0]:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{float(f'{value:.3g}'):g}"))
    ax.xaxis.set_minor_locator(NullLocator())


def wide(rows: pd.DataFrame, index: str, columns: str) -> pd.DataFrame:
    """Estimates as a matrix, in the study's own order of names."""
    matrix = rows.pivot(index=index, columns=columns, values="estimate")
    return matrix.reindex(index=rows[index].unique(), columns=rows[columns].unique())


def heat_map(ax: Axes, matrix: pd.DataFrame, reach: float) -> AxesImage:
    """Colours span up to `reach`.

    Past `MOST_CELLS` columns a cell shows the largest of its neighbours, so that no lone peak is lost.
    """
    values = matrix.to_numpy(dtype=float)
    n_rows, n_columns = values.shape
    pooled = -(-n_columns // MOST_CELLS)
    cells = np.fmax.reduceat(values, np.arange(0, n_columns, pooled), axis=1)
    reach = np.fmax(reach, 0.1)  # else indices near zero would look large
    signed = np.nanmin(values, initial=0) < -0.05 * reach
    image = ax.imshow(
        cells,
        cmap=sns.color_palette("vlag", as_cmap=True).with_extremes(bad="0.75") if signed else SHARES,
        vmin=-reach if signed else 0,
        vmax=reach,
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, cells.shape[1] * pooled - 0.5, n_rows - 0.5, -0.5),
    )
    ax.set_xlim(-0.5, n_columns - 0.5)
    name_ticks(ax.xaxis, list(matrix.columns), 40)
    name_ticks(ax.yaxis, list(matrix.index), 40)
    ax.spines[:].set_visible(False)
    if n_columns <= 12 and n_rows <= 20:
        for (row, column), value in np.ndenumerate(values):
            colour = "white" if abs(value) > 0.5 * reach else "black"
            ax.text(column, row, "n/a" if np.isnan(value) else f"{value:z.2f}", ha="center", va="center", color=colour)
    return image


def heat_map_height(n_rows: int) -> float:
    return 0.35 + min(0.22 * n_rows, 4.6)
