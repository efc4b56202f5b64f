"""Monotone maps from the user's units to the standardised scale on which the mixture lives."""

from dataclasses import dataclass

import numpy as np

from invsobol.core.arrays import Array, Indices, Mask

_WIDTH_QUANTILES = np.array([0.005, 0.02, 0.05, 0.1, 0.25, 0.5, 0.8])
_SKEWED = 0.5
_LARGEST_EXPONENT = 60  # Keeps the far tail of a component, where it has no weight, from overflowing.
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(4) * np.array([[1], [(2 * np.pi) ** -0.5]])


@dataclass(frozen=True)
class Scales:
    """Per column: u = (value - centre) / width, then asinh(u) where `bent`, then (. - shift) / spread.

    Far from its centre asinh is a logarithm, but it also takes the values that noise pushes past the centre.
    Methods take arrays with the columns on their last axis.
    """

    centre: Array
    width: Array
    bent: Mask
    shift: Array
    spread: Array

    @classmethod
    def standardising(cls, values: Array, least_spread: Array | float = 0) -> "Scales":
        zeros = np.zeros(values.shape[1])
        spread = np.maximum(values.std(axis=0), least_spread)
        return cls(values.mean(axis=0), np.where(spread > 0, spread, 1), zeros > 0, zeros, zeros + 1)

    def unskewed(self, values: Array, *, extremes: tuple[Array, Array], logarithmic: Mask) -> "Scales":
        """Bends each skewed column as near to normal as it gets, or where `logarithmic`, as strongly as it can."""
        scales = self.take(np.arange(values.shape[1]))
        plain = Scales.standardising(values)
        standard = plain.forward(values)
        skewness = (standard * standard * standard).mean(axis=0)
        for column in np.flatnonzero(np.abs(skewness) > _SKEWED):
            edge = extremes[int(skewness[column] < 0)][column]
            offsets = values[:, column] - edge
            widths = np.sort(np.abs(offsets))[(_WIDTH_QUANTILES * len(offsets) + 0.5).astype(int)]
            if not (widths[0] > 0 and np.all(np.diff(widths) > 0)):  # Heaps of equal values gain nothing.
                continue
            stretched = offsets / widths[:, None]
            bent = np.arcsinh(stretched)
            cost = np.log(bent.std(axis=1) * widths) + np.log(1 + stretched * stretched).mean(axis=1) / 2
            if cost.min() < np.log(plain.width[column]):
                best = 0 if logarithmic[column] else cost.argmin()
                scales.centre[column], scales.width[column], scales.bent[column] = edge, widths[best], True
                scales.shift[column], scales.spread[column] = bent[best].mean(), bent[best].std()
        return scales

    def take(self, columns: Indices) -> "Scales":
        return Scales(**{name: values[columns] for name, values in vars(self).items()})

    def forward(self, values: Array) -> Array:
        scaled = values - self.centre
        scaled /= self.width
        if self.bent.any():
            np.arcsinh(scaled, out=scaled, where=self.bent)
            scaled -= self.shift
            scaled /= self.spread
        return scaled

    def backward(self, scaled: Array) -> Array:
        if self.bent.any():
            exponents = np.clip(scaled * self.spread + self.shift, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)
            scaled = np.where(self.bent, np.sinh(exponents), scaled)
        return self.centre + self.width * scaled

    def log_slope(self, values: Array) -> Array:
        """Log of the derivative of `forward`."""
        return -np.log(self.spread * np.hypot(self.width, (values - self.centre) * self.bent))

    def noise_at(self, values: Array, *, std: Array, relative: Array) -> Array:
        """The variance that noise adds, on this scale, to noise-free values in the user's units."""
        noisy = self.forward(values + np.multiply.outer(_NODES, np.sqrt(noise_variance(values, std, relative))))
        return np.tensordot(_NODE_WEIGHTS, (noisy - self.forward(values)) ** 2, 1)

    def noise_variance(self, means: Array, variances: Array, *, std: Array, relative: Array) -> Array:
        """What noise adds to each of some Gaussians on this scale."""
        points = (self.backward(means + node * np.sqrt(variances)) for node in _NODES)
        return np.tensordot(_NODE_WEIGHTS, [self.noise_at(each, std=std, relative=relative) for each in points], 1)


def noise_variance(values: Array, std: Array | float, relative: Array | float) -> Array:
    """In the user's units, at noise-free `values`."""
    return std**2 + (relative * values) ** 2
