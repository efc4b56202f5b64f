"""Test functions whose Sobol indices are known in closed form."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from invsobol.core.arrays import Array


def ishigami(x: pd.DataFrame, a: float = 7.0, b: float = 0.1) -> pd.DataFrame:
    """Ishigami and Homma's function of three parameters, each meant to be uniform on (-pi, pi)."""
    x1, x2, x3 = x.to_numpy(float).T
    return pd.DataFrame({"y": np.sin(x1) * (1 + b * x3**4) + a * np.sin(x2) ** 2}, index=x.index)


def ishigami_shares(a: float = 7.0, b: float = 0.1) -> tuple[float, float, float]:
    """Shares of the variance that are due to x1, to x2, and to x1 with x3. Nothing else has any."""
    parts = np.array([(1 + b * np.pi**4 / 5) ** 2 / 2, a**2 / 8, 8 * b**2 * np.pi**8 / 225])
    return tuple(parts / parts.sum())


def g_function(x: pd.DataFrame, a: Sequence[float]) -> pd.DataFrame:
    """Sobol's g-function of parameters that are uniform on (0, 1). A large `a` makes one matter little."""
    weights = np.asarray(a, dtype=float)
    factors = (np.abs(4 * x.to_numpy(float) - 2) + weights) / (1 + weights)
    return pd.DataFrame({"y": factors.prod(axis=1)}, index=x.index)


def g_function_indices(a: Sequence[float]) -> Array:
    """Direct first-order indices."""
    parts = 1 / (3 * (1 + np.asarray(a, dtype=float)) ** 2)
    return parts / (np.prod(1 + parts) - 1)
