"""The table of indices. Its first-order estimates need no surrogate, so they come from a step of their own."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from invsobol.analysis import analyze, as_indices, with_gllim
from invsobol.encoding import Encoding
from invsobol.players import PARTS, Players
from invsobol.runs import ALL, Runs
from invsobol.study.jobs.columns import expand, expand_groups
from invsobol.study.jobs.fitted import selected_measurements
from invsobol.study.jobs.job import Job
from invsobol.study.storage import load_table


def index_tables(job: Job, runs: Runs, common: dict[str, Any]) -> Iterator[pd.DataFrame]:
    """`common` holds the keywords from `load_study`."""
    settings, columns = job.settings, [*runs.x, *runs.y]
    groups = expand_groups(settings["groups"], columns)
    if "first_order" in settings["kinds"]:  # In both directions, since the figures set the two side by side.
        estimates = load_table(job.input("first_order") / "first_order.parquet")
        estimates = estimates[estimates.pop("n_samples") == len(runs)]
        if not groups and "group" not in settings["kinds"]:
            estimates = estimates[estimates["target"] != ALL]
        surrogates, aggregates = common["surrogate"] or [], Players.of(Encoding.of(runs), groups, []).aggregates()
        yield as_indices([with_gllim(estimates, surrogates, aggregates, common["rng"])], surrogates)

    options = common | {"directions": settings["directions"]}
    # The parts are ill-conditioned for many similar columns, so with a selection they take the selected ones.
    of_selected = [kind for kind in settings["kinds"] if kind in PARTS and "selection" in job.inputs]
    if (others := [kind for kind in settings["kinds"] if kind not in ("first_order", *of_selected)]) or groups:
        yield analyze(
            runs, kinds=others, groups=groups, among=expand(settings["among"], [*columns, *groups]), **options
        )
    if of_selected:
        yield analyze(runs, kinds=of_selected, among=selected_measurements(job), **options)
