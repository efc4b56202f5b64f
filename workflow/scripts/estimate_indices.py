import pandas as pd

from invsobol.analysis import analyze
from invsobol.study.jobs.fitted import index_requests, load_study
from invsobol.study.jobs.job import running
from invsobol.study.storage import write_table

with running(snakemake) as job:
    runs, common = load_study(job)
    tables = [analyze(runs, **request, **common) for request in index_requests(job, [*runs.x, *runs.y])]
    write_table(pd.concat(tables), job.out / "indices.parquet")
