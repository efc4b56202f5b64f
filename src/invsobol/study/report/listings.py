"""The report's sortable tables, as data that the page's script shows a screenful at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from invsobol.study.glossary import KINDS
from invsobol.study.result_tables import ResultTables
from invsobol.tables import FIT

MOST_ROWS = 20_000
_INTERVAL = {"ci_low": "Interval from", "ci_high": "Interval to"}
_SCORES = {"estimate": "Estimate", **_INTERVAL, "headroom": "Headroom", "gllim": "GLLiM"}
_SHARES = {*_SCORES, "ranked_estimate", "rms", "largest"}
_SIDES = {
    "inverse": {"given": "Given measurement", "target": "Parameter"},
    "direct": {"given": "Given parameter", "target": "Measurement"},
}


@dataclass(frozen=True)
class Listing:
    title: str
    note: str
    file: str
    headings: list[str]
    numeric: list[bool]
    rows: list[list[str]]


def of_results(results: ResultTables) -> Iterator[Listing]:
    if len(results.recoverability):
        headings = {"parameter": "Parameter", "noise_level": "Noise level", "current": "This study", **_SCORES}
        headings |= {"error": "Error left"}
        note = f"All measurements together, against {results.recoverability['noise_unit'].iloc[0]}."
        yield _listing("Recoverability", note, "recoverability", results.recoverability, headings)
    if len(results.selection):
        headings = {"step": "Step", "measurement": "Measurement", "target": "Parameter", **_SCORES, "cost": "Cost"}
        note = "What the measurements up to each step explain, and what as many from the first-order ranking do."
        yield _listing("Selection", note, "selection", results.selection, headings | {"ranked_estimate": "By ranking"})
    if len(results.posterior):
        yield _posterior(results)
    for kind, (title, meaning) in KINDS.items():
        for direction, headings in _SIDES.items():
            if len(rows := results.of_kind(kind, direction)):
                rows = rows.sort_values("estimate", ascending=False, key=abs, kind="stable")
                yield _listing(f"{title}, {direction}", meaning, "indices", rows, headings | _SCORES)


def of_fits(results: ResultTables) -> Listing | None:
    fits = results.fits
    if fits.empty:
        return None
    if len(errors := results.sweep_errors):
        fits = fits.merge(errors[errors["direction"] == "inverse"], on=FIT, how="left")
    headings = {"n_samples": "N", "n_components": "K", "seed": "Seed", "log_likelihood": "Score, training"}
    headings |= {"held_out_log_likelihood": "Score, unseen", "bic": "BIC", "rms": "Distance", "n_iter": "Iterations"}
    headings |= {"converged": "Converged", "chosen": "Chosen"}
    note = "Scores are log-likelihoods per run. Distance is that of the fit's inverse indices from the estimates (RMS)."
    return _listing("Fits", note, "fits", fits.sort_values("held_out_log_likelihood", ascending=False), headings)


def _posterior(results: ResultTables) -> Listing:
    headings = {
        "observation": "Observation",
        **{label: label for label in results.labels[:3]},
        "parameter": "Parameter",
    }
    headings |= {"mean": "Mean", "std": "Std. deviation", **_INTERVAL, "n_solutions": "Solutions", "flag": "Flag"}
    note = "Each observation's parameters, in their own units."
    if results.stride > 1:
        note += f" One observation in {results.stride:,} is listed."
    table = results.posterior
    # Enough digits to show the uncertainty even of a parameter with a large offset.
    ratio = (table["mean"].abs() / table["std"].where(table["std"] > 0)).max()
    digits = 4 if not ratio > 100 else min(15, len(f"{ratio:.0f}") + 1)
    formats = dict.fromkeys(["mean", *_INTERVAL], f"z.{digits}g") | dict.fromkeys(results.labels, ".15g")
    return _listing("Parameters of the observations", note, "posterior", table, headings, formats)


def _listing(
    title: str,
    note: str,
    file: str,
    table: pd.DataFrame,
    headings: Mapping[str, str],
    formats: Mapping[str, str] | None = None,
) -> Listing:
    if len(table) > MOST_ROWS:
        note += f" The first {MOST_ROWS:,} of {len(table):,} rows are listed."
    table = table.head(MOST_ROWS)
    shown = [name for name in headings if name in table and table[name].notna().any()]
    formats = {**dict.fromkeys(_SHARES, "z.4f"), "bic": ".0f", **(formats or {})}
    columns = [_cells(table[name], formats.get(name, "z.5g")) for name in shown]
    numeric = [pd.api.types.is_any_real_numeric_dtype(table[name]) for name in shown]
    rows = [list(row) for row in zip(*columns, strict=True)]
    return Listing(title, note, f"tables/{file}.parquet", [headings[name] for name in shown], numeric, rows)


def _cells(column: pd.Series, float_format: str) -> list[str]:
    if pd.api.types.is_bool_dtype(column):
        return ["yes" if value else "no" for value in column]
    spec = float_format if pd.api.types.is_float_dtype(column) else ""
    return ["" if missing else format(value, spec) for value, missing in zip(column, column.isna(), strict=True)]
