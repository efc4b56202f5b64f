"""Measurement noise: the epsilon of Y = F(X) + epsilon (Kugler et al. 2020, eq. 1)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from invsobol.checks import known_names
from invsobol.core.arrays import Array

Level = float | Mapping[str, float] | Sequence[float]


@dataclass(frozen=True)
class Noise:
    """Independent Gaussian noise with variance std^2 + (relative * F)^2.

    Each level is one number, a mapping from measurement to number (0 for the others), or one number per measurement.
    """

    std: Level = 0.0
    relative: Level = 0.0

    def __post_init__(self) -> None:
        for name in ("std", "relative"):
            object.__setattr__(self, name, _plain_level(name, getattr(self, name)))

    def __bool__(self) -> bool:
        return any(_numbers(self.std)) or any(_numbers(self.relative))

    def levels(self, measurements: Sequence[str]) -> tuple[Array, Array]:
        """`std` and `relative` for each of the measurements, which must be all of them."""
        return _per_measurement("std", self.std, measurements), _per_measurement(
            "relative", self.relative, measurements
        )

    def scaled(self, factor: float) -> "Noise":
        return Noise(_scaled(self.std, factor), _scaled(self.relative, factor))


def as_noise(noise: Noise | None) -> Noise:
    if noise is not None and not isinstance(noise, Noise):
        raise ValueError(f"noise must be a Noise, such as Noise(std=0.1) or Noise(relative=0.02); got {noise!r}.")
    return noise or Noise()


def _numbers(level: Level) -> list[float]:
    if isinstance(level, Mapping):
        return list(level.values())
    return list(level) if isinstance(level, Sequence) else [level]


def _scaled(level: Level, factor: float) -> Level:
    if isinstance(level, Mapping):
        return {str(name): float(value) * factor for name, value in level.items()}
    return tuple(float(value) * factor for value in level) if isinstance(level, Sequence) else float(level) * factor


def _plain_level(name: str, level: Level) -> Level:
    if isinstance(level, pd.Series):
        level = level.to_dict()
    elif isinstance(level, np.ndarray):
        level = level.tolist()
    for value in _numbers(level):
        if not isinstance(value, Real) or not 0 <= value < np.inf:
            raise ValueError(f"Noise {name} must be a finite number, 0 or more; got {value!r}.")
    return _scaled(level, 1.0)


def _per_measurement(name: str, level: Level, measurements: Sequence[str]) -> Array:
    if isinstance(level, Mapping):
        known_names(f"Noise {name}", level, dict.fromkeys(measurements))
        return np.array([level.get(measurement, 0.0) for measurement in measurements])
    if isinstance(level, Sequence) and len(level) != len(measurements):
        raise ValueError(f"Noise {name} has {len(level)} values for {len(measurements)} measurements.")
    return np.broadcast_to(np.asarray(level), len(measurements))
