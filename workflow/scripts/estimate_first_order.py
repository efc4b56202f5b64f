import pandas as pd

from invsobol.encoding import Encoding
from invsobol.first_order import first_order
from invsobol.players import Players
from invsobol.study.jobs.columns import expand_groups, make_noise
from invsobol.study.jobs.job import running
from invsobol.study.jobs.priors import make_prior
from invsobol.study.storage import load_runs, write_table

with running(snakemake) as job:
    settings = job.settings
    runs = load_runs(job.input("runs"), settings["prior"] and make_prior(settings["prior"]))
    encoding = Encoding.of(runs)
    options = {
        "noise": make_noise(settings["noise"], runs.y),
        "confidence": settings["confidence"],
        "aggregates": Players.of(encoding, expand_groups(settings["groups"], list(encoding.widths)), []).aggregates(),
        "encoding": encoding,
    }
    sizes = [n for n in settings["n_samples"] if n and n < len(runs)] + [len(runs)]
    tables = [first_order(runs.head(n), **options).assign(n_samples=n) for n in sizes]
    write_table(pd.concat(tables), job.out / "first_order.parquet")
