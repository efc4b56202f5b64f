"""A Gaussian mixture whose covariances are F F' + diag(psi), and its conditionals (Kugler et al. 2020, eq. 5 to 8)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Indices, slices
from invsobol.core.quadratic import coefficients_of, products, with_ones

_BLOCK_VALUES = 2**17  # Keeps a block's largest temporary in the processor's cache.
SMALLEST_DIAGONAL = 1e-10  # The low-rank inverse divides by psi, which is 0 for parameters.
_SMALLEST_LOG_WEIGHT = -30.0  # Far smaller weights lead to subnormal numbers, on which arithmetic is slow.


@dataclass(frozen=True)
class Mixture:
    """K components over P columns, with covariance of rank R plus a diagonal."""

    weights: Array  # (K,)
    means: Array  # (K, P)
    factors: Array  # (K, P, R)
    diagonal: Array  # (K, P)

    def marginal(self, columns: Indices) -> "Mixture":
        """The mixture of some columns (eq. 7)."""
        return Mixture(self.weights, self.means[:, columns], self.factors[:, columns], self.diagonal[:, columns])

    def plus_noise(self, variance: Array) -> "Mixture":
        return replace(self, diagonal=self.diagonal + variance)

    def component_variances(self) -> Array:
        """Shape (K, P)."""
        return np.einsum("kpr,kpr->kp", self.factors, self.factors) + self.diagonal

    def component_covariances(self) -> Array:
        """Shape (K, P, P), so only for a few columns."""
        return self.factors @ self.factors.mT + self.diagonal[:, :, None] * np.eye(self.means.shape[1])

    def mean(self) -> Array:
        return self.weights @ self.means

    def var(self) -> Array:
        return self.weights @ (self.component_variances() + (self.means - self.mean()) ** 2)

    def cov(self) -> Array:
        """The closed form of the paper's section 2.3."""
        offsets = self.means - self.mean()
        return np.tensordot(self.weights, self.component_covariances(), 1) + (offsets.T * self.weights) @ offsets

    def sample(self, n_draws: int, *, rng: Generator) -> Array:
        """Shape (n_draws, P), in random order, with each component as near to its share as whole numbers allow."""
        counts = np.diff(np.floor(np.cumsum(self.weights) / self.weights.sum() * n_draws + 0.5), prepend=0).astype(int)
        draws = [
            mean
            + rng.standard_normal((count, factor.shape[1])) @ factor.T
            + rng.standard_normal((count, len(mean))) * np.sqrt(diagonal)
            for count, mean, factor, diagonal in zip(counts, self.means, self.factors, self.diagonal, strict=True)
        ]
        return rng.permutation(np.concatenate(draws))

    def log_density(self, values: Array) -> Array:
        """Shape (n,), for values of shape (n, P)."""
        return self.conditional(np.arange(0), given=np.arange(self.means.shape[1])).log_evidence(values)

    def conditional(self, target: Indices, *, given: Indices) -> "Regression":
        """The law of `target` as a function of `given`: eq. 6, for any two disjoint sets of columns."""
        seen, wanted = self.marginal(given), self.marginal(target)
        n_given, rank = seen.factors.shape[1:]
        if n_given <= rank:
            whitener, log_determinant = inverse_root(seen.component_covariances())
            precision = None
            latent_slopes = seen.factors.mT @ whitener.mT @ whitener
            # A sum of squares, where the textbook difference would cancel when little is left unexplained.
            unexplained = np.eye(rank) - latent_slopes @ seen.factors
            latent_root = np.concatenate([unexplained, latent_slopes * np.sqrt(seen.diagonal)[:, None]], axis=2)
        else:  # Woodbury's identity, which never forms a matrix as large as `given` squared.
            precision = 1 / np.maximum(seen.diagonal, SMALLEST_DIAGONAL)
            weighted = seen.factors.mT * precision[:, None]
            inner, log_determinant = inverse_root(np.eye(rank) + weighted @ seen.factors)
            log_determinant -= np.log(precision).sum(axis=1)
            whitener, latent_root = inner @ weighted, inner.mT
            latent_slopes = latent_root @ whitener
        slopes = wanted.factors @ latent_slopes
        return Regression(
            log_peaks=np.log(self.weights) - (log_determinant + n_given * np.log(2 * np.pi)) / 2,
            centres=seen.means,
            whitener=whitener,
            precision=precision,
            slopes=slopes,
            residual=replace(
                wanted, means=wanted.means - _apply(slopes, seen.means), factors=wanted.factors @ latent_root
            ),
        )


