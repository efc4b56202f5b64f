"""How right the posterior is, and what it costs on real and on very many observations.

uv run python benchmarks/inversion.py [calibration] [mcmc] [jsc1] [volume]
"""

import multiprocessing
import re
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from cases import GEOMETRIES, HAPKE_PRIOR, ROOT
from hapke_speed import noisy_runs
from scipy import stats

import invsobol
from invsobol.models import hapke
from invsobol.study.inversion import invert

NOISE = invsobol.Noise(relative=0.02)
MODEL = partial(hapke.reflectance, geometries=GEOMETRIES)
NAMES, TOPS = list(HAPKE_PRIOR), np.array([1, 30, 1, 1])
JSC1 = ROOT.parent / "shared/data/jsc1"


@cache
def default_surrogate() -> invsobol.Surrogate:
    return invsobol.fit(invsobol.simulate(MODEL, HAPKE_PRIOR, n_samples=16384, rng=0), noise=NOISE)


def with_gaps(y: pd.DataFrame) -> pd.DataFrame:
    return y.mask(np.random.default_rng(2).random(y.shape) < 0.2)


def wide(summary: pd.DataFrame, column: str) -> pd.DataFrame:
    return pd.DataFrame(summary[column].to_numpy().reshape(-1, len(NAMES)), columns=NAMES)


def calibration() -> None:
    """Coverage of 95% intervals, with a fifth of the values missing."""
    for n_observations, refined in [(1000, True), (1000, False), (10_000, False)]:
        x, y = noisy_runs(n_observations, GEOMETRIES)
        posterior = default_surrogate().posterior(with_gaps(y))
        start = time.process_time()
        summary = (posterior.refine(MODEL, HAPKE_PRIOR) if refined else posterior).summary()
        covered = ((wide(summary, "ci_low") <= x) & (x <= wide(summary, "ci_high"))).mean()
        print(
            f"{n_observations:,} {'refined' if refined else 'unrefined'}: {covered.round(3).to_dict()}, "
            f"{(summary.flag != '').mean():.1%} flagged, {time.process_time() - start:.1f} s"
        )


def ensemble_chain(observed: np.ndarray, start: np.ndarray, n_steps: int) -> np.ndarray:
    """Differential-evolution Metropolis from walkers of shape (observations, walkers, 4), less its first half."""
    rng = np.random.default_rng(3)

    def log_density(x: np.ndarray) -> np.ndarray:
        clean = MODEL(pd.DataFrame(np.clip(x, 1e-9, TOPS).reshape(-1, 4), columns=NAMES)).to_numpy()
        clean = clean.reshape(*x.shape[:2], -1)
        terms = stats.norm.logpdf(observed[:, None], clean, 0.02 * clean)
        return np.where(((x > 0) & (x < TOPS)).all(axis=2), np.nansum(terms, axis=2), -np.inf)

    halves = [half.copy() for half in np.split(start, 2, axis=1)]
    densities, chain = [log_density(half) for half in halves], []
    for step in range(2 * n_steps):
        walkers, others, density = halves[step % 2], halves[1 - step % 2], densities[step % 2]
        jumps = rng.permutation(others, axis=1) - rng.permutation(others, axis=1)
        proposed = walkers + jumps * 10 ** rng.uniform(-1.3, 0, (*density.shape, 1))
        proposed_density = log_density(proposed)
        accepted = np.log(rng.random(density.shape)) < proposed_density - density
        walkers[accepted], density[accepted] = proposed[accepted], proposed_density[accepted]
        if step >= n_steps:
            chain.append(walkers.copy())
    return np.concatenate(chain, axis=1)


