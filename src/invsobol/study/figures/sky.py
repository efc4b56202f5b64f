"""One polar map: emergence as radius, azimuth as angle, with the source's side on the right."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.colors import Normalize
from matplotlib.patches import Wedge
from numpy.typing import ArrayLike

from invsobol.study.figures.style import SHARES

# No cell reaches further from its geometry, so that directions without one stay blank.
_AZIMUTH_REACH = 18.0
_EMERGENCE_REACH = 10.0


@dataclass(frozen=True)
class Sky:
    """The frame that the panels of a figure share: a half disc, unless some azimuth is past 180 degrees."""

    radius: float
    span: int

    @classmethod
    def around(cls, geometries: pd.DataFrame) -> "Sky":
        reach = max(geometries["emergence"].max(), geometries["incidence"].max(), 25) + 5
        return cls(reach, 360 if geometries["azimuth"].max() > 180 else 180)

    @property
    def aspect(self) -> float:
        """Height over width."""
        return 0.56 if self.span == 180 else 0.95

    def draw_frame(self, ax: Axes, incidence: float | None) -> None:
        rings = np.arange(20, self.radius - 2, 20) if self.radius > 45 else np.arange(10, self.radius - 2, 10)
        spokes = np.arange(0, min(self.span + 1, 360), 45)
        arc = np.linspace(0, self.span, 91)
        lines = [place(ring, arc).T for ring in rings] + [place([0, self.radius], spoke).T for spoke in spokes]
        ax.add_collection(LineCollection(lines, colors="0.85", linewidths=0.4, zorder=0))
        ax.plot(*place(self.radius, arc), color="0.3", linewidth=0.5)
        label = partial(ax.text, fontsize=6, color="0.25", ha="center", va="center")
        for spoke in spokes:
            x, y = place(1.03 * self.radius, spoke)
            across, up = np.sign(np.round([x, y])).astype(int)
            label(x, y, f"{spoke}°", ha=("center", "left", "right")[across], va=("center", "bottom", "top")[up])
        if self.span == 180:
            ax.plot([-self.radius, self.radius], [0, 0], color="0.3", linewidth=0.5)
        for ring in rings:
            label(-ring, -0.06 * self.radius, f"{ring:g}", va="top")
        if incidence is not None:
            ax.plot(incidence, -0.11 * self.radius, "*", color="#f5b800", markersize=7, mec="0.2", mew=0.4)
        bottom = -0.22 if self.span == 180 else -1.2
        ax.set(xlim=(-1.32 * self.radius, 1.32 * self.radius), ylim=(bottom * self.radius, 1.2 * self.radius))
        ax.set(aspect="equal", xticks=[], yticks=[])
        ax.spines[:].set_visible(False)

    def draw_values(self, ax: Axes, geometries: pd.DataFrame, values: np.ndarray, scale: Normalize) -> None:
        """A cell for each geometry of a grid, or a disc for each of a scatter. Nothing is interpolated."""
        emergence, azimuth = geometries["emergence"].to_numpy(), geometries["azimuth"].to_numpy()
        x, y = place(emergence, azimuth)
        on_grid = len(set(emergence)) * len(set(azimuth)) <= 4 * len(geometries)
        if not on_grid or geometries["incidence"].nunique() > 1:
            size = np.clip(1200 / len(values), 3, 25)
            ax.scatter(x, y, s=size, c=values, cmap=SHARES, norm=scale, edgecolors="0.3", lw=0.2)
            return
        inner, outer = _cell_edges(emergence, _EMERGENCE_REACH)
        start, end = _cell_edges(azimuth, _AZIMUTH_REACH, period=360)
        start[emergence == 0], end[emergence == 0] = 0, 360  # straight up, every azimuth is the same direction
        if self.span == 180:
            start, end = start.clip(0, 180), end.clip(0, 180)
        edges = zip(inner.clip(0), outer.clip(0, self.radius), start, end, strict=True)
        cells = [Wedge((0, 0), high, first, last, width=high - low) for low, high, first, last in edges]
        ax.add_collection(PatchCollection(cells, array=values, cmap=SHARES, norm=scale, edgecolors="face", lw=0.2))
        if len(values) <= 150:
            ax.scatter(x, y, s=2.5, c="white", edgecolors="0.2", linewidths=0.25, zorder=3)


def place(emergence: ArrayLike, azimuth: ArrayLike) -> np.ndarray:
    """The map's x and y, along the first axis."""
    angle = np.radians(azimuth)
    return np.array([np.multiply(emergence, np.cos(angle)), np.multiply(emergence, np.sin(angle))])


def _cell_edges(angles: np.ndarray, reach: float, period: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Cells meet halfway where neighbours are within twice `reach`. Beside a wider gap they keep the usual size."""
    levels, level_of = np.unique(angles, return_inverse=True)
    around = np.inf if period is None else period - np.ptp(levels)
    halves = np.array([around, *np.diff(levels), around]) / 2
    near = halves <= reach
    halves[~near] = halves[near].min() if near.any() else reach
    return angles - halves[level_of], angles + halves[level_of + 1]
