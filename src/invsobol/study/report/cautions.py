"""What a reader should distrust, from the jobs' warnings and from the tables."""

from collections.abc import Iterator, Sequence

import pandas as pd

from invsobol.study.report.words import names, percent
from invsobol.study.result_tables import ResultTables

_WIDE_INTERVAL = 0.1
_LARGE_HEADROOM = 0.05
_LARGE_DISTANCE = 0.03


def collect(results: ResultTables, notes: Sequence[str]) -> list[str]:
    checks = _headroom, _wide_intervals, _paper_estimator
    return list(dict.fromkeys([*notes, *(caution for check in checks for caution in check(results))]))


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
