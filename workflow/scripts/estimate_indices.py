import pandas as pd

from invsobol.analysis import analyze
from invsobol.study.jobs.columns import expand
from invsobol.study.jobs.fitted import load_study, selected_measurements
from invsobol.study.jobs.job import running
from invsobol.study.jobs.names import SPLIT_KINDS
from invsobol.study.storage import write_table

with running(snakemake) as job:
    runs, common = load_study(job)
    common["directions"] = job.settings["directions"]
    columns = [*runs.x, *runs.y]
    groups = {name: expand(members, columns) for name, members in job.settings["groups"].items()} or None
    among = expand(job.settings["among"], [*columns, *job.settings["groups"]])
    kinds = job.settings["kinds"]
    split = [kind for kind in kinds if kind in SPLIT_KINDS and "selection" in job.inputs]
    others = [kind for kind in kinds if kind not in split]
    tables = [analyze(runs, kinds=others, groups=groups, among=among, **common)] if others or groups else []
    if split:
        tables.append(analyze(runs, kinds=split, among=selected_measurements(job), **common))
    write_table(pd.concat(tables), job.out / "indices.parquet")