def mcmc() -> None:
    """Errors against 128,000 Metropolis steps per observation that start at the truth, in posterior deviations."""
    x, y = noisy_runs(40, GEOMETRIES)
    y = with_gaps(y)
    start = x.to_numpy()[:, None] + 1e-4 * TOPS * np.random.default_rng(4).standard_normal((len(x), 32, 4))
    chain = ensemble_chain(y.to_numpy(), np.clip(start, 1e-6, TOPS - 1e-6), 4000)
    low, high = np.quantile(chain, [0.025, 0.975], axis=1)
    truth = {"mean": chain.mean(axis=1), "std": chain.std(axis=1), "ci_low": low, "ci_high": high}
    posterior = default_surrogate().posterior(y)
    for name, summary in [
        ("unrefined", posterior.summary()),
        ("refined", posterior.refine(MODEL, HAPKE_PRIOR).summary()),
    ]:
        errors = pd.DataFrame({key: np.ravel(abs(wide(summary, key) - truth[key]) / truth["std"]) for key in truth})
        print(name, errors.quantile([0.5, 0.95, 1]).round(2), sep="\n")


def jsc1() -> None:
    """Laboratory data, with all 71 geometries and with the five that `select` picks."""
    if not JSC1.exists():
        print(f"Skipped: the data are not in {JSC1}.")
        return
    model = partial(hapke.reflectance, geometries=pd.read_csv(JSC1 / "geometries.csv"))
    best, observed, spread = (
        pd.read_csv(JSC1 / f"{name}.csv", index_col=0) for name in ("best_fit", "observations", "uncertainties")
    )
    runs = invsobol.simulate(model, HAPKE_PRIOR, n_samples=16384, rng=0)
    surrogate = invsobol.fit(runs, noise=NOISE)
    five = list(invsobol.select(runs, n_measurements=5, noise=NOISE, surrogate=surrogate, rng=0).measurement.unique())
    print("selected:", five)
    summaries = {}
    for name, columns in [("71 unrefined", list(observed)), ("71", list(observed)), ("5", five)]:
        start = time.process_time()
        posterior = surrogate.posterior(observed[columns], spread[columns])
        summary = summaries[name] = (
            posterior if "unrefined" in name else posterior.refine(model, HAPKE_PRIOR)
        ).summary()
        seconds = time.process_time() - start
        residuals = np.sqrt(((model(wide(summary, "mean")).to_numpy() / observed - 1) ** 2).mean(axis=1))
        ratios = (residuals / best.relative_rms).dropna()
        print(
            f"{name}: {seconds:.1f} s; residual over all 71 is {ratios.min():.3f} to {ratios.max():.3f} (median "
            f"{ratios.median():.3f}) of the best fit's; least ESS {summary.ess.min():.0f}; "
            f"flags {summary.flag[::4].value_counts().to_dict()}"
        )
    few, every = summaries["5"], summaries["71"]
    comparison = {
        "median shift": abs(wide(few, "mean") - wide(every, "mean")).median(),
        "median std, 71": wide(every, "std").median(),
        "median std, 5": wide(few, "std").median(),
        "mean of 71 in interval of 5": wide(few.assign(x=every["mean"].between(few.ci_low, few.ci_high)), "x").mean(),
    }
    print(pd.DataFrame(comparison).round(4).to_string())


def stream(folder: Path) -> str:
    start = time.process_time()
    out = {name: folder / f"{name}.parquet" for name in ("posterior", "observations", "solutions", "fitted")}
    with warnings.catch_warnings(action="ignore"):
        invert(invsobol.Surrogate.load(folder / "surrogate.npz"), folder / "observed.csv", None, out)
    peak = int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])
    return f"{time.process_time() - start:.0f} s, {peak / 1024:.0f} MB"


def volume() -> None:
    """A million observations from a CSV file into the tables, unrefined, in a fresh process."""
    y = noisy_runs(1_000_000, GEOMETRIES)[1]
    for name, observed in [("complete", y), ("a fifth missing", with_gaps(y))]:
        with tempfile.TemporaryDirectory() as folder:
            default_surrogate().save(Path(folder) / "surrogate.npz")
            pyarrow.csv.write_csv(
                pa.table(observed.astype("float32").reset_index(names="pixel")), f"{folder}/observed.csv"
            )
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                print(f"{name}: {pool.submit(stream, Path(folder)).result()}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for check in (calibration, mcmc, jsc1, volume):
        if check.__name__ in sys.argv or len(sys.argv) == 1:
            print(f"\n{check.__doc__}")
            check()
