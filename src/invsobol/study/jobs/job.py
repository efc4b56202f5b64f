"""What every script does around its work: log, check its inputs and sources, and commit its output."""

import errno
import os
import resource
import sys
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from invsobol.study.cache import digest, new_entry, verify

FAILED = "Failed: "


@dataclass(frozen=True)
class Job:
    settings: dict[str, Any]
    inputs: dict[str, list[Path]]
    sources: dict[str, str]
    out: Path

    def input(self, name: str) -> Path:
        (entry,) = self.inputs[name]
        return entry

    def check_sources(self) -> None:
        """A result of edited code must not be stored under the key of the old code."""
        for path, expected in self.sources.items():
            if digest(path) != expected:
                raise changed_in_mid_run(path)


def changed_in_mid_run(path: str) -> ValueError:
    return ValueError(f"{path} changed while the study was running. Run the same command again.")


@contextmanager
def running(snakemake: Any) -> Iterator[Job]:
    """The planned step of this script. What it writes to `job.out` enters the cache only if it succeeds."""
    step = snakemake.params.step
    with logged(snakemake), _noting() as notes, new_entry(Path(snakemake.output[0]), notes) as out:
        inputs = {name: [verify(Path(entry)) for entry in entries] for name, entries in step["inputs"].items()}
        job = Job(step["settings"], inputs, step["sources"], out)
        job.check_sources()
        try:
            yield job
        finally:
            job.check_sources()


@contextmanager
def logged(snakemake: Any) -> Iterator[None]:
    """Send all output to the log, and end a failure with its cause, there and on the terminal."""
    os.environ["NUMBA_NUM_THREADS"] = str(snakemake.threads)  # Snakemake limits BLAS and OpenMP, but not Numba.
    terminal = os.dup(2)
    try:
        with Path(snakemake.log[0]).open("w") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        start = time.process_time()
        yield
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1e-6 if sys.platform == "darwin" else 1024e-6)
        print(f"Done in {time.process_time() - start:.2f} s of CPU after {start:.2f} s to start, within {peak:.0f} MB.")
    except (Exception, SystemExit) as error:  # A simulator may call sys.exit.
        message = f"{FAILED}{_cause(error)}\n"
        os.write(terminal, message.encode())
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.write(traceback.format_exc() + message)
        sys.exit(1)


def _cause(error: BaseException) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "No space is left on the disk. Free some and run the same command again; finished jobs are kept."
    return str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"


@contextmanager
def _noting() -> Iterator[list[str]]:
    """Collect what the library warns its user of, for the report."""
    notes: list[str] = []

    def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        print(f"{category.__name__}: {message}", file=sys.stderr)
        if issubclass(category, UserWarning) and str(message) not in notes:
            notes.append(str(message))

    with warnings.catch_warnings():
        warnings.showwarning = show  # type: ignore[assignment]
        yield notes
