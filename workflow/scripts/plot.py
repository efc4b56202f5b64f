from invsobol.models.hapke import ANGLES
from invsobol.study.figures import draw_figures
from invsobol.study.jobs.job import running
from invsobol.study.reading import read_table

with running(snakemake) as job:
    path = job.settings["geometries"]
    table = read_table(path, ANGLES) if path else None
    geometries = table if table is not None and set(ANGLES) <= set(table) else None
    draw_figures(job.input("tables"), job.out, geometries=geometries, axis_label=job.settings["axis_label"])
