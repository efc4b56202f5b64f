"""Time whole studies as users run them, and set each rule's requests against what it used.

uv run python benchmarks/workflow.py [default] [sweep] [wide] [long]
"""

import argparse
import contextlib
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import yaml

from invsobol.study.cli import init
from invsobol.study.layout import LOGS
from invsobol.study.planning.plan import make_plan
from invsobol.study.planning.resources import request
from invsobol.study.planning.validation import validate

PLAIN = {"indices": None, "selection": None, "recoverability": False}
STUDIES = {  # A template, and what replaces sections of its config.
    "default": ("hapke", {}),
    "sweep": (
        "hapke",
        PLAIN | {"sweep": {"n_samples": [1024, 2048], "n_components": list(range(2, 27)), "seeds": list(range(10))}},
    ),
    "wide": (
        "fingerprinting",
        {
            "simulator": {"function": "model.py:fingerprint", "options": {"n_pulses": 2000, "repetition_ms": 10}},
            "sweep": {"n_samples": 16384, "n_components": 50},
        },
    ),
    "long": ("hapke", {"sweep": {"n_samples": 262144, "n_components": 50}}),
}
USAGE = re.compile(r"Done in ([\d.]+) s of CPU after ([\d.]+) s to start, within (\d+) MB")


def run_snakemake(cores: int) -> tuple[float, float]:
    """Seconds of wall time, and of CPU time in all processes."""

    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    wall_before, cpu_before = time.perf_counter(), cpu()
    ended = subprocess.run([sys.executable, "-m", "snakemake", "--cores", str(cores)], capture_output=True, text=True)
    if ended.returncode:
        sys.exit(ended.stderr[-3000:])
    return time.perf_counter() - wall_before, cpu() - cpu_before


def jobs(config: dict) -> pd.DataFrame:
    plan = make_plan(validate(config))
    rows = []
    for name, step in plan.steps.items():
        work, start, peak = map(float, USAGE.findall((LOGS / step.rule / f"{name}.log").read_text())[-1])
        asked = request(plan, step)
        shares = {"memory_used": peak / asked.mem_mb, "time_used": (start + work) / (60 * asked.minutes)}
        rows.append({"rule": step.rule, "work_s": work, "start_s": start, "peak_mb": peak} | shares)
    return pd.DataFrame(rows)


def measure(name: str, cores: int) -> None:
    template, changes = STUDIES[name]
    init(Path.cwd(), template)
    config = yaml.safe_load(Path("config.yaml").read_text()) | changes
    Path("config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    wall, cpu = run_snakemake(cores)
    idle_wall, idle_cpu = min(run_snakemake(cores) for _ in range(3))
    table = jobs(config)
    n_fits = len(pd.read_parquet("results/tables/fits.parquet"))
    print(f"\n{name}: {n_fits} fits, {len(table)} jobs, {wall:.0f} s on {cores} cores, {cpu:.0f} s of CPU")
    print(f"Start-up, imports and scheduling: {1 - table['work_s'].sum() / cpu:.0%} of the CPU time")
    print(f"A run with nothing to do, best of three: {idle_wall:.2f} s, {idle_cpu:.2f} s of CPU")
    print("Seconds are sums over a rule's jobs. The rest is its worst job, with the share of the request that it used.")
    summary = {"work_s": "sum", "start_s": "sum", "peak_mb": "max", "memory_used": "max", "time_used": "max"}
    print(table.groupby("rule", sort=False).agg(summary).round(2).to_string(), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=["default", "sweep"], help=f"any of {', '.join(STUDIES)}")
    parser.add_argument("--cores", type=int, default=2)
    options = parser.parse_args()
    for study in options.studies:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            measure(study, options.cores)
