"""Labels for runs that look random, yet follow from the runs alone."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from invsobol.core.arrays import Array
from invsobol.core.threads import task_threads

Keys = NDArray[np.uint64]


def scatter(values: NDArray[np.integer]) -> Keys:
    """A one-to-one map of 64-bit integers that leaves no pattern (the SplitMix64 finaliser)."""
    keys = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(multiplier)
    return keys ^ (keys >> np.uint64(31))


def row_fingerprints(values: Array) -> Keys:
    """A hash of each row's values, rounded to about nine digits so that it survives a trip through a text file."""
    rounded = (values.view(np.uint64) + np.uint64(2**19)) >> np.uint64(20)
    rounded *= scatter(np.arange(values.shape[1])) | np.uint64(1)
    return rounded.sum(axis=1, dtype=np.uint64)


def rank_keys(columns: Iterable[Array]) -> Keys:
    """A key per row that depends neither on units and offsets nor on the order of rows and columns."""
    with task_threads() as map_tasks:
        return scatter(reduce(np.add, map_tasks(lambda column: scatter(_oriented_ranks(column)), columns)))


def _oriented_ranks(column: Array) -> NDArray[np.intp]:
    centred = (column - column.mean()) / (np.ptp(column) or 1)
    square = centred * centred
    leans_left = square @ centred < -1e-6 * square @ np.abs(centred)  # Settles the direction, so a sign is a unit too.
    return np.unique(-column if leans_left else column, return_inverse=True)[1]


def count_repeats(keys: Keys) -> NDArray[np.intp]:
    """How many earlier rows have the same key."""
    order = np.argsort(keys, kind="stable")
    repeats = np.empty(len(keys), dtype=np.intp)
    repeats[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return repeats
