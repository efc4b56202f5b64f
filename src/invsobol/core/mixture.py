"""A Gaussian mixture whose covariances are F F' + diag(psi), and its conditionals (Kugler et al. 2020, eq. 5 to 8)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Indices

_BLOCK_VALUES = 2**17  # Keeps a block's largest temporary in the processor's cache.
SMALLEST_DIAGONAL = 1e-10  # The low-rank inverse divides by psi, which is 0 for parameters.
_SMALLEST_LOG_WEIGHT = -40.0  # Far smaller weights are subnormal numbers, on which arithmetic is slow.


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
        return (values[start : start + step] for start in range(0, len(values), step))

    def log_weights(self, values: Array) -> Array:
        """Log of pi_k N(values; c*_k, Gamma*_k), shape (K, n)."""
        terms = _monomials(values, mixed=self.precision is None)
        log_weights = self._polynomial @ terms
        if self.precision is not None:
            whitened = _affine(self._half_whitening, terms[: values.shape[1] + 1])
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
        return _affine(self._regressing, _with_ones(values)).swapaxes(0, 1)

    def mean(self, values: Array, weights: Array) -> Array:
        """Eq. 8, shape (n, T). Averaging the maps first avoids an array of K x T x n."""
        n_components, n_targets, n_given = self.slopes.shape
        slopes = (weights.T @ self.slopes.reshape(n_components, -1)).reshape(len(values), n_targets, n_given)
        return np.einsum("ntg,ng->nt", slopes, values) + weights.T @ self.residual.means

    @cached_property
    def _polynomial(self) -> Array:
        """The log weights' coefficients on `_monomials`, but for the part that `precision` leaves to the whitener."""
        if self.precision is None:
            inverse = self.whitener.mT @ self.whitener
            i, j = np.triu_indices(inverse.shape[1])
            linear, quadratic = _apply(inverse, self.centres), inverse[:, i, j] * np.where(i == j, -0.5, -1)
        else:
            linear, quadratic = self.precision * self.centres, -self.precision / 2
        return np.column_stack([self.log_peaks - (linear * self.centres).sum(axis=1) / 2, linear, quadratic])

    @cached_property
    def _half_whitening(self) -> Array:
        return _stacked(self.whitener, -_apply(self.whitener, self.centres)) * 0.5**0.5

    @cached_property
    def _regressing(self) -> Array:
        return _stacked(self.slopes, self.residual.means)


def normalise(log_weights: Array) -> tuple[Array, Array]:
    """Turns each column of logs into weights that sum to 1, in place. Also returns the log of each column's sum."""
    largest = log_weights.max(axis=0)
    log_weights -= largest
    weights = np.exp(np.maximum(log_weights, _SMALLEST_LOG_WEIGHT, out=log_weights), out=log_weights)
    total = weights.sum(axis=0)
    weights *= 1 / total
    return weights, largest + np.log(total)


def inverse_root(covariances: Array) -> tuple[Array, Array]:
    """W with W'W = inverse(covariance), and the log determinant, for a stack of matrices."""
    root = np.linalg.cholesky(covariances)
    return np.linalg.inv(root), 2 * np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)


def _apply(matrices: Array, vectors: Array) -> Array:
    return np.einsum("kij,kj->ki", matrices, vectors)


def _with_ones(values: Array, n_spare: int = 0) -> Array:
    """The columns of `values` as rows, below a row of ones and above some empty ones."""
    terms = np.empty((1 + values.shape[1] + n_spare, len(values)))
    terms[0], terms[1 : 1 + values.shape[1]] = 1, values.T
    return terms


def _monomials(values: Array, *, mixed: bool) -> Array:
    """Rows of 1, each column, and each square or, if `mixed`, each product of two columns."""
    n_columns = values.shape[1]
    terms = _with_ones(values, n_columns * (n_columns + 1) // 2 if mixed else n_columns)
    linear, quadratic = terms[1 : 1 + n_columns], terms[1 + n_columns :]
    if mixed:
        for i in range(n_columns):
            np.multiply(linear[i], linear[i:], out=quadratic[: n_columns - i])
            quadratic = quadratic[n_columns - i :]
    else:
        np.square(linear, out=quadratic)
    return terms


def _stacked(matrices: Array, offsets: Array) -> Array:
    """K affine maps as one array for `_affine`, shape (outputs, K, 1 + inputs)."""
    return np.concatenate([offsets[..., None], matrices], axis=2).swapaxes(0, 1).copy()


def _affine(maps: Array, terms: Array) -> Array:
    """All the maps of n rows as one matrix product, shape (outputs, K, n)."""
    return (maps.reshape(-1, len(terms)) @ terms).reshape(*maps.shape[:2], terms.shape[1])
