"""What the rules ask of the plan, and what happens as Snakemake starts and ends."""

import fcntl
import math
import os
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from invsobol.study.cache import draft_of, notes_of
from invsobol.study.jobs.job import FAILED
from invsobol.study.layout import LOGS, RESULTS
from invsobol.study.planning.plan import make_plan
from invsobol.study.planning.resources import request
from invsobol.study.planning.steps import Plan
from invsobol.study.planning.validation import check_yaml, validate
from invsobol.study.publishing import is_published

_FROZEN_PLAN = RESULTS / ".plan.json"
_LOCK = RESULTS / ".lock"
_REQUEST = Path(".snakemake/publication_requested")


def well_formed(path: Path | str) -> str:
    with _ending_on_error():
        check_yaml(Path(path))
    return str(path)


@contextmanager
def _ending_on_error() -> Iterator[None]:
    """With one line, where Snakemake would print a traceback."""
    try:
        yield
    except ValueError as error:
        sys.exit(f"Config error: {error}")
    except OSError as error:
        sys.exit(f"Config error: cannot read {error.filename}: {error.strerror}")


def _date(entry: str) -> float:
    """As Snakemake sees it. What is yet to be made is newer than anything."""
    dated = [path for path in (Path(entry, ".snakemake_timestamp"), Path(entry)) if path.exists()]
    return dated[0].stat().st_mtime if dated else math.inf


class Study:
    def __init__(self, raw_config: Mapping[str, Any], config_files: Sequence[Path | str], *, is_main: bool) -> None:
        """A cluster job starts Snakemake again. It takes the main process's plan, whatever has changed since."""
        self.out_of_date: list[str] = []
        if not is_main:
            self.plan = TypeAdapter(Plan).validate_json(_FROZEN_PLAN.read_bytes())
            return
        for path in config_files:
            well_formed(path)
        with _ending_on_error():
            config = validate(raw_config)
            self.plan = make_plan(config)
            if is_published(Path(self.plan.stamp)):
                return
            from invsobol.study.planning.preflight import check_study  # Would slow a run with nothing to do.

            check_study(config, self.plan.runs)
        # A newer input is what makes Snakemake replace a table that is asked for by its fixed name.
        _REQUEST.parent.mkdir(exist_ok=True)
        _REQUEST.write_text(uuid.uuid4().hex)  # Snakemake compares checksums too.
        self.out_of_date = [str(_REQUEST)]

    def step(self, wildcards: Any) -> dict[str, Any]:
        return asdict(self.plan.steps[wildcards.key])

    def inputs(self, wildcards: Any) -> list[str]:
        """Keys decide what is out of date, so a finished step hides inputs that are missing or newer than itself.

        Snakemake would repeat the step for either. Its `ancient` is no cure: it can skip unfinished steps beyond.
        """
        step = self.plan.steps[wildcards.key]
        finished = _date(step.path)
        inputs = [entry for entries in step.inputs.values() for entry in entries]
        return [entry for entry in inputs if _date(entry) <= finished]

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        return request(self.plan, self.plan.steps[wildcards.key], attempt).mem_mb

    def runtime(self, wildcards: Any, attempt: int) -> int:
        return request(self.plan, self.plan.steps[wildcards.key], attempt).minutes

    def start(self) -> None:
        """Take a lock that, unlike Snakemake's own, ends with the process however that ends."""
        RESULTS.mkdir(exist_ok=True)
        try:
            fcntl.flock(os.open(_LOCK, os.O_CREAT | os.O_RDWR, 0o666), fcntl.LOCK_EX | fcntl.LOCK_NB)
            with draft_of(_FROZEN_PLAN) as draft:
                draft.write_bytes(TypeAdapter(Plan).dump_json(self.plan))
        except BlockingIOError:
            sys.exit(f"Another run is using {Path.cwd()}. Wait for it to end, or use another --directory.")
        except OSError as error:
            sys.exit(f"Cannot write to {RESULTS.absolute()}: {error.strerror}.")

    def tell_notes(self) -> None:
        if is_published(Path(self.plan.stamp)) and self.out_of_date:
            tables = Path(self.plan.step_of("aggregate").path)
            for note in notes_of(tables) if tables.exists() else []:
                print(f"Note: {note}", file=sys.stderr)
            print(f"The findings are in {RESULTS.absolute() / 'report.html'}", file=sys.stderr)

    def tell_failures(self) -> None:
        """Repeat the causes, which Snakemake's own messages have pushed off the screen."""
        started = _FROZEN_PLAN.stat().st_mtime
        logs = [log for log in sorted(LOGS.glob("*/*.log")) if log.stat().st_mtime >= started]
        endings = [log.read_text(errors="replace").rpartition(f"\n{FAILED}") for log in logs]
        for cause in list(dict.fromkeys(cause.strip() for _, failed, cause in endings if failed))[:3]:
            print(f"{FAILED}{cause}", file=sys.stderr)
