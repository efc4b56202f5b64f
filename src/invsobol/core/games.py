"""Indices that are arithmetic on the set function. A player is a set of columns.

Each function returns block scores of shape (indices, blocks, targets).
"""

from collections.abc import Sequence
from itertools import combinations
from math import comb

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Indices
from invsobol.core.set_function import SetFunction
from invsobol.core.threads import Map

MOST_EXACT_PLAYERS = 12


def union(players: Sequence[Indices]) -> Indices:
    return np.unique(np.concatenate([np.arange(0), *players]))


def group(v: SetFunction, players: list[Indices], map_tasks: Map) -> Array:
    return np.array(list(map_tasks(v, players)))


def total(v: SetFunction, players: list[Indices], map_tasks: Map) -> Array:
    """v(all) - v(all without the player)."""
    everyone = union(players)
    return v(everyone) - group(v, [np.setdiff1d(everyone, player) for player in players], map_tasks)


def second_order(v: SetFunction, players: list[Indices], map_tasks: Map) -> Array:
    """v(a, b) - v(a) - v(b) for each pair, in the order of `itertools.combinations`."""
    alone = group(v, players, map_tasks)
    first, second = np.triu_indices(len(players), 1)
    return group(v, [union(pair) for pair in combinations(players, 2)], map_tasks) - alone[first] - alone[second]


def shapley(v: SetFunction, players: list[Indices], map_tasks: Map, *, rng: Generator) -> Array:
    """What a player adds on joining, averaged over the orders of joining. The shares sum to v(all)."""
    if len(players) > MOST_EXACT_PLAYERS:
        return _sampled_shapley(v, players, map_tasks, rng)
    n = len(players)
    coalitions = [(number >> np.arange(n)) & 1 > 0 for number in range(1, 2**n)]
    sets = [union([players[i] for i in np.flatnonzero(members)]) for members in coalitions]
    shares = np.zeros((n, v.sampling.n_blocks, len(v.target)))
    for members, score in zip(coalitions, map_tasks(v, sets), strict=True):
        size = members.sum()
        shares[members] += score / (n * comb(n - 1, size - 1))
        shares[~members] -= score / (n * max(comb(n - 1, size), 1))
    return shares


def _sampled_shapley(v: SetFunction, players: list[Indices], map_tasks: Map, rng: Generator) -> Array:
    """Each block of runs draws its own order, so the spread over blocks holds the error of sampling orders too."""
    n = len(players)
    alone = group(v, players, map_tasks)

    def walk(task: tuple[int, Indices]) -> Array:
        block, order = task
        rows = np.flatnonzero(v.sampling.blocks == block)
        gains = np.zeros((n, len(v.target)))
        for each in (order, order[::-1]):
            path = [v(union([players[i] for i in each[:size]]), rows)[block] for size in range(1, n + 1)]
            gains[each[1:]] += np.diff(path, axis=0) / 2
        # Going first is worth the most by far, so that term is exact rather than sampled.
        gains += alone[:, block] / n
        return gains + (path[-1] - gains.sum(axis=0)) / n

    tasks = [(block, rng.permutation(n)) for block in range(v.sampling.n_blocks)]
    return np.stack(list(map_tasks(walk, tasks)), axis=1)
