"""The user's simulator, as a function from a DataFrame of parameters to one of measurements."""

import inspect
import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import pandas as pd

from invsobol.simulation import evaluate
from invsobol.study.reading import read_table

_QUOTED_CHARACTERS = 500


def load_simulator(settings: Mapping[str, Any], *, allow_failed: bool) -> Callable[[pd.DataFrame], pd.DataFrame]:
    if settings["command"]:
        run = _run_program if settings["vectorized"] else _run_program_once
        model: Callable[..., Any] = partial(run, settings["command"], settings["files"] | settings["options"])
    else:
        tables = {name: read_table(path) for name, path in settings["files"].items()}
        model = _load_function(settings["function"], tables | settings["options"])
    return partial(evaluate, model, vectorized=settings["vectorized"], allow_failed=allow_failed)


def _load_function(reference: str, keywords: dict[str, Any]) -> Callable[..., Any]:
    where, _, name = reference.rpartition(":")
    sys.dont_write_bytecode = True  # Python trusts bytecode by size and date, which a quick edit can leave as it was.
    sys.path.insert(0, str(Path.cwd()))
    module = _import_file(Path(where)) if where.endswith(".py") else import_module(where)
    if not callable(function := getattr(module, name, None)):
        raise ValueError(f"simulator.function: {where} has no function {name!r}; correct the name")
    try:
        inspect.signature(function).bind("x", **keywords)
    except TypeError as error:
        raise ValueError(f"simulator: `files` and `options` don't fit the arguments of {name}: {error}") from None
    except ValueError:
        pass  # Compiled functions may have no signature.
    return partial(function, **keywords)


def _import_file(path: Path) -> ModuleType:
    sys.path.insert(0, str(path.absolute().parent))
    spec = spec_from_file_location(path.stem, path)
    assert spec is not None and spec.loader is not None
    module = module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    return module


def _run_program(command: list[str], values: Mapping[str, Any], x: pd.DataFrame) -> pd.DataFrame:
    with TemporaryDirectory() as folder:
        files = {"input": Path(folder, "input.csv"), "output": Path(folder, "output.csv")}
        x.to_csv(files["input"], index=False)
        marks = {**values, **files}
        words = [re.sub(r"\{(\w+)\}", lambda mark: str(marks.get(mark[1], mark[0])), word) for word in command]
        ended = subprocess.run(words, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace")
        print(ended.stderr, end="", file=sys.stderr)
        if ended.returncode or not files["output"].exists():
            how = f"with status {ended.returncode}" if ended.returncode else "without writing {output}"
            raise RuntimeError(f"{command[0]} ended {how}. {ended.stderr.strip()[-_QUOTED_CHARACTERS:]}")
        y = read_table(files["output"], ["*"])
    return y.drop(columns=x.columns, errors="ignore")  # Many programs repeat their input.


def _run_program_once(command: list[str], values: Mapping[str, Any], run: pd.Series) -> pd.Series:
    y = _run_program(command, values, run.to_frame().T)
    if len(y) != 1:
        raise RuntimeError(f"{command[0]} wrote {len(y):,} rows for one run.")
    return y.iloc[0]
