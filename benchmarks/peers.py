"""First-order indices from SALib and OpenTURNS, as Series indexed like `Case.truth`."""

import numpy as np
import openturns as ot
import pandas as pd
from cases import KEY
from SALib.analyze import rbd_fast

from invsobol import Runs

ot.Log.Show(ot.Log.NONE)


def _series(runs: Runs, directions: tuple[str, ...], indices) -> pd.Series:
    """`indices(given, target)` returns an array of shape (targets, givens)."""
    found = {}
    for direction in directions:
        given, target = (runs.x, runs.y) if direction == "direct" else (runs.y, runs.x)
        values = indices(given.to_numpy(), target.to_numpy())
        found |= {(direction, g, t): values[i][j] for i, t in enumerate(target) for j, g in enumerate(given)}
    return pd.Series(found).rename_axis(KEY)


def salib(runs: Runs, directions: tuple[str, ...] = ("inverse", "direct"), **options) -> pd.Series:
    def indices(given: np.ndarray, target: np.ndarray) -> list:
        problem = {"num_vars": given.shape[1], "names": list(range(given.shape[1]))}
        return [rbd_fast.analyze(problem, given, column, **options)["S1"] for column in target.T]

    return _series(runs, directions, indices)


def openturns_ranks(runs: Runs) -> pd.Series:
    def indices(given: np.ndarray, target: np.ndarray) -> list:
        algorithm = ot.RankSobolSensitivityAlgorithm(ot.Sample(given), ot.Sample(target))
        return [algorithm.getFirstOrderIndices(i) for i in range(target.shape[1])]

    return _series(runs, ("inverse", "direct"), indices)


def openturns_chaos(runs: Runs, prior: dict, n_terms: int = 500) -> pd.Series:
    """Least squares on the largest total degree with up to `n_terms` terms. It needs the prior, and is direct only."""

    def indices(given: np.ndarray, target: np.ndarray) -> list:
        unit = np.column_stack([law.cdf(column) for law, column in zip(prior.values(), given.T, strict=True)])
        basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * len(prior))
        sizes = (basis.getEnumerateFunction().getBasisSizeFromTotalDegree(degree) for degree in range(1, 13))
        strategy = ot.FixedStrategy(basis, max(size for size in sizes if size <= n_terms))
        law = ot.JointDistribution([ot.Uniform(0, 1)] * len(prior))
        algorithm = ot.FunctionalChaosAlgorithm(
            ot.Sample(unit), ot.Sample(target), law, strategy, ot.LeastSquaresStrategy()
        )
        algorithm.run()
        sobol = ot.FunctionalChaosSobolIndices(algorithm.getResult())
        return [[sobol.getSobolIndex(j, i) for j in range(len(prior))] for i in range(target.shape[1])]

    return _series(runs, ("direct",), indices)
