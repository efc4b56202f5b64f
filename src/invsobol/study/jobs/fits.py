"""One fit of a sweep, cached on its own, so that many can share a job and none is ever repeated."""

from pathlib import Path
from typing import Any

from invsobol.fitting import fit
from invsobol.noise import Noise
from invsobol.runs import Runs
from invsobol.study.cache import new_entry, verify
from invsobol.study.jobs.job import Job
from invsobol.surrogate import Surrogate


def training_runs(runs: Runs, n_samples: int | None) -> Runs:
    return runs.head(n_samples or len(runs)).split()[0]


def cached_fit(job: Job, point: dict[str, Any], training: Runs, noise: Noise) -> Surrogate:
    """The surrogate at one `point` of the sweep. It is always read from its file, so a rerun sees the same numbers."""
    entry = Path(point["entry"])
    if not entry.exists():
        recipe = job.settings["surrogate"]
        surrogate = fit(training, n_components=point["n_components"], noise=noise, rng=point["seed"], **recipe)
        job.check_sources()
        with new_entry(entry) as folder:
            surrogate.save(folder / "surrogate.npz")
        print(f"Fitted {entry.name} in {surrogate.n_iter} iterations", flush=True)
    return Surrogate.load(verify(entry) / "surrogate.npz")
