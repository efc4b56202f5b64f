"""Whole fits and single EM iterations beside xllim and scikit-learn, in CPU time on one thread.

uv run --group peers python benchmarks/fit_speed.py

Each side fits from three seeds, since the maximum that EM finds depends on its start. The `gain` columns are our mean
log-likelihood minus the peer's, so a fit only counts where both are 0 or more.
"""

import warnings
from functools import partial

import numpy as np
from hapke_speed import geometries, noisy_runs
from scipy import special, stats
from sklearn.mixture import GaussianMixture
from timing import cpu_seconds, show

from invsobol import Runs, fit
from invsobol.core.em import Em
from invsobol.core.gllim import Family
from invsobol.core.rows import Rows
from invsobol.core.start import find_start

SEEDS = range(3)


def hapke_runs(n_runs: int, n_geometries: int) -> Runs:
    return Runs(*noisy_runs(n_runs, geometries(n_geometries)))


def network_runs(n_runs: int, n_parameters: int, n_measurements: int) -> Runs:
    """A random network with one hidden layer."""
    rng = np.random.default_rng(n_parameters * n_measurements)
    x = rng.uniform(-1, 1, (n_runs, n_parameters))
    hidden = np.tanh(x @ rng.normal(0, 3 / n_parameters**0.5, (n_parameters, 16)) + rng.normal(size=16))
    return Runs(x, rng.normal(hidden @ rng.normal(0, 0.25, (16, n_measurements)), 0.02))


def decay_runs(n_runs: int, n_times: int) -> Runs:
    """A damped oscillation."""
    rng = np.random.default_rng(0)
    x, t = rng.random((n_runs, 3)), np.linspace(0.05, 4, n_times)
    return Runs(x, rng.normal((0.5 + x[:, :1]) * np.exp(-t * (0.2 + x[:, 1:2])) * np.cos(t * (1 + 3 * x[:, 2:])), 0.01))


def spectrum_runs(n_runs: int, n_bands: int) -> Runs:
    """Two absorption lines, each with a place and a depth, on a sloping continuum."""
    rng = np.random.default_rng(0)
    x, bands = rng.random((5, n_runs, 1)), np.linspace(0, 1, n_bands)
    depth = x[0] * np.exp(-(((bands - 0.2 - 0.3 * x[1]) / 0.1) ** 2)) + x[2] / (
        1 + ((bands - 0.5 - 0.3 * x[3]) / 0.1) ** 2
    )
    return Runs(x[..., 0].T, rng.normal((1 + x[4] * (bands - 0.5)) * np.exp(-depth), 0.005))


# Model, training runs, K. The start of EM was tuned on all but the last five.
SHAPES = [
    ("Hapke", partial(hapke_runs, n_geometries=36), 8192, 50),
    ("Hapke", partial(hapke_runs, n_geometries=36), 2048, 10),
    ("network", partial(network_runs, n_parameters=6, n_measurements=20), 4096, 25),
    ("oscillation", partial(decay_runs, n_times=100), 4096, 20),
    ("Hapke", partial(hapke_runs, n_geometries=12), 30_000, 30),
    ("network", partial(network_runs, n_parameters=3, n_measurements=50), 12_000, 40),
    ("oscillation", partial(decay_runs, n_times=8), 1000, 5),
    ("Hapke", partial(hapke_runs, n_geometries=71), 6000, 25),
    ("network", partial(network_runs, n_parameters=8, n_measurements=30), 10_000, 15),
    ("spectrum", partial(spectrum_runs, n_bands=64), 16_000, 32),
    ("oscillation", partial(decay_runs, n_times=30), 50_000, 8),
    ("spectrum", partial(spectrum_runs, n_bands=16), 3000, 12),
    ("Hapke", partial(hapke_runs, n_geometries=24), 16_384, 100),
    ("network", partial(network_runs, n_parameters=4, n_measurements=14), 6000, 20),
    ("Hapke", partial(hapke_runs, n_geometries=20), 40_000, 6),
    ("spectrum", partial(spectrum_runs, n_bands=32), 8000, 50),
]


def fit_xllim(runs: Runs, n_components: int, covariance: str, seed: int = 0, n_iterations: int = 100):
    import xllim  # Aborts if it is loaded before pandas.

    x, y = (np.array(side.to_numpy().T, order="F") for side in (runs.x, runs.y))
    model = xllim.GLLiM(n_components, len(y), len(x), "full", covariance, 0)
    model.initialize(x, y, 10, 1e-12, 5, 10, 1e-12, 1, seed, 0)
    model.train(x, y, n_iterations, 1e-3, 1e-12, 0)
    return model


