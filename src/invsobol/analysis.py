"""`analyze`: every kind of index, in both directions, as one table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.random import Generator

from invsobol.checks import check_confidence, known_names
from invsobol.core import games
from invsobol.core.arrays import Array, Seed
from invsobol.core.decomposition import generalized_parts
from invsobol.core.threads import Map, task_threads
from invsobol.encoding import Encoding
from invsobol.first_order import first_order
from invsobol.fitting import best_fit, cross_fit, quick_fit
from invsobol.noise import Noise, as_noise
from invsobol.players import KINDS, Players
from invsobol.progress import with_progress
from invsobol.runs import Runs
from invsobol.scoring import Scorer, Surrogates, as_list, held_out, own_draws
from invsobol.surrogate import Surrogate
from invsobol.tables import KEY, index_rows

COLUMNS = [*KEY, "estimate", "ci_low", "ci_high", "gllim", "headroom", "surrogate"]


def analyze(
    runs: Runs,
    *,
    kinds: str | Iterable[str] = "first_order",
    groups: Mapping[str, Sequence[str]] | None = None,
    among: Sequence[str] | None = None,
    directions: str | Iterable[str] = ("inverse", "direct"),
    confidence: float = 0.95,
    noise: Noise | None = None,
    surrogate: Surrogates | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Sobol indices with intervals, one row for each direction, kind, given and target.

    kinds: first_order, group, second_order, total, shapley, structural, correlated.
    groups: named sets of columns. They imply the kind "group", with which they and "all" are also targets.
    among: the columns or groups that the last five kinds compare, on the side that they belong to.
    noise: to be added to the measurements. Leave it out where they are already noisy.
    surrogate: one from `fit`, or the list from `cross_fit`. By default one is fitted.
    """
    check_confidence(confidence)
    kinds = known_names("kinds", [*known_names("kinds", kinds, KINDS), *(["group"] if groups else [])], KINDS)
    directions = known_names("directions", directions, ("inverse", "direct"))
    if not kinds or not directions:
        raise ValueError("kinds and directions each need at least one entry.")
    encoding = Encoding.of(runs)
    players = Players.of(encoding, groups or {}, among or [])
    set_kinds = [kind for kind in kinds if kind != "first_order"]
    players.check(set_kinds, directions)
    aggregates = players.aggregates() if "group" in kinds else {}
    generator = np.random.default_rng(rng)

    surrogates = [] if surrogate is None else as_list(surrogate, noise)
    noise = surrogates[0].noise if surrogates else as_noise(noise)
    tables = []
    if "first_order" in kinds:
        tables.append(
            first_order(runs, noise=noise, confidence=confidence, aggregates=aggregates, directions=directions)
        )
    else:
        encoding.warn_of_undefined()
    if not encoding.can_be_fitted and not set_kinds:
        return tables[0].assign(gllim=tables[0]["estimate"], surrogate="none").reindex(columns=COLUMNS)
    surrogates = surrogates or [(best_fit if set_kinds else quick_fit)(runs, noise=noise, rng=generator)]
    surrogates[0].encoding.check_same_columns(encoding)
    if tables:
        tables[0] = tables[0].merge(surrogates[0].indices(aggregates=aggregates, rng=generator), how="left", on=KEY)
    if set_kinds:
        request = _Request(set_kinds, directions, players, aggregates, confidence)
        tables += _set_indices(runs, cross_fit(runs, surrogates, rng=generator), request, generator)
    return pd.concat(tables, ignore_index=True).assign(surrogate=surrogates[0].recipe).reindex(columns=COLUMNS)


@dataclass(frozen=True)
class _Request:
    kinds: list[str]
    directions: list[str]
    players: Players
    aggregates: dict[str, list[str]]
    confidence: float


def _set_indices(runs: Runs, surrogates: list[Surrogate], request: _Request, rng: Generator) -> Iterator[pd.DataFrame]:
    first = surrogates[0]
    real, own = held_out(runs, surrogates, first.noise, rng), own_draws(first, rng)
    seed = int(rng.integers(2**63))
    for direction in request.directions:
        targets = first.encoding.sides()[direction][1]
        numeric = first.encoding.numeric(targets)
        if not numeric:
            continue
        scorer = Scorer(
            real, own, first, numeric, confidence=request.confidence, direction=direction, aggregates=request.aggregates
        )
        for kind in request.kinds:
            members = request.players.for_kind(kind, direction)
            names = [f"{a}, {b}" for a, b in combinations(members, 2)] if kind == "second_order" else list(members)
            if names:
                with task_threads() as map_tasks:
                    columns = _columns(
                        kind, scorer, list(members.values()), with_progress(map_tasks, f"{kind}, {direction}"), seed
                    )
                table = index_rows(direction, kind, names, targets + scorer.aggregates, scorer.targets, **columns)
                table.loc[table["given"].isin(first.encoding.labels), list(columns)] = np.nan
                yield table


def _columns(kind: str, scorer: Scorer, members: list[list[str]], map_tasks: Map, seed: int) -> dict[str, Array]:
    if kind == "group":
        return scorer.explained(members)
    players = [scorer.encoding.columns(names) for names in members]
    if kind in ("structural", "correlated"):
        parts = (generalized_parts(v.values, v.target, players, v.sampling) for v in (scorer.real, scorer.own))
        return scorer.jackknifed(*(each[kind == "correlated"] for each in parts))
    game = {
        "total": lambda v: games.total(v, players, map_tasks),
        "second_order": lambda v: games.second_order(v, players, map_tasks),
        "shapley": lambda v: games.shapley(v, players, map_tasks, rng=np.random.default_rng(seed)),
    }[kind]
    columns = scorer.differences(
        game,
        list(dict.fromkeys(name for names in members for name in names)),
        exposure=min(2 / len(players), 1) if kind == "shapley" else 1,
    )
    if kind == "total":  # Shapley shares keep their sum instead, and second-order indices can truly be negative.
        return {name: values.clip(0, 1) for name, values in columns.items()}
    return columns
