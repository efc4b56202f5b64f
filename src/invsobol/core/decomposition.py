"""Generalized first-order indices for dependent inputs (Chastaing, Gamboa and Prieur).

E[target | players] is a sum of terms f_u, each orthogonal to every function of a strict subset of u. A player's index,
Cov(f_i, target) / Var target, splits into a structural part, Var f_i / Var target, and the correlated rest.
Terms of up to two players are fitted, by least squares on polynomials.
"""

from itertools import combinations, product

import numpy as np

from invsobol.core.arrays import Array, Indices
from invsobol.core.emulator import Polynomials, Term
from invsobol.core.sampling import Sampling

_DEGREES = ((8, 3), (8, 2), (4, 1), (2, 0))  # Alone and in a pair; the first that the runs can afford.
_RUNS_PER_TERM = 20
_MOST_TERMS = 500


def generalized_parts(
    values: Array, target: Indices, players: list[Indices], sampling: Sampling
) -> tuple[Array, Array]:
    """The structural and correlated parts, each as pseudo-values of shape (players, blocks, targets).

    Their mean over blocks is the jackknife estimate, free of the fit's optimism; their spread gives its error.
    """
    columns = np.concatenate(players)
    owners = np.repeat(np.arange(len(players)), [len(player) for player in players])
    polynomials = Polynomials.of(list(values[:, columns].T))
    terms = _terms(polynomials, min(sampling.n_draws // _RUNS_PER_TERM, _MOST_TERMS))
    spaces = [frozenset(owners[[j for j, _ in term]].tolist()) for term in terms]
    targets = values[:, target] - values[:, target].mean(axis=0)

    grams, projections, squares = [], [], []
    for block in range(sampling.n_blocks):
        rows = np.flatnonzero(sampling.blocks == block)
        basis = polynomials.evaluate(terms, rows)
        grams.append(basis @ basis.T)
        projections.append(basis @ targets[rows])
        squares.append(np.sum(targets[rows] ** 2, axis=0))
    totals = [np.sum(sums, axis=0) for sums in (grams, projections, squares)]

    whole = _parts(totals[0], totals[1], totals[2], spaces, len(players))
    without_one = [
        _parts(totals[0] - gram, totals[1] - projection, totals[2] - square, spaces, len(players))
        for gram, projection, square in zip(grams, projections, squares, strict=True)
    ]
    structural, correlated = sampling.n_blocks * whole[:, :, None] - (sampling.n_blocks - 1) * np.stack(without_one, 2)
    return structural, correlated


def _terms(polynomials: Polynomials, most: int) -> list[Term]:
    for alone, paired in _DEGREES:
        factors = [[(j, n) for n in range(1, min(alone + 1, len(table)))] for j, table in enumerate(polynomials.tables)]
        terms: list[Term] = [(), *((factor,) for own in factors for factor in own)]
        terms += [term for a, b in combinations(factors, 2) for term in product(a[:paired], b[:paired])]
        if len(terms) <= most:
            break
    return terms


def _parts(gram: Array, projections: Array, squares: Array, spaces: list[frozenset[int]], n_players: int) -> Array:
    """Shape (2, players, targets), from sums over runs. The first term is the constant."""
    means = gram[0] / gram[0, 0]
    variances = squares - projections[0] ** 2 / gram[0, 0]
    gram, projections = gram - np.outer(means, gram[0]), projections - np.outer(means, projections[0])
    gram += 1e-9 * gram.diagonal().max() * np.eye(len(gram))
    coefficients = np.linalg.solve(gram, projections)

    terms_of = {space: np.flatnonzero([each == space for each in spaces]) for space in set(spaces)}
    own = [terms_of.get(frozenset([player]), np.arange(0)) for player in range(n_players)]
    for space, joint in terms_of.items():
        if len(space) == 2:  # What a pair's term shares with its two players belongs to them.
            lower = np.concatenate([own[player] for player in space])
            coefficients[lower] += np.linalg.solve(
                gram[np.ix_(lower, lower)], gram[np.ix_(lower, joint)] @ coefficients[joint]
            )

    structural = np.array([np.sum(coefficients[i] * (gram[np.ix_(i, i)] @ coefficients[i]), axis=0) for i in own])
    whole = np.array([np.sum(coefficients[i] * projections[i], axis=0) for i in own])
    return np.array([structural, whole - structural]) / variances
