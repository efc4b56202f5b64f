"""`select`: which measurements to make."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from invsobol import limits
from invsobol.checks import check_confidence, check_count, known_names, listing
from invsobol.core.arrays import Array, Seed
from invsobol.core.search import Choice, Search
from invsobol.core.threads import task_threads
from invsobol.encoding import Encoding
from invsobol.fitting import Surrogates, fit_or_adopt, with_unseen_fold
from invsobol.noise import Noise
from invsobol.progress import progress
from invsobol.runs import Runs
from invsobol.scoring import ScoredRuns, Scorer, own_draws

_MOST_CHOOSING_RUNS = 8192
_RANKING_RUNS = 2048


def select(
    runs: Runs,
    *,
    n_measurements: int | None = None,
    parameters: Sequence[str] | None = None,
    candidates: Sequence[str] | None = None,
    made: Sequence[str] = (),
    costs: Mapping[str, float] | None = None,
    budget: float | None = None,
    noise: Noise | None = None,
    surrogate: Surrogates | None = None,
    confidence: float = 0.95,
    rng: Seed = 0,
) -> pd.DataFrame:
    """The measurements that together explain most of the `parameters`' variance, on average.

    Chooses up to `n_measurements` beyond those already `made`, within `budget`; a measurement costs 1 unless `costs`
    says otherwise. Each step has a row per parameter, with what the measurements so far explain on runs that played
    no part in fitting or choosing. The `ranked_` columns do the same for a choice by first-order index.
    """
    check_confidence(confidence)
    encoding = Encoding.of(runs)
    targets = _targets(encoding, parameters)
    made = known_names("made", made, encoding.measurements)
    offered = known_names(
        "candidates", encoding.measurements if candidates is None else candidates, dict.fromkeys(encoding.measurements)
    )
    pool = sorted(name for name in offered if encoding.widths[name] and name not in made)
    prices = _prices(pool, costs or {}, encoding)
    _check_size(n_measurements, budget, prices)

    generator = np.random.default_rng(rng)
    fitted, unseen = with_unseen_fold(runs, fit_or_adopt(runs, encoding, surrogate, noise, generator), rng=generator)
    seen_runs = ScoredRuns.of(runs, [fitted], among=~unseen, most=_MOST_CHOOSING_RUNS)
    choosing = replace(
        seen_runs.set_function([fitted], fitted.noise, generator), target=fitted.encoding.columns(targets)
    )

    def score(choices: list[Choice], n_runs: int, already: Sequence[str] = made) -> Array:
        sets = [fitted.encoding.columns([*already, *(pool[i] for i in choice)]) for choice in choices]
        scores = progress(choosing.each(sets, np.arange(n_runs)), "Selecting", total=len(sets))
        return np.array([each.sum(axis=0).mean() for each in scores])

    with task_threads():  # Each score is too small a task to gain from threads, whether ours or those of BLAS.
        search = Search(score, len(choosing.values), prices, budget or np.inf, n_measurements)
        chosen = list(search.best())
        alone = score([(i,) for i in range(len(pool))], min(_RANKING_RUNS, search.n_runs), ())
        ranked = np.argsort(-alone, kind="stable")[: len(chosen)]

    scoring = ScoredRuns.of(runs, [fitted], among=unseen).set_function([fitted], fitted.noise, generator)
    scorer = Scorer(scoring, own_draws(fitted, generator), fitted, targets, confidence=confidence)
    steps = np.arange(0 if made or not chosen else 1, len(chosen) + 1)
    names, ranked_names = ([", ".join(made), *(pool[i] for i in order)] for order in (chosen, ranked))
    explained = scorer.explained([*made, *names[1 : step + 1]] for step in steps)
    ranked_scores = [scorer.real(fitted.encoding.columns([*made, *ranked_names[1 : step + 1]])) for step in steps]
    step = np.repeat(steps, len(targets))
    return pd.DataFrame(
        {
            "step": step,
            "measurement": [names[i] for i in step],
            "target": targets * len(steps),
            **{name: values.ravel() for name, values in explained.items()},
            "cost": np.cumsum([0, *prices[chosen]])[step],
            "ranked_measurement": [ranked_names[i] for i in step],
            "ranked_estimate": np.sum(ranked_scores, axis=1).clip(0, 1).ravel(),
            "surrogate": fitted.recipe,
        }
    )


def _targets(encoding: Encoding, parameters: Sequence[str] | None) -> list[str]:
    names = encoding.parameters if parameters is None else known_names("parameters", parameters, encoding.parameters)
    targets = encoding.numeric(names)
    if not targets or (parameters is not None and targets != names):
        unusable = [name for name in names if name not in targets]
        raise ValueError(
            f"Selection needs parameters that are numbers and vary; text or constant: {listing(unusable)}."
        )
    return targets


def _prices(pool: list[str], costs: Mapping[str, float], encoding: Encoding) -> Array:
    known_names("costs", costs, dict.fromkeys(encoding.measurements))
    for name, cost in costs.items():
        if not isinstance(cost, Real) or not 0 < cost < np.inf:
            raise ValueError(f"The cost of {name!r} must be a positive number; got {cost!r}. List free ones in `made`.")
    return np.array([costs.get(name, 1.0) for name in pool], dtype=float)


def _check_size(n_measurements: int | None, budget: float | None, prices: Array) -> None:
    if not len(prices):
        raise ValueError("There is nothing to select from: every candidate is constant or already made.")
    if n_measurements is None and budget is None:
        raise ValueError("Give n_measurements, a budget, or both.")
    if n_measurements is not None:
        check_count(
            f"n_measurements, with {len(prices):,} candidates,", n_measurements, min(len(prices), limits.MAX_SELECTED)
        )
    if budget is not None and not budget >= prices.min():
        raise ValueError(f"A budget of {budget!r} buys nothing: the cheapest candidate costs {prices.min():g}.")
