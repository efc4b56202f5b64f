from invsobol.study.jobs.job import running
from invsobol.study.reading import read_runs
from invsobol.study.storage import save_runs

with running(snakemake) as job:
    save_runs(read_runs(**job.settings), job.out)
