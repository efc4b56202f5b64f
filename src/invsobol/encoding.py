"""Which columns of the mixture stand for which of the user's columns."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from invsobol import limits
from invsobol.checks import listing
from invsobol.core.arrays import Array, Indices, Mask
from invsobol.core.hashing import Keys, row_fingerprints
from invsobol.noise import Noise
from invsobol.runs import Runs


@dataclass(frozen=True)
class Encoding:
    """A number or true/false takes one column; text takes a 0/1 column for each level but the first.

    Constant columns and row labels take none. The parameters come first.
    """

    parameters: list[str]
    measurements: list[str]
    levels: dict[str, list[str]]  # Of text columns.
    constants: list[str]
    labels: list[str]  # Text with too many levels to learn from.
    flags: list[str]  # True/false columns.

    @classmethod
    def of(cls, runs: Runs) -> "Encoding":
        if not isinstance(runs, Runs):
            raise ValueError(f"Expected Runs, not {type(runs).__name__}. Wrap your tables in invsobol.Runs(x, y).")
        runs = runs.source or runs  # So that every fold of a study sees the same kinds of column.
        levels, constants, labels, flags = {}, [], [], []
        for table in (runs.x, runs.y):
            names, kinds = (
                np.array(table.columns.tolist(), dtype=object),
                np.array([dtype.kind for dtype in table.dtypes.tolist()]),
            )
            numeric = (kinds == "f") | (kinds == "b")
            flags += list(names[kinds == "b"])
            constants += list(
                names[numeric][_is_constant((table if numeric.all() else table.loc[:, numeric]).to_numpy(float))]
            )
            for name in names[~numeric]:
                distinct = sorted(table[name].unique())
                if len(distinct) == 1:
                    constants.append(name)
                elif len(distinct) > min(limits.MAX_LEVELS, len(runs) // 3):
                    labels.append(name)
                else:
                    levels[name] = distinct
        return cls(runs.x.columns.tolist(), runs.y.columns.tolist(), levels, constants, labels, flags)

    @cached_property
    def widths(self) -> dict[str, int]:
        widths = dict.fromkeys(self.parameters + self.measurements, 1)
        widths.update({name: len(levels) - 1 for name, levels in self.levels.items()})
        return widths | dict.fromkeys(self.constants + self.labels, 0)

    @cached_property
    def _starts(self) -> dict[str, int]:
        return dict(zip(self.widths, np.cumsum([0, *self.widths.values()]).tolist(), strict=False))

    def sides(self) -> dict[str, tuple[list[str], list[str]]]:
        """What is given and what is the target, in each direction."""
        return {"inverse": (self.measurements, self.parameters), "direct": (self.parameters, self.measurements)}

    @property
    def can_be_fitted(self) -> bool:
        return bool(len(self.columns(self.parameters)) and len(self.columns(self.measurements)))

    def check_same_columns(self, other: "Encoding") -> None:
        if different := {*self.parameters} ^ {*other.parameters} | {*self.measurements} ^ {*other.measurements}:
            raise ValueError(
                f"The surrogate was fitted on other columns than these runs have: {listing(sorted(different))}."
            )

    def warn_of_undefined(self) -> None:
        """Tells the user why some indices are NaN."""
        for names, reason in (
            (self.constants, "Constant columns have no variance to explain, so their indices as a target are NaN"),
            (self.levels, "Text columns have no variance to explain, so their indices as a target are NaN"),
            (
                self.labels,
                "Text columns with this many distinct values are taken for row labels; their indices are NaN",
            ),
        ):
            if names:
                warnings.warn(f"{reason}: {listing(names, most=20)}.", stacklevel=4)

    def columns(self, names: Iterable[str]) -> Indices:
        """Where the named columns are in the mixture."""
        return np.array([self._starts[name] + i for name in names for i in range(self.widths[name])], dtype=np.intp)

    def numeric(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that can be a target: numbers that vary."""
        return [name for name in names if self.widths[name] == 1 and name not in self.levels]

    def numbers(self, table: pd.DataFrame, names: Iterable[str]) -> Array:
        """The named columns in the order of `columns`, still in the user's units. A missing value stays NaN."""
        used = [name for name in names if self.widths[name]]
        if not self.levels.keys() & used:
            return (table if used == table.columns.tolist() else table[used]).to_numpy(float)
        return np.column_stack([self._numbers(table[name]) for name in used])

    def matrix(self, runs: Runs, rows: slice = slice(None)) -> Array:
        """Every column of the mixture, in the user's units."""
        missing = {*self.parameters} - {*runs.x.columns.tolist()} | {*self.measurements} - {*runs.y.columns.tolist()}
        if missing:
            raise ValueError(f"The runs lack columns that the surrogate was fitted on: {listing(sorted(missing))}.")
        return np.hstack(
            [self.numbers(runs.x.iloc[rows], self.parameters), self.numbers(runs.y.iloc[rows], self.measurements)]
        )

    def noise_levels(self, noise: Noise) -> tuple[Array, Array]:
        """`std` and `relative` for every column of the mixture; 0 where it isn't a measured number."""
        levels = np.zeros((2, sum(self.widths.values())))
        measured = set(self.numeric(self.measurements)) - set(self.flags)
        noisy = np.array([name in measured for name in self.measurements])
        columns = self.columns(name for name in self.measurements if name in measured)
        levels[:, columns] = np.array(noise.levels(self.measurements))[:, noisy]
        return levels[0], levels[1]

    def fingerprints(self, runs: Runs) -> Keys:
        """Equal for two runs only if all their values are."""
        return np.concatenate([row_fingerprints(self.matrix(runs, rows)) for rows in runs.chunks()])

    def _numbers(self, column: pd.Series) -> Array:
        if column.name not in self.levels:
            return column.to_numpy(float)
        levels = self.levels[column.name]
        codes = pd.Index(levels).get_indexer(column)
        return np.where(column.isna().to_numpy()[:, None], np.nan, codes[:, None] == np.arange(1, len(levels)))


def _is_constant(values: Array) -> Mask:
    """Also where only rounding makes the values differ, as in the sum of fractions."""
    low, high = values.min(axis=0), values.max(axis=0)
    return high - low <= 8 * np.spacing(np.maximum(np.abs(low), np.abs(high)))
