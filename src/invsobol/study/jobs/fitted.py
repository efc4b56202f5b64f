"""What the steps after the choice of a surrogate start from."""

from collections.abc import Iterator
from typing import Any

from invsobol.runs import Runs
from invsobol.study.jobs.columns import expand, make_noise
from invsobol.study.jobs.fits import load_surrogates
from invsobol.study.jobs.job import Job
from invsobol.study.jobs.names import SPLIT_KINDS
from invsobol.study.jobs.priors import runs_with_prior
from invsobol.study.storage import load_table


def load_study(job: Job) -> tuple[Runs, dict[str, Any]]:
    """The runs, and the keywords that `analyze`, `select` and `recoverability` have in common."""
    runs = runs_with_prior(job)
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


def index_requests(job: Job, columns: list[str]) -> Iterator[dict[str, Any]]:
    """The calls of `analyze` that make up the table of indices."""
    kinds, directions = job.settings["kinds"], job.settings["directions"]
    groups = {name: expand(members, columns) for name, members in job.settings["groups"].items()}
    among = expand(job.settings["among"], [*columns, *groups])
    split = [kind for kind in kinds if kind in SPLIT_KINDS and "selection" in job.inputs]
    if (others := [kind for kind in kinds if kind not in split]) or groups:
        yield {"kinds": others, "groups": groups, "among": among, "directions": directions}
    if split:
        yield {"kinds": split, "among": selected_measurements(job), "directions": directions}
    if "first_order" in kinds and (left_out := {"inverse", "direct"}.difference(directions)):
        yield {"directions": left_out}  # The figures set the two side by side.
