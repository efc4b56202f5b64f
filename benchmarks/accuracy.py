"""Root-mean-square error of first-order indices from 4,096 runs, beside SALib and OpenTURNS.

uv run --group peers python benchmarks/accuracy.py [REPETITIONS]
"""

import sys

import numpy as np
import pandas as pd
import peers
from cases import CASES, KEY, Case
from scipy.stats import qmc

from invsobol import Runs, simulate
from invsobol.first_order import first_order

N_RUNS = 4096


def ours(runs: Runs, **options) -> pd.Series:
    return first_order(runs, **options).set_index(KEY)["estimate"]


def errors(case: Case, seed: int) -> pd.DataFrame:
    table = case.table(N_RUNS, seed)
    sobol = case.from_unit(qmc.Sobol(len(case.prior), rng=seed).random(N_RUNS)).with_noise(case.noise, rng=seed)
    estimates = {
        "ours, simulated": ours(simulate(case.model, case.prior, n_samples=N_RUNS, rng=seed), noise=case.noise),
        "SALib, Sobol'": peers.salib(sobol, num_resamples=2),
        "chaos, Sobol'": peers.openturns_chaos(sobol, case.prior),
        "ours, table": ours(table),
        "SALib, table": peers.salib(table, num_resamples=2),
        "OT ranks, table": peers.openturns_ranks(table),
        "ours, table + prior": ours(Runs(table.x, table.y, prior=case.prior)),
        "chaos, table + prior": peers.openturns_chaos(table, case.prior),
    }
    return pd.DataFrame(estimates).sub(case.truth(), axis=0)


if __name__ == "__main__":
    repetitions = int(sys.argv[1]) if sys.argv[1:] else 10
    squared = pd.concat(
        {case.name: pd.concat(errors(case, seed) for seed in range(repetitions)) ** 2 for case in CASES}
    )
    rmse = np.sqrt(squared.groupby(level=[1, 0], sort=False).mean()).sort_index(level=0, sort_remaining=False) * 1e4
    print("Errors in units of 0.0001")
    print(rmse.assign(gain=rmse["SALib, table"] / rmse["ours, simulated"]).round(1).to_string())
