"""`recoverability`: can each parameter be found from all the measurements, and if not, why?"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from invsobol.checks import check_confidence
from invsobol.core.ambiguity import lumpiness, sharpness, typical
from invsobol.core.arrays import Seed
from invsobol.core.set_function import SetFunction
from invsobol.encoding import Encoding
from invsobol.fitting import best_fit, cross_fit
from invsobol.noise import Noise
from invsobol.progress import progress
from invsobol.runs import Runs
from invsobol.scoring import Scorer, Surrogates, as_list, held_out, own_draws
from invsobol.surrogate import Surrogate

RECOVERABLE, PARTLY_RECOVERABLE = 0.9, 0.3  # Shares of the variance explained.
_FACTORS = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
_SHARES_OF_SPREAD = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0)
_CLEAR, _FAINT = 0.3, 0.05  # Nats.
_DIAGNOSTIC_RUNS = 2048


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
    fits = [best_fit(runs, noise=noise, rng=generator)] if surrogate is None else as_list(surrogate, noise)
    encoding = fits[0].encoding
    encoding.check_same_columns(Encoding.of(runs))
    targets = encoding.numeric(encoding.parameters)
    if not targets:
        raise ValueError("Recoverability needs a parameter that is a number and varies; all are text or constant.")
    seed = generator.integers(2**63)  # The same draws at each level, so that the curves are smooth.

    def runs_at(level: _Level) -> SetFunction:
        v = held_out(runs, level.surrogates, level.noise, np.random.default_rng(seed))
        return replace(v, target=encoding.columns(targets))

    def rows_at(level: _Level) -> pd.DataFrame:
        own = own_draws(level.surrogates[0], np.random.default_rng(seed))
        scorer = Scorer(runs_at(level), own, level.surrogates[0], targets, confidence=confidence)
        columns = {name: values[0] for name, values in scorer.explained([encoding.measurements]).items()}
        about = {"parameter": targets, "noise_level": level.value, "noise_unit": level.unit, "current": level.current}
        return pd.DataFrame(about | columns | {"prior_std": runs.x[targets].std(ddof=0).to_numpy(float)})

    levels = _levels(runs, cross_fit(runs, fits, rng=generator))
    table = pd.concat(map(rows_at, progress(levels, "Noise levels")), ignore_index=True)
    table = _never_worse_with_less_noise(table)
    table["error"] = table["prior_std"] * np.sqrt(1 - table["estimate"])

    best, quietest = table.groupby("parameter")["estimate"].first(), runs_at(levels[0])
    findings = [_finding(row, best[row.parameter], quietest, encoding) for _, row in table[table["current"]].iterrows()]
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


def _finding(row: pd.Series, with_least_noise: float, v: SetFunction, encoding: Encoding) -> dict[str, str]:
    name, share = row["parameter"], row["estimate"]
    facts = (
        f"the measurements explain {share:.1%} of its variance, "
        f"leaving an error of {row['error']:.3g} where the prior's spread is {row['prior_std']:.3g}"
    )
    if share >= RECOVERABLE:
        return {"parameter": name, "verdict": "recoverable", "cause": "", "note": f"{name} can be recovered: {facts}."}
    partly = share >= PARTLY_RECOVERABLE
    if 1 - with_least_noise < (1 - share) / 2:
        cause, why = "noise", f"Noise is the limit: with an eighth of it they would explain {with_least_noise:.0%}."
    else:
        cause, why = _ambiguity(name, v, encoding)
    if row["headroom"] > 0.1:
        why += f" The surrogate may be missing a further {row['headroom']:.0%}, so more runs could change this."
    return {
        "parameter": name,
        "verdict": "partly recoverable" if partly else "not recoverable",
        "cause": cause,
        "note": f"{name} {'can be recovered only in part' if partly else 'cannot be recovered'}: {facts}. {why}",
    }


def _ambiguity(name: str, v: SetFunction, encoding: Encoding) -> tuple[str, str]:
    """What stands in the way even at the lowest noise."""
    predictor = max(v.predictors, key=lambda each: len(each.rows))
    rows = predictor.rows[:_DIAGNOSTIC_RUNS]
    joint, values = predictor.joint, predictor.scales.forward(v.values[rows])
    column, measured = encoding.columns([name])[0], encoding.columns(encoding.measurements)
    others = [other for other in encoding.parameters if other != name and encoding.widths[other]]

    def information(known: list[str]) -> float:
        """What the measurements tell about the parameter, once the `known` ones are."""
        given = encoding.columns(known)
        after, before = (
            sharpness(joint, column, given=each, values=values) for each in (np.append(given, measured), given)
        )
        return typical(after - before)

    after, before = (typical(lumpiness(joint, column, given=each, values=values)) for each in (measured, measured[:0]))
    if after - before > _CLEAR:
        return "several solutions", "Separate values of it give the same measurements, so less noise would not help."
    given_others = information(others)
    if given_others - information([]) > _CLEAR:
        partner = max(others, key=lambda other: information([other]))
        return "trade-off", f"The measurements fix only a combination of it with other parameters, above all {partner}."
    if given_others < _FAINT:
        return "no effect", "It has no detectable effect on the measurements."
    misses = np.abs(v.errors(measured, rows)[:, encoding.numeric(encoding.parameters).index(name)])
    if np.median(misses) < np.sqrt(np.mean(misses**2)) / 3:  # For a Gaussian error the ratio is two thirds.
        known = pd.DataFrame(v.values[np.ix_(rows, v.target)], columns=encoding.numeric(encoding.parameters))
        leaning = known.rank().corrwith(pd.Series(misses).rank()).fillna(0)
        culprit = leaning.abs().idxmax()
        where = f"{culprit} is {'large' if leaning[culprit] > 0 else 'small'}"
        return "part of the prior", f"It is found well in most runs, but poorly in some, above all where {where}."
    return "unclear", "No single cause stands out. It may be noise in the runs, or inputs that they don't record."
