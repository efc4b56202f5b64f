"""Join the chunks of a simulation."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from invsobol.study.storage import load_table


def join_chunks(entries: Sequence[Path], starts: Sequence[int], n_runs: int) -> pd.DataFrame:
    """The first `n_runs` rows. Chunks of an earlier, different cut may overlap or reach further."""
    parts: list[pd.DataFrame] = []
    done = 0
    for entry, start in zip(entries, starts, strict=True):
        part = load_table(entry / "y.parquet").iloc[done - start : n_runs - start]
        if parts and (odd := set(part) ^ set(parts[0])):
            raise ValueError(f"The simulator returned {min(odd)!r} for only one of runs 0 and {done}.")
        parts.append(part)
        done += len(part)
    return pd.concat(parts, ignore_index=True)
