import pandas as pd

from invsobol.study.jobs.fitted import load_study
from invsobol.study.jobs.indices import index_tables
from invsobol.study.jobs.job import running
from invsobol.study.storage import write_table

with running(snakemake) as job:
    write_table(pd.concat(index_tables(job, *load_study(job))), job.out / "indices.parquet")
