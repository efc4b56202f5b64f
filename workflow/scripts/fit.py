import pandas as pd

from invsobol.study.jobs.columns import make_noise
from invsobol.study.jobs.job import running
from invsobol.study.jobs.sweep import score_fits
from invsobol.study.storage import load_runs, write_table

with running(snakemake) as job:
    runs = load_runs(job.input("runs"))
    if fits := list(score_fits(job, runs, make_noise(job.settings["noise"], runs.y))):
        scores, indices = zip(*fits, strict=True)
        write_table(pd.DataFrame(scores), job.out / "scores.parquet")
        write_table(pd.concat(indices), job.out / "gllim.parquet")
