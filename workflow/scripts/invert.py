from pathlib import Path

from invsobol.study.inversion import invert
from invsobol.study.jobs.columns import expand
from invsobol.study.jobs.fits import load_surrogates
from invsobol.study.jobs.fitted import selected_measurements
from invsobol.study.jobs.job import running
from invsobol.study.jobs.priors import make_prior
from invsobol.study.jobs.simulator import load_simulator
from invsobol.study.summary import read_summary

with running(snakemake) as job:
    settings = job.settings
    options = {key: settings[key] for key in ("budget", "confidence", "n_draws", "seed") if settings[key] is not None}
    if "simulator" in settings:
        options["model"] = load_simulator(settings["simulator"], allow_failed=True)
        options["prior"] = make_prior(settings["prior"])
    measurements = read_summary(job.input("runs"))["measurements"]
    if "selection" in job.inputs:
        options["measurements"] = selected_measurements(job) + (expand(settings["made"], measurements) or [])
    elif settings["measurements"]:
        options["measurements"] = expand(settings["measurements"], measurements)
    out = {name: job.out / f"{name}.parquet" for name in settings["tables"]}
    uncertainties = settings["uncertainties"] and Path(settings["uncertainties"])
    if not (surrogates := load_surrogates(job.input("surrogates"))):
        raise ValueError("observations: every parameter or every measurement is constant, so nothing can be inverted")
    invert(surrogates[0], Path(settings["path"]), uncertainties, out, **options)
