"""Observed values, their uncertainties and their labels, matched by name to a surrogate's measurements."""

import difflib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from invsobol.checks import listing
from invsobol.core.arrays import Array
from invsobol.encoding import Encoding
from invsobol.posterior.columns import column_owners

_LABELS_CHECKED = 20  # For misspelt names.
_LARGEST = 1e50  # A fill value such as 1e308 must give a misfit, not an overflow.


@dataclass(frozen=True)
class Observations:
    """Arrays have a row per observation and the encoding's columns, in the user's units."""

    labels: pd.DataFrame  # `observation`, then every column that isn't a measurement.
    values: Array  # NaN where missing.
    uncertainties: Array | None

    @classmethod
    def of(cls, encoding: Encoding, observed: Any, uncertainties: Any = None) -> "Observations":
        table = _as_table(observed, encoding.measurements, "observations")
        _check_names(table, encoding)
        values = _values(table, encoding, "observations")
        _refuse(np.isinf(values), table, encoding, "observations", "is infinite. Leave a value empty to ignore it")
        values = values.clip(-_LARGEST, _LARGEST)
        spread = None if uncertainties is None else _uncertainties(uncertainties, table, values, encoding)
        if spread is not None:
            values[np.isinf(spread)] = np.nan
            unusable, spread = ~np.isfinite(spread), spread.clip(0, _LARGEST)
            spread[unusable] = 0
        return cls(_labels(table, encoding), values, spread)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: slice) -> "Observations":
        spread = None if self.uncertainties is None else self.uncertainties[rows]
        return Observations(self.labels.iloc[rows], self.values[rows], spread)

    def variances(self) -> Array:
        return np.zeros(self.values.shape) if self.uncertainties is None else self.uncertainties**2


def _as_table(given: Any, measurements: list[str], what: str) -> pd.DataFrame:
    if isinstance(given, pd.Series) or (isinstance(given, Mapping) and not any(map(np.ndim, given.values()))):
        given = pd.DataFrame([dict(given)])
    elif not isinstance(given, pd.DataFrame | Mapping):
        given = np.asarray(given)
        given = given.reshape(-1, 1) if given.ndim < 2 and len(measurements) == 1 else np.atleast_2d(given)
        if given.shape[1:] != (len(measurements),):
            raise ValueError(
                f"The {what} have shape {given.shape}, but an array needs a column for each of the "
                f"{len(measurements):,} measurements. Pass a DataFrame to match columns by name."
            )
    table = pd.DataFrame(given)
    if table.columns.equals(pd.RangeIndex(len(measurements))) and "0" not in measurements:
        return table.set_axis(measurements, axis=1)
    names = table.columns.map(str)
    exact, spellings = set(measurements), {name.strip().casefold(): name for name in measurements if name not in names}
    names = pd.Index([name if name in exact else spellings.get(name.strip().casefold(), name) for name in names])
    if names.has_duplicates:
        raise ValueError(f"The {what} have several columns named {listing(names[names.duplicated()].unique())}.")
    if not exact.intersection(names):
        raise ValueError(
            f"No column of the {what} ({listing(names)}) is one of the measurements ({listing(measurements)})."
        )
    return table.set_axis(names, axis=1)


def _check_names(table: pd.DataFrame, encoding: Encoding) -> None:
    """Any column may be a label and any measurement may be absent, so a misspelt one would pass in silence."""
    if not len(table):
        raise ValueError("The observations have no rows.")
    absent = [name for name in encoding.measurements if name not in table]
    for label in table.columns.difference(encoding.measurements + encoding.parameters)[:_LABELS_CHECKED]:
        for close in difflib.get_close_matches(label, absent, n=1, cutoff=0.75):
            warnings.warn(
                f"The observations' column {label!r} is not a measurement, and is kept as a label. Is it {close!r}?",
                stacklevel=2,
            )


