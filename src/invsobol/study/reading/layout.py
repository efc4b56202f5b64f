"""Find the separator, the header row and the decimal mark from the first lines of a text table."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TextIO

from invsobol.study.reading.names import Expected

BLANKS = " "
SEPARATORS = ("\t", ";", ",", "|", BLANKS)  # in order of preference
MAX_LINE = 4_000_000
_SAMPLE_LINES = 500
_SAMPLE_CELLS = 64  # per row: enough to tell the layout, however wide the table
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    header: list[str]  # empty text where a column has neither name nor values
    header_row: int  # as a spreadsheet counts, from 1
    header_lines: int  # lines up to the end of the header; a quoted cell may span several
    line_length: float


def split_rows(lines: Iterable[str], separator: str) -> Iterator[tuple[list[str], int]]:
    """The cells of each row, with the number of lines read so far."""
    if separator == BLANKS:
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield cells, reader.line_num


def find_layout(file: TextIO, expected: Expected) -> Layout:
    lines = _sample(file)
    readings = [reading for separator in SEPARATORS if (reading := _read_as(lines, separator, expected))]
    if not readings:
        raise ValueError("the file holds no table." if "".join(lines).strip() else "the file is empty.")
    (found, *_), layout = max(readings, key=lambda reading: reading[0])
    if not found and all(_NUMBER.fullmatch(name) for name in layout.header if name):
        raise ValueError(
            f"row {layout.header_row} holds only numbers. Above it, put a row with a name for each column."
        )
    return layout


def _sample(file: TextIO) -> list[str]:
    lines: list[str] = []
    size = 0
    while len(lines) < _SAMPLE_LINES and size < MAX_LINE and (line := file.readline(MAX_LINE)):
        if len(line) == MAX_LINE:
            raise ValueError(f"row {len(lines) + 1} is longer than the limit of {MAX_LINE:,} characters.")
        if "\0" in line:
            raise UnicodeError
        lines.append(line)
        size += len(line)
    return lines


def _read_as(lines: Sequence[str], separator: str, expected: Expected) -> tuple[tuple[int, ...], Layout] | None:
    """The layout under one separator, with a score that is highest for the right one."""
    try:
        rows = [([cell.strip() for cell in cells], end) for cells, end in split_rows(lines, separator)]
    except csv.Error:  # under a wrong separator, a wide row is one oversized cell
        return None
    filled = {at: cells for at, (cells, _) in enumerate(rows) if any(cells)}
    if not filled:
        return None
    last_rows = list(filled.values())[len(filled) // 2 :]
    width = Counter(map(len, last_rows)).most_common(1)[0][0]
    used = {i for cells in last_rows if len(cells) == width for i, cell in enumerate(cells) if cell}
    after_first = used - {0}  # row ids often have no name

    def header_score(at: int) -> tuple[int, bool]:
        cells = _without_comment_mark(filled[at], separator, expected)
        named = sum(1 for i, cell in enumerate(cells) if cell and i in after_first)
        return expected.count_found(cells), 2 * named > len(after_first) or (width == 1 and len(cells) == 1)

    header_at = max(list(filled)[: _SAMPLE_LINES // 5], key=header_score)
    header = _without_comment_mark(filled[header_at], separator, expected)
    if separator == BLANKS and len(header) > 1 and all(name.endswith(SEPARATORS) for name in header[:-1]):
        return None  # `a, b, c`: the blanks only pad another separator
    body = [cells for at, cells in filled.items() if at > header_at]
    if body and not any(header[width:]) and max(used, default=0) < len(header):  # stray separators at the end
        header = (header + [""] * width)[:width]
    header = [name or (f"column {i + 1}" if i in used else "") for i, name in enumerate(header)]
    aligned = [cells[:_SAMPLE_CELLS] for cells in body if len(cells) == len(header)]
    numbers = [cell for cells in aligned for cell in cells if _NUMBER.fullmatch(cell)]
    score = (expected.count_found(header), len(header) > 1 and bool(aligned), sum(map(len, numbers)), len(header) > 1)
    line_length = sum(map(len, lines)) / len(lines)
    return score, Layout(
        separator, _decimal(numbers, separator), header, header_at + 1, rows[header_at][1], line_length
    )


def _without_comment_mark(cells: list[str], separator: str, expected: Expected) -> list[str]:
    """`numpy.savetxt` and many programs start the header with `# `."""
    if cells[0] in expected.patterns:
        return cells
    if separator == BLANKS and cells[0] == "#":
        return cells[1:]
    return [cells[0].removeprefix("# "), *cells[1:]]


def _decimal(numbers: Sequence[str], separator: str) -> str:
    """The mark that most numbers use, leaving out those like 1,234. Failing that, the separator's custom."""
    telling = "".join(number for number in numbers if not _THOUSANDS.fullmatch(number))
    points, commas = telling.count("."), telling.count(",")
    return "," if commas > points or (commas == points and separator == ";") else "."
