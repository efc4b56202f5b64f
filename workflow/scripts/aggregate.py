import warnings

from invsobol.study.cache import notes_of
from invsobol.study.jobs.job import running
from invsobol.study.jobs.sweep import join_batches
from invsobol.study.storage import copy_table, load_table, write_table
from invsobol.tables import FIT

with running(snakemake) as job:
    provenance = job.settings["provenance"]
    for entry in job.inputs["answers"]:
        for table in entry.glob("*.parquet"):
            copy_table(table, job.out / table.name, provenance)

    estimates = load_table(job.input("first_order") / "first_order.parquet")
    sweep = estimates.merge(join_batches(job.inputs["fits"], "gllim.parquet"))
    sweep = sweep[[*sweep.columns.drop(FIT), *FIT]].sort_values(FIT, kind="stable")
    write_table(sweep, job.out / "sweep.parquet", provenance)

    for entry in [job.input("runs"), job.input("first_order"), *job.inputs["answers"]]:
        for note in notes_of(entry):
            warnings.warn(note, stacklevel=1)
