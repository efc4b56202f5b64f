"""`analyze`: every kind of index, in both directions, as one table."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from invsobol.checks import check_confidence, known_names
from invsobol.core.arrays import Seed
from invsobol.encoding import Encoding
from invsobol.first_order import first_order
from invsobol.fitting import Surrogates, cross_fit, fit_or_adopt
from invsobol.noise import Noise
from invsobol.players import KINDS, Players
from invsobol.runs import Runs
from invsobol.set_indices import Request, set_indices
from invsobol.surrogate import Surrogate
from invsobol.tables import KEY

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

    surrogates = []
    if encoding.can_be_fitted:
        surrogates = fit_or_adopt(runs, encoding, surrogate, noise, generator, quick=not set_kinds)
        noise = surrogates[0].noise
    tables = []
    if "first_order" in kinds:
        estimates = first_order(
            runs, noise=noise, confidence=confidence, aggregates=aggregates, directions=directions, encoding=encoding
        )
        tables.append(with_gllim(estimates, surrogates, aggregates, rng))
    else:
        encoding.warn_of_undefined()
    if set_kinds:
        request = Request(set_kinds, directions, players, aggregates, confidence)
        tables += set_indices(
            runs, encoding, surrogates and cross_fit(runs, surrogates, rng=generator), request, generator
        )
    return as_indices(tables, surrogates)


def with_gllim(
    estimates: pd.DataFrame, surrogates: list[Surrogate], aggregates: Mapping[str, list[str]], rng: Seed
) -> pd.DataFrame:
    """Adds the paper's values to first-order estimates. Where nothing could be fitted, both are 0 or NaN."""
    if not surrogates:
        return estimates.assign(gllim=estimates["estimate"])
    return estimates.merge(surrogates[0].indices(aggregates=aggregates, rng=rng), how="left", on=KEY)


def as_indices(tables: list[pd.DataFrame], surrogates: list[Surrogate]) -> pd.DataFrame:
    recipe = surrogates[0].recipe if surrogates else "none"
    return pd.concat(tables, ignore_index=True).assign(surrogate=recipe).reindex(columns=COLUMNS)
