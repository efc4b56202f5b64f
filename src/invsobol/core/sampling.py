"""How to average over the runs, and how far such an average may be off."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from invsobol.core.arrays import Array, Indices
from invsobol.core.design import N_SCRAMBLES

_MOST_BLOCKS = 256


@dataclass(frozen=True)
class Sampling:
    """`weights @ f` estimates the mean of f. The spread of its sum over independent blocks of rows gives its error."""

    weights: Array  # (N,)
    blocks: Indices  # (N,)
    n_blocks: int
    draws: Indices  # (N,): equal for runs that repeat one draw, and so count as one.

    @classmethod
    def in_blocks(cls, blocks: Indices, draws: Indices) -> "Sampling":
        return cls(np.full(len(blocks), 1 / len(blocks)), blocks, int(blocks.max()) + 1, draws)

    @classmethod
    def independent(cls, draws: Indices) -> "Sampling":
        """For random runs, whose `draws` are numbered from 0 in random order."""
        return cls.in_blocks(draws % _MOST_BLOCKS, draws)

    @classmethod
    def scrambled(cls, n_runs: int) -> "Sampling":
        """For a Sobol' design, whose blocks are its scrambles."""
        blocks = np.arange(n_runs) % N_SCRAMBLES
        return cls(1 / (N_SCRAMBLES * np.bincount(blocks))[blocks], blocks, N_SCRAMBLES, np.arange(n_runs))

    @cached_property
    def n_draws(self) -> int:
        return int(self.draws.max()) + 1

    @cached_property
    def distinct_rows(self) -> Indices:
        return np.unique(self.draws, return_index=True)[1]

    @cached_property
    def _by_block(self) -> sparse.csr_array:
        return sparse.csr_array((self.weights, (self.blocks, np.arange(len(self.blocks)))))

    def block_sums(self, values: Array) -> Array:
        """Weighted sums, shape (blocks, ...)."""
        return self._by_block @ values

    def summing(self, rows: Indices) -> sparse.csc_array:
        """Shape (blocks, rows). Times the values of those runs, it gives their part of the block sums."""
        entries = (self.weights[rows], self.blocks[rows], np.arange(len(rows) + 1))
        return sparse.csc_array(entries, shape=(self.n_blocks, len(rows)))

    def summing_by_cell(self, cells: Indices, n_cells: int) -> Callable[[Array], Array | sparse.csr_array]:
        """From values to shape (blocks, n_cells). Times a table of f per cell, that gives block sums of values * f."""
        shape = (self.n_blocks, n_cells)
        if shape[0] * n_cells < 4 * len(cells):
            places = self.blocks * n_cells + cells
            return lambda values: np.bincount(places, self.weights * values, shape[0] * n_cells).reshape(shape)
        rows = self._by_block
        columns = cells[rows.indices]
        return lambda values: sparse.csr_array((rows.data * values[rows.indices], columns, rows.indptr), shape=shape)

    def contrasts(self, block_sums: Array) -> Array:
        """For f with mean 0: deviations whose squares add up to the variance of its estimated mean."""
        return (block_sums - block_sums.mean(axis=0)) * (self.n_blocks / (self.n_blocks - 1)) ** 0.5


def critical_value(contrasts: Array, confidence: float) -> Array:
    """Student's quantile for each column of contrasts, with fewer degrees of freedom where a few of them dominate."""
    n_blocks, squares = len(contrasts), contrasts**2
    variance_of_variance = n_blocks * squares.var(axis=0) + np.finfo(float).tiny
    freedom = np.clip(2 * squares.sum(axis=0) ** 2 / variance_of_variance, min(7, n_blocks - 1), n_blocks - 1)
    return stdtrit(freedom, (1 + confidence) / 2)
