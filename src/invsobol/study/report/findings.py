"""What the tables say, as the sentences and short lists that lead the report."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from invsobol.study.report.words import count, names, percent
from invsobol.study.result_tables import ResultTables

_VERDICTS = {
    "recoverable": "can be recovered",
    "partly recoverable": "can be recovered only in part",
    "not recoverable": "can't be recovered",
}
_NEGLIGIBLE = 0.02  # of a variance


@dataclass(frozen=True)
class Finding:
    text: str
    rows: list[Any] = field(default_factory=list)


def scope(results: ResultTables) -> str:
    if results.pairs.empty:
        return ""
    return f"{count(len(results.parameters), 'parameter')} and {count(len(results.measurements), 'measurement')}"


def recovery(results: ResultTables) -> Finding | None:
    table = results.recoverability
    if table.empty:
        return None
    current = table[table["current"]]
    sentences = [
        f"{names(rows['parameter'])} {phrase}."
        for verdict, phrase in _VERDICTS.items()
        if len(rows := current[(current["verdict"] == verdict) & current["estimate"].notna()])
    ]
    # A note's first sentence gives the numbers, which the report has in columns.
    reasons = [row.note.removeprefix(row.parameter).partition(". ")[2] for row in current.itertuples()]
    return Finding(" ".join(sentences), list(current.assign(reason=reasons).itertuples()))


def choice(results: ResultTables) -> Finding | None:
    selection = results.selection
    if selection.empty:
        return None
    steps = selection.groupby(["step", "measurement"], as_index=False)[["estimate", "ranked_estimate", "cost"]].mean()
    added, last = steps[steps["step"] > 0], steps.iloc[-1]
    targets = selection["target"].unique()
    of_what = f"the variance of {names(targets)}" + (", on average" if len(targets) > 1 else "")
    if added.empty:
        return Finding(
            f"No measurement was added. Those already made explain {percent(last['estimate'])} of {of_what}."
        )
    if last["estimate"] < _NEGLIGIBLE:
        return Finding(f"No choice was found that helps: the best explains {percent(last['estimate'])} of {of_what}.")
    subject = "With those already made, that explains" if len(added) < len(steps) else "That explains"
    text = f"Measure {names(added['measurement'], 10)}. {subject} {percent(last['estimate'])} of {of_what}."
    if last["estimate"] - last["ranked_estimate"] > _NEGLIGIBLE:
        text += (
            f" Taking instead those that are best on their own would explain only {percent(last['ranked_estimate'])}."
        )
    if not results.recoverability.empty and len(results.selection_order) < len(results.measurements):
        table = results.recoverability
        everything = table.loc[table["current"] & table["parameter"].isin(targets), "estimate"].mean()
        more = percent(everything) if everything > last["estimate"] + 0.005 else "about the same"
        text += f" All {len(results.measurements):,} measurements explain {more}."
    if (added["cost"] != added["step"]).any():
        text += f" The total cost is {last['cost']:g}."
    return Finding(text, list(steps.itertuples()))


def best_single_measurements(results: ResultTables) -> Finding | None:
    inverse = _defined(results, "inverse")
    if inverse.empty:
        return None
    best = inverse.loc[inverse.groupby("parameter", sort=False)["estimate"].idxmax()]
    weak = best.loc[best["ci_high"] < 0.1, "parameter"]
    text = "The measurement that says most about each parameter when it is the only one made."
    if len(weak):
        text += f" No single measurement explains a tenth of the variance of {names(weak)}."
    return Finding(text, list(best.itertuples()))


def drivers(results: ResultTables) -> Finding | None:
    direct = _defined(results, "direct")
    if direct.empty:
        return None
    by_parameter = direct.groupby("parameter", sort=False)
    means = by_parameter["estimate"].mean().sort_values(ascending=False)
    shares = [f"{names([name])} {percent(share)}" for name, share in means.head(6).items() if share >= _NEGLIGIBLE]
    several = direct["measurement"].nunique() > 1
    of_what = (
        "a measurement's variance, on average" if several else f"the variance of {names(direct['measurement'][:1])}"
    )
    sentences = [f"On its own, each parameter explains this much of {of_what}: {', '.join(shares)}."] if shares else []
    most = by_parameter["ci_high"].max()[means.index]
    if len(idle := means.index[(most > 0) & (most < _NEGLIGIBLE)]):  # Only a constant has exactly 0.
        sentences.append(
            f"Taken alone, {names(idle)} {'explains' if len(idle) == 1 else 'each explain'} less than "
            f"{_NEGLIGIBLE:.0%} of any measurement's variance, but may still act together with other parameters."
        )
    return Finding(" ".join(sentences)) if sentences else None


def inversion(results: ResultTables) -> Finding | None:
    if not results.n_observations:
        return None
    counts, total = results.observation_counts, results.n_observations
    flagged = counts.loc[counts["flag"] != "", "count"].sum()
    several = counts.loc[counts["several"], "count"].sum()
    text = f"Parameters were estimated for {count(total, 'observation')}. "
    text += f"{flagged:,} {'is' if flagged == 1 else 'are'} flagged as doubtful." if flagged else "None is flagged."
    if several:
        text += f" For {several:,}, separate solutions fit, and the mean may lie between them."
    trusted = results.posterior[results.posterior["flag"] == ""]
    if results.stride > 1 and len(trusted):
        text += f" The summary is of one observation in {results.stride:,}."
    ranges = trusted.groupby("parameter", sort=False, as_index=False).agg(
        low=("mean", "min"), median=("mean", "median"), high=("mean", "max"), std=("std", "median")
    )
    return Finding(text, list(ranges.itertuples()))


def chosen_fit(results: ResultTables) -> str:
    fits = results.fits
    if fits.empty or not fits["chosen"].any():
        return ""
    fit = fits[fits["chosen"]].iloc[0]
    recipe = f" Its recipe: {fit['surrogate']}." if "surrogate" in fit else ""
    return (
        f"The study made {count(len(fits), 'fit')} and chose, by its score on runs that no fit saw, the one with "
        f"N = {fit['n_samples']:,} runs, K = {fit['n_components']} components and seed {fit['seed']}.{recipe}"
    )


def _defined(results: ResultTables, direction: str) -> pd.DataFrame:
    return results.pairs[results.pairs["direction"] == direction].dropna(subset="estimate")
