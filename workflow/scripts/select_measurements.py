from invsobol.selection import select
from invsobol.study.jobs.columns import expand, per_column
from invsobol.study.jobs.fitted import load_study
from invsobol.study.jobs.job import running
from invsobol.study.storage import write_table

with running(snakemake) as job:
    runs, common = load_study(job)
    selection = select(
        runs,
        n_measurements=job.settings["n_measurements"],
        parameters=expand(job.settings["parameters"], runs.x),
        candidates=expand(job.settings["candidates"], runs.y),
        made=expand(job.settings["made"], runs.y) or (),
        costs=per_column(job.settings["costs"], runs.y) or None,
        budget=job.settings["budget"],
        **common,
    )
    write_table(selection, job.out / "selection.parquet")
