"""Cut runs into chunks and pack fits into batches, so that each job is worth its start-up."""

from collections.abc import Iterable, Sequence
from typing import Any

Fit = dict[str, Any]

_FEW_JOBS = 16
_MANY_JOBS = 100
_SHORT_JOB_SECONDS = 15
_LONG_JOB_SECONDS = 120


def chunks(n_runs: int, size: int, finished: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Ranges that cover the first `n_runs` rows. Finished ones are used as they are, so they may overlap."""
    ranges: list[tuple[int, int]] = []
    row = 0
    for start, stop in [*sorted(chunk for chunk in finished if chunk[0] < n_runs), (n_runs, n_runs)]:
        ranges += [(first, min(first + size, start)) for first in range(row, start, size)]
        if max(row, start) < min(stop, n_runs):
            ranges.append((start, stop))
        row = max(row, stop)
    return ranges


def batches(cells: Sequence[Sequence[Fit]], n_runs: int) -> list[list[Fit]]:
    """One batch per cell (the seeds of one N and K), with long cells split and, in a large sweep, short ones joined.

    `n_runs` is a guess at the rows of a table whose fits use them all.
    """

    def seconds(fits: Iterable[Fit]) -> float:
        return sum(0.05 + 3e-6 * (fit["n_samples"] or n_runs) * fit["n_components"] for fit in fits)

    shortest = max(_SHORT_JOB_SECONDS, sum(map(seconds, cells)) / _MANY_JOBS)
    pieces: list[list[Fit]] = []
    for cell in cells:
        size = max(1, int(max(_LONG_JOB_SECONDS, shortest) / seconds(cell[:1])))
        pieces += [list(cell[start : start + size]) for start in range(0, len(cell), size)]
    if len(pieces) <= _FEW_JOBS:
        return pieces
    joined: list[list[Fit]] = [[]]
    for piece in pieces:
        if seconds(joined[-1]) >= shortest:
            joined.append([])
        joined[-1] += piece
    return joined
