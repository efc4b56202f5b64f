from invsobol.recovery import recoverability

from invsobol.study.jobs.fitted import load_study
from invsobol.study.jobs.job import running
from invsobol.study.storage import write_table

with running(snakemake) as job:
    runs, common = load_study(job)
    write_table(recoverability(runs, **common), job.out / "recoverability.parquet")
