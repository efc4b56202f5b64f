"""GLLiM (Kugler et al. 2020, eq. 4) as an exponential family: features, moments and parameters.

A component's log density is linear in a run's features, and its best parameters follow from their weighted sums.
So both steps of EM are one matrix product. Columns split into inputs, which have a full covariance, and outputs,
which are affine in the inputs with independent noise. Full noise covariance is the case with no outputs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from invsobol.core.arrays import Array
from invsobol.core.mixture import Mixture


@dataclass(frozen=True)
class Components:
    weights: Array  # (K,): pi
    centres: Array  # (K, inputs): c
    axes: Array  # (K, inputs, inputs): eigenvectors of Gamma
    spreads: Array  # (K, inputs): its eigenvalues
    slopes: Array  # (K, outputs, inputs): A
    intercepts: Array  # (K, outputs): b
    noise: Array  # (K, outputs): the diagonal of Sigma

    def mixture(self) -> Mixture:
        """The joint law of (inputs, outputs)."""
        root = self.axes * np.sqrt(self.spreads)[:, None]
        output_means = (self.slopes @ self.centres[:, :, None])[:, :, 0] + self.intercepts
        return Mixture(
            self.weights / self.weights.sum(),
            np.hstack([self.centres, output_means]),
            np.hstack([root, self.slopes @ root]),
            np.hstack([np.zeros_like(self.centres), self.noise]),
        )


@dataclass(frozen=True)
class Family:
    """The features of a run are u u' (upper triangle), u y' and y^2, where u = (1, inputs) and y = outputs."""

    n_inputs: int
    n_outputs: int
    floor: float  # Smallest variance in any direction. Columns are standardised, so it is relative.
    isotropic: bool = False

    @cached_property
    def _triangle(self) -> tuple[np.ndarray, ...]:
        return np.triu_indices(self.n_inputs + 1)

    @property
    def n_features(self) -> int:
        return len(self._triangle[0]) + (self.n_inputs + 2) * self.n_outputs

    @property
    def n_parameters(self) -> int:
        """Per component, its weight included."""
        return self.n_features - (self.n_outputs - 1 if self.isotropic and self.n_outputs else 0)

    def features(self, rows: Array) -> Array:
        """Shape (n_features, n), for rows of shape (n, inputs + outputs)."""
        columns = np.ones((rows.shape[1] + 1, len(rows)), rows.dtype)
        columns[1:] = rows.T
        u, y = columns[: self.n_inputs + 1], columns[self.n_inputs + 1 :]
        features = np.empty((self.n_features, len(rows)), rows.dtype)
        start = 0
        for i in range(len(u)):
            np.multiply(u[i], u[i:], out=features[start : start + len(u) - i])
            start += len(u) - i
        by_output = features[start:].reshape(len(u) + 1, *y.shape)
        np.multiply(u[:, None], y, out=by_output[:-1])
        np.multiply(y, y, out=by_output[-1])
        return features

    def coefficients(self, components: Components) -> Array:
        """Shape (K, n_features): times the features, they give log(pi_k) plus the log density."""
        whitener = components.axes / np.sqrt(components.spreads)[:, None]
        input_map = np.concatenate([-components.centres[:, None] @ whitener, whitener], axis=1)
        output_map = np.concatenate([components.intercepts[:, None], components.slopes.mT], axis=1)
        precision = 1 / components.noise
        cross = output_map * precision[:, None]
        square = input_map @ input_map.mT + cross @ output_map.mT
        i, j = self._triangle
        coefficients = np.hstack(
            [square[:, i, j] * np.where(i == j, -0.5, -1), cross.reshape(len(cross), -1), -precision / 2]
        )
        log_volume = np.log(2 * np.pi * components.spreads).sum(axis=1) + np.log(2 * np.pi * components.noise).sum(
            axis=1
        )
        coefficients[:, 0] += np.log(components.weights) - log_volume / 2
        return coefficients

    def maximise(self, moments: Array) -> Components:
        """The M-step, from each component's weighted sums of features. Clipping at the floor is still a maximum."""
        counts = moments[:, 0]
        means = moments / counts[:, None]
        i, j = self._triangle
        square = np.empty((len(means), self.n_inputs + 1, self.n_inputs + 1))
        square[:, i, j] = square[:, j, i] = means[:, : len(i)]
        centres = square[:, 0, 1:]
        raw_spreads, axes = np.linalg.eigh(square[:, 1:, 1:] - centres[:, :, None] * centres[:, None])
        spreads = np.maximum(raw_spreads, self.floor)

        by_output = means[:, len(i) :].reshape(len(means), self.n_inputs + 2, self.n_outputs)
        output_means = by_output[:, 0]
        cross = axes.mT @ (by_output[:, 1:-1] - centres[:, :, None] * output_means[:, None])
        turned_slopes = cross / spreads[:, :, None]
        explained = (turned_slopes * (2 * cross - raw_spreads[:, :, None] * turned_slopes)).sum(axis=1)
        noise = by_output[:, -1] - output_means**2 - explained
        if self.isotropic and self.n_outputs:
            noise[:] = noise.mean(axis=1, keepdims=True)
        slopes = (axes @ turned_slopes).mT
        intercepts = output_means - (slopes @ centres[:, :, None])[:, :, 0]
        return Components(
            counts / counts.sum(), centres, axes, spreads, slopes, intercepts, np.maximum(noise, self.floor)
        )
