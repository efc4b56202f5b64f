"""GLLiM's components (Kugler et al. 2020, eq. 4), and the M-step that fits them.

Columns split into inputs, which have a full covariance, and outputs, which are affine in the inputs with independent
noise. Full noise covariance is the case with no outputs.

A component sees a run in its own coordinates: z = (1, whitened inputs), and the residuals r of the outputs. Sums of
squares don't cancel there, so single precision serves for them however thin the component is.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, cast

import numpy as np

from invsobol.core.arrays import Array, Indices, Mask
from invsobol.core.mixture import Mixture

_INERTIA = 2.0**-12  # The share of its old shape that a component keeps. It outweighs rounding, and moves no maximum.
_TOO_NARROW = 4  # Times the mean squared distance that a component expects.
_SMALL_MATRIX = 20
_TRACE = 1e-20  # Of a run, so that an empty component divides by no 0.


class Moments(NamedTuple):
    """Each component's weighted sums."""

    gram: Array  # (K, 1 + inputs, 1 + inputs): of z z'
    cross: Array  # (K, 1 + inputs, outputs): of z r'
    squares: Array  # (K, 1, outputs): of r^2

    @classmethod
    def total(cls, parts: Iterable["Moments"]) -> "Moments":
        return reduce(lambda a, b: cls(*map(np.add, a, b)), parts)

    @property
    def counts(self) -> Array:
        return self.gram[:, 0, 0] + _TRACE


@dataclass(frozen=True)
class Components:
    weights: Array  # (K,): pi
    roots: Array  # (K, 1 + inputs, 1 + inputs): lower triangular, from z to (1, inputs). Holds c and a root of Gamma.
    whiteners: Array  # Their inverses.
    loadings: Array  # (K, 1 + inputs, outputs): from z to the outputs' mean, so A and b in these coordinates
    noise: Array  # (K, 1, outputs): the diagonal of Sigma

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, which: Indices | Mask) -> "Components":
        weights, *shapes = (values[which] for values in vars(self).values())
        return Components(weights / weights.sum(), *shapes)

    def mixture(self) -> Mixture:
        """The joint law of (inputs, outputs)."""
        maps = np.hstack([self.roots[:, 1:], self.loadings.mT])
        diagonal = np.hstack([np.zeros_like(self.roots[:, 0, 1:]), self.noise[:, 0]])
        return Mixture(self.weights, maps[..., 0].copy(), maps[..., 1:].copy(), diagonal)


@dataclass(frozen=True)
class Family:
    """What a component may look like. Columns are standardised, so the variances here are relative."""

    blur: Array  # (inputs,): variances that are added to the inputs, which bounds the likelihood
    n_outputs: int
    floor: float  # The least variance of an output.
    isotropic: bool = False

    @property
    def n_inputs(self) -> int:
        return len(self.blur)

    @property
    def n_columns(self) -> int:
        return self.n_inputs + self.n_outputs

    @property
    def n_parameters(self) -> int:
        """Per component, its weight included."""
        n_variances = min(self.n_outputs, 1) if self.isotropic else self.n_outputs
        return (self.n_inputs + 1) * (self.n_inputs + 2 + 2 * self.n_outputs) // 2 + n_variances

    @property
    def fewest_runs(self) -> int:
        """That determine a component."""
        return self.n_inputs + 2

    def standard(self) -> Components:
        """One standard normal component."""
        identity, ones = np.eye(self.n_inputs + 1)[None], np.ones((1, 1, self.n_outputs))
        return Components(np.ones(1), identity, identity, np.zeros((1, self.n_inputs + 1, self.n_outputs)), ones)

    def log_peaks(self, components: Components) -> Array:
        """Less half of |z|^2 + sum(r^2 / noise), these give log(pi_k) plus the log density, averaged over the blur."""
        whiteners = components.whiteners[:, 1:, 1:]
        by_input = np.log(whiteners.diagonal(0, 1, 2)) - np.vecdot(whiteners, whiteners * self.blur) / 2
        constant = (1 - self.n_columns * np.log(2 * np.pi)) / 2
        return (
            np.log(components.weights) + by_input.sum(axis=1) - np.log(components.noise).sum(axis=(1, 2)) / 2 + constant
        )

    def update(self, old: Components, moments: Moments) -> Components:
        """The M-step. Each component moves towards its maximum or stays, so the likelihood can't fall.

        One about to collapse onto a few runs keeps its shape, unless that is too narrow even for them.
        """
        counts, inertia = moments.counts, np.full(len(old), _INERTIA)
        if (starved := counts < self.fewest_runs).any():
            distances = np.trace(moments.gram, axis1=1, axis2=2) + (moments.squares / old.noise).sum(axis=(1, 2))
            inertia[starved] = np.where(distances > _TOO_NARROW * (self.n_columns + 1) * counts, 0.5, 1)[starved]
        return self._maximise(old, moments, inertia)

    def derive(self, parents: Components, moments: Moments) -> Components:
        """New components from moments that `parents` saw. One with too few runs borrows a run's worth of its parent."""
        counts = moments.counts
        return self._maximise(parents, moments, np.where(counts < self.fewest_runs, 1 / (1 + counts), _INERTIA))

    def _maximise(self, old: Components, moments: Moments, inertia: Array) -> Components:
        counts, kept = moments.counts, inertia[:, None, None]
        share = (1 - kept) / counts[:, None, None]
        blurs = old.whiteners[:, :, 1:] * np.sqrt((1 - kept) * self.blur)
        gram = share * moments.gram + blurs @ blurs.mT
        diagonal = gram.reshape(len(gram), -1)[:, :: self.n_inputs + 2]
        diagonal += kept[:, 0] + _INERTIA * np.maximum(diagonal - 1, 0)  # Rounding grows with the sums.
        step = cast(Array, np.linalg.cholesky(gram))
        back = _invert_lower(step)
        explained = back @ (share * moments.cross)
        noise = share * moments.squares + kept * old.noise - np.square(explained).sum(axis=1, keepdims=True)
        if self.isotropic and self.n_outputs:
            noise[:] = noise.mean(axis=2, keepdims=True)
        return Components(
            counts / counts.sum(),
            old.roots @ step,
            back @ old.whiteners,
            step.mT @ old.loadings + explained,
            np.maximum(noise, self.floor),
        )


def _invert_lower(matrices: Array) -> Array:
    """By halves, since NumPy's inverse makes no use of the triangle."""
    half = matrices.shape[1] // 2
    if 2 * half <= _SMALL_MATRIX:
        return cast(Array, np.linalg.inv(matrices))
    inverses = np.zeros_like(matrices)
    inverses[:, :half, :half] = upper = _invert_lower(matrices[:, :half, :half])
    inverses[:, half:, half:] = lower = _invert_lower(matrices[:, half:, half:])
    inverses[:, half:, :half] = -lower @ matrices[:, half:, :half] @ upper
    return inverses
