"""The distribution of one parameter: a discrete choice, a named family, or anything from SciPy."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Protocol

import numpy as np
import pandas as pd

from invsobol.core.arrays import Array


class Invertible(Protocol):
    def ppf(self, u: Array) -> Any:
        """The value at each quantile."""

    def cdf(self, values: Any) -> Array:
        """The quantile of each value."""


class Choice:
    """One of a few values (numbers, text or true/false), equally likely unless `weights` are given."""

    def __init__(self, values: Sequence[Any], weights: Sequence[float] | None = None) -> None:
        _require(not isinstance(values, str) and np.ndim(values) == 1, f"values must be a list, not {values!r}")
        _require(len(values) > 0, "values must not be empty")
        self.values = pd.Index(values)
        _require(not self.values.hasnans, "values must not hold a missing value")
        _require(self.values.is_unique, f"values must differ from each other, but are {list(values)}")
        _require(
            not self.values.inferred_type.startswith("mixed") or self.values.inferred_type == "mixed-integer-float",
            f"values must be all numbers, all text or all true/false, but are {list(values)}",
        )
        shares = np.ones(len(values)) if weights is None else np.asarray(weights, dtype=float)
        _require(shares.shape == (len(values),), f"there are {len(values)} values but {shares.size} weights")
        _require(bool((shares >= 0).all() and 0 < shares.sum() < np.inf), "weights must be at least 0, and not all 0")
        self.weights = shares / shares.sum()

    def ppf(self, u: Array) -> Any:
        return self.values.to_numpy()[np.searchsorted(np.cumsum(self.weights)[:-1], u, side="right")]

    def quantile_of(self, values: pd.Series, within: Array) -> Array:
        """A point `within` (0 to 1) each value's step. A number between two values counts as the nearer one."""
        if self.values.dtype.kind in "biuf":
            position = np.abs(np.subtract.outer(values.to_numpy(float), self.values.to_numpy(float))).argmin(axis=1)
        else:
            position = self.values.get_indexer(values)
        return np.cumsum(self.weights)[position] - self.weights[position] * within


Marginal = Invertible | Choice


@dataclass(frozen=True)
class _Family:
    """A SciPy distribution by name, so that checking a config doesn't wait for SciPy's import."""

    name: str
    arguments: tuple[float, ...]

    def ppf(self, u: Array) -> Array:
        return self._scipy().ppf(u, *self.arguments)

    def cdf(self, values: Array) -> Array:
        return self._scipy().cdf(values, *self.arguments)

    def _scipy(self) -> Any:
        from scipy import stats

        return getattr(stats, self.name)


@dataclass(frozen=True)
class _RandomVariable:
    """SciPy's newer distributions call the quantile function `icdf`."""

    ppf: Callable[[Array], Array]
    cdf: Callable[[Array], Array]


def as_marginal(name: str, given: Any) -> Marginal:
    """Check what the user gave as the distribution of the parameter `name`."""
    if isinstance(given, Choice | _Family):
        return given
    marginal = _RandomVariable(given.icdf, given.cdf) if hasattr(given, "icdf") else given
    try:
        median = marginal.ppf(np.array(0.5))
    except (AttributeError, TypeError) as error:
        raise ValueError(
            f"The prior of {name!r} must be a Choice or a SciPy distribution with its settings, "
            f"such as stats.uniform(0, 1), not {given!r}."
        ) from error
    if np.ndim(median) or not np.isfinite(median):
        raise ValueError(f"The prior of {name!r} has the median {median}, not one finite number. Check its settings.")
    return marginal


def distribution(dist: str, **settings: Any) -> Marginal:
    """The distribution that a config names, such as `distribution("uniform", low=0, high=1)`."""
    _require(dist in FAMILIES, f"dist must be one of {', '.join(FAMILIES)}, not {dist!r}")
    signature = inspect.signature(FAMILIES[dist])
    try:
        signature.bind(**settings)
    except TypeError as error:
        raise ValueError(f"{dist} takes {', '.join(signature.parameters)}: {error}") from None
    if dist != "choice":
        for key, value in settings.items():
            _require(isinstance(value, Real) and not math.isnan(value), f"{key} must be a number, not {value!r}")
            _require(
                math.isfinite(value) or (dist == "truncnormal" and key in ("low", "high")), f"{key} must be finite"
            )
    return FAMILIES[dist](**settings)


def _uniform(low: float, high: float) -> Marginal:
    return _Family("uniform", (low, _width(low, high)))


def _loguniform(low: float, high: float) -> Marginal:
    _positive(low=low)
    _width(low, high)
    return _Family("loguniform", (low, high))


def _normal(mean: float, std: float) -> Marginal:
    _positive(std=std)
    return _Family("norm", (mean, std))


def _truncnormal(mean: float, std: float, low: float = -math.inf, high: float = math.inf) -> Marginal:
    _positive(std=std)
    _width(low, high)
    return _Family("truncnorm", ((low - mean) / std, (high - mean) / std, mean, std))


def _lognormal(mu: float, sigma: float) -> Marginal:
    _positive(sigma=sigma)
    _require(abs(mu) < 700, f"mu is the mean of the logarithm, and cannot be {mu}")
    return _Family("lognorm", (sigma, 0, math.exp(mu)))


def _beta(alpha: float, beta: float, low: float = 0, high: float = 1) -> Marginal:
    _positive(alpha=alpha, beta=beta)
    return _Family("beta", (alpha, beta, low, _width(low, high)))


def _triangular(low: float, mode: float, high: float) -> Marginal:
    width = _width(low, high)
    _require(low <= mode <= high, f"mode ({mode}) must lie between low ({low}) and high ({high})")
    return _Family("triang", ((mode - low) / width, low, width))


FAMILIES: dict[str, Callable[..., Marginal]] = {
    "uniform": _uniform,
    "loguniform": _loguniform,
    "normal": _normal,
    "truncnormal": _truncnormal,
    "lognormal": _lognormal,
    "beta": _beta,
    "triangular": _triangular,
    "choice": Choice,
}


def _width(low: float, high: float) -> float:
    _require(low < high, f"low ({low}) must be below high ({high})")
    return high - low


def _positive(**settings: float) -> None:
    for key, value in settings.items():
        _require(value > 0, f"{key} must be above 0, not {value}")


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)
