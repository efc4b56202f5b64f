"""A sparse polynomial emulator of the simulator. It is only ever a control variate, so its errors cause no bias."""

from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np
from scipy.special import ndtri

from invsobol.core.arrays import Array, Indices
from invsobol.core.cells import Cells, midranks

Term = tuple[tuple[int, int], ...]  # (parameter, degree) for each parameter that the term involves.

_TOP_DEGREE = 48
_MOST_TERMS = 600
_RUNS_PER_TERM = 6
_MOST_CANDIDATES = 1200
_MOST_ROUNDS = 12
_SEARCH_RUNS = 4096
_CHUNK = 2048
_EVIDENCE = 10.0  # Chi-squared. High enough that few terms enter by chance and flatter the fit.


@dataclass(frozen=True)
class Polynomials:
    """Orthonormal polynomials of each parameter, tabulated on its cells and interpolated between them.

    Without interpolation a prediction would take one value per cell, and so give away the parameter.
    """

    tables: list[Array]  # Per parameter: (degrees, cells).
    positions: list[Array]  # Per parameter: (rows,), in cells.

    @classmethod
    def of(cls, columns: list[Array]) -> "Polynomials":
        cells = [Cells.exact(column) for column in columns]
        return cls([_orthonormal_polynomials(each) for each in cells], list(map(_positions, columns, cells)))

    def evaluate(self, terms: list[Term], rows: slice | Indices) -> Array:
        """Shape (terms, rows)."""
        factors = {}
        for j, wanted in groupby(sorted({factor for term in terms for factor in term}), key=itemgetter(0)):
            table, position = self.tables[j], self.positions[j][rows]
            cell = np.minimum(position.astype(np.intp), table.shape[1] - 2)
            beyond = position - cell
            for _, degree in wanted:
                low = table[degree].take(cell)
                factors[j, degree] = low + beyond * (table[degree, 1:].take(cell) - low)
        values = np.empty((len(terms), len(self.positions[0][rows])))
        for row, term in zip(values, terms, strict=True):
            first, second, *others = [factors[factor] for factor in term] + [np.ones(1)] * (2 - len(term))
            np.multiply(first, second, out=row)
            for factor in others:
                row *= factor
        return values

    def raised(self, term: Term) -> list[Term]:
        """The terms one or two degrees above: an even or odd effect skips every other degree."""
        degrees = dict(term)
        return [
            tuple(sorted((degrees | {j: degrees.get(j, 0) + step}).items()))
            for j, table in enumerate(self.tables)
            for step in (1, 2)
            if degrees.get(j, 0) + step < len(table)
        ]


@dataclass(frozen=True)
class Emulator:
    polynomials: Polynomials
    terms: list[Term]
    coefficients: Array  # (responses, terms): the mean of the blocks' fits.
    at_runs: Array  # (responses, runs): each block is predicted by a fit to the others, as if it lay elsewhere.

    @classmethod
    def fit(cls, polynomials: Polynomials, responses: Array, blocks: Indices) -> "Emulator":
        """The first rows of `polynomials` are the runs that gave `responses`."""
        terms = _choose_terms(polynomials, responses[:_SEARCH_RUNS], min(_MOST_TERMS, len(responses) // _RUNS_PER_TERM))
        members = [np.flatnonzero(blocks == block) for block in np.unique(blocks)]
        values = [polynomials.evaluate(terms, rows) for rows in members]
        grams = np.array([each @ each.T for each in values])
        projections = np.array([each @ responses[rows] for each, rows in zip(values, members, strict=True)])
        fits = _least_squares(grams.sum(axis=0) - grams, projections.sum(axis=0) - projections).mT
        at_runs = np.empty(responses.shape[::-1])
        for rows, each, coefficients in zip(members, values, fits, strict=True):
            at_runs[:, rows] = coefficients @ each
        return cls(polynomials, terms, fits.mean(axis=0), at_runs)

    def predict(self, responses: Indices) -> Array:
        """Shape (responses, rows), for every row of `polynomials`."""
        n_runs, n_rows = self.at_runs.shape[1], len(self.polynomials.positions[0])
        predicted, coefficients = np.empty((len(responses), n_rows)), self.coefficients[responses]
        predicted[:, :n_runs] = self.at_runs[responses]
        for start in range(n_runs, n_rows if len(responses) else 0, _CHUNK):
            rows = slice(start, start + _CHUNK)
            predicted[:, rows] = coefficients @ self.polynomials.evaluate(self.terms, rows)
        return predicted


def _choose_terms(polynomials: Polynomials, responses: Array, most: int) -> list[Term]:
    """Grows the set from the terms that matter most, adding those that clearly correlate with the residuals."""
    rows = slice(len(responses))
    terms: list[Term] = [()]
    values = np.ones((1, len(responses)))
    singles = [((j, n),) for n in range(1, 13) for j, table in enumerate(polynomials.tables) if n < len(table)]
    for _ in range(_MOST_ROUNDS):
        coefficients = _least_squares(values @ values.T, values @ responses)
        residuals = responses - values.T @ coefficients
        # An output that is already emulated well has little claim on more terms.
        sizes = np.sqrt(np.mean(residuals**2, axis=0) + 1e-7)
        importance = np.abs(coefficients / sizes).max(axis=1)
        parents = [terms[i] for i in np.argsort(-importance)]
        known = set(terms)
        offspring = (child for parent in parents for child in polynomials.raised(parent))
        candidates = [term for term in dict.fromkeys((*singles, *offspring)) if term not in known][:_MOST_CANDIDATES]
        if not candidates:
            break
        trial = polynomials.evaluate(candidates, rows)
        evidence = ((trial @ (residuals / sizes)) ** 2).max(axis=1) / (np.einsum("tn,tn->t", trial, trial) + 1e-9)
        best = np.argsort(-evidence)[
            : min(np.count_nonzero(evidence > _EVIDENCE), max(len(terms), 48), most - len(terms))
        ]
        if not len(best):
            break
        terms += [candidates[i] for i in best]
        values = np.vstack([values, trial[best]])
    return terms


def _least_squares(gram: Array, projections: Array) -> Array:
    """With a slight ridge, since dependent parameters can make terms coincide."""
    ridged: Array = gram + 1e-9 * gram[..., :1, :1] * np.eye(gram.shape[-1])
    return np.asarray(np.linalg.solve(ridged, projections), dtype=float)


def _orthonormal_polynomials(cells: Cells) -> Array:
    """Polynomials of the rank. These level off in a long tail, so the normal score, value and square come first."""
    ranks, root_mass = midranks(cells.mass), np.sqrt(cells.mass)
    functions = np.polynomial.legendre.legvander(2 * ranks - 1, min(_TOP_DEGREE, len(ranks) - 1))
    spread = np.sqrt(cells.mass @ cells.values**2)
    if len(ranks) > _TOP_DEGREE + 3 and np.abs(cells.values).max() > 3 * spread:
        functions = np.insert(functions, 1, [ndtri(ranks), cells.values / spread, (cells.values / spread) ** 2], axis=1)
    return np.linalg.qr(functions * root_mass[:, None])[0].T / root_mass


def _positions(column: Array, cells: Cells) -> Array:
    centres = np.bincount(cells.of_run, column) / np.bincount(cells.of_run)
    return np.interp(column, centres, np.arange(len(centres)))
