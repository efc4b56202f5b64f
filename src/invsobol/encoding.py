"""Which columns of the mixture stand for which of the user's columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from invsobol import limits
from invsobol.checks import listing
from invsobol.core.arrays import Array, Indices
from invsobol.runs import Runs, is_text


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

    @classmethod
    def of(cls, runs: Runs) -> "Encoding":
        levels, constants, labels = {}, [], []
        for name, column in (*runs.x.items(), *runs.y.items()):
            if is_text(column):
                distinct = sorted(column.unique())
                if len(distinct) == 1:
                    constants.append(name)
                elif len(distinct) > min(limits.MAX_LEVELS, len(runs) // 3):
                    labels.append(name)
                else:
                    levels[name] = distinct
            elif _is_constant(column.to_numpy(float)):
                constants.append(name)
        return cls(list(runs.x.columns), list(runs.y.columns), levels, constants, labels)

    @cached_property
    def widths(self) -> dict[str, int]:
        widths = dict.fromkeys(self.parameters + self.measurements, 1)
        widths.update({name: len(levels) - 1 for name, levels in self.levels.items()})
        return widths | dict.fromkeys(self.constants + self.labels, 0)

    @cached_property
    def _starts(self) -> dict[str, int]:
        return dict(zip(self.widths, np.cumsum([0, *self.widths.values()]).tolist(), strict=False))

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
            return table[used].to_numpy(float)
        return np.column_stack([self._numbers(table[name]) for name in used])

    def matrix(self, runs: Runs) -> Array:
        """Every column of the mixture, in the user's units."""
        missing = [name for name in self.parameters if name not in runs.x]
        missing += [name for name in self.measurements if name not in runs.y]
        if missing:
            raise ValueError(f"The runs lack columns that the surrogate was fitted on: {listing(missing)}.")
        return np.hstack([self.numbers(runs.x, self.parameters), self.numbers(runs.y, self.measurements)])

    def _numbers(self, column: pd.Series) -> Array:
        if column.name not in self.levels:
            return column.to_numpy(float)
        levels = self.levels[column.name]
        codes = pd.Index(levels).get_indexer(column)
        return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(1, len(levels)))


def _is_constant(values: Array) -> bool:
    """Also where only rounding makes the values differ, as in the sum of fractions."""
    low, high = values.min(), values.max()
    return bool(high - low <= 8 * np.spacing(max(abs(low), abs(high))))
