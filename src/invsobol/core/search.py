"""The best affordable set of candidates: greedy, then swaps."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from invsobol.core.arrays import Array

Choice = tuple[int, ...]

_HEATS = ((256, 40), (1024, 8))  # Runs to score on, and how many sets go on to the next heat.
_WORTHWHILE = 1e-4
_MOST_SWAP_ROUNDS = 4
_MOST_FOR_PAIRS = 8


@dataclass
class Search:
    score: Callable[[list[Choice], int], Iterable[float]]  # Of each set of candidates, on that many runs.
    n_runs: int
    costs: Array
    budget: float
    size: int | None  # None adds candidates for as long as they help and the budget lasts.
    _scores: dict[tuple[frozenset[int], int], float] = field(default_factory=dict)
    _contenders: set[int] = field(default_factory=set)  # Those that once survived a first heat.

    def best(self) -> Choice:
        """In the order in which to make them."""
        everyone = range(len(self.costs))
        # Gain per cost is the usual rule, but it can fill up on trifles and miss one dear, decisive measurement.
        rules = (False, True) if self._costs_matter else (False,)
        chosen = max((self._swap(self._grow((), everyone, per_cost)) for per_cost in rules), key=self._full_score)
        ordered: Choice = ()
        while left := [each for each in chosen if each not in ordered]:
            ordered = self._winner([(*ordered, each) for each in left])
        return ordered

    def _score_all(self, choices: list[Choice], n_runs: int) -> Array:
        n_runs = min(n_runs, self.n_runs)
        keys = [(frozenset(choice), n_runs) for choice in choices]
        if new := {key: choice for key, choice in zip(keys, choices, strict=True) if key not in self._scores}:
            self._scores.update(zip(new, self.score(list(new.values()), n_runs), strict=True))
        return np.array([self._scores[key] for key in keys])

    @property
    def _costs_matter(self) -> bool:
        return bool(np.isfinite(self.budget) and np.ptp(self.costs))

    def _grow(self, chosen: Choice, pool: Iterable[int], per_cost: bool) -> Choice:
        pool = list(pool)
        while len(chosen) != self.size and (options := self._extensions(chosen, pool)):
            winner = self._winner(options, baseline=chosen if per_cost else None)
            if self.size is None and self._full_score(winner) < self._full_score(chosen) + _WORTHWHILE:
                break
            chosen = winner
        return chosen

    def _swap(self, chosen: Choice) -> Choice:
        pool = sorted(self._contenders)
        for _ in range(_MOST_SWAP_ROUNDS):
            before = chosen
            # Under a budget, it may take two cheap ones to make room for a dear one.
            pairs = combinations(before, 2) if self._costs_matter and len(before) <= _MOST_FOR_PAIRS else ()
            for leaving in (*combinations(before, 1), *pairs):
                if options := self._extensions(tuple(each for each in chosen if each not in leaving), pool):
                    rival = self._grow(self._winner(options), pool, self._costs_matter)
                    if self._full_score(rival) > self._full_score(chosen) + _WORTHWHILE:
                        chosen = rival
            if chosen == before:
                break
        return chosen

    def _extensions(self, chosen: Choice, pool: list[int]) -> list[Choice]:
        left = self.budget * (1 + 1e-12) - self.costs[list(chosen)].sum()
        return [(*chosen, each) for each in pool if each not in chosen and self.costs[each] <= left]

    def _winner(self, options: list[Choice], baseline: Choice | None = None) -> Choice:
        """Heats on few runs weed out the hopeless. With a `baseline`, merit is the gain over it per cost."""
        for heat, (n_runs, n_kept) in enumerate((*_HEATS, (self.n_runs, 1))):
            if len(options) > n_kept:
                merit = self._score_all(options, n_runs)
                if baseline is not None:
                    merit = (merit - self._score_all([baseline], n_runs)) / self.costs[
                        [option[-1] for option in options]
                    ]
                options = [options[i] for i in np.argsort(-merit, kind="stable")[:n_kept]]
            if heat == 0:
                self._contenders.update(option[-1] for option in options)
        return options[0]

    def _full_score(self, chosen: Choice) -> float:
        return self._score_all([chosen], self.n_runs)[0]
