"""Match the names that a user asks for with the columns of a file."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from invsobol.checks import listing


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


class Expected:
    """Names and patterns, in which `*` and `?` are wildcards. Brackets are plain text, as in `flux [W]`."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = list(patterns)
        self._exact = set(self.patterns)
        self._folded = {tidy(pattern).casefold(): pattern for pattern in self.patterns}
        self._globs = {pattern: _regex(pattern) for pattern in self.patterns if "*" in pattern or "?" in pattern}
        self._loose_globs = {pattern: re.compile(glob.pattern, re.IGNORECASE) for pattern, glob in self._globs.items()}

    def __contains__(self, column: str) -> bool:
        return column in self._exact or any(glob.fullmatch(column) for glob in self._globs.values())

    def count_found(self, cells: Sequence[str]) -> int:
        """How many of the patterns match one of `cells`, in any letter case."""
        cells = [tidy(cell) for cell in cells if cell]
        names = self._folded.keys() & {cell.casefold() for cell in cells}
        return len(names) + sum(any(map(glob.fullmatch, cells)) for glob in self._loose_globs.values())

    def respell(self, columns: Sequence[str]) -> list[str]:
        """Give columns the expected spacing and letter case, unless another column already has that name."""
        columns = [tidy(column) for column in columns]
        taken = set(columns)
        spellings = map(self._spelling, columns)
        return [column if spelling in taken else spelling for column, spelling in zip(columns, spellings, strict=True)]

    def pick(self, columns: Sequence[str]) -> list[str]:
        """The matching columns, in the order of the patterns. Each pattern must match."""
        present = set(columns)
        picked: list[str] = []
        for pattern in self.patterns:
            if pattern in present:
                picked.append(pattern)
            elif pattern in self._globs and (found := list(filter(self._globs[pattern].fullmatch, columns))):
                picked += found
            else:
                close = difflib.get_close_matches(pattern, columns, n=1)
                hint = f" Did you mean {close[0]!r}?" if close else ""
                raise ValueError(f"no column matches {pattern!r}.{hint} The columns are {listing(columns, most=8)}.")
        return list(dict.fromkeys(picked))

    def _spelling(self, column: str) -> str:
        if column in self._exact:
            return column
        if column.casefold() in self._folded:
            return self._folded[column.casefold()]
        if column not in self:
            for pattern, glob in self._loose_globs.items():
                if match := glob.fullmatch(column):
                    pieces = zip(re.split(r"[*?]", tidy(pattern)), (*match.groups(), ""), strict=True)
                    return "".join(literal + wild for literal, wild in pieces)
        return column


def _regex(pattern: str) -> re.Pattern[str]:
    parts = re.split(r"([*?])", tidy(pattern))
    return re.compile("".join({"*": "(.*)", "?": "(.)"}.get(part, re.escape(part)) for part in parts))


def match_columns(patterns: Sequence[str], columns: Sequence[str]) -> list[str]:
    """The `columns` that `patterns` name, whatever their spacing and letter case. Each pattern must match."""
    expected = Expected(patterns)
    original = dict(zip(expected.respell(columns), columns, strict=True))
    return [original[name] for name in expected.pick(list(original))]
