"""CPU time and peak memory of reading a large CSV, and of drawing a finished study's figures and report.

python benchmarks/files.py [--gigabytes 1] [--results results --geometries workflow/resources/geometries.csv]
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from invsobol.study.reading import read_batches, read_runs, read_table

COLUMNS = [f"x{i}" for i in range(4)] + [f"y{i}" for i in range(36)]


def write_csv(path: Path, gigabytes: float) -> None:
    rng = np.random.default_rng(0)
    schema = pa.schema([("id", pa.int64()), *((name, pa.float64()) for name in COLUMNS)])
    with pyarrow.csv.CSVWriter(path, schema) as writer:
        while path.stat().st_size < gigabytes * 1e9:
            writer.write(pa.table([rng.integers(10**6, size=10_000), *rng.random((40, 10_000))], schema=schema))


def with_pyarrow(path: Path) -> None:
    pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(use_threads=False)).to_pandas(use_threads=False)


def as_runs(path: Path) -> None:
    read_runs(path, ["x*"], ["y*"])


def as_observations(path: Path) -> None:
    for _ in read_batches(path, COLUMNS):
        pass


def figures(results: Path, geometries: Path | None, out: Path) -> None:
    from invsobol.study.figures import draw_figures

    draw_figures(results / "tables", out, geometries=read_table(geometries) if geometries else None)


def report(results: Path, out: Path) -> None:
    from invsobol.study.report import write_report

    write_report(results / "tables", out, out / "report.html", provenance={})


def measure(work: Callable[[], None]) -> tuple[float, float]:
    start = time.process_time()
    work()
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1, help="size of the CSV; 0 skips reading")
    parser.add_argument("--results", type=Path)
    parser.add_argument("--geometries", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        work = []
        if options.gigabytes:
            write_csv(folder / "runs.csv", options.gigabytes)
            work += [partial(read, folder / "runs.csv") for read in (with_pyarrow, as_runs, as_observations)]
        if options.results:
            work += [
                partial(figures, options.results, options.geometries, folder),
                partial(report, options.results, folder),
            ]
        for step in work:
            with ProcessPoolExecutor(1) as process:  # a process each, for a peak of its own
                seconds, peak = process.submit(measure, step).result()
            print(f"{step.func.__name__:16} {seconds:6.1f} s {peak:6.2f} GB")


if __name__ == "__main__":
    main()
