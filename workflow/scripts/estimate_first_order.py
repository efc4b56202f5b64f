import pandas as pd

from invsobol.first_order import first_order
from invsobol.study.jobs.columns import make_noise
from invsobol.study.jobs.job import running
from invsobol.study.jobs.priors import runs_with_prior
from invsobol.study.storage import write_table

with running(snakemake) as job:
    runs = runs_with_prior(job)
    noise = make_noise(job.settings["noise"], runs.y)
    sizes = sorted({min(n or len(runs), len(runs)) for n in job.settings["n_samples"]})
    tables = [
        first_order(runs.head(n), noise=noise, confidence=job.settings["confidence"]).assign(n_samples=n) for n in sizes
    ]
    write_table(pd.concat(tables), job.out / "first_order.parquet")
