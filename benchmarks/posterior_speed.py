"""Posterior summaries beside xllim's `inverseDensities`, in CPU time on one thread.

uv run --group peers python benchmarks/posterior_speed.py

xllim gets the very mixture that we fitted. It returns mixtures and their means; our time also covers bounds,
intervals, separate solutions, flags and the table. It takes one observation at a time, so where all would take
long, it is timed on the first few hundred or thousand and scaled up. The last two shapes played no part in tuning.
"""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from cases import HAPKE_PRIOR
from hapke_speed import geometries, noisy_runs
from timing import cpu_seconds, show

import invsobol
from invsobol.models import hapke

N_OBSERVATIONS, FEWEST_FOR_PEER, PEER_SECONDS = 20_000, 400, 1.5
SHAPES = [(36, 50, "diag"), (5, 20, "diag"), (12, 10, "diag"), (71, 100, "diag"), (200, 25, "diag"), (36, 100, "full")]
SHAPES += [(8, 30, "full"), (120, 60, "diag")]


def same_model_in_xllim(surrogate: invsobol.Surrogate, x: np.ndarray, y: np.ndarray) -> Any:
    import xllim  # Aborts if it is loaded before pandas.

    joint = surrogate.joint()
    forward = joint.conditional(y, given=x)
    diagonal = surrogate.covariance == "diag"
    peer = xllim.GLLiM(surrogate.n_components, len(y), len(x), "full", "diag" if diagonal else "full", 0)
    for name, value in {
        "Pi": joint.weights,
        "A": forward.slopes,
        "B": forward.residual.means,
        "C": joint.means[:, x],
        "Gamma": joint.marginal(x).component_covariances(),
        "Sigma": forward.residual.component_variances() if diagonal else forward.residual.component_covariances(),
    }.items():
        getattr(peer, f"setParam{name}")(np.array(value, order="C"))
    return peer


def peer_seconds(peer: Any, *arrays: np.ndarray) -> float:
    """For all the observations, which are the rows of `arrays`."""

    def scaled_up(n_timed: int) -> float:
        arguments = [np.array(each[:n_timed].T, order="C") for each in arrays]
        return cpu_seconds(partial(peer.inverseDensities, *arguments), repeats=2) * N_OBSERVATIONS / n_timed

    seconds = scaled_up(FEWEST_FOR_PEER)
    affordable = min(int(N_OBSERVATIONS * PEER_SECONDS / seconds), N_OBSERVATIONS)
    return scaled_up(affordable) if affordable > FEWEST_FOR_PEER else seconds


def summarise(surrogate: invsobol.Surrogate, observed: pd.DataFrame, uncertainties: pd.DataFrame | None) -> None:
    with warnings.catch_warnings(action="ignore"):
        surrogate.posterior(observed, uncertainties).summary()


def measure() -> list[dict]:
    rows = []
    for n_measurements, n_components, covariance in SHAPES:
        angles = geometries(n_measurements)
        runs = invsobol.simulate(partial(hapke.reflectance, geometries=angles), HAPKE_PRIOR, n_samples=16384, rng=0)
        noise = invsobol.Noise(relative=0.02)
        surrogate = invsobol.fit(runs, n_components=n_components, covariance=covariance, transform="none", noise=noise)
        x, y = np.arange(4), 4 + np.arange(n_measurements)
        peer, scales = same_model_in_xllim(surrogate, x, y), surrogate.scales.take(y)
        observed = noisy_runs(N_OBSERVATIONS, angles)[1]
        values, spread = scales.forward(observed.to_numpy()), 0.01 * observed.to_numpy() / scales.width
        for work, uncertainties, arguments in [
            ("Posterior summaries", None, (values,)),
            ("Posterior summaries, with uncertainties", 0.01 * observed, (values, spread)),
        ]:
            rows.append(
                {
                    "work": work,
                    "shape": f"{N_OBSERVATIONS:,} x {n_measurements}, K = {n_components}, {covariance}",
                    "peer": "xllim inverseDensities",
                    "peer_seconds": peer_seconds(peer, *arguments),
                    "our_seconds": cpu_seconds(partial(summarise, surrogate, observed, uncertainties), repeats=2),
                }
            )
    return rows


if __name__ == "__main__":
    show(measure())
