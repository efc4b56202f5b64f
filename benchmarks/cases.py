"""Models to measure accuracy on, and their true first-order indices by plain binning of very many runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.stats import qmc

from invsobol import Noise, Runs
from invsobol.models import analytic, hapke

ROOT = Path(__file__).parents[1]
KEY = ["direction", "given", "target"]
HAPKE_PRIOR = {name: stats.uniform(0, top) for name, top in {"omega": 1, "theta_bar": 30, "b": 1, "c": 1}.items()}
GEOMETRIES = pd.read_csv(ROOT / "workflow/resources/geometries.csv")


@dataclass(frozen=True)
class Case:
    name: str
    model: Callable
    prior: dict
    noise: Noise | None = None

    def from_unit(self, points: np.ndarray) -> Runs:
        """Noise-free runs at points of the unit cube, with no record of the design."""
        x = pd.DataFrame({name: law.ppf(u) for (name, law), u in zip(self.prior.items(), points.T, strict=False)})
        return Runs(x, self.model(x))

    def table(self, n_runs: int, seed: int) -> Runs:
        """Random runs with their noise drawn once, as in a user's file."""
        rng = np.random.default_rng([seed, 1])
        return self.from_unit(rng.random((n_runs, len(self.prior)))).with_noise(self.noise, rng=rng)

    def truth(self) -> pd.Series:
        path = ROOT / "benchmarks/.truth_cache" / f"{self.name}.parquet"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            _binned_indices(self).to_parquet(path)
        return pd.read_parquet(path).set_index(KEY)["truth"]


def _binned_indices(case: Case, n_bins: int = 2048, log2_chunk: int = 17, n_chunks: int = 32) -> pd.DataFrame:
    """Multiplies the bin means of two independent scrambles of 2^22 points, which leaves no bias from squaring."""
    n_parameters = len(case.prior)
    pilot = case.table(2**log2_chunk, seed=0)
    pilot = pd.concat([pilot.x, pilot.y], axis=1)
    names, centre = list(pilot.columns), pilot.mean().to_numpy()
    edges = np.quantile(pilot, np.sin(np.linspace(0, np.pi / 2, n_bins + 1)[1:-1]) ** 2, axis=0).T
    pairs = [*product(range(n_parameters, len(names)), range(n_parameters))]
    pairs += [pair[::-1] for pair in pairs]
    counts, sums, squares = np.zeros((2, len(names), n_bins)), np.zeros((2, len(pairs), n_bins)), 0
    for half in range(2):
        sobol = qmc.Sobol(len(names), rng=half)
        for _ in range(n_chunks):
            points = sobol.random(2**log2_chunk) + 2.0**-31
            runs = case.from_unit(points)
            std, relative = (case.noise or Noise()).levels(list(runs.y))
            y = runs.y + np.hypot(std, relative * runs.y) * stats.norm.ppf(points[:, n_parameters:])
            columns = np.ascontiguousarray(np.hstack([runs.x, y]).T)
            bins = [np.searchsorted(*pair) for pair in zip(edges, columns, strict=True)]
            columns -= centre[:, None]
            squares += (columns**2).mean(axis=1) / (2 * n_chunks)
            counts[half] += [np.bincount(each, minlength=n_bins) for each in bins]
            sums[half] += [np.bincount(bins[given], columns[target], n_bins) for given, target in pairs]
    rows = []
    for pair, (given, target) in enumerate(pairs):
        share = counts[:, given].sum(axis=0) / counts[:, given].sum()
        mean = sums[:, pair].sum() / counts[:, given].sum()
        first, second = sums[:, pair] / np.maximum(counts[:, given], 1) - mean
        index = share @ (first * second) / (squares[target] - mean**2)
        index = index if index > 1e-5 else 0.0  # Below what this many runs can tell from 0.
        rows.append(("direct" if given < n_parameters else "inverse", names[given], names[target], index))
    return pd.DataFrame(rows, columns=[*KEY, "truth"])


def _hapke(name: str, geometries: pd.DataFrame) -> Case:
    return Case(name, partial(hapke.reflectance, geometries=geometries), HAPKE_PRIOR, Noise(relative=0.02))


def _grid(incidences: list, emergences: list, azimuths: list) -> pd.DataFrame:
    return pd.DataFrame(product(incidences, emergences, azimuths), columns=["incidence", "emergence", "azimuth"])


def _uniforms(n_parameters: int, low: float = 0, width: float = 1) -> dict:
    return {f"x{i + 1}": stats.uniform(low, width) for i in range(n_parameters)}


def _twenty(x: pd.DataFrame) -> pd.DataFrame:
    """Three responses with effects of falling size, curvature and interactions."""
    u, sizes = x.to_numpy(), 0.8 ** np.arange(20)
    return pd.DataFrame(
        {
            "growth": np.exp(u @ sizes / 2),
            "waves": np.sin(2 * np.pi * u) @ sizes[::-1] + 2 * u[:, 0] * u[:, 1],
            "ratio": (1 + u[:, :10] @ sizes[:10]) / (1 + u[:, 10:] ** 2 @ sizes[:10]),
        }
    )


def _skewed(x: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"product": x.lognormal * (1 + x.uniform), "logs": np.log10(x.loguniform) / 6 + x.uniform})


def _threshold(x: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"y": (x.x1 > 0.6) + 2 * x.x2})


SKEWED_PRIOR = {
    "lognormal": stats.lognorm(0.7),
    "loguniform": stats.loguniform(1e-6, 1),
    "uniform": stats.uniform(),
    "dummy": stats.expon(),
}
CASES = [
    _hapke("Hapke, default 36", GEOMETRIES),
    _hapke("Hapke, principal plane", _grid([60], [0, 20, 40, 75], [0, 180])),
    _hapke("Hapke, three incidences", _grid([10, 45, 70], [25, 60], [45, 135])),
    Case("Ishigami", analytic.ishigami, _uniforms(3, -np.pi, 2 * np.pi)),
    Case("g-function", partial(analytic.g_function, a=[0, 1, 4.5, 9, 99, 99]), _uniforms(6)),
    Case("20 parameters", _twenty, _uniforms(20)),
    Case("Skewed, with a dummy", _skewed, SKEWED_PRIOR),
    Case("Threshold, with a dummy", _threshold, _uniforms(3)),
]
