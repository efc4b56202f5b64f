from invsobol.study.cache import notes_of
from invsobol.study.jobs.job import running
from invsobol.study.report import write_report
from invsobol.study.storage import read_provenance

with running(snakemake) as job:
    tables, figures = job.input("tables"), job.input("figures")
    provenance = read_provenance(tables / "indices.parquet")
    notes = notes_of(tables) + notes_of(figures)
    write_report(tables, figures, job.out / "report.html", provenance=provenance, notes=notes)
