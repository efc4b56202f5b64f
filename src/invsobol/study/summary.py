"""The size and column names of stored runs, which can be read without loading any library."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_FILE = "summary.json"


def write_summary(folder: Path, n_runs: int, parameters: Iterable[str], measurements: Iterable[str]) -> None:
    summary = {"n_runs": n_runs, "parameters": list(parameters), "measurements": list(measurements)}
    (folder / _FILE).write_text(json.dumps(summary))


def read_summary(folder: Path) -> dict[str, Any]:
    """Empty while the runs are not there. Damage is for the job that reads them to report."""
    try:
        return json.loads((folder / _FILE).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
