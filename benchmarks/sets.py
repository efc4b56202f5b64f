"""Indices of sets, selection and recoverability at N = 16,384: accuracy over seeds, and the time of each feature.

uv run python benchmarks/sets.py [SEEDS]
"""

import sys
from functools import partial
from itertools import combinations, permutations

import numpy as np
import pandas as pd
from cases import CASES, Case
from timing import cpu_seconds

from invsobol import Noise, Runs, analyze, cross_fit, fit, recoverability, select, simulate
from invsobol.models import analytic

N_RUNS = 16384
KINDS = ["group", "second_order", "total", "shapley", "structural", "correlated"]
HAPKE, ISHIGAMI = CASES[0], CASES[3]


def design(case: Case, seed: int) -> Runs:
    return simulate(case.model, case.prior, n_samples=N_RUNS, rng=seed)


def largest_errors(runs: Runs, exact: dict, **options) -> dict:
    table = analyze(runs, kinds=KINDS, directions="direct", **options)
    return {kind: np.abs(table.estimate[table.kind == kind] - np.array(exact[kind])).max() for kind in KINDS}


def ishigami_errors(runs: Runs) -> dict:
    a, b, joint = analytic.ishigami_shares()
    exact = [[1], [0, joint, 0], [a + joint, b, joint], [a + joint / 2, b, joint / 2], [a, b, 0], [0, 0, 0]]
    return largest_errors(runs, dict(zip(KINDS, exact, strict=True)))


def gaussian_errors(seed: int) -> dict:
    correlation, slopes = np.array([[1, 0.5, -0.3], [0.5, 1, 0.2], [-0.3, 0.2, 1]]), np.array([1, 2, -1])
    cross, players = correlation @ slopes, range(3)
    variance = slopes @ cross + 1

    def v(given) -> float:
        given = list(given)
        return cross[given] @ np.linalg.solve(correlation[np.ix_(given, given)], cross[given]) / variance

    exact = [
        [v(players)],
        [v([i, j]) - v([i]) - v([j]) for i, j in combinations(players, 2)],
        [v(players) - v({*players} - {i}) for i in players],
        [np.mean([v(o[: o.index(i) + 1]) - v(o[: o.index(i)]) for o in permutations(players)]) for i in players],
        slopes**2 / variance,
        slopes * (cross - slopes) / variance,
    ]
    x = np.random.default_rng(seed).multivariate_normal(np.zeros(3), correlation, N_RUNS)
    return largest_errors(Runs(x, x @ slopes), dict(zip(KINDS, exact, strict=True)), noise=Noise(std=1))


def hapke_scores(seed: int, **recipe) -> dict:
    runs = design(HAPKE, seed)
    fits = cross_fit(runs, fit(runs.split()[0], n_components=100, noise=HAPKE.noise, **recipe))
    five = select(runs, n_measurements=5, surrogate=fits).query("step == 5")
    everything = analyze(runs, kinds="group", directions="inverse", surrogate=fits).query("target == 'all'")
    return {
        "all 36": everything.estimate.item(),
        "five": five.estimate.mean(),
        "five by rank": five.ranked_estimate.mean(),
    }


def feature_seconds() -> dict:
    runs = design(HAPKE, 0)
    fit_once = partial(fit, runs.split()[0], n_components=100, noise=HAPKE.noise)
    fits = cross_fit(runs, fit_once())
    indices, names = partial(analyze, runs, surrogate=fits), list(runs.y)
    features = {
        "fit": fit_once,
        "cross_fit": partial(cross_fit, runs, fits[0]),
        "first_order": indices,
        **{kind: partial(indices, kinds=kind) for kind in KINDS[:4]},
        "shapley of 12, inverse": partial(indices, kinds="shapley", among=names[::3], directions="inverse"),
        "structural and correlated, of 5": partial(indices, kinds=KINDS[4:], among=names[::8]),
        "select 5": partial(select, runs, n_measurements=5, surrogate=fits),
        "recoverability": partial(recoverability, runs, surrogate=fits),
    }
    return {name: cpu_seconds(work, 1) for name, work in features.items()}


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 5)
    paper = {"covariance": "diag", "transform": "none", "add_noise": "before"}
    for title, measure in {
        "Largest errors, Ishigami, simulated": lambda seed: ishigami_errors(design(ISHIGAMI, seed)),
        "Largest errors, Ishigami, table": lambda seed: ishigami_errors(ISHIGAMI.table(N_RUNS, seed)),
        "Largest errors, correlated linear Gaussian, table": gaussian_errors,
        "Hapke, default surrogate": hapke_scores,
        "Hapke, the paper's recipe": partial(hapke_scores, **paper),
    }.items():
        print(title, pd.DataFrame(map(measure, seeds)).agg(["min", "mean", "max"]).round(3), sep="\n", flush=True)
    print("CPU seconds on Hapke, K = 100", pd.Series(feature_seconds()).round(1).to_string(), sep="\n")