def _values(table: pd.DataFrame, encoding: Encoding, what: str) -> Array:
    table = table.reindex(columns=encoding.measurements)
    for name, dtype in table.dtypes.items():
        if name in encoding.levels:
            column = table[name].astype("string")
            valid, wanted = column.isin(encoding.levels[name]), f"one of {listing(encoding.levels[name])}"
        elif dtype != np.float64 and encoding.widths[name]:
            column = pd.to_numeric(table[name], errors="coerce").astype(float)
            valid, wanted = column.notna(), "a number"
        else:
            continue
        if len(odd := table[name][~valid & table[name].notna()]):
            raise ValueError(f"The {what}: row {odd.index[0]}, column {name!r}: {odd.iloc[0]!r} is not {wanted}.")
        table[name] = column
    return encoding.numbers(table, encoding.measurements)


def _uncertainties(given: Any, observed: pd.DataFrame, values: Array, encoding: Encoding) -> Array:
    if np.isscalar(given):
        given = dict.fromkeys(encoding.measurements, given)
    table = _as_table(given, encoding.measurements, "uncertainties")
    if len(table) not in (1, len(observed)):
        raise ValueError(
            f"There are {len(observed):,} observations but {len(table):,} rows of uncertainties. "
            "Give one row for each, or a single row for all."
        )
    if len(table) == len(observed) and isinstance(given, pd.DataFrame):
        _check_same_rows(observed, table, encoding)
    spread = _values(table.drop(columns=list(encoding.levels), errors="ignore"), encoding, "uncertainties")
    _refuse(spread < 0, table, encoding, "uncertainties", "is negative. An uncertainty is a standard deviation")
    owners = column_owners(encoding, encoding.measurements)
    lacking = owners[(np.isnan(spread) & ~np.isnan(values)).any(axis=0)].difference(encoding.levels)
    if len(lacking):
        warnings.warn(
            f"Values of {listing(lacking)} have no uncertainty, and get the study's noise alone.", stacklevel=2
        )
    return np.broadcast_to(spread, values.shape)


def _check_same_rows(observed: pd.DataFrame, uncertainties: pd.DataFrame, encoding: Encoding) -> None:
    """Rows pair up by position, so the labels that both tables have must agree."""
    ours, theirs = observed.index, uncertainties.index
    if not ours.equals(theirs) and ours.isin(theirs).all():
        raise ValueError("The uncertainties have the observations' row labels in another order. Sort both alike.")
    for name in observed.columns.intersection(uncertainties.columns).difference(encoding.measurements):
        here, there = (table[name].astype(object).where(table[name].notna(), "") for table in (observed, uncertainties))
        if len(differing := np.flatnonzero(here.to_numpy() != there.to_numpy())):
            row = differing[0]
            raise ValueError(
                f"Row {ours[row]} of the observations has {name} = {here.iloc[row]!r}, but row {theirs[row]} of the "
                f"uncertainties has {there.iloc[row]!r}. Both need the same rows in the same order."
            )


def _refuse(bad: Any, table: pd.DataFrame, encoding: Encoding, what: str, reason: str) -> None:
    if bad.any():
        row, column = np.argwhere(bad)[0]
        name = column_owners(encoding, encoding.measurements)[column]
        raise ValueError(f"The {what}: row {table.index[row]}, column {name!r}: {table[name].iloc[row]} {reason}.")


def _labels(table: pd.DataFrame, encoding: Encoding) -> pd.DataFrame:
    """An observation goes by its row label. A named index is a label column, and rows then go by position."""
    labels = table.drop(columns=encoding.measurements, errors="ignore")
    named = [name for name in table.index.names if name is not None]
    levels = table.index.to_frame(index=False)[[name for name in named if name not in labels]]
    plain = not named and table.index.nlevels == 1 and table.index.is_unique
    labels = pd.concat([levels, labels.reset_index(drop=True)], axis=1).rename(
        columns={"observation": "observation_label"}
    )
    labels.insert(0, "observation", table.index if plain else np.arange(len(table)))
    return labels
