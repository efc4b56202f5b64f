"""A table of runs: parameters and the measurements that they gave. Input is checked here, once."""

import copy
import warnings
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from invsobol import limits
from invsobol.checks import listing
from invsobol.core.arrays import Array, Indices, Mask, Seed, slices
from invsobol.core.design import N_SCRAMBLES
from invsobol.core.hashing import Keys, count_repeats, rank_keys, scatter
from invsobol.core.scales import noise_variance
from invsobol.noise import Noise

if TYPE_CHECKING:
    from invsobol.prior import Prior

N_FOLDS = 4
ALL = "all"
_CHUNK_VALUES = 2**19


class Runs:
    """Parameters `x` and measurements `y`, as DataFrames or arrays with one row per run.

    Columns hold numbers, true/false or text. Runs with a missing or infinite value are refused unless `drop_failed`.
    Estimates gain much from knowing the `prior` that `x` was drawn from, and the Sobol' `design` behind it, in its
    order. `simulate` sets both.
    """

    def __init__(
        self,
        x: Any,
        y: Any,
        design: Array | None = None,
        drop_failed: bool = False,
        prior: "Prior | Mapping[str, Any] | None" = None,
    ) -> None:
        self.prior = prior
        self.source: Runs | None = None  # The whole of which these runs are a fold or a head.
        self.x, self.y = _as_table(x, "x", limits.MAX_PARAMETERS), _as_table(y, "y", limits.MAX_MEASUREMENTS)
        self.design = None if design is None else np.asarray(design, dtype=float)
        self._check_shape()
        self._align(labelled=all(isinstance(each, pd.DataFrame | pd.Series) for each in (x, y)))
        failed = _failed(self.x) | _failed(self.y)
        if failed.any():
            self._drop(failed, allowed=drop_failed)
        if len(self) == 0:
            raise ValueError("There are no runs: x and y have no usable rows.")

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        return f"<Runs: {len(self):,} runs, {self.x.shape[1]} parameters, {self.y.shape[1]} measurements>"

    @cached_property
    def keys(self) -> Keys:
        """A label per run that stands in for row order. Runs that repeat one draw of the parameters share theirs."""
        if self.design is not None:
            return scatter(np.arange(len(self)))
        parameters = [as_numbers(column) for _, column in self.x.items()]
        keys = rank_keys(parameters)
        n_draws = np.count_nonzero(np.diff(np.sort(keys))) + 1
        many_levels = max(0.9 * n_draws, limits.MAX_LEVELS if len(parameters) == 1 else 20)
        if n_draws == len(self) or any(len(pd.unique(column)) > many_levels for column in parameters):
            return keys
        # Without a continuous parameter, equal rows are separate draws that fell on the same levels.
        keys = keys + rank_keys(as_numbers(column) for _, column in self.y.items())
        return scatter(keys + count_repeats(keys).astype(np.uint64))

    @cached_property
    def folds(self) -> Indices:
        """The fold of each run, from 0 to N_FOLDS - 1. A fold of a design is made of whole scrambles."""
        if self.design is not None:
            return np.arange(len(self)) % N_SCRAMBLES % N_FOLDS
        return self.draws() % N_FOLDS

    def shuffled_rows(self) -> Indices:
        """The rows in an order that is random, yet the same however they were given."""
        order = np.argsort(self.keys)  # Several times faster than a stable sort, which only equal keys need.
        return order if np.diff(self.keys[order]).all() else np.argsort(self.keys, kind="stable")

    def draws(self) -> Indices:
        """Numbers the distinct draws from 0, in the order of `shuffled_rows`."""
        return np.unique(self.keys, return_inverse=True)[1]

    def take(self, rows: Indices | Mask | slice) -> "Runs":
        """Some of the runs, which keep their keys and folds but may no longer follow the design or the prior."""
        taken = copy.copy(self)
        taken.x, taken.y, taken.design, taken.prior = self.x.iloc[rows], self.y.iloc[rows], None, None
        taken.source = None
        taken.keys, taken.folds = self.keys[rows], self.folds[rows]
        return taken

    def head(self, n_runs: int) -> "Runs":
        """The first `n_runs` of a design, or a choice from a table that doesn't depend on its row order."""
        if n_runs >= len(self):
            return self
        rows = np.arange(n_runs) if self.design is not None else np.sort(self.shuffled_rows()[:n_runs])
        head = self._part(rows)
        head.design, head.prior = None if self.design is None else self.design[:n_runs], self.prior
        return head

    def split(self) -> tuple["Runs", "Runs"]:
        """Three quarters to train on, and one to hold out."""
        held_out = self.folds == N_FOLDS - 1
        return self._part(~held_out), self._part(held_out)

    def with_noise(self, noise: Noise | None, *, rng: Seed = 0) -> "Runs":
        """The same runs with one draw of `noise` added to the measurements."""
        if not noise:
            return self
        std, relative = noise.levels(self.y.columns.tolist())
        numeric = np.array([dtype.kind == "f" for dtype in self.y.dtypes])
        names, levels = self.y.columns[numeric], np.column_stack([std, relative])[numeric]
        columns = np.array(self.y.loc[:, numeric].to_numpy(float).T, order="C")
        generator, by_key = np.random.default_rng(rng), self.shuffled_rows()
        for i in np.argsort(names):  # Dealt out by name and key, so that the order of columns and rows has no effect.
            spread = np.sqrt(noise_variance(columns[i, by_key], *levels[i]))
            columns[i, by_key] += spread * generator.standard_normal(len(self))
        noisy = copy.copy(self)
        noisy.y = pd.DataFrame(columns.T, index=self.y.index, columns=names, copy=False)
        if not numeric.all():
            noisy.y = pd.concat([noisy.y, self.y.loc[:, ~numeric]], axis=1)[self.y.columns]
        return noisy

    def chunks(self) -> list[slice]:
        """Slices of rows that are small enough to copy freely."""
        step = max(_CHUNK_VALUES // (self.x.shape[1] + self.y.shape[1]), 256)
        return slices(len(self), step)

    def check_enough(self) -> None:
        if (n_draws := len(pd.unique(self.keys))) < limits.MIN_RUNS:
            raise ValueError(
                f"Too few runs: at least {limits.MIN_RUNS} distinct runs are needed, and there are {n_draws}."
            )

    def _part(self, rows: Indices | Mask) -> "Runs":
        part = self.take(rows)
        part.source = self.source or self
        return part

    def _check_shape(self) -> None:
        if len(self.x) != len(self.y):
            raise ValueError(f"x has {len(self.x):,} rows and y has {len(self.y):,}; both need one row per run.")
        if self.design is not None and (self.design.ndim != 2 or len(self.design) != len(self)):
            raise ValueError(f"design has shape {self.design.shape}; it needs one row for each of {len(self):,} runs.")
        names = Counter(self.x.columns.tolist() + self.y.columns.tolist())
        if repeated := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"Column names must be unique; repeated: {listing(repeated)}. Rename them.")
        if ALL in names:
            raise ValueError(f"A column is named {ALL!r}, which stands for every column in the results. Rename it.")
        if len(self) * len(names) > limits.MAX_VALUES:
            raise ValueError(f"The runs hold {len(self) * len(names):,} values; the limit is {limits.MAX_VALUES:,}.")

    def _align(self, *, labelled: bool) -> None:
        """Rows pair up by position, unless the labels say otherwise: then neither reading is safe."""
        ours, theirs = self.x.index, self.y.index
        if not ours.equals(theirs):
            if labelled and ours.isin(theirs).all():
                raise ValueError(
                    "x and y have the same row labels in a different order. "
                    "Pass y.loc[x.index] to pair rows by label, or y.set_axis(x.index) to pair them by position."
                )
            self.y = self.y.set_axis(ours)

    def _drop(self, failed: Mask, *, allowed: bool) -> None:
        rows = pd.concat([self.x[failed], self.y[failed]], axis=1)
        columns = [name for name in rows.columns if _failed(rows[[name]]).any()]
        found = f"{len(rows):,} of {len(self):,} runs have a missing or infinite value in {listing(columns)}"
        if not allowed:
            raise ValueError(
                f"{found}: rows {listing(rows.index.tolist())}. Fix them, or set drop_failed to drop them."
            )
        warnings.warn(
            f"{found} and were dropped. This changes the prior: results describe only the runs that succeeded.",
            stacklevel=3,
        )
        self.x, self.y, self.design, self.prior = self.x[~failed], self.y[~failed], None, None