@dataclass(frozen=True)
class Regression:
    """Eq. 5: given G values, T targets follow a mixture of Gaussians around K affine maps.

    Pass `values` through `blocks` to keep memory flat.
    """

    log_peaks: Array  # (K,): log of pi_k N(c*_k; c*_k, Gamma*_k)
    centres: Array  # (K, G): c*
    whitener: Array  # (K, min(G, R), G): W, with inverse(Gamma*) = W'W, or diag(precision) - W'W
    precision: Array | None  # (K, G)
    slopes: Array  # (K, T, G): A*
    residual: Mixture  # Its means are b* and its covariances Sigma*.

    def blocks(self, values: Array) -> Iterator[Array]:
        n_whitened = 0 if self.precision is None else self.whitener.shape[1]
        per_row = max(len(self.centres) * max(n_whitened, self.slopes.shape[1], 1), self._polynomial.shape[1])
        step = max(_BLOCK_VALUES // per_row, 128)
        return (values[rows] for rows in slices(len(values), step))

    def log_weights(self, values: Array) -> Array:
        """Log of pi_k N(values; c*_k, Gamma*_k), shape (K, n)."""
        inputs = with_ones(values.T)
        if self.precision is None:
            return self._polynomial @ products(inputs)
        log_weights = self._polynomial[:, : len(inputs)] @ inputs + self._polynomial[:, len(inputs) :] @ inputs[1:] ** 2
        whitened = _affine(self._half_whitening, inputs)
        log_weights += np.square(whitened, out=whitened).sum(axis=0)
        return log_weights

    def weigh(self, values: Array) -> tuple[Array, Array]:
        """The weights w*, shape (K, n), and the log density of `values`, shape (n,)."""
        return normalise(self.log_weights(values))

    def log_evidence(self, values: Array) -> Array:
        """The log density of any number of rows."""
        return np.concatenate([self.weigh(block)[1] for block in self.blocks(values)])

    def component_means(self, values: Array) -> Array:
        """A* y + b*, shape (K, T, n)."""
        return _affine(self._regressing, with_ones(values.T)).swapaxes(0, 1)

    @cached_property
    def _polynomial(self) -> Array:
        """The log weights' coefficients on all products, or with `precision` on 1, each value and each square."""
        if self.precision is None:
            whitener = _stacked(self.whitener, -_apply(self.whitener, self.centres)).swapaxes(0, 1)
            return coefficients_of(whitener.mT @ whitener, self.log_peaks)
        linear = self.precision * self.centres
        return np.column_stack([self.log_peaks - (linear * self.centres).sum(axis=1) / 2, linear, -self.precision / 2])

    @cached_property
    def _half_whitening(self) -> Array:
        return _stacked(self.whitener, -_apply(self.whitener, self.centres)) * 0.5**0.5

    @cached_property
    def _regressing(self) -> Array:
        return _stacked(self.slopes, self.residual.means)


def relative_weights(log_weights: Array, largest: Array | None = None) -> Array:
    """In place, with 1 for the `largest` of each column."""
    log_weights -= log_weights.max(axis=0) if largest is None else largest
    floor = np.full(log_weights.shape[1:], _SMALLEST_LOG_WEIGHT, log_weights.dtype)  # Far quicker than a scalar.
    return np.exp(np.maximum(log_weights, floor, out=log_weights), out=log_weights)


def normalise(log_weights: Array) -> tuple[Array, Array]:
    """Turns each column of logs into weights that sum to 1, in place. Also returns the log of each column's sum."""
    largest = log_weights.max(axis=0)
    weights = relative_weights(log_weights, largest)
    total = weights.sum(axis=0)
    weights *= 1 / total
    return weights, largest + np.log(total)


def inverse_root(covariances: Array) -> tuple[Array, Array]:
    """W with W'W = inverse(covariance), and the log determinant, for a stack of matrices."""
    root = np.linalg.cholesky(covariances)
    return np.linalg.inv(root), 2 * np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)


def _apply(matrices: Array, vectors: Array) -> Array:
    return np.einsum("kij,kj->ki", matrices, vectors)


def _stacked(matrices: Array, offsets: Array) -> Array:
    """K affine maps as one array for `_affine`, shape (outputs, K, 1 + inputs)."""
    return np.concatenate([offsets[..., None], matrices], axis=2).swapaxes(0, 1).copy()


def _affine(maps: Array, terms: Array) -> Array:
    """All the maps of n rows as one matrix product, shape (outputs, K, n)."""
    return (maps.reshape(-1, len(terms)) @ terms).reshape(*maps.shape[:2], terms.shape[1])
