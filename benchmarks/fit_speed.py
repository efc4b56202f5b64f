"""Whole fits and single EM iterations beside xllim and scikit-learn, in CPU time on one thread.

uv run --group peers python benchmarks/fit_speed.py

The `gain` columns are our mean log-likelihood minus the peer's, so a fit only counts where both are 0 or more.
"""

import warnings
from functools import partial

import numpy as np
from hapke_speed import geometries, noisy_runs
from scipy import special, stats
from sklearn.mixture import GaussianMixture
from timing import cpu_seconds, show

from invsobol import Runs, fit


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


# Model, training runs, K. The start of EM was tuned on all but the last two.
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
]


def fit_xllim(runs: Runs, n_components: int, covariance: str, n_iterations: int = 100):
    import xllim  # Aborts if it is loaded before pandas.

    x, y = (np.array(side.to_numpy().T, order="F") for side in (runs.x, runs.y))
    model = xllim.GLLiM(n_components, len(y), len(x), "full", covariance, 0)
    model.initialize(x, y, 10, 1e-12, 5, 10, 1e-12, 1, 0, 0)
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


def our_fit(runs: Runs, n_components: int, covariance: str, **options):
    return fit(Runs(runs.x, runs.y), n_components=n_components, covariance=covariance, transform="none", **options)


def whole_fits(covariance: str) -> list[dict]:
    rows = []
    for name, make, n_runs, n_components in SHAPES:
        runs = make(2 * n_runs)
        halves = runs.take(slice(n_runs)), runs.take(slice(n_runs, None))
        seconds, ours = timed(partial(our_fit, halves[0], n_components, covariance), repeats=3)
        if covariance == "diag":
            peer, (peer_seconds, model) = "xllim", timed(partial(fit_xllim, halves[0], n_components, covariance))
            theirs = [xllim_log_likelihood(model, half) for half in halves]
        else:  # The faster of the two peers, as `iterations` shows.
            model = GaussianMixture(n_components, random_state=0)
            peer, (peer_seconds, _) = "scikit-learn", timed(partial(model.fit, stacked(halves[0])))
            theirs = [model.score(stacked(half)) for half in halves]
        gains = [ours.log_likelihood(half) - score for half, score in zip(halves, theirs, strict=True)]
        shape = f"{name}, {n_runs:,} x ({runs.x.shape[1]} + {runs.y.shape[1]}), K = {n_components}"
        row = {"work": f"Fit, {covariance}", "shape": shape, "peer": peer, "peer_seconds": peer_seconds}
        rows.append(row | {"our_seconds": seconds, "gain_training": gains[0], "gain_held_out": gains[1]})
    return rows


def iterations(n_runs: int = 16384, n_components: int = 50) -> list[dict]:
    """The time that further iterations add. `share_of_peak` counts the products that EM skips as done."""
    runs, square = hapke_runs(n_runs, 36), np.ones((2000, 2000))
    peak_rate = 2 * 2000**3 / cpu_seconds(lambda: square @ square.copy())

    def each(work, n_more: int) -> float:
        return (cpu_seconds(partial(work, 1 + n_more), 1) - cpu_seconds(partial(work, 1), 1)) / n_more

    def scikit_learn(n: int) -> None:
        GaussianMixture(n_components, max_iter=n, tol=0, random_state=0).fit(stacked(runs))

    rows = []
    for covariance, n_features, peer, work in (
        ("diag", 231, "xllim", partial(fit_xllim, runs, n_components, "diag")),
        ("full", 861, "xllim", partial(fit_xllim, runs, n_components, "full")),
        ("full", 861, "scikit-learn", scikit_learn),
    ):
        ours = each(lambda n, kind=covariance: our_fit(runs, n_components, kind, max_iter=n, tol=0), 30)
        row = {"work": f"Iteration, {covariance}", "shape": f"Hapke, {n_runs:,} x (4 + 36), K = {n_components}"}
        share = 4 * n_runs * n_components * n_features / ours / peak_rate
        rows.append(row | {"peer": peer, "peer_seconds": each(work, 20), "our_seconds": ours, "share_of_peak": share})
    return rows


def measure() -> list[dict]:
    with warnings.catch_warnings(action="ignore"):
        return whole_fits("diag") + whole_fits("full") + iterations()


if __name__ == "__main__":
    show(measure())
