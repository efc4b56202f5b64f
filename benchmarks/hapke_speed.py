"""The Hapke model beside xllim's `genData`, in CPU time on one thread.

uv run --group peers python benchmarks/hapke_speed.py

`genData` also draws the parameters and adds noise, so each shape has a second row in which we do the same.
"""

from functools import partial

import numpy as np
import pandas as pd
from cases import GEOMETRIES, HAPKE_PRIOR
from timing import cpu_seconds, show

from invsobol.models import hapke

SHAPES = [(100_000, 36), (4096, 36), (1_000_000, 5), (10_000, 500)]


def geometries(n_geometries: int) -> pd.DataFrame:
    """The default study's, or else random ones that share no angle."""
    if n_geometries == len(GEOMETRIES):
        return GEOMETRIES
    return pd.DataFrame(np.random.default_rng(0).random((n_geometries, 3)) * [70, 70, 180], columns=hapke.ANGLES)


def noisy_runs(n_runs: int, angles: pd.DataFrame, h_function: str = "2002") -> tuple[pd.DataFrame, pd.DataFrame]:
    rng = np.random.default_rng(1)
    x = pd.DataFrame(rng.random((n_runs, 4)) * [1, 30, 1, 1], columns=list(HAPKE_PRIOR))
    y = hapke.reflectance(x, angles, h_function)
    return x, y * rng.normal(1, 0.02, y.shape[::-1]).T


def measure() -> list[dict]:
    import xllim  # Aborts if it is loaded before pandas.

    rows = []
    for n_runs, n_geometries in SHAPES:
        angles = geometries(n_geometries)
        peer = xllim.HapkeModel(np.array(angles[list(hapke.ANGLES)], float, order="C"), "1993", "four", 30, 0, 0.1)
        shape = f"{n_runs:,} runs x {n_geometries} geometries"
        row = {"shape": shape, "peer": "xllim genData"}
        row["peer_seconds"] = cpu_seconds(partial(peer.genData, n_runs, "random", 50.0, 1))
        x = noisy_runs(n_runs, angles)[0]
        for work, ours in {
            "Hapke": partial(hapke.reflectance, x, angles, "1993"),
            "Hapke, with drawing parameters and noise": partial(noisy_runs, n_runs, angles, "1993"),
        }.items():
            rows.append({"work": work, **row, "our_seconds": cpu_seconds(ours)})
    return rows


if __name__ == "__main__":
    show(measure())
