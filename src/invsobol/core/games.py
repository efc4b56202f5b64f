"""Indices that are arithmetic on the set function. A player is a set of columns.

Each function returns block scores of shape (indices, blocks, targets).
"""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from math import comb

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Indices
from invsobol.core.set_function import SetFunction
from invsobol.core.threads import Map

MOST_EXACT_PLAYERS = 12
_MOST_SCORES = 2**24  # Runs times coalitions.
_MOST_COMPLEMENTS = 6  # Per size. Large coalitions are the dearest to score, and differ the least.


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
    rows = np.arange(min(len(v.values), _MOST_SCORES // 2**n))
    shares = np.zeros((n, v.sampling.n_blocks, len(v.target)))
    for members, score in zip(coalitions, map_tasks(partial(v, rows=rows), sets), strict=True):
        size = members.sum()
        shares[members] += score / (n * comb(n - 1, size - 1))
        shares[~members] -= score / (n * max(comb(n - 1, size), 1))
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
    block_rows = [np.flatnonzero(v.sampling.blocks == block) for block in range(v.sampling.n_blocks)]
    shares = np.tile(v(everyone) / n, (n, 1, 1))
    samples = []
    for size in range(1, n):
        few, leave_out = min(size, n - size), size > n / 2
        count = min(n // few, _MOST_COMPLEMENTS) if leave_out else n // few
        samples.append(
            (leave_out, np.array([rng.permutation(n)[: count * few].reshape(count, few) for _ in block_rows]))
        )

    def worth_of(sample: tuple[bool, Indices]) -> Array:
        """Shape (blocks, cuts, targets). What a cut adds is what its complement lacks."""
        leave_out, cuts = sample
        worth = np.empty((*cuts.shape[:2], len(v.target)))
        for block, number in np.ndindex(cuts.shape[:2]):
            columns = union([players[i] for i in cuts[block, number]])
            worth[block, number] = v(np.setdiff1d(everyone, columns) if leave_out else columns, block_rows[block])[
                block
            ]
        return (worth - worth.mean(axis=1, keepdims=True)) * (-1 if leave_out else 1)

    measured = [(cuts, worth) for (_, cuts), worth in zip(samples, map_tasks(worth_of, samples), strict=True)]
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
