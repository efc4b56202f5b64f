"""Indices that are arithmetic on the set function. A player is a set of columns.

Each function returns block scores of shape (indices, blocks, targets).
"""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations
from math import comb

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Indices, slices
from invsobol.core.set_function import SetFunction
from invsobol.core.threads import Map

MOST_EXACT_PLAYERS = 12
_MOST_SCORES = 2**24  # Runs times coalitions.
_SETS_PER_TASK = 64
_MOST_SUMS_PER_TASK = 2**21
_MOST_COMPLEMENTS = 6  # Per size. Large coalitions are the dearest to score, and differ the least.


def union(players: Sequence[Indices]) -> Indices:
    return np.unique(np.concatenate([np.arange(0), *players]))


def scores(v: SetFunction, sets: list[Indices], map_tasks: Map, rows: Indices | None = None) -> Iterator[Array]:
    """Sets that follow each other go to one task, where they share work."""
    size = int(np.clip(_MOST_SUMS_PER_TASK // (v.sampling.n_blocks * len(v.target)), 1, _SETS_PER_TASK))
    tasks = [sets[span] for span in slices(len(sets), size)]
    return chain.from_iterable(map_tasks(lambda task: list(v.each(task, rows)), tasks))


def group(v: SetFunction, players: list[Indices], map_tasks: Map) -> Array:
    return np.array(list(scores(v, players, map_tasks)))


def total(v: SetFunction, players: list[Indices], map_tasks: Map) -> Array:
    """v(all) - v(all without the player)."""
    everyone = union(players)
    return v(everyone) - group(v, [np.setdiff1d(everyone, player) for player in players], map_tasks)


def second_order(v: SetFunction, players: list[Indices], map_tasks: Map) -> Array:
    """v(a, b) - v(a) - v(b) for each pair, in the order of `itertools.combinations`."""
    alone = group(v, players, map_tasks)
    pairs = [np.concatenate(pair) for pair in combinations(players, 2)]
    first, second = np.triu_indices(len(players), 1)
    return group(v, pairs, map_tasks) - alone[first] - alone[second]


def shapley(v: SetFunction, players: list[Indices], map_tasks: Map, *, rng: Generator) -> Array:
    """What a player adds on joining, averaged over the orders of joining. The shares sum to v(all)."""
    if len(players) > MOST_EXACT_PLAYERS:
        return _sampled_shapley(v, players, map_tasks, rng)
    n = len(players)
    coalitions = sorted(each for size in range(n) for each in combinations(range(n), size + 1))
    sets = [np.concatenate([players[i] for i in coalition]) for coalition in coalitions]
    rows = np.arange(min(len(v.values), _MOST_SCORES // 2**n))
    shares = np.zeros((n, v.sampling.n_blocks, len(v.target)))
    for coalition, score in zip(coalitions, scores(v, sets, map_tasks, rows), strict=True):
        size = len(coalition)
        weights = np.full(n, -1 / (n * max(comb(n - 1, size), 1)))
        weights[list(coalition)] = 1 / (n * comb(n - 1, size - 1))
        shares += weights[:, None, None] * score
    # Where only some runs were scored, the others still set the total.
    shares *= len(v.values) / len(rows)
    sizes = np.abs(shares.sum(axis=1, keepdims=True)) + 1e-300
    return shares + sizes / sizes.sum(axis=0) * (v(union(players)) - shares.sum(axis=0))


def _sampled_shapley(v: SetFunction, players: list[Indices], map_tasks: Map, rng: Generator) -> Array:
    """A share is the mean, over sizes, of how much more a coalition is worth with the player than without.

    Cutting a random order into coalitions of one size measures that for many players at once, and so do their
    complements. Each block of runs makes its own draws, so the spread over blocks holds this sampling error too.
    """
    n, everyone = len(players), union(players)
    blocks = range(v.sampling.n_blocks)
    shares = np.tile(v(everyone) / n, (n, 1, 1))
    samples = []  # For each size: whether its coalitions are the cuts' complements, and the cuts of each block.
    for size in range(1, n):
        few, leave_out = min(size, n - size), size > n / 2
        count = min(n // few, _MOST_COMPLEMENTS) if leave_out else n // few
        samples.append((leave_out, np.array([rng.permutation(n)[: count * few].reshape(count, few) for _ in blocks])))

    def coalition(cut: Indices, leave_out: bool) -> Indices:
        columns = union([players[i] for i in cut])
        return np.setdiff1d(everyone, columns) if leave_out else columns

    def scores_in(block: int) -> list[Array]:
        sets = [coalition(cut, leave_out) for leave_out, cuts in samples for cut in cuts[block]]
        return [score[block].copy() for score in v.each(sets, np.flatnonzero(v.sampling.blocks == block))]

    ends = np.cumsum([cuts.shape[1] for _, cuts in samples])
    by_size = np.split(np.array(list(map_tasks(scores_in, blocks))), ends[:-1], axis=1)
    measured = [  # What a cut adds is what its complement lacks.
        (cuts, (worth - worth.mean(axis=1, keepdims=True)) * (-1 if leave_out else 1))
        for (leave_out, cuts), worth in zip(samples, by_size, strict=True)
    ]
    rough = sum(_credit(n, cuts, worth) for cuts, worth in measured)
    # A strong player blurs the credit of those that share its cut. The other blocks' shares predict that blur.
    others = np.sum(rough, axis=1, keepdims=True) - rough
    for cuts, worth in measured:
        additive = others[cuts, np.arange(len(cuts))[:, None, None]].sum(axis=2)
        additive -= additive.mean(axis=1, keepdims=True)
        slope = np.sum(additive * worth, axis=(0, 1)) / (np.sum(additive**2, axis=(0, 1)) + 1e-300)
        shares += _credit(n, cuts, worth - slope * additive) + slope * others / (n - 1)
    return shares


def _credit(n_players: int, cuts: Indices, worth: Array) -> Array:
    """One size's part of the shares, shape (players, blocks, targets), from the centred worth of disjoint cuts."""
    n_blocks, count, size = cuts.shape
    credit = np.zeros((n_players, n_blocks, worth.shape[2]))
    credit[cuts, np.arange(n_blocks)[:, None, None]] = worth[:, :, None] / (size * (count - 1))
    return credit
