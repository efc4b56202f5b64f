"""A `given` column as ordered cells, with any known noise integrated out exactly."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from invsobol.core.arrays import Array, Indices

_MOST_CELLS = 2048


@dataclass(frozen=True)
class Cells:
    """Each run lies in a cell of its noise-free value, and `blur` spreads that over the cells of the noisy value.

    Cells are narrower towards the ends of the range. Equal values always share one.
    """

    of_run: Indices  # (N,)
    tops: Array  # (clean cells,): the largest value in each.
    blur: Array | None  # (clean cells, cells); None without noise, when the two are the same.
    mass: Array  # (cells,)
    values: Array  # (cells,): a typical value in each, about the mean.

    @classmethod
    def exact(cls, values: Array, n_cells: int = _MOST_CELLS) -> "Cells":
        levels, level_of_run, counts = np.unique(values, return_inverse=True, return_counts=True)
        slots = np.arange(len(levels))
        if len(levels) > n_cells // 4:
            slots = (np.arccos(1 - 2 * midranks(counts)) * (n_cells / np.pi)).astype(np.intp)
        is_top = np.diff(slots, append=n_cells + 1) > 0
        of_run: Indices = (np.cumsum(is_top) - is_top)[level_of_run]
        sizes = np.bincount(of_run)
        return cls(
            of_run, levels[is_top], None, sizes / len(values), np.bincount(of_run, values - values.mean()) / sizes
        )

    @classmethod
    def noisy(cls, values: Array, noise_variance: Array) -> "Cells":
        n_cells = int(np.clip(np.sqrt(len(values)), 192, 512))
        clean = cls.exact(values, 2 * n_cells)
        within = values - values.mean() - clean.values[clean.of_run]
        variance = np.bincount(clean.of_run, noise_variance + within**2) / (clean.mass * len(values))
        spread = np.sqrt(variance)[:, None] + 1e-100
        # Any edges would be valid, since the masses are exact. Near-quantiles make the most of their number.
        normal = np.linspace(-4, 4, 17)
        points = (clean.values[:, None] + spread * normal).ravel()
        order = points.argsort()
        shares = midranks(np.outer(clean.mass, np.exp(-(normal**2) / 2)).ravel()[order])
        edges = np.interp(np.sin(np.linspace(0, np.pi / 2, n_cells + 1)) ** 2, shares, points[order])
        distances = (edges[1:-1] - clean.values[:, None]) / spread
        below, near = (distances > 0).astype(float), np.abs(distances) < 7
        below[near] = ndtr(distances[near])
        blur = np.diff(below, axis=1, prepend=0, append=1)
        mass = clean.mass @ blur
        used = mass > 1e-10
        return cls(clean.of_run, clean.tops, blur[:, used], mass[used], ((edges[1:] + edges[:-1]) / 2)[used])

    def locate(self, values: Array) -> Indices:
        """The clean cells of further runs."""
        return np.searchsorted(self.tops[:-1], values)

    def spread(self, per_clean_cell: Array) -> Array:
        """Where the noise takes amounts that start in the clean cells."""
        return per_clean_cell if self.blur is None else per_clean_cell @ self.blur

    def over_noise(self, per_cell: Array) -> Array:
        """The mean of `per_cell` over the noise, for each clean cell."""
        return per_cell if self.blur is None else self.blur @ per_cell


def midranks(mass: Array | Indices) -> Array:
    """The share of the mass that lies below the middle of each entry."""
    cumulative = np.cumsum(mass)
    return (cumulative - mass / 2) / cumulative[-1]
