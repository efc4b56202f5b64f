"""`recoverability`: can each parameter be found from all the measurements, and if not, why?"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from invsobol.checks import check_confidence
from invsobol.core.arrays import Seed
from invsobol.core.set_function import SetFunction
from invsobol.encoding import Encoding
from invsobol.fitting import Surrogates, cross_fit, fit_or_adopt
from invsobol.noise import Noise
from invsobol.progress import progress
from invsobol.runs import Runs
from invsobol.scoring import ScoredRuns, Scorer, own_draws
from invsobol.surrogate import Surrogate
from invsobol.verdicts import verdict

_FACTORS = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
_SHARES_OF_SPREAD = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0)


@dataclass(frozen=True)
class _Level:
    value: float
    unit: str
    current: bool
    noise: Noise  # On the runs.
    surrogates: list[Surrogate]


def recoverability(
    runs: Runs,
    *,
    noise: Noise | None = None,
    surrogate: Surrogates | None = None,
    confidence: float = 0.95,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Per parameter and noise level: the share of its variance that all measurements explain, and the error left.

    `current` marks the study's own noise, to which `verdict`, `cause` and `note` refer.
    """
    check_confidence(confidence)
    generator = np.random.default_rng(rng)
    fits = fit_or_adopt(runs, Encoding.of(runs), surrogate, noise, generator)
    encoding = fits[0].encoding
    targets = encoding.numeric(encoding.parameters)
    if not targets:
        raise ValueError("Recoverability needs a parameter that is a number and varies; all are text or constant.")
    seed = generator.integers(2**63)  # The same draws at each level, so that the curves are smooth.
    fits = cross_fit(runs, fits, rng=generator)
    scored = ScoredRuns.of(runs, fits)
    prior_std = runs.x[targets].std(ddof=0).to_numpy(float)

    def runs_at(level: _Level) -> SetFunction:
        v = scored.set_function(level.surrogates, level.noise, np.random.default_rng(seed))
        return replace(v, target=encoding.columns(targets))

    def rows_at(level: _Level) -> pd.DataFrame:
        own = own_draws(level.surrogates[0], np.random.default_rng(seed))
        scorer = Scorer(runs_at(level), own, level.surrogates[0], targets, confidence=confidence)
        columns = {name: values[0] for name, values in scorer.explained([encoding.measurements]).items()}
        about = {"parameter": targets, "noise_level": level.value, "noise_unit": level.unit, "current": level.current}
        return pd.DataFrame(about | columns | {"prior_std": prior_std})

    levels = _levels(runs, fits)
    table = pd.concat(map(rows_at, progress(levels, "Noise levels")), ignore_index=True)
    table = _never_worse_with_less_noise(table)
    table["error"] = table["prior_std"] * np.sqrt(1 - table["estimate"])

    best, quietest = table.groupby("parameter")["estimate"].first(), runs_at(levels[0])
    findings = [verdict(row, best[row.parameter], quietest, encoding) for _, row in table[table["current"]].iterrows()]
    return table.merge(pd.DataFrame(findings), on="parameter").assign(surrogate=fits[0].recipe)


def _levels(runs: Runs, surrogates: list[Surrogate]) -> list[_Level]:
    """From quietest to loudest."""
    noise = surrogates[0].noise

    def widened(extra: Noise) -> list[Surrogate]:
        return [replace(each, noise=extra, settings=replace(each.settings, add_noise="after")) for each in surrogates]

    if not noise:
        spreads = Noise(std=runs.y.select_dtypes(float).std().to_dict())
        unit = "added noise, as a share of each measurement's spread"
        return [_Level(s, unit, s == 0, spreads.scaled(s), widened(spreads.scaled(s))) for s in _SHARES_OF_SPREAD]
    built_in = float(surrogates[0].settings.add_noise == "before")  # Such noise can be added to, but not taken away.
    unit = "noise, as a multiple of the study's"
    return [
        _Level(factor, unit, factor == 1, noise.scaled(factor), widened(noise.scaled((factor**2 - built_in) ** 0.5)))
        for factor in _FACTORS
        if factor >= built_in
    ]


def _never_worse_with_less_noise(table: pd.DataFrame) -> pd.DataFrame:
    """Noise can always be added, so a score is a lower bound at every quieter level too."""
    bounds = table[::-1].groupby("parameter")[["estimate", "ci_low", "ci_high"]].cummax().loc[table.index]
    headroom = (table["headroom"] - (bounds["estimate"] - table["estimate"])).clip(lower=0)
    return table.assign(**bounds, headroom=headroom)
