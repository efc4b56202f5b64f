from pathlib import Path

from invsobol.study.jobs.job import running
from invsobol.study.jobs.simulator import load_simulator
from invsobol.study.jobs.watch import watching
from invsobol.study.storage import load_table, write_table

with running(snakemake) as job:
    simulator = job.settings["simulator"]
    x = load_table(job.input("sample") / "x.parquet").iloc[job.settings["start"] : job.settings["stop"]]
    with watching(Path(job.settings["records"]), known=job.sources, options=simulator["options"].values()):
        y = load_simulator(simulator, allow_failed=simulator["drop_failed"])(x)
    write_table(y, job.out / "y.parquet")
