"""Growth of time with size, peak memory on large problems, and the gain from a second thread.

uv run python benchmarks/scale.py [growth] [memory] [threads]
"""

import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from cases import HAPKE_PRIOR
from hapke_speed import geometries, noisy_runs
from threadpoolctl import threadpool_limits
from timing import cpu_seconds

from invsobol import Noise, Runs, analyze, cross_fit, fit, recoverability, select, simulate
from invsobol.first_order import first_order
from invsobol.models import hapke

NOISE = Noise(relative=0.02)


def table(n_runs: int, n_geometries: int = 36) -> Runs:
    return Runs(*noisy_runs(n_runs, geometries(n_geometries)))


def growth() -> None:
    def seconds(n_runs: int, n_geometries: int, n_components: int) -> dict:
        runs = table(n_runs, n_geometries)
        return {
            "diagonal fit": cpu_seconds(
                partial(fit, runs, n_components=n_components, covariance="diag", transform="none"), 2
            ),
            "default fit": cpu_seconds(partial(fit, runs, n_components=n_components), 2),
            "first order": cpu_seconds(partial(first_order, runs), 2),
        }

    base = pd.Series(seconds(20_000, 36, 20))
    print("Seconds at N = 20,000, D = 36, K = 20, and how many times that at ten times each")
    larger = {"N": (200_000, 36, 20), "D": (20_000, 360, 20), "K": (20_000, 36, 200)}
    print(
        pd.DataFrame(
            {"seconds": base} | {name: pd.Series(seconds(*size)) / base for name, size in larger.items()}
        ).round(2)
    )


def million_runs(**options) -> None:
    fit(table(1_000_000), n_components=100, **options)


def many_measurements(n_geometries: int, n_chosen: int, whole: bool) -> None:
    runs = simulate(
        partial(hapke.reflectance, geometries=geometries(n_geometries)), HAPKE_PRIOR, n_samples=16384, rng=0
    )
    surrogate = fit(runs.split()[0], n_components=50, noise=NOISE) if whole else None
    select(runs, n_measurements=n_chosen, noise=NOISE, surrogate=surrogate)
    if surrogate is not None:
        surrogates = cross_fit(runs, surrogate)
        analyze(runs, surrogate=surrogates)
        recoverability(runs, surrogate=surrogates)


def _watched(work) -> str:
    start = time.perf_counter()
    work()
    peak_kilobytes = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1])
    return f"{time.perf_counter() - start:.1f} s, {peak_kilobytes / 1e6:.2f} GB"


def memory() -> None:
    for name, work in {
        "Diagonal fit, 1,000,000 x (4 + 36), K = 100": partial(million_runs, covariance="diag", transform="none"),
        "Default fit, the same": million_runs,
        "Selecting 10 of 500, fit included": partial(many_measurements, 500, 10, whole=False),
        "Fit, selection of 5, indices and recoverability, D = 2,000": partial(many_measurements, 2000, 5, whole=True),
    }.items():
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
            print(f"{name}: {process.submit(_watched, work).result()}", flush=True)


def threads() -> None:
    runs = table(1_000_000)

    def wall_seconds(n_threads: int, options: dict) -> float:
        with threadpool_limits(n_threads):
            start = time.perf_counter()
            fit(Runs(runs.x, runs.y), n_components=100, **options)
            return time.perf_counter() - start

    for options in ({"covariance": "diag", "transform": "none"}, {}):
        seconds = np.min([[wall_seconds(n_threads, options) for n_threads in (1, 2)] for _ in range(3)], axis=0)
        print(
            f"1,000,000 runs, K = 100, {options}: {np.round(seconds, 1)} s, {seconds[0] / seconds[1]:.2f} times faster"
        )


if __name__ == "__main__":
    for part in (growth, memory, threads):
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