def xllim_log_likelihood(model, runs: Runs) -> float:
    def log_normal(offsets: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        root = np.linalg.cholesky(np.diag(covariance) if covariance.ndim == 1 else covariance)
        return stats.multivariate_normal(cov=stats.Covariance.from_cholesky(root)).logpdf(offsets)

    x, y = runs.x.to_numpy(), runs.y.to_numpy()
    parameters = [np.array(getattr(model, f"getParam{name}")()) for name in ("A", "B", "C", "Gamma", "Sigma")]
    terms = [
        np.log(pi) + log_normal(x - c, gamma) + log_normal(y - x @ a.T - b, sigma)
        for pi, a, b, c, gamma, sigma in zip(np.ravel(model.getParamPi()), *parameters, strict=True)
        if pi > 0
    ]
    return special.logsumexp(terms, axis=0).mean()


def stacked(runs: Runs) -> np.ndarray:
    return np.hstack([runs.x, runs.y])


def timed(work, repeats: int = 1) -> tuple[float, object]:
    results = []
    return cpu_seconds(lambda: results.append(work()), repeats), results[0]


def ours(halves: list[Runs], n_components: int, covariance: str, seed: int) -> list[float]:
    """CPU seconds, then the mean log-likelihood of each half. New `Runs` each time, so that nothing is cached."""
    options = {"n_components": n_components, "covariance": covariance, "transform": "none", "rng": seed}
    seconds, surrogate = timed(lambda: fit(Runs(halves[0].x, halves[0].y), **options), repeats=3)
    return [seconds, *map(surrogate.log_likelihood, halves)]


def theirs(halves: list[Runs], n_components: int, covariance: str, seed: int) -> list[float]:
    if covariance == "diag":
        seconds, model = timed(partial(fit_xllim, halves[0], n_components, covariance, seed))
        return [seconds, *(xllim_log_likelihood(model, half) for half in halves)]
    seconds, model = timed(partial(GaussianMixture(n_components, random_state=seed).fit, stacked(halves[0])))
    return [seconds, *(model.score(stacked(half)) for half in halves)]


def whole_fits(covariance: str) -> list[dict]:
    peer = "xllim" if covariance == "diag" else "scikit-learn"  # The faster of the two, as `iterations` shows.
    rows = []
    for name, make, n_runs, n_components in SHAPES:
        runs = make(2 * n_runs)
        halves = [runs.take(slice(n_runs)), runs.take(slice(n_runs, None))]
        here, there = (
            np.mean([side(halves, n_components, covariance, seed) for seed in SEEDS], axis=0) for side in (ours, theirs)
        )
        shape = f"{name}, {n_runs:,} x ({runs.x.shape[1]} + {runs.y.shape[1]}), K = {n_components}"
        row = {"work": f"Fit, {covariance}", "shape": shape, "peer": peer, "peer_seconds": there[0]}
        gains = {"gain_training": here[1] - there[1], "gain_held_out": here[2] - there[2]}
        rows.append(row | {"our_seconds": here[0]} | gains)
    return rows


def seconds_per_iteration(work, n_more: int) -> float:
    return (cpu_seconds(partial(work, 1 + n_more), 1) - cpu_seconds(partial(work, 1), 1)) / n_more


def our_iteration(runs: Runs, n_components: int, covariance: str) -> tuple[float, float]:
    """Its CPU seconds, shortlists included, and the operations in its products on the listed pairs alone."""
    values = stats.zscore(stacked(runs))
    n_inputs = values.shape[1] if covariance == "full" else runs.x.shape[1]
    em = Em(Rows.of(values, n_inputs), Family(np.full(n_inputs, 1e-8), values.shape[1] - n_inputs, 1e-8))
    start, _ = find_start(em, runs.x.shape[1], n_components, rng=np.random.default_rng(0))
    shortlist = em.shortlist(start)
    seconds = seconds_per_iteration(lambda n: em.run(start, shortlist, iterations=range(n), tol=-np.inf), 32)
    n_pairs = sum(pairs.members.size for pairs in shortlist)
    return seconds, 4 * n_pairs * ((1 + n_inputs) * (1 + values.shape[1]) + em.family.n_outputs)


def iterations(n_runs: int = 16384, n_components: int = 50) -> list[dict]:
    """The time that further iterations add. `share_of_peak` is of the rate of a large single-precision product."""
    runs, square = hapke_runs(n_runs, 36), np.ones((2000, 2000), np.float32)
    peak_rate = 2 * 2000**3 / cpu_seconds(lambda: square @ square.copy())

    def scikit_learn(n: int) -> None:
        GaussianMixture(n_components, max_iter=n, tol=0, random_state=0).fit(stacked(runs))

    rows = []
    for covariance, peer, work in (
        ("diag", "xllim", partial(fit_xllim, runs, n_components, "diag", 0)),
        ("full", "xllim", partial(fit_xllim, runs, n_components, "full", 0)),
        ("full", "scikit-learn", scikit_learn),
    ):
        seconds, operations = our_iteration(runs, n_components, covariance)
        row = {"work": f"Iteration, {covariance}", "shape": f"Hapke, {n_runs:,} x (4 + 36), K = {n_components}"}
        row |= {"peer": peer, "peer_seconds": seconds_per_iteration(work, 20), "our_seconds": seconds}
        rows.append(row | {"share_of_peak": operations / seconds / peak_rate})
    return rows


def measure() -> list[dict]:
    with warnings.catch_warnings(action="ignore"):
        return whole_fits("diag") + whole_fits("full") + iterations()


if __name__ == "__main__":
    show(measure())
