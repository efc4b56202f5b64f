"""One first-order estimate, and its confidence interval."""

from dataclasses import dataclass, replace

import numpy as np

from invsobol.core.arrays import Array, Indices
from invsobol.core.sampling import Sampling, critical_value

RESOLUTION = 1e-5  # Of an index. Less than this is not looked for.
_SMALL_INDEX = 0.1
_SHORT_TAIL = 6.0  # Variances.


@dataclass(frozen=True)
class Target:
    """A target scaled to mean 0 and variance 1, its noise included."""

    values: Array
    squares: Array  # Block sums of its square.
    mean_variance: float  # The variance of its estimated mean.
    tail_share: float  # Of its variance, in its most extreme run, beyond what a short tail would put there.
    centre: float
    variance: float  # In the user's units, like `centre`.

    @classmethod
    def of(cls, values: Array, noise_variance: Array | float, sampling: Sampling) -> "Target":
        centre = values.mean()
        centre += sampling.weights @ (values - centre)
        squares = sampling.block_sums((values - centre) ** 2 + noise_variance)
        variance = squares.sum()
        standard = (values - centre) / np.sqrt(variance)
        mean_variance = np.sum(sampling.contrasts(sampling.block_sums(standard)) ** 2)
        tail_share = max(np.max(standard**2) - _SHORT_TAIL, 0) / len(values)
        return cls(standard, squares / variance, mean_variance, tail_share, centre, variance)

    def standardise(self, values: Array, noise_variance: Array | float) -> tuple[Array, Array]:
        """Further runs on this scale, and their mean squares over the noise."""
        standard = (values - self.centre) / np.sqrt(self.variance)
        return standard, standard**2 + noise_variance / self.variance


@dataclass(frozen=True)
class Estimate:
    index: float
    plug_in: float  # The index before the correction for bias.
    contrasts: Array  # Of the linear part of its error.
    null_variance: float  # Of the rest of its error, which is all there is at an index of 0.
    unresolved: float  # What finer detail may add.
    p_value: float  # Against an index of 0.
    mean: Array  # The regression in each clean cell, averaged over the noise.
    mean_square: Array
    emulated: bool = False  # Then the regression doesn't depend on these runs' luck, and the interval is symmetric.

    @classmethod
    def average(cls, estimates: list["Estimate"], weights: Array, weight_errors: Array) -> "Estimate":
        """The aggregate index. `weight_errors` holds the weights' own contrasts, shape (blocks, estimates)."""
        index, plug_in, null_variance, unresolved, contrasts = _stack(estimates)
        total = contrasts @ weights
        total[: len(weight_errors)] += weight_errors @ (index - weights @ index)
        return cls(
            index=float(weights @ index),
            plug_in=float(weights @ plug_in),
            contrasts=total,
            null_variance=float(weights @ np.sqrt(null_variance)) ** 2,  # The parts' errors nearly move together.
            unresolved=float(weights @ unresolved),
            p_value=min(each.p_value for each in estimates),
            mean=np.zeros(0),
            mean_square=np.zeros(0),
            emulated=all(each.emulated for each in estimates),
        )

    def corrected(
        self, cells: Indices, target: Array, squares: Array, sampling: Sampling, *, error: float
    ) -> "Estimate":
        """Moves an emulator's index by how differently its regression scores on the real runs.

        The arguments have shape (2, N): the real runs, then the emulator at the same points. `error` is the share of
        the measurement's variance that the emulator misses, of which the regression may lack its part.
        """
        real, emulated = 2 * target * self.mean[cells] - self.mean_square[cells] - self.index * squares
        variance_ratio = max(1 + sampling.weights @ (squares[0] - squares[1]), 0.5)
        differences = sampling.block_sums(real - emulated) / variance_ratio
        contrasts = np.concatenate([sampling.contrasts(differences), self.contrasts])
        unresolved = self.unresolved + error * abs(self.index)
        return replace(
            self, index=self.index + differences.sum(), contrasts=contrasts, unresolved=unresolved, emulated=True
        )


def intervals(estimates: list[Estimate], confidence: float) -> Array:
    """Shape (3, estimates): each one within [0, 1], and the range of indices that could well have given it.

    An estimate's variance is about slope * index + null_variance, so the range is lopsided near 0.
    """
    index, plug_in, null_variance, unresolved, contrasts = _stack(estimates)
    z = critical_value(contrasts, confidence)
    variance, emulated = np.sum(contrasts**2, axis=0), np.array([each.emulated for each in estimates])
    slope = np.where(emulated, 0, variance / np.maximum(plug_in, 1e-12))
    null_variance = null_variance + emulated * variance
    best = np.clip(index, 0, 1)
    shift = z**2 * slope / 2
    reach = np.sqrt(shift**2 + z**2 * (slope * best + null_variance))
    low, high = best + shift - reach, np.maximum(index + shift, best - reach / 2) + reach
    # The quadratic part has a long upper tail, so a small index must also pass a test to be told from 0.
    unproven = np.array([each.p_value for each in estimates]) > (1 - confidence) / 2
    low[unproven & (low < _SMALL_INDEX)] = 0
    resolution = RESOLUTION * (1 + 5 * best)
    return np.clip([best, low - resolution, high + resolution + unresolved], 0, 1)


def _stack(estimates: list[Estimate]) -> tuple[Array, ...]:
    contrasts = np.zeros((max(len(each.contrasts) for each in estimates), len(estimates)))
    for column, each in zip(contrasts.T, estimates, strict=True):
        column[: len(each.contrasts)] = each.contrasts
    numbers = np.array([(each.index, each.plug_in, each.null_variance, each.unresolved) for each in estimates])
    return *numbers.T, contrasts
