"""Score the fits of a sweep, and choose one."""

import warnings
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from invsobol import limits
from invsobol.encoding import Encoding
from invsobol.noise import Noise
from invsobol.runs import Runs
from invsobol.study.jobs.fits import cached_fit, training_runs
from invsobol.study.jobs.job import Job
from invsobol.study.storage import load_table
from invsobol.surrogate import Surrogate
from invsobol.tables import FIT


def score_fits(job: Job, runs: Runs, noise: Noise) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Each fit's scores, and the paper's indices. All are scored on the same runs, which none has seen."""
    encoding = Encoding.of(runs)
    if not encoding.can_be_fitted:
        return
    held_out = runs.split()[1].with_noise(noise, rng=0)
    n_columns = len(encoding.columns(encoding.parameters))
    for n_samples, points in groupby(job.settings["fits"], key=lambda point: point["n_samples"]):
        if n_samples and n_samples > len(runs) and not job.settings["drops_runs"]:
            raise ValueError(f"sweep.n_samples: there are only {len(runs):,} runs; lower it or leave it out")
        training = training_runs(runs, n_samples)
        for point in points:
            too_large = limits.runs_needed(point["n_components"], n_columns) > len(training)
            if too_large and job.settings["skip_too_large"] and point["n_components"] > 1:
                continue
            surrogate = cached_fit(job, point, training, encoding, noise)
            place = {key: point[key] for key in FIT} | {"n_samples": min(n_samples or len(runs), len(runs))}
            yield (
                place | _scores(surrogate, training, held_out) | {"entry": point["entry"]},
                surrogate.indices().assign(**place),
            )


def _scores(surrogate: Surrogate, training: Runs, held_out: Runs) -> dict[str, Any]:
    noisy = training.with_noise(surrogate.noise, rng=0)  # Drawn anew each time, to leave the memory to the fits.
    log_likelihood = surrogate.log_likelihood(noisy)
    return {
        "log_likelihood": log_likelihood,
        "held_out_log_likelihood": surrogate.log_likelihood(held_out),
        "bic": surrogate.bic_at(log_likelihood, len(noisy)),
        "n_iter": surrogate.n_iter,
        "converged": surrogate.converged,
        "surrogate": surrogate.recipe,
    }


def join_batches(entries: list[Path], name: str) -> pd.DataFrame:
    """A batch writes nothing when the runs were too few for all of its fits, or when one side is constant."""
    tables = [load_table(entry / name) for entry in entries if (entry / name).exists()]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=FIT, dtype=int)


def choose(fits: pd.DataFrame) -> pd.DataFrame:
    """Mark the fit with the best held-out score, and warn of what casts doubt on it."""
    fits = fits.assign(chosen=fits.index == fits["held_out_log_likelihood"].idxmax())
    best = fits[fits["chosen"]].iloc[0]
    if best["n_components"] == fits["n_components"].max() and fits["n_components"].nunique() > 1:
        warnings.warn(
            f"The best K, {best['n_components']}, is the largest tried. A larger one may explain more: "
            "add it to sweep.n_components, with more runs if need be.",
            stacklevel=2,
        )
    if n_unfinished := (~fits["converged"]).sum():
        warnings.warn(
            f"{n_unfinished:,} of {len(fits):,} fits did not converge"
            f"{'; the chosen one did' if best['converged'] else ', the chosen one among them'}. "
            "Raise surrogate.max_iter to let them finish.",
            stacklevel=2,
        )
    return fits
