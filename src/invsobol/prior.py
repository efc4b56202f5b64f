"""The prior of the parameters, as a map from the unit cube."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from invsobol.core.arrays import Array, Mask, Seed
from invsobol.distributions import Choice, as_marginal, distribution

__all__ = ["Choice", "Prior", "as_prior", "distribution"]

_EDGE = 1e-15  # Quantile functions can be infinite at 0 and 1.


class Prior:
    """Parameters with their distributions.

    `marginals` maps each name to a SciPy distribution or a `Choice`. `correlations` maps pairs of these names to
    the correlation of their normal scores (a Gaussian copula). Each mapping in `fractions` adds parameters that
    sum to one, with their concentrations (a Dirichlet distribution; all 1 is uniform).
    """

    def __init__(
        self,
        marginals: Mapping[str, Any] | None = None,
        correlations: Mapping[tuple[str, str], float] | None = None,
        fractions: Sequence[Mapping[str, float]] | Mapping[str, float] = (),
    ) -> None:
        self.marginals = {name: as_marginal(name, given) for name, given in (marginals or {}).items()}
        self.fractions = [_checked(group) for group in ([fractions] if isinstance(fractions, Mapping) else fractions)]
        self.names = [*self.marginals, *(name for group in self.fractions for name in group)]
        if not self.names:
            raise ValueError("The prior has no parameters.")
        if repeated := [name for name in self.names if self.names.count(name) > 1]:
            raise ValueError(f"The parameter {repeated[0]!r} appears twice in the prior.")
        self.n_dims = len(self.names) - len(self.fractions)
        self._copula = _cholesky(list(self.marginals), correlations) if correlations else None

    def from_unit(self, u: Array) -> pd.DataFrame:
        """Parameters that follow the prior when `u`, of shape (n, n_dims), is uniform."""
        from scipy import special

        n = len(self.marginals)
        u = np.clip(u, _EDGE, 1 - _EDGE)
        if self._copula is not None:
            u[:, :n] = _mix(u[:, :n], self._copula)
        axes = iter(u.T)
        x = {name: marginal.ppf(next(axes)) for name, marginal in self.marginals.items()}
        for group in self.fractions:
            left = np.ones(len(u))
            for name, alpha, alpha_after in _breaks(group):
                x[name] = left * special.betaincinv(alpha, alpha_after, next(axes))
                left = left - x[name]
            x[list(group)[-1]] = left
        return pd.DataFrame(x)

    def to_unit(self, x: pd.DataFrame, *, rng: Seed = 0) -> Array:
        """The inverse of `from_unit`. A choice goes anywhere in its step, and a value outside the prior to an edge."""
        from scipy import special

        n = len(self.marginals)
        jitters = np.random.default_rng(rng).random((n, len(x)))
        axes = [
            marginal.quantile_of(x[name], jitter) if isinstance(marginal, Choice) else marginal.cdf(x[name].to_numpy())
            for (name, marginal), jitter in zip(self.marginals.items(), jitters, strict=True)
        ]
        for group in self.fractions:
            left = np.ones(len(x))
            for name, alpha, alpha_after in _breaks(group):
                share = x[name].to_numpy()
                axes.append(special.betainc(alpha, alpha_after, np.clip(share / np.maximum(left, _EDGE), 0, 1)))
                left = left - share
        u = np.clip(np.column_stack(axes), _EDGE, 1 - _EDGE)
        if self._copula is not None:
            u[:, :n] = _mix(u[:, :n], np.linalg.inv(self._copula).astype(float))
        return u

    def bounded_axes(self) -> Mask:
        """The axes of the cube that stand for a parameter with two bounds, which no copula mixes with others."""
        bounded = np.ones(self.n_dims, dtype=bool)
        for axis, marginal in enumerate(self.marginals.values()):
            mixed = self._copula is not None and np.count_nonzero(self._copula[axis] + self._copula[:, axis]) > 1
            bounded[axis] = not mixed and (
                isinstance(marginal, Choice) or np.isfinite(marginal.ppf(np.array([0.0, 1.0]))).all()
            )
        return bounded


def as_prior(prior: Prior | Mapping[str, Any]) -> Prior:
    if isinstance(prior, Prior):
        return prior
    if not isinstance(prior, Mapping):
        raise ValueError(f"The prior must map each parameter's name to its distribution, not be {prior!r}.")
    return Prior(prior)


def _mix(u: Array, matrix: Array) -> Array:
    """Apply `matrix` to the normal scores of `u`."""
    from scipy import special

    return np.clip(special.ndtr(special.ndtri(u) @ matrix.T), _EDGE, 1 - _EDGE)


def _breaks(group: Mapping[str, float]) -> list[tuple[str, float, float]]:
    """Each fraction but the last takes a beta-distributed share of what is left."""
    alphas = list(group.values())
    return [(name, alphas[i], sum(alphas[i + 1 :])) for i, name in enumerate(list(group)[:-1])]


def _checked(group: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(group, Mapping) or len(group) < 2:
        raise ValueError(f"Fractions need at least two names, each with its concentration, not {group!r}.")
    for name, alpha in group.items():
        if not 0 < float(alpha) < np.inf:
            raise ValueError(f"The concentration of the fraction {name!r} must be above 0, not {alpha}.")
    return {name: float(alpha) for name, alpha in group.items()}


def _cholesky(names: list[str], correlations: Mapping[tuple[str, str], float]) -> Array:
    matrix = np.eye(len(names))
    for pair, value in correlations.items():
        if not isinstance(pair, tuple) or len(pair) != 2 or len(set(pair) & set(names)) != 2:
            raise ValueError(f"A correlation needs two different parameters out of {names}, not {pair!r}.")
        if not -1 < value < 1:
            raise ValueError(f"The correlation of {pair} must be above -1 and below 1, not {value}.")
        if correlations.get((pair[1], pair[0]), value) != value:
            raise ValueError(f"The correlation of {pair} is given twice, with different values.")
        i, j = map(names.index, pair)
        matrix[i, j] = matrix[j, i] = value
    try:
        return np.linalg.cholesky(matrix).astype(float)
    except np.linalg.LinAlgError:
        raise ValueError(
            "The correlations contradict each other: their matrix is not positive definite. Other pairs count as 0."
        ) from None
