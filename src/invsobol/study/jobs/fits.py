"""One fit of a sweep, cached on its own, so that many can share a job and none is ever repeated."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from invsobol.encoding import Encoding
from invsobol.fitting import cross_fit, fit
from invsobol.noise import Noise
from invsobol.runs import Runs
from invsobol.study.cache import new_entry, remove, verify
from invsobol.study.jobs.job import Job
from invsobol.surrogate import Surrogate


def training_runs(runs: Runs, n_samples: int | None) -> Runs:
    return runs.head(n_samples or len(runs)).split()[0]


def cached_fit(job: Job, point: dict[str, Any], training: Runs, encoding: Encoding, noise: Noise) -> Surrogate:
    """The surrogate at one `point` of the sweep."""
    options = job.settings["surrogate"] | {"n_components": point["n_components"], "rng": point["seed"]}
    entry = Path(point["entry"])
    load_or_fit = partial(_cached, job, entry, lambda: [fit(training, noise=noise, **options)])
    surrogate = load_or_fit()[0]
    # A fit outlives a change of the largest N, but later runs can show that a constant column varies after all.
    if surrogate.encoding != encoding:
        remove(entry)
        surrogate = load_or_fit()[0]
    return surrogate


def cached_cross_fit(job: Job, point: dict[str, Any], runs: Runs, noise: Noise) -> list[Surrogate]:
    """That surrogate, then its refits, so that each run is unseen by one of them."""
    surrogate = cached_fit(job, point, training_runs(runs, point["n_samples"]), Encoding.of(runs), noise)
    entry = Path(point["entry"] + job.settings["refits"])
    return _cached(job, entry, lambda: cross_fit(runs, surrogate, rng=point["seed"]))


def save_surrogates(surrogates: list[Surrogate], folder: Path) -> None:
    for index, surrogate in enumerate(surrogates):
        surrogate.save(folder / f"surrogate{index}.npz")


def load_surrogates(folder: Path) -> list[Surrogate]:
    return [Surrogate.load(path) for path in sorted(folder.glob("surrogate*.npz"))]


def _cached(job: Job, entry: Path, make: Callable[[], list[Surrogate]]) -> list[Surrogate]:
    """Always read back from the files, so that a later run sees the very same numbers."""
    if not entry.exists():
        surrogates = make()
        job.check_sources()
        with new_entry(entry) as folder:
            save_surrogates(surrogates, folder)
        print(f"Fitted {entry.name}", flush=True)
    return load_surrogates(verify(entry))
