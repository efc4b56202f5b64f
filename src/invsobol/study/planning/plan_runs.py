"""Plan the steps that give the runs: from a table, or from the prior through the simulator."""

import shutil
from dataclasses import dataclass
from glob import glob
from pathlib import Path
from typing import Any

from invsobol.study.cache import key_of
from invsobol.study.jobs.watch import recorded
from invsobol.study.layout import CACHE
from invsobol.study.planning.batching import chunks
from invsobol.study.planning.config import Config, Simulator, Table
from invsobol.study.planning.sources import Sources, can_import, code_of
from invsobol.study.planning.steps import Plan

_MAX_CHUNKS = 10_000
_LONGEST_NAME = 255


@dataclass(frozen=True)
class Model:
    """The simulator's settings, all that it is known to read, and the key of its results."""

    settings: dict[str, Any]
    sources: Sources
    key: str
    records: str


def plan_table(plan: Plan, table: Table) -> str:
    return plan.add("read_table", table.model_dump(mode="json"), reads=Sources.of_files([table.path]))


def plan_model(plan: Plan, simulator: Simulator) -> Model:
    settings = simulator.model_dump(mode="json", exclude={"chunk_size"})
    named = _code(simulator) | Sources.of_files([*simulator.files.values(), *_dependencies(simulator)])
    key = key_of(settings, (plan.code_of("simulate") | named).content())
    records = CACHE / "opened_files" / key
    plan.side_entries.append(str(records))
    first_seen = recorded(records)
    opened = Sources.of_files(map(Path, first_seen))
    edited = {path: now for path, now in opened.files.items() if now != first_seen[path]}
    return Model(settings, named | opened, key_of(key, edited), str(records))


def plan_simulation(plan: Plan, config: Config, model: Model, n_runs: int) -> tuple[str, str]:
    """The entry of the runs, and a key for their first rows: run i is the same whatever N and the chunks are."""
    assert config.simulator is not None
    design = {"prior": prior_settings(config), "seed": config.seed}
    sample = plan.add("sample_prior", design | {"n_samples": n_runs})
    key = key_of(design, plan.code_of("sample_prior").content(), model.key)
    size = config.simulator.chunk_size or max(512, -(-n_runs // 8))
    if n_runs > size * _MAX_CHUNKS:
        raise ValueError(
            f"simulator.chunk_size: gives over {_MAX_CHUNKS:,} jobs; raise it to {-(-n_runs // _MAX_CHUNKS)}"
        )
    finished = [entry.name.split("-")[1:] for entry in (CACHE / "simulate").glob(f"{key}-*-*")]
    ranges = chunks(n_runs, size, [(int(start), int(stop)) for start, stop in finished])
    entries = [
        plan.add(
            "simulate",
            {"simulator": model.settings, "records": model.records, "start": start, "stop": stop},
            reads=model.sources,
            name=f"{key}-{start}-{stop}",
            sample=sample,
        )
        for start, stop in ranges
    ]
    settings: dict[str, Any] = {"starts": [start for start, _ in ranges], "drop_failed": config.simulator.drop_failed}
    settings["names"] = naming_settings(config)  # Only checked, so not in the key.
    origin = key_of(key, plan.code_of("gather_runs").content())
    runs = plan.add("gather_runs", settings, name=f"{origin}-{n_runs}", sample=sample, chunks=entries)
    return runs, runs if config.simulator.drop_failed else origin


def prior_settings(config: Config) -> dict[str, Any]:
    """The order of the parameters counts, but not that of a distribution's settings."""
    marginals = {name: dict(sorted(settings.items())) for name, settings in config.prior.items()}
    return {"marginals": marginals} | config.model_dump(include={"correlations", "fractions"})


def naming_settings(config: Config) -> dict[str, Any]:
    """The sections that name columns."""
    return config.model_dump(mode="json", include={"noise", "indices", "selection", "observations"})


def _code(simulator: Simulator) -> Sources:
    if simulator.command:
        return _program(simulator.command)
    where = str(simulator.function).rpartition(":")[0]
    if not (Path(where).is_file() if where.endswith(".py") else can_import(where)):
        raise ValueError(
            f"simulator.function: {where!r} is not found in {Path.cwd()}; give file.py:name or module:name"
        )
    return code_of(Path(where) if where.endswith(".py") else where)


def _program(command: list[str]) -> Sources:
    """The program, the script that it may be given, and what a Python script imports."""
    if (program := shutil.which(command[0])) is None:
        raise ValueError(f"simulator.command: cannot run {command[0]!r}; give the path of an executable, as in ./solve")
    sources = Sources.of_files([Path(program)])
    for position, word in enumerate(command):
        if (position == 1 or word.endswith(".py")) and len(word) < _LONGEST_NAME and Path(word).is_file():
            sources |= code_of(Path(word)) if word.endswith(".py") else Sources.of_files([Path(word)])
    return sources


def _dependencies(simulator: Simulator) -> list[Path]:
    files: list[Path] = []
    for pattern in simulator.depends_on:
        matches = [Path(match) for match in sorted(glob(pattern, recursive=True))]  # noqa: PTH207 (may be absolute)
        if not matches:
            raise ValueError(f"simulator.depends_on: nothing matches {pattern!r} in {Path.cwd()}; correct or remove it")
        files += [file for match in matches for file in [match, *sorted(match.rglob("*"))] if file.is_file()]
    return [file for file in files if "__pycache__" not in file.parts]
