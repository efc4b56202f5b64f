import warnings

from invsobol.study.jobs.columns import make_noise
from invsobol.study.jobs.fits import cached_cross_fit, save_surrogates
from invsobol.study.jobs.job import running
from invsobol.study.jobs.sweep import choose, join_batches
from invsobol.study.storage import load_runs, write_table

with running(snakemake) as job:
    fits = join_batches(job.inputs["scores"], "scores.parquet")
    if fits.empty:
        warnings.warn("Nothing was fitted: every parameter or every measurement is constant or a label.", stacklevel=1)
    else:
        fits, runs = choose(fits), load_runs(job.input("runs"))
        entry = fits.pop("entry")[fits["chosen"]].item()
        point = next(point for point in job.settings["fits"] if point["entry"] == entry)
        noise = make_noise(job.settings["noise"], runs.y)
        save_surrogates(cached_cross_fit(job, point, runs, noise), job.out)
    write_table(fits, job.out / "fits.parquet")
