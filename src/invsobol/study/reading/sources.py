"""Text and Parquet files as a header and a stream of blocks, each with the rows' numbers in the file."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

from invsobol.study.reading.layout import BLANKS, MAX_LINE, find_layout, split_rows
from invsobol.study.reading.names import Expected

Block = tuple[list[pa.ChunkedArray], NDArray[np.int64]]
BLOCK_SIZE = 1 << 24
_MAX_LINES_IN_CELL = 1000


class TextSource:
    typed = False

    def __init__(self, path: Path, expected: Expected) -> None:
        self._path = path
        with self._open() as file:
            self._layout = find_layout(file, expected)
        self.header = self._layout.header
        self.decimal = self._layout.decimal

    def has_more_rows_than(self, limit: int) -> bool:
        """Tells without parsing. Lines are counted only if the file's size suggests too many."""
        if self._path.stat().st_size / self._layout.line_length <= limit:
            return False
        with self._open() as file:
            filled = (line for line in file if line.strip(f'{self._layout.separator} \t\n"'))
            return next(islice(filled, limit + self._layout.header_lines, None), None) is not None

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        first_row = self._layout.header_row + 1
        with self._open() as file:
            for _ in range(self._layout.header_lines):
                file.readline()
            while text := _whole_rows(file):
                table, skipped = self._parse(self._regular(text), first_row)
                n_rows = len(table) + len(skipped)
                rows = first_row + np.delete(np.arange(n_rows), skipped)
                first_row += n_rows
                if _in_quotes(text) and n_rows < text.count("\n"):  # the rows after it would vanish into one cell
                    raise ValueError(f"row {first_row - 1} opens a quote that is never closed.")
                filled = _filled_rows(table)
                table = table.select(columns)
                if filled.any():
                    yield (table if filled.all() else table.filter(filled)).columns, rows[filled]

    def _open(self) -> TextIO:
        return self._path.open(encoding="utf-8-sig")

    def _regular(self, text: str) -> str:
        """Arrow's parser takes neither runs of blanks as one separator nor a blank before a quote."""
        separator = self._layout.separator
        if separator == BLANKS:
            irregular = text[0] == " " or text[-1] == " " or any(gap in text for gap in ("  ", "\t", " \n", "\n "))
        else:
            irregular = '"' in text and f'{separator} "' in text
        if not irregular:
            return text
        regular = io.StringIO()
        rows = (cells for cells, _ in split_rows(io.StringIO(text), separator))
        csv.writer(regular, delimiter=separator, lineterminator="\n").writerows(rows)
        return regular.getvalue()

    def _parse(self, text: str, first_row: int) -> tuple[pa.Table, list[int]]:
        """The cells as text, and the positions of the blank rows that were left out."""
        separator, width = self._layout.separator, len(self.header)
        skipped: list[int] = []
        faults: list[str] = []

        def on_uneven_row(row: pyarrow.csv.InvalidRow) -> str:
            if not row.text.strip(f'{separator} \t\n"'):
                skipped.append(row.number - 1)
                return "skip"
            faults.append(
                f"row {first_row + row.number - 1} has {row.actual_columns} cells, but the header (row "
                f"{self._layout.header_row}) has {width}: {row.text[:60]!r}. Give each row one cell per column, "
                "and put quotes around a cell that holds the separator."
            )
            return "error"

        data = text.encode()
        names = [str(i) for i in range(width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, ignore_empty_lines=False, invalid_row_handler=on_uneven_row
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid as error:
            raise ValueError(faults[0] if faults else f"can't be read from row {first_row} on: {error}") from None
        return table, skipped


class ParquetSource:
    typed = True
    decimal = "."

    def __init__(self, path: Path) -> None:
        self._path = path
        with pq.ParquetFile(path) as file:
            self._names = file.schema_arrow.names
            self._n_rows = file.metadata.num_rows
        self.header = ["" if name.startswith("__index_level_") else name for name in self._names]

    def has_more_rows_than(self, limit: int) -> bool:
        return self._n_rows > limit

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        names = [self._names[i] for i in columns]
        first_row = 1
        with pq.ParquetFile(self._path, buffer_size=1 << 16, pre_buffer=False) as file:
            for batch in file.iter_batches(max(1, BLOCK_SIZE // (8 * len(names))), columns=names, use_threads=False):
                yield [pa.chunked_array(batch[name]) for name in names], first_row + np.arange(len(batch))
                first_row += len(batch)


Source = TextSource | ParquetSource


def open_source(path: Path, expected: Expected) -> Source:
    with path.open("rb") as file:
        is_parquet = file.read(4) == b"PAR1"
    return ParquetSource(path) if is_parquet else TextSource(path, expected)


def _whole_rows(file: TextIO) -> str:
    text = file.read(BLOCK_SIZE) + file.readline(MAX_LINE)
    rest: list[str] = []
    in_quotes = _in_quotes(text)
    while in_quotes and len(rest) < _MAX_LINES_IN_CELL and (line := file.readline(MAX_LINE)):
        rest.append(line)
        in_quotes = not _in_quotes(line)
    return text + "".join(rest)


def _in_quotes(text: str) -> bool:
    return '"' in text and text.count('"') % 2 == 1


def _filled_rows(table: pa.Table) -> NDArray[np.bool_]:
    filled = np.zeros(len(table), dtype=bool)
    for cells in table.itercolumns():
        filled |= pc.fill_null(pc.not_equal(pc.utf8_trim_whitespace(cells), ""), False).to_numpy()
        if filled.all():
            break
    return filled
