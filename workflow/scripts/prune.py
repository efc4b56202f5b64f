from pathlib import Path

from invsobol.study.cache import prune
from invsobol.study.jobs.job import logged
from invsobol.study.layout import CACHE, LOGS

with logged(snakemake):
    entries = {Path(entry) for entry in snakemake.params.entries}
    logs = {LOGS / f"{entry.relative_to(CACHE)}.log" for entry in entries} | {Path(snakemake.log[0])}
    print(f"Removed {prune(CACHE, entries)} cache entries and {prune(LOGS, logs)} logs.")
