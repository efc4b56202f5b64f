from pathlib import Path

from invsobol.study.jobs.job import logged
from invsobol.study.publishing import publish

with logged(snakemake):
    entries = {"tables": snakemake.input.tables, "figures": snakemake.input.figures, ".": snakemake.input.page}
    publish({folder: Path(entry) for folder, entry in entries.items()}, Path(snakemake.output.stamp))
