"""Turn columns of text cells into numbers, true/false values or text."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

Cells: TypeAlias = pa.ChunkedArray
_MISSING = pa.array(["", "na", "n/a", "#n/a", "nan", "-nan", "null", "<na>"])
_BOOLEANS = pa.array(["true", "false"])
# Wider than what can be read, so that a column of 1,234.5 or 12 % is reported rather than taken for text.
_LIKE_A_NUMBER = r"(?i)^[(+\x{2212}-]?(inf|infinity|[.,]?\pN[\pN.,\x{ff0e}'\x{2019}\pZ]*([ed][+-]?\d+)?[%)-]?)$"
_WITH_A_UNIT = r"^[\p{Sc}<>~\pZ+-]*\d[\d.,]*([eE][+-]?\d+)?[^\d]{0,12}\d?$"
_FEW_CATEGORIES = 20  # up to here, 5 mm and 10 mm may be meant as names
_PADDED_CODE = r"^0\d+$"
_EXACT_DIGITS = r"^-?\d{16,}$"


class UnreadableCell(Exception):
    """The cell at `position` is not of its column's type."""

    def __init__(self, position: int, cell: str, kind: pa.DataType, decimal: str) -> None:
        self.position = position
        if kind == pa.bool_():
            problem = "is neither true nor false, as the rest of the column is. Correct it."
        elif pc.match_substring_regex(cell.strip(), f"{_LIKE_A_NUMBER}|{_WITH_A_UNIT}").as_py():
            mark = "comma" if decimal == "," else "point"
            problem = (
                f"is not a plain number with a decimal {mark}. Write numbers like -1234{decimal}5 throughout, "
                "without thousands separators or units."
            )
        else:
            problem = "is not a number, though the column holds numbers. Correct it, empty it, or delete the row."
        super().__init__(f"{cell.strip()[:60]!r} {problem}")


def convert(cells: Cells, kind: pa.DataType, decimal: str) -> Cells:
    """`cells` as `kind`, with null for missing values. Raises `UnreadableCell` for the first that is neither."""
    try:
        return _cast(cells, kind, decimal)
    except pa.ArrowInvalid:
        start, stop = 0, len(cells)
        while stop - start > 1:
            middle = (start + stop) // 2
            start, stop = (middle, stop) if _fits(cells[start:middle], kind, decimal) else (start, middle)
        raise UnreadableCell(start, cells[start].as_py(), kind, decimal) from None


def value_type(cells: Cells, decimal: str) -> pa.DataType:
    """The type of a column of values. Stray words among numbers don't make it text: `convert` reports them."""
    if _fits(cells, pa.float64(), decimal):
        return pa.float64()
    distinct = pc.unique(_blank_missing(cells)).drop_null()
    pattern = _LIKE_A_NUMBER if len(distinct) <= _FEW_CATEGORIES else f"{_LIKE_A_NUMBER}|{_WITH_A_UNIT}"
    numbers = pc.sum(pc.match_substring_regex(distinct, pattern)).as_py()
    if 2 * numbers >= len(distinct):
        return pa.float64()
    return pa.bool_() if pc.all(pc.is_in(pc.utf8_lower(distinct), _BOOLEANS)).as_py() else pa.string()


@dataclass
class LabelType:
    """The narrowest type that loses nothing of the cells seen so far: the id 007 stays text."""

    decimal: str
    kinds: list[pa.DataType] = field(default_factory=lambda: [pa.int64(), pa.float64(), pa.bool_()])

    def see(self, cells: Cells) -> None:
        self.kinds = list(self._lossless(_blank_missing(cells), self.kinds))

    @property
    def kind(self) -> pa.DataType:
        return self.kinds[0] if self.kinds else pa.string()

    def _lossless(self, cells: Cells, kinds: Sequence[pa.DataType]) -> Iterator[pa.DataType]:
        if not kinds or _any_match(cells, _PADDED_CODE):
            return
        for kind in kinds:
            lossy = (kind == pa.int64() and (cells.null_count or _any_match(cells, "[xX]"))) or (
                kind == pa.float64() and _any_match(cells, _EXACT_DIGITS)
            )
            if not lossy and _fits(cells, kind, self.decimal):
                yield kind


def _any_match(cells: Cells, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _fits(cells: Cells, kind: pa.DataType, decimal: str) -> bool:
    try:
        _cast(cells, kind, decimal)
    except pa.ArrowInvalid:
        return False
    return True


def _cast(cells: Cells, kind: pa.DataType, decimal: str) -> Cells:
    if kind == pa.string():
        cells = pc.utf8_trim_whitespace(cells)
        return pc.if_else(pc.equal(cells, ""), None, cells)
    if decimal == ",":  # a point is then a thousands separator or a slip, and must not be read
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "!"), ",", ".")
    with suppress(pa.ArrowInvalid):  # most columns need no cleaning, which costs more than the cast
        return pc.cast(cells, kind)
    return pc.cast(pc.replace_substring(_blank_missing(cells), "\N{MINUS SIGN}", "-"), kind)


def _blank_missing(cells: Cells) -> Cells:
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), _MISSING), None, cells)
