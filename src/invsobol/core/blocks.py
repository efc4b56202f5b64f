"""The features of many runs, made a block at a time so that memory stays flat."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from invsobol.core.arrays import Array, Indices
from invsobol.core.gllim import Family
from invsobol.core.threads import Map

Weigh = Callable[[int, Array], tuple[Indices | slice, Array]]

_BLOCK_BYTES = 2**20  # Features of this size stay in the processor's cache between the two products.
_KEPT_BYTES = 2**27  # Features beyond this are made again each time.
_BLOCKS_PER_TASK = 8  # Fixed, so that sums are taken in the same order on any number of threads.


class Blocks:
    """With `order`, the blocks take the rows in that order."""

    def __init__(self, rows: Array, family: Family, order: Indices | None = None) -> None:
        self.rows, self.family, self._order = rows, family, order
        row_bytes = rows.itemsize * family.n_features
        size = int(np.clip(_BLOCK_BYTES // row_bytes, 256, 2048))
        self.spans = [slice(start, start + size) for start in range(0, len(rows), size)]
        self._n_kept = _KEPT_BYTES // (row_bytes * size)
        self._kept: dict[int, Array] = {}

    def reordered(self, order: Indices) -> "Blocks":
        """The same runs in another order. These blocks give up their features to make room."""
        self._kept.clear()
        return Blocks(self.rows, self.family, order if self._order is None else self._order[order])

    def features(self, number: int) -> Array:
        if number in self._kept:
            return self._kept[number]
        span = self.spans[number]
        features = self.family.features(self.rows[span if self._order is None else self._order[span]])
        if number < self._n_kept:
            self._kept[number] = features
        return features

    def moments(self, n_components: int, weigh: Weigh, map_tasks: Map) -> Array:
        """Each component's weighted sums of features, shape (K, features).

        `weigh` takes a block's number and features, and returns the components concerned and their weights.
        """

        def sweep(numbers: range) -> Array:
            sums = np.zeros((n_components, self.family.n_features))
            for number in numbers:
                features = self.features(number)
                concerned, weights = weigh(number, features)
                sums[concerned] += weights @ features.T
            return sums

        numbers = range(len(self.spans))
        tasks = [numbers[first : first + _BLOCKS_PER_TASK] for first in numbers[::_BLOCKS_PER_TASK]]
        return reduce(np.add, map_tasks(sweep, tasks))
