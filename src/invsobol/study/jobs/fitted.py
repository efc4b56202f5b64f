"""What the steps after the choice of a surrogate start from."""

from typing import Any

from invsobol.runs import Runs
from invsobol.study.jobs.columns import make_noise
from invsobol.study.jobs.fits import load_surrogates
from invsobol.study.jobs.job import Job
from invsobol.study.storage import load_runs, load_table


def load_study(job: Job) -> tuple[Runs, dict[str, Any]]:
    """The runs, and the keywords that `analyze`, `select` and `recoverability` have in common."""
    runs = load_runs(job.input("runs"))
    return runs, {
        "noise": make_noise(job.settings["noise"], runs.y),
        "surrogate": load_surrogates(job.input("surrogates")) or None,
        "confidence": job.settings["confidence"],
        "rng": job.settings["seed"],
    }


def selected_measurements(job: Job) -> list[str]:
    """Those chosen in the step that is this job's input, without any that were already made."""
    selection = load_table(job.input("selection") / "selection.parquet")
    return selection.loc[selection["step"] > 0, "measurement"].unique().tolist()
