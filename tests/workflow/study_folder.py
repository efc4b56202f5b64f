"""A study in a temporary folder, run as a user runs it."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
import yaml

from invsobol.study.cli import init

REPO = Path(__file__).parents[2]
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

# With SLOPE = s, a explains 1 / (1 + s^2) of y1. The model counts its runs, and waits while a file `hold` exists.
MODEL = """
import time
from pathlib import Path

import pandas as pd

from helper import SLOPE


def model(x, constants):
    with open("calls.txt", "a") as calls:
        print(len(x), file=calls)
    while Path("hold").exists():
        time.sleep(0.05)
    return pd.DataFrame({"y1": x.a + SLOPE * x.b, "y2": x.b + constants.offset[0]})
"""
UNIFORM = {"dist": "uniform", "low": 0, "high": 1}
CONFIG = {
    "simulator": {"function": "model.py:model", "files": {"constants": "constants.csv"}},
    "prior": {"a": UNIFORM, "b": UNIFORM},
    "noise": {"std": 0.01},
    "sweep": {"n_samples": [512], "n_components": [2]},
    "recoverability": False,
}


@dataclass
class Outcome:
    status: int
    text: str

    @property
    def jobs(self):
        """How many jobs of each rule finished."""
        return Counter(re.findall(r"Finished jobid: \d+ \(Rule: (\w+)\)", self.text))

    @property
    def planned(self):
        """The rules that a dry run would run."""
        return set(re.findall(r"^(?:local)?rule (\w+):", self.text, re.MULTILINE))


@dataclass
class StudyFolder:
    path: Path

    @classmethod
    def create(cls, path, config=CONFIG):
        init(path, "simulator")
        (path / "model.py").write_text(MODEL)
        (path / "helper.py").write_text("SLOPE = 2\n")
        (path / "constants.csv").write_text("offset,unused\n1,0\n")
        (path / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        return cls(path)

    def copy(self, path):
        return StudyFolder(shutil.copytree(self.path, path))

    def configure(self, **sections):
        config = yaml.safe_load((self.path / "config.yaml").read_text()) | sections
        (self.path / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        (self.path / name).write_text(text.replace(old, new))

    def start(self, *arguments, cores=2, wrapper=(), **environment):
        return subprocess.Popen(
            [*wrapper, "snakemake", *arguments, "--cores", str(cores)],
            cwd=self.path,
            env=ENVIRONMENT | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *arguments, succeeds=True, **options):
        outcome = finish(self.start(*arguments, **options))
        assert (outcome.status == 0) == succeeds, outcome.text[-3000:]
        return outcome

    def entries(self, rule):
        """Oldest first."""
        return sorted((self.path / "results/cache" / rule).glob("[!.]*"), key=lambda entry: entry.stat().st_mtime)

    def latest_measurements(self):
        return pd.read_parquet(self.entries("gather_runs")[-1] / "y.parquet")

    def table(self, name):
        return pd.read_parquet(self.path / f"results/tables/{name}.parquet")

    def index(self, given, target):
        return self.table("indices").query("kind == 'first_order'").set_index(["given", "target"]).loc[given, target]

    def n_simulated(self):
        return sum(map(int, (self.path / "calls.txt").read_text().split()))

    def assert_same_tables(self, other):
        for name in ("indices", "sweep", "fits"):
            pd.testing.assert_frame_equal(self.table(name), other.table(name), check_exact=True)


def finish(process):
    text = process.communicate(timeout=900)[0]
    return Outcome(process.returncode, text)


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, finish(process).text
        time.sleep(0.02)


def copy_of_project(path):
    """Without the history, the environment and any results."""
    return shutil.copytree(REPO, path, ignore=shutil.ignore_patterns(".*", "results", "__pycache__", "dist"))


def outside_data(name):
    path = REPO.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} belongs to others and is not part of the project; expected at {path}")
    return path