def is_text(column: pd.Series) -> bool:
    return column.dtype.kind not in "fb"


def as_numbers(column: pd.Series) -> Array:
    """The column's values, with text replaced by its position in the alphabetical list of levels."""
    return (pd.factorize(column, sort=True)[0] if is_text(column) else column.to_numpy()).astype(float, copy=False)


def _as_table(values: Any, side: str, max_columns: int) -> pd.DataFrame:
    if not isinstance(values, pd.DataFrame | pd.Series | dict) and np.ndim(values) not in (1, 2):
        raise ValueError(f"{side} must be a table with one row per run; it has {np.ndim(values)} dimensions.")
    table = pd.DataFrame(values)
    if not 1 <= table.shape[1] <= max_columns:
        raise ValueError(f"{side} has {table.shape[1]:,} columns; it needs 1 to {max_columns:,}. Rows are runs.")
    if len(table) > limits.MAX_RUNS:
        raise ValueError(f"{side} has {len(table):,} rows; the limit is {limits.MAX_RUNS:,}.")
    names = table.columns.tolist()
    unnamed = names == list(range(len(names)))
    table = table.set_axis([f"{side}{name + 1}" if unnamed else str(name) for name in names], axis=1)
    if _is_all_floats(table):
        return table
    return pd.concat([_as_column(column) for _, column in table.items()], axis=1)


def _as_column(column: pd.Series) -> pd.Series:
    """One of three kinds: float, bool or text."""
    column = column.astype(object) if isinstance(column.dtype, pd.CategoricalDtype) else column
    kind = pd.api.types.infer_dtype(column)
    if kind == "complex":
        raise ValueError(f"Column {column.name!r} is complex. Split it into two real columns.")
    if kind == "boolean" and not column.hasnans:
        return column.astype(bool)
    if kind in ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty"):
        return pd.to_numeric(column).astype(float)
    if kind in ("mixed", "mixed-integer"):
        odd = column[pd.to_numeric(column, errors="coerce").isna() & column.notna()]
        if 0 < len(odd) < column.count():
            raise ValueError(f"Column {column.name!r} mixes numbers and text: row {odd.index[0]} is {odd.iloc[0]!r}.")
    return column.astype("string")


def _is_all_floats(table: pd.DataFrame) -> bool:
    return set(table.dtypes.tolist()) == {np.dtype(float)}


def _failed(table: pd.DataFrame) -> Mask:
    if _is_all_floats(table):
        return ~np.isfinite(table.to_numpy()).all(axis=1)
    return table.isna().to_numpy().any(axis=1) | np.isinf(table.select_dtypes(float).to_numpy(float)).any(axis=1)
