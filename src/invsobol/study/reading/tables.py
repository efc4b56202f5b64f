"""Read a user's table, whole or in batches. Every error names the file, and the row and column where it can."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from invsobol import limits
from invsobol.checks import listing
from invsobol.study.reading.cells import LabelType, UnreadableCell, convert, value_type
from invsobol.study.reading.names import Expected
from invsobol.study.reading.sources import open_source

MAX_COLUMNS = 2 * (limits.MAX_PARAMETERS + limits.MAX_MEASUREMENTS)
_ROW = "\0row"  # no column of a file has this name


def read_header(path: Path | str, expected: Sequence[str] = ()) -> list[str]:
    """The names of the columns.

    `expected` holds the names or patterns (`band_*`) of the columns of values. They help to find the header below a
    title, and matching columns get their spelling. A file need not have them all.
    """
    return TableFile(path, expected).columns


def read_table(path: Path | str, expected: Sequence[str] = (), *, numbered: bool = False) -> pd.DataFrame:
    """The whole table. Empty cells are missing values. With `numbered`, the index is each row's number in the file.

    An expected column (every column, if none is named) may not mix numbers and words. The others are labels,
    and keep whatever they hold.
    """
    table = TableFile(path, expected)
    return table.read(table.columns, numbered=numbered)


def read_batches(
    path: Path | str, expected: Sequence[str] = (), rows: int = 65_536, *, numbered: bool = False
) -> Iterator[pd.DataFrame]:
    """`read_table` in pieces of `rows` rows (the last may be shorter), for a file of any length."""
    table = TableFile(path, expected)
    start = 0
    pending: list[pa.Table] = []
    for block in table.blocks(table.columns):
        waiting = pa.concat_tables([*pending, block])
        while len(waiting) >= rows:
            yield _frame(waiting[:rows], start, numbered)
            waiting, start = waiting[rows:], start + rows
        pending = [waiting]
    if len(waiting):
        yield _frame(waiting, start, numbered)


class TableFile:
    def __init__(self, path: Path | str, expected: Sequence[str]) -> None:
        self.path = Path(path)
        self._expected = Expected(expected)
        with self.errors_named():
            self._source = open_source(self.path, self._expected)
            if len(self._source.header) > MAX_COLUMNS:
                raise ValueError(f"{len(self._source.header):,} columns are past the limit of {MAX_COLUMNS:,}.")
            names = self._expected.respell(self._source.header)
            self._positions = self._distinct_positions(names)
        self.columns = list(self._positions)

    def read(self, columns: Sequence[str], *, numbered: bool) -> pd.DataFrame:
        most_rows = min(limits.MAX_RUNS, limits.MAX_VALUES // len(columns))
        too_long = ValueError(
            f"{self.path}: more than {most_rows:,} rows, which is the limit for {len(columns):,} columns. "
            "Use a random sample of the rows."
        )
        with self.errors_named():
            refused = self._source.has_more_rows_than(most_rows)
        if refused:
            raise too_long
        blocks, n_rows = [], 0
        for block in self.blocks(columns):
            blocks.append(block)
            if (n_rows := n_rows + len(block)) > most_rows:
                raise too_long
        return _frame(pa.concat_tables(blocks), 0, numbered)

    def blocks(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Blocks of rows, all with the same column types."""
        with self.errors_named():
            kinds = self._label_types([name for name in columns if name not in self._expected])
            empty = True
            for cells, rows in self._source.blocks([self._positions[name] for name in columns]):
                block = {name: self._values(name, cells[i], rows, kinds) for i, name in enumerate(columns)}
                yield pa.table({**block, _ROW: rows})
                empty = False
            if empty:
                raise ValueError("there are no rows below the header.")

    @contextmanager
    def errors_named(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise ValueError(f'{self.path}: not UTF-8 text. Save it as "CSV UTF-8" or as Parquet.') from None
        except (OSError, pa.ArrowException, csv.Error) as error:
            raise ValueError(f"{self.path}: can't be read: {getattr(error, 'strerror', None) or error}") from None
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None

    def _is_value(self, name: str) -> bool:
        return not self._expected.patterns or name in self._expected

    def _distinct_positions(self, names: Sequence[str]) -> dict[str, int]:
        repeated = {name for name, count in Counter(names).items() if name and count > 1}
        if ambiguous := sorted(name for name in repeated if self._source.typed or self._is_value(name)):
            raise ValueError(f"several columns are named {listing(ambiguous)}. Rename or delete the extra ones.")
        return {f"{name} (column {i + 1})" if name in repeated else name: i for i, name in enumerate(names) if name}

    def _label_types(self, labels: Sequence[str]) -> dict[str, pa.DataType]:
        """Takes a pass of its own, as the last row can turn a column of whole numbers into text."""
        if self._source.typed or not labels:
            return {}
        types = {name: LabelType(self._source.decimal) for name in labels}
        for cells, _ in self._source.blocks([self._positions[name] for name in labels]):
            for label, column in zip(types.values(), cells, strict=True):
                label.see(column)
        return {name: label.kind for name, label in types.items() if label.kinds or not self._is_value(name)}

    def _values(
        self, name: str, cells: pa.ChunkedArray, rows: np.ndarray, kinds: dict[str, pa.DataType]
    ) -> pa.ChunkedArray:
        """One block of a column. Its type is settled by its first block, and noted in `kinds`."""
        if self._source.typed:
            if not self._is_value(name):
                return cells
            if pa.types.is_nested(cells.type):
                raise ValueError(f"column {name!r} holds {cells.type}. Give each value a column of its own.")
            if pa.types.is_decimal(cells.type) or pa.types.is_null(cells.type):
                return cells.cast(pa.float64())
            if cells.type not in (pa.string(), pa.large_string()):
                return cells
        if name not in kinds:
            kinds[name] = value_type(cells, self._source.decimal)
        try:
            return convert(cells, kinds[name], self._source.decimal)
        except UnreadableCell as error:
            raise ValueError(f"row {rows[error.position]}, column {name!r}: {error}") from None


def _frame(table: pa.Table, start: int, numbered: bool) -> pd.DataFrame:
    frame = table.drop_columns(_ROW).to_pandas(use_threads=False)
    frame.index = pd.Index(table[_ROW].to_numpy(), name="row") if numbered else pd.RangeIndex(start, start + len(table))
    return frame
