"""Tables and runs on disk."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from invsobol.runs import Runs
from invsobol.study.summary import write_summary

FORMAT_VERSION = 1
_PROVENANCE = b"invsobol"


def write_table(table: pd.DataFrame, path: Path, provenance: Mapping[str, Any] | None = None) -> None:
    arrow = pa.Table.from_pandas(table, preserve_index=False)
    # Dictionaries and compression gain nothing on measured numbers, and take most of the time.
    pq.write_table(arrow.cast(_stamped(arrow.schema, provenance)), path, use_dictionary=False, compression="none")


def copy_table(source: Path, path: Path, provenance: Mapping[str, Any]) -> None:
    """Copy with `provenance`, a row group at a time: a table of posteriors may not fit in memory."""
    with pq.ParquetFile(source) as file, pq.ParquetWriter(path, _stamped(file.schema_arrow, provenance)) as writer:
        for group in range(file.num_row_groups):
            writer.write_table(file.read_row_group(group))


def load_table(path: Path) -> pd.DataFrame:
    with pq.ParquetFile(path) as file:
        return file.read().to_pandas(self_destruct=True)


def read_provenance(path: Path | str) -> dict[str, Any]:
    """The format version, config, seeds and package versions that a table of results carries."""
    return json.loads(pq.read_schema(path).metadata[_PROVENANCE])


def save_runs(runs: Runs, folder: Path) -> None:
    write_table(runs.x, folder / "x.parquet")
    write_table(runs.y, folder / "y.parquet")
    if runs.design is not None:
        np.save(folder / "design.npy", runs.design)
    write_summary(folder, len(runs), runs.x, runs.y)


def load_runs(folder: Path, prior: Any = None) -> Runs:
    design = np.load(folder / "design.npy") if (folder / "design.npy").exists() else None
    runs = Runs(load_table(folder / "x.parquet"), load_table(folder / "y.parquet"), design=design, prior=prior)
    pa.default_memory_pool().release_unused()
    return runs


def _stamped(schema: pa.Schema, provenance: Mapping[str, Any] | None) -> pa.Schema:
    record = json.dumps({"format_version": FORMAT_VERSION, **(provenance or {})})
    return schema.with_metadata((schema.metadata or {}) | {_PROVENANCE: record})
