"""Every kind of index but the first-order one, for labelled runs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.random import Generator

from invsobol.core import games
from invsobol.core.arrays import Array
from invsobol.core.decomposition import generalized_parts
from invsobol.core.threads import task_threads
from invsobol.encoding import Encoding
from invsobol.players import PARTS, Players
from invsobol.progress import with_progress
from invsobol.runs import Runs
from invsobol.scoring import ScoredRuns, Scorer, own_draws
from invsobol.surrogate import Surrogate
from invsobol.tables import aggregate_weights, index_rows

Columns = dict[str, Array]  # Of the table, each of shape (givens, targets).


@dataclass(frozen=True)
class Request:
    kinds: list[str]
    directions: list[str]
    players: Players
    aggregates: dict[str, list[str]]
    confidence: float


def set_indices(
    runs: Runs, encoding: Encoding, surrogates: list[Surrogate], request: Request, rng: Generator
) -> Iterator[pd.DataFrame]:
    """A table per direction and kind. `surrogates` are cross-fitted, or none if one side is constant."""
    if surrogates:
        first, encoding = surrogates[0], surrogates[0].encoding
        real = ScoredRuns.of(runs, surrogates).set_function(surrogates, first.noise, rng)
        scorer_of = partial(Scorer, real, own_draws(first, rng), first, confidence=request.confidence)
    seed = int(rng.integers(2**63))
    for direction in request.directions:
        targets = encoding.sides()[direction][1]
        numeric = encoding.numeric(targets)
        aggregates = list(aggregate_weights(direction, numeric, request.aggregates, np.ones(len(numeric))))
        estimator = None
        if surrogates and numeric:
            estimator = _Estimator(
                scorer_of(numeric, direction=direction, aggregates=request.aggregates), direction, seed
            )
        for kind in request.kinds:
            members = request.players.for_kind(kind, direction)
            names = [f"{a}, {b}" for a, b in combinations(members, 2)] if kind == "second_order" else list(members)
            if estimator and names:
                columns = estimator.columns(kind, list(members.values()))
            else:  # A constant explains nothing.
                nothing = np.zeros((len(names), len(numeric + aggregates)))
                columns = dict.fromkeys(("estimate", "ci_low", "ci_high", "gllim", "headroom"), nothing)
            table = index_rows(direction, kind, names, targets + aggregates, numeric + aggregates, **columns)
            table.loc[table["given"].isin(encoding.labels), list(columns)] = np.nan
            yield table


@dataclass
class _Estimator:
    scorer: Scorer
    direction: str
    seed: int
    _parts: dict[str, Columns] = field(default_factory=dict)  # They have the same players, and come from one fit.

    def columns(self, kind: str, members: list[list[str]]) -> Columns:
        scorer = self.scorer
        players = [scorer.encoding.columns(names) for names in members]
        with task_threads() as threaded:
            if kind == "group":
                return scorer.explained(members)
            if kind in PARTS:
                if not self._parts:
                    real, own = (
                        generalized_parts(v.values, v.target, players, v.sampling) for v in (scorer.real, scorer.own)
                    )
                    self._parts = dict(zip(PARTS, map(scorer.jackknifed, real, own), strict=True))
                return self._parts[kind]
            map_tasks = with_progress(threaded, f"{kind}, {self.direction}")
            game = {
                "total": lambda v: games.total(v, players, map_tasks),
                "second_order": lambda v: games.second_order(v, players, map_tasks),
                "shapley": lambda v: games.shapley(v, players, map_tasks, rng=np.random.default_rng(self.seed)),
            }[kind]
            everyone = list(dict.fromkeys(name for names in members for name in names))
            columns = scorer.differences(game, everyone, exposure=min(2 / len(players), 1) if kind == "shapley" else 1)
        if kind == "total":  # Shapley shares keep their sum instead, and second-order indices can truly be negative.
            return {name: values.clip(0, 1) for name, values in columns.items()}
        return columns
