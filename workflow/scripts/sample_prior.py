import numpy as np

from invsobol.core.design import sobol_points
from invsobol.study.jobs.job import running
from invsobol.study.jobs.priors import make_prior
from invsobol.study.storage import write_table

with running(snakemake) as job:
    prior = make_prior(job.settings["prior"])
    design = sobol_points(prior.n_dims, job.settings["n_samples"], seed=job.settings["seed"])
    np.save(job.out / "design.npy", design)
    write_table(prior.from_unit(design), job.out / "x.parquet")
