import numpy as np

from invsobol.runs import Runs
from invsobol.study.jobs.chunks import join_chunks
from invsobol.study.jobs.job import running
from invsobol.study.jobs.names import check_names
from invsobol.study.storage import load_table, save_runs

with running(snakemake) as job:
    x = load_table(job.input("sample") / "x.parquet")
    y = join_chunks(job.inputs["chunks"], job.settings["starts"], len(x))
    check_names(job.settings["names"], list(x), list(y))
    design = np.load(job.input("sample") / "design.npy")
    save_runs(Runs(x, y, design=design, drop_failed=job.settings["drop_failed"]), job.out)
