"""Expectation-maximisation for GLLiM: plain, and with momentum."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from invsobol.core.arrays import Array, slices
from invsobol.core.gllim import Components, Family, Moments
from invsobol.core.pairs import Pairs
from invsobol.core.rows import Rows
from invsobol.core.survey import Survey
from invsobol.core.threads import Map

_EMPTY = 1e-6  # Runs.
_MARGIN = 15.0  # In log density. A pair that is further behind has no weight that counts.
_SURVEY_EVERY = 8  # Iterations.
_HASTY_MARGIN = 6.0
_HASTY_PAIRS = 3.2  # Per run. Borders can move only between components that share runs.
_MOMENTUM = 2.0
_MOMENTUM_LIMIT = 0.3  # Per column. Unbounded, momentum lets a narrow component seize runs that are far from it.
_BLOCK_VALUES = 2**17, 2**21
_BLOCK_RUNS_PER_COMPONENT = 96  # Enough to fill the tiles.


@dataclass(frozen=True)
class Fit:
    components: Components
    log_likelihoods: list[float]  # Mean per run: at the start, then after each iteration.
    converged: bool


@dataclass(frozen=True)
class Em:
    """The sums of an iteration are taken block by block, in the same order on any number of threads."""

    rows: Rows
    family: Family
    map_tasks: Map = map

    def blocks(self, n_components: int) -> list[slice]:
        fewest, most = (max(values // (self.family.n_columns + 8), 128) for values in _BLOCK_VALUES)
        size = min(max(_BLOCK_RUNS_PER_COMPONENT * n_components, fewest), most)
        n_blocks = max(2 * round(len(self.rows) / size / 2 + 0.1), 1)  # An even number suits threads.
        return slices(len(self.rows), -(-len(self.rows) // n_blocks))

    def shortlist(
        self, components: Components, blocks: list[slice] | None = None, *, margin: float = _MARGIN, per_run: float = 1
    ) -> list[Pairs]:
        survey = partial(Survey(self.rows, self.family, components).pairs, margin=margin, per_run=per_run)
        return list(self.map_tasks(survey, blocks or self.blocks(len(components))))

    def responsibilities(self, components: Components, pairs: Pairs) -> Array:
        return pairs.normalise(pairs.view(self.rows, components).log_densities(self.family.log_peaks(components)))[0]

    def run(self, start: Components, shortlist: list[Pairs], *, iterations: Iterable[int], tol: float) -> Fit:
        """Iterates until the mean log-likelihood gains less than `tol` per column, or `iterations` run out.

        Leaving out pairs can only understate the likelihood. Empty components are dropped at the end.
        """
        components, converged = start, False
        moments, log_likelihood = self._expect(components, shortlist)
        history = [log_likelihood]
        for iteration in iterations:
            candidate = self.family.update(components, moments)
            if iteration % _SURVEY_EVERY == _SURVEY_EVERY - 1:
                shortlist = self.shortlist(candidate)
            moments, log_likelihood = self._expect(candidate, shortlist)
            gain = log_likelihood - history[-1]
            if gain >= 0:  # Only rounding can make it fall, at the very end.
                components = candidate
            history.append(max(log_likelihood, history[-1]))
            if converged := gain < tol * self.family.n_columns:
                break
        return Fit(components.take(moments.counts > _EMPTY), history, converged)

    def hasten(self, components: Components, n_steps: int) -> Components:
        """EM in which each log responsibility moves on in the direction in which it last moved.

        Borders between components creep for a hundred plain iterations; this covers that way in about fifteen steps.
        The likelihood may dip, which is why plain EM comes last.
        """
        shortlist = self.shortlist(components, margin=_HASTY_MARGIN, per_run=_HASTY_PAIRS)
        limit, last = _MOMENTUM_LIMIT * self.family.n_columns, dict[int, Array]()

        def step(components: Components, log_peaks: Array, pairs: Pairs) -> Moments:
            view = pairs.view(self.rows, components)
            now = view.log_densities(log_peaks)
            moved = (now - last.get(pairs.block.start, now)).clip(-limit, limit)
            last[pairs.block.start] = now
            return view.moments(pairs.normalise(now + _MOMENTUM * moved)[0])

        for _ in range(n_steps):
            steps = self.map_tasks(partial(step, components, self.family.log_peaks(components)), shortlist)
            components = self.family.update(components, Moments.total(steps))
        return components

    def _expect(self, components: Components, shortlist: list[Pairs]) -> tuple[Moments, float]:
        log_peaks, totals = self.family.log_peaks(components), np.zeros(len(shortlist))

        def expect(number: int) -> Moments:
            view = shortlist[number].view(self.rows, components)
            weights, log_densities = view.pairs.normalise(view.log_densities(log_peaks))
            totals[number] = log_densities.sum(dtype=float)
            return view.moments(weights)

        return Moments.total(self.map_tasks(expect, range(len(shortlist)))), float(totals.sum() / len(self.rows))
