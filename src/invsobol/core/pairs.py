"""The E-step, on those pairs of a run and a component that matter.

The pairs lie in tiles that each concern one component, so that all the arithmetic is batched matrix products.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from invsobol.core.arrays import Array, Indices, Mask
from invsobol.core.gllim import Components, Moments
from invsobol.core.mixture import relative_weights
from invsobol.core.rows import Rows, single

_TILES_PER_COMPONENT = 4  # More leave less padding, fewer make larger products.


@dataclass(frozen=True)
class Pairs:
    """Of a block of n runs. Values per pair have the shape of `members`."""

    block: slice
    n_components: int
    owners: Indices  # (tiles,): the component of each tile
    members: Indices  # (tiles, runs per tile): positions in the block, or n for padding

    @classmethod
    def of(cls, paired: Mask, first_run: int = 0) -> "Pairs":
        """`paired` has shape (K, n)."""
        n_components, n_runs = paired.shape
        cells, edges = np.flatnonzero(paired), n_runs * np.arange(n_components + 1)
        ends = cells.searchsorted(edges)
        counts = ends[1:] - ends[:-1]
        size = 16 * min(1 + len(cells) // (16 * _TILES_PER_COMPONENT * n_components), 16)
        n_tiles = -(-counts // size)
        owners = np.arange(n_components).repeat(n_tiles)
        to_go = (counts + size * (n_tiles.cumsum() - n_tiles))[owners] - size * np.arange(len(owners))
        members = np.full((len(owners), size), n_runs)
        members[np.arange(size) < to_go[:, None]] = cells - edges[:-1].repeat(counts)
        return cls(slice(first_run, first_run + n_runs), n_components, owners, members)

    def gather(self, per_run: Array) -> Array:
        """The block's rows, shape (n, columns), as (tiles, runs per tile, columns)."""
        return per_run.take(self.members, axis=0, mode="clip")

    def spread(self, per_component: Array) -> Array:
        """Each tile's copy of its component's values."""
        return single(per_component).take(self.owners, axis=0)

    def collect(self, per_tile: Array) -> Array:
        """Sums over each component's tiles, in double precision."""
        sums = self._ownership @ per_tile.reshape(len(per_tile), -1)
        return sums.reshape(self.n_components, *per_tile.shape[1:]).astype(float)

    def view(self, rows: Rows, components: Components) -> "View":
        whitened = self.spread(components.whiteners) @ self.gather(rows.inputs[self.block]).mT
        distances = np.einsum("tim,tim->tm", whitened, whitened)
        residuals = squares = self.gather(rows.outputs[self.block])
        if residuals.size:
            predicted = whitened.mT @ self.spread(components.loadings)
            residuals -= predicted
            squares = np.square(residuals, out=predicted)
            distances += (squares @ self.spread(1 / components.noise).mT)[..., 0]
        return View(self, whitened, residuals, squares, distances)

    def normalise(self, log_weights: Array) -> tuple[Array, Array]:
        """Turns logs into weights that sum to 1 for each run, in place. Also returns the log of each run's sum."""
        largest = np.full(self.block.stop - self.block.start + 1, -np.inf, dtype=log_weights.dtype)
        np.maximum.at(largest, self.members.ravel(), log_weights.ravel())
        weights = relative_weights(log_weights, largest.take(self.members, mode="clip"))
        totals = np.zeros(len(largest), dtype=weights.dtype)
        totals[-1] = np.inf  # Padding gets no weight.
        np.add.at(totals, self.members.ravel(), weights.ravel())
        weights /= totals.take(self.members, mode="clip")
        return weights, largest[:-1] + np.log(totals[:-1])

    @cached_property
    def _ownership(self) -> Array:
        return single(self.owners == np.arange(self.n_components)[:, None])


@dataclass(frozen=True)
class View:
    """The run of each pair, in the coordinates of its component."""

    pairs: Pairs
    whitened: Array  # (tiles, 1 + inputs, runs per tile): z
    residuals: Array  # (tiles, runs per tile, outputs): r
    squares: Array  # r^2
    distances: Array  # (tiles, runs per tile): |z|^2 + sum(r^2 / noise)

    def log_densities(self, log_peaks: Array) -> Array:
        return self.pairs.spread(log_peaks)[:, None] - 0.5 * self.distances

    def moments(self, weights: Array) -> Moments:
        weighted = self.whitened * weights[:, None]
        sums = weighted @ self.whitened.mT, weighted @ self.residuals, weights[:, None] @ self.squares
        return Moments(*map(self.pairs.collect, sums))
