"""Memory and run time to ask of a cluster, from N, D and K. benchmarks/workflow.py sets them against real use."""

from dataclasses import dataclass
from pathlib import Path

from invsobol.study.planning.steps import Plan, Step
from invsobol.study.summary import read_summary

_GUESSED_RUNS, _GUESSED_COLUMNS = 10_000, 200  # Until the simulator has run, or the table is read.


@dataclass(frozen=True)
class Request:
    mem_mb: int
    minutes: int


def request(plan: Plan, step: Step, attempt: int = 1) -> Request:
    """Each retry asks for twice as much."""
    megabytes, seconds = _need(plan, step)
    growth = 2 ** (attempt - 1)
    return Request(round(600 + megabytes) * growth, round(5 + seconds / 60) * growth)


def _need(plan: Plan, step: Step) -> tuple[float, float]:
    """Beyond the interpreter and its libraries, with a margin of two or more for memory and far more for time."""
    settings = step.settings
    n_runs, n_columns = _shape(plan)
    fits = plan.step_of("choose").settings["fits"]
    largest_k = max(fit["n_components"] for fit in fits)
    table_mb = 8e-6 * n_runs * n_columns
    mixture_mb = 8e-6 * largest_k * n_columns * min(n_columns, 50)

    def fit_seconds(n: int | None, k: int) -> float:
        return 1 + 4e-9 * (n or n_runs) * k * n_columns * min(n_columns, 50)

    match step.rule:
        case "read_table":
            file_mb = 1e-6 * Path(settings["path"]).stat().st_size
            return (12 if settings["path"].endswith(".parquet") else 5) * file_mb, file_mb
        case "simulate":  # We can't know the user's model, so allow it a second per run.
            n_chunk = settings["stop"] - settings["start"]
            return 1000 + 6 * table_mb * n_chunk / n_runs, n_chunk
        case "fit":
            seconds = sum(fit_seconds(fit["n_samples"], fit["n_components"]) for fit in settings["fits"])
            return 8 * table_mb + 20 * mixture_mb, seconds
        case "choose" | "estimate_first_order" | "estimate_indices" | "select_measurements" | "assess_recovery":
            return 800 + 10 * table_mb + 20 * mixture_mb, 600 + 10 * fit_seconds(None, largest_k)
        case "invert":
            file_mb = 1e-6 * Path(settings["path"]).stat().st_size
            return 1200 + 20 * mixture_mb, 600 + (1000 if "simulator" in settings else 10) * file_mb
        case "plot" | "write_report" | "aggregate":
            return 600 + 0.01 * len(fits) * n_columns, 60
        case _:
            return 5 * table_mb, 2 * table_mb


def _shape(plan: Plan) -> tuple[int, int]:
    """Snakemake asks again when a job is ready to start, and by then the runs are there."""
    if summary := read_summary(plan.runs):
        return summary["n_runs"], len(summary["parameters"]) + len(summary["measurements"])
    return plan.step_of("estimate_first_order").settings["n_samples"][-1] or _GUESSED_RUNS, _GUESSED_COLUMNS
