from invsobol.study.jobs.columns import make_noise
from invsobol.study.jobs.fits import cached_cross_fit, save_surrogates
from invsobol.study.jobs.job import running
from invsobol.study.jobs.sweep import choose, join_batches
from invsobol.study.storage import load_runs, write_table

with running(snakemake) as job:
    runs = load_runs(job.input("runs"))
    fits = choose(join_batches(job.inputs["scores"], "scores.parquet"))
    write_table(fits.drop(columns="entry"), job.out / "fits.parquet")

    entry = fits.loc[fits["chosen"], "entry"].item()
    point = next(point for point in job.settings["fits"] if point["entry"] == entry)
    noise = make_noise(job.settings["noise"], runs.y)
    save_surrogates(cached_cross_fit(job, point, runs, noise), job.out)
