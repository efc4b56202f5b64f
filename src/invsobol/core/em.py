"""Expectation-maximisation for GLLiM, as matrix products on blocks of runs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from invsobol.core.arrays import Array, Indices
from invsobol.core.blocks import Blocks
from invsobol.core.gllim import Components, Family
from invsobol.core.mixture import normalise
from invsobol.core.threads import Map

_EMPTY = 1e-6  # Runs.
_FEWEST_WORTH_SORTING = 16  # Components.
_FAINT = 5e-4  # A responsibility.
_SURVEY_EVERY = 12  # Iterations.


@dataclass(frozen=True)
class Fit:
    components: Components
    log_likelihoods: list[float]  # Mean per run: at the start, then after each iteration.
    converged: bool


@dataclass(frozen=True)
class _Expectation:
    moments: Array  # (K, features)
    log_likelihood: float
    labels: Indices  # (N,): each run's likeliest component. Only a survey fills in this and the claims.
    claims: NDArray[np.uint8]  # (K / 8, N): a bit for each component with more than a faint claim on the run.


def run_em(blocks: Blocks, start: Components, *, iterations: Iterable[int], tol: float, map_tasks: Map = map) -> Fit:
    """Iterates until the mean log-likelihood gains less than `tol` per column, or `iterations` run out.

    A run concerns only a few components. So now and then a survey scores every pair, and in between each block meets
    only the components that had a claim on one of its runs. This can only understate the likelihood.
    """
    components, converged, nearby = start, False, None
    expectation = _expect(blocks, components, None, map_tasks)
    history = [expectation.log_likelihood]
    for iteration in iterations:
        candidate = update(blocks.family, expectation.moments, components)
        if iteration % _SURVEY_EVERY == _SURVEY_EVERY - 1 or len(candidate.weights) < len(components.weights):
            nearby = None
        elif nearby is None and len(candidate.weights) >= _FEWEST_WORTH_SORTING:
            blocks, nearby = _sorted_by_claims(blocks, expectation)
        expectation = _expect(blocks, candidate, nearby, map_tasks)
        gain = expectation.log_likelihood - history[-1]
        if gain >= 0:  # Only rounding can make it fall, at the very end.
            components = candidate
        history.append(max(expectation.log_likelihood, history[-1]))
        if converged := gain < tol * blocks.rows.shape[1]:
            break
    return Fit(components, history, converged)


def update(family: Family, moments: Array, previous: Components) -> Components:
    """The M-step. An empty component is dropped; one about to collapse onto a few runs keeps its last shape.

    Neither lowers the likelihood.
    """
    alive = moments[:, 0] > _EMPTY
    components = family.maximise(moments[alive])
    starved = moments[alive, 0] < family.n_inputs + 2
    if starved.any() and not starved.all():
        for name, values in vars(components).items():
            if name != "weights":
                values[starved] = getattr(previous, name)[alive][starved]
    return components


def _expect(blocks: Blocks, components: Components, nearby: list[Indices] | None, map_tasks: Map) -> _Expectation:
    """The E-step. `nearby` lists the components that each block meets; without it, this is a survey."""
    coefficients, n_runs = blocks.family.coefficients(components), len(blocks.rows)
    totals, labels = np.zeros(len(blocks.spans)), np.zeros(n_runs, dtype=np.intp)
    claims = np.zeros((-(-len(coefficients) // 8), n_runs), dtype=np.uint8)

    def weigh(number: int, features: Array) -> tuple[Indices | slice, Array]:
        met = slice(None) if nearby is None else nearby[number]
        responsibilities, log_density = normalise(coefficients[met] @ features)
        totals[number] = log_density.sum()
        if nearby is None and len(coefficients) >= _FEWEST_WORTH_SORTING:
            labels[blocks.spans[number]] = responsibilities.argmax(axis=0)
            claims[:, blocks.spans[number]] = np.packbits(responsibilities > _FAINT, axis=0)
        return met, responsibilities

    moments = blocks.moments(len(coefficients), weigh, map_tasks)
    return _Expectation(moments, float(totals.sum() / n_runs), labels, claims)


def _sorted_by_claims(blocks: Blocks, survey: _Expectation) -> tuple[Blocks, list[Indices]]:
    order = np.lexsort((*survey.claims, survey.labels.astype(np.uint16)))
    claims = np.bitwise_or.reduceat(survey.claims[:, order], [span.start for span in blocks.spans], axis=1)
    return blocks.reordered(order), [np.flatnonzero(bits) for bits in np.unpackbits(claims, axis=0).T]
