from invsobol.study.report import write_report

from invsobol.study.cache import notes_of
from invsobol.study.jobs.job import running
from invsobol.study.storage import read_provenance

with running(snakemake) as job:
    tables = job.input("tables")
    provenance = read_provenance(tables / "indices.parquet")
    write_report(tables, job.input("figures"), job.out / "report.html", provenance=provenance, notes=notes_of(tables))
