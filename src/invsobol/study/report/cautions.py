"""What a reader should distrust, from the jobs' warnings and from the tables."""

from collections.abc import Iterator, Sequence

import pandas as pd

from invsobol.study.report.words import count, names, percent
from invsobol.study.result_tables import ResultTables

_WIDE_INTERVAL = 0.1
_LARGE_HEADROOM = 0.05
_LARGE_DISTANCE = 0.03
_FLAGS = {
    "misfit": "The model can't reproduce {} within the noise (flag “misfit”). Don't rely on their parameters.",
    "outside prior": "{} would need parameters outside the prior (flag “outside prior”). Widen the prior.",
    "no data": "There are no values for {} (flag “no data”), so the answer there is just the prior.",
    "few samples": "The check against the simulator ran out of runs for {} (flag “few samples”). Raise its budget.",
}


def collect(results: ResultTables, notes: Sequence[str]) -> list[str]:
    checks = _flagged_observations, _sweep, _headroom, _wide_intervals, _paper_estimator
    return list(dict.fromkeys([*notes, *(caution for check in checks for caution in check(results))]))


def _flagged_observations(results: ResultTables) -> Iterator[str]:
    if results.n_observations:
        for flag, n in results.observation_counts.groupby("flag")["count"].sum().items():
            if flag:
                yield _FLAGS[flag].format(count(n, "observation"))


def _sweep(results: ResultTables) -> Iterator[str]:
    fits = results.fits
    if fits.empty:
        return
    chosen, tried = fits[fits["chosen"]], fits["n_components"]
    if not chosen["converged"].all():
        yield "The chosen fit stopped before it converged, so what rests on it may be too low. Allow more iterations."
    if tried.nunique() > 1 and (chosen["n_components"] == tried.max()).any():
        yield (
            f"The best surrogate has the most components that were tried (K = {tried.max()}). A larger one may explain "
            "more. First-order indices don't depend on it."
        )


def _headroom(results: ResultTables) -> Iterator[str]:
    tables = [results.indices, results.selection]
    if len(results.recoverability):
        tables.append(results.recoverability.query("current").rename(columns={"parameter": "target"}))
    headrooms = [table.set_index("target")["headroom"] for table in tables if "headroom" in table]
    if not headrooms:
        return
    largest = pd.concat(headrooms).groupby(level=0).max().sort_values(ascending=False)
    if len(large := largest[largest > _LARGE_HEADROOM]):
        yield (
            f"The surrogate may be missing up to {percent(large.iloc[0])} of the variance of {names(large.index)}, so "
            "what several columns explain together may be more than is shown. More runs or components would tell."
        )


def _wide_intervals(results: ResultTables) -> Iterator[str]:
    width = results.indices["ci_high"] - results.indices["ci_low"]
    if n_wide := (width > _WIDE_INTERVAL).sum():
        yield (
            f"For {n_wide:,} of {width.count():,} indices the confidence interval is wider than {_WIDE_INTERVAL} (up "
            f"to {width.max():.2f}). Don't rank by small differences; more runs would narrow them."
        )


def _paper_estimator(results: ResultTables) -> Iterator[str]:
    pairs = results.pairs
    outside = (pairs["gllim"] < pairs["ci_low"]) | (pairs["gllim"] > pairs["ci_high"])
    distance = (pairs["gllim"] - pairs["estimate"])[outside].abs().max()
    if distance > _LARGE_DISTANCE:
        yield (
            f"The surrogate's own first-order indices (column “GLLiM”) are up to {distance:.2f} from the estimates, "
            "which are held to the runs. Quote the estimates."
        )
