"""Read a user's table of runs."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from invsobol import limits
from invsobol.checks import listing
from invsobol.runs import Runs
from invsobol.study.reading.names import Expected
from invsobol.study.reading.tables import TableFile


def read_runs(
    path: Path | str, parameters: Sequence[str], measurements: Sequence[str], drop_failed: bool = False
) -> Runs:
    """The runs in the columns that `parameters` and `measurements` name. Other columns are not read."""
    table = TableFile(path, [*parameters, *measurements])
    with table.errors_named():
        x_names, y_names = split_columns(table.columns, parameters, measurements)
    frame = table.read([*x_names, *y_names], numbered=True)
    with table.errors_named():
        if empty := _empty_columns(frame, named=[*parameters, *measurements]):
            frame = frame.drop(columns=empty)
            x_names, y_names = split_columns(list(frame), parameters, measurements)
            warnings.warn(f"Columns without any value are left out: {listing(empty)}.", stacklevel=2)
        _refuse_gaps(frame, drop_failed)
        _refuse_totals(frame)
        frame = frame.reset_index(drop=True)
        return Runs(frame[x_names], frame[y_names], drop_failed=drop_failed)


def split_columns(
    columns: Sequence[str], parameters: Sequence[str], measurements: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The columns of each side. A column that both sides match goes to the one that names it in full."""
    x_names, y_names = Expected(parameters).pick(columns), Expected(measurements).pick(columns)
    if both := [name for name in parameters if name in measurements]:
        raise ValueError(f"{listing(both)} can't be both a parameter and a measurement.")
    named_measurements = set(measurements)
    x_names = [name for name in x_names if name not in named_measurements]
    taken = set(x_names)
    y_names = [name for name in y_names if name not in taken]
    sides = ("parameters", x_names, limits.MAX_PARAMETERS), ("measurements", y_names, limits.MAX_MEASUREMENTS)
    for side, names, limit in sides:
        if not names:
            raise ValueError(f"no column is left for the {side}: the other side takes all that they match.")
        if len(names) > limit:
            raise ValueError(f"{len(names):,} {side} are past the limit of {limit:,}.")
    return x_names, y_names


def _empty_columns(frame: pd.DataFrame, named: Sequence[str]) -> list[str]:
    """Those that only a pattern took in. One that is asked for by name is refused."""
    return [name for name in frame if name not in named and frame[name].isna().all()]


def _refuse_gaps(frame: pd.DataFrame, drop_failed: bool) -> None:
    """`Runs` would refuse them too, but can't tell where they are in the file."""
    gaps = pd.DataFrame({name: _gaps(column) for name, column in frame.items()})
    if empty := list(gaps.columns[gaps.all()]):
        raise ValueError(f"no values in column {listing(empty)}. Leave it out of the parameters and measurements.")
    rows = gaps.index[gaps.any(axis=1)]
    if len(rows) and not drop_failed:
        shown = ", ".join(map(str, rows[:5])) + (", ..." if len(rows) > 5 else "")
        raise ValueError(
            f"row {rows[0]}, column {gaps.loc[rows[0]].idxmax()!r}: the value is missing or not finite, as in "
            f"{len(rows):,} of {len(frame):,} runs (rows {shown}). Fill them in, or set `drop_failed: true` "
            "to leave these runs out, which changes the prior."
        )


def _refuse_totals(frame: pd.DataFrame) -> None:
    """A spreadsheet's last row of sums would pass for one extreme run, and dominate every variance."""
    numbers = frame.select_dtypes("number")
    sums = pd.Series({name: column.iloc[:-1].sum() for name, column in numbers.items()})
    if len(frame) >= limits.MIN_RUNS and sums.any() and np.allclose(numbers.iloc[-1], sums, rtol=1e-3, atol=0):
        raise ValueError(f"row {frame.index[-1]} holds the totals of the rows above it. Delete it.")


def _gaps(column: pd.Series) -> pd.Series:
    return ~np.isfinite(column) if pd.api.types.is_float_dtype(column) else column.isna()
