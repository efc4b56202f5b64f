"""What the steps after the choice of a surrogate start from."""

from pathlib import Path
from typing import Any

from invsobol.runs import Runs
from invsobol.study.jobs.columns import make_noise
from invsobol.study.jobs.job import Job
from invsobol.study.storage import load_runs, load_table
from invsobol.surrogate import Surrogate


def save_surrogates(surrogates: list[Surrogate], folder: Path) -> None:
    for index, surrogate in enumerate(surrogates):
        surrogate.save(folder / f"surrogate{index}.npz")


def load_surrogates(job: Job) -> list[Surrogate]:
    """The chosen surrogate, then its refits, so that each run is unseen by one of them."""
    return [Surrogate.load(path) for path in sorted(job.input("surrogates").glob("surrogate*.npz"))]


def load_study(job: Job) -> tuple[Runs, dict[str, Any]]:
    """The runs, and the keywords that `analyze`, `select` and `recoverability` have in common."""
    runs = load_runs(job.input("runs"))
    return runs, {
        "noise": make_noise(job.settings["noise"], runs.y),
        "surrogate": load_surrogates(job),
        "confidence": job.settings["confidence"],
        "rng": job.settings["seed"],
    }


def selected_measurements(job: Job) -> list[str]:
    """Those chosen in the step that is this job's input, without any that were already made."""
    selection = load_table(job.input("selection") / "selection.parquet")
    return selection.loc[selection["step"] > 0, "measurement"].unique().tolist()
