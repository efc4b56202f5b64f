"""The posterior corrected against the simulator, by adaptive importance sampling."""

import warnings

import numpy as np
from numpy.random import Generator
from scipy.special import chdtrc, ndtr, ndtri

from invsobol.checks import listing
from invsobol.core.arrays import Array
from invsobol.core.inversion.sampling import N_GUESSES, Samples, sample_posteriors
from invsobol.core.inversion.solutions import gather
from invsobol.core.inversion.space import Space
from invsobol.core.inversion.weighted import resample
from invsobol.posterior.approximate import Approximate
from invsobol.posterior.columns import column_owners, decode
from invsobol.posterior.findings import MIN_ESS, Findings, is_misfit
from invsobol.posterior.likelihood import TOLERANCE, SimulatorLikelihood, parameters_at
from invsobol.prior import Prior
from invsobol.progress import progress
from invsobol.simulation import Model

_BATCH_VALUES = 2**23
_MOST_ROWS = 128
_FLATTENING = 0.5  # The surrogate may be too sure which solution is right.
_SCORES = np.linspace(-4, 4, 81)  # Quantiles are kept at these normal scores, to serve any confidence level.
_OUTSIDE_LEVEL = 0.01
_EDGE_SCORE, _TAIL_SCORE = 2.0, 4.5


class Refined:
    def __init__(
        self,
        start: Approximate,
        model: Model,
        prior: Prior,
        *,
        budget: int,
        n_draws: int,
        vectorized: bool,
        rng: Generator,
    ) -> None:
        self._start, self._prior, self._encoding = start, prior, start.surrogate.encoding
        if set(prior.names) != set(self._encoding.parameters):
            raise ValueError(
                f"The prior has the parameters {listing(prior.names)}, "
                f"but the surrogate has {listing(self._encoding.parameters)}."
            )
        self._warn_of_exact_values()
        n_rows, n_columns = start.observations.values.shape
        step = int(np.clip(_BATCH_VALUES // (budget * max(n_columns, 8 * prior.n_dims)), 1, _MOST_ROWS))
        parts, quantiles, draws, fitted = [], [], [], []
        for first in progress(range(0, n_rows, step), "Refining"):
            rows = slice(first, first + step)
            likelihood = SimulatorLikelihood(start, start.observations.take(rows), model, prior, vectorized)
            samples = sample_posteriors(likelihood, self._guesses(rows, rng), Space(prior.bounded_axes()), budget, rng)
            x = self._encoded(samples.scores)
            parts.append(self._findings(samples, x, likelihood))
            quantiles.append(_quantiles(x, samples.weights))
            kept = rng.spawn(1)[0]  # The number of draws has no effect on the other results.
            draws.append(
                np.take_along_axis(x, kept.permuted(resample(samples.weights, n_draws, kept), axis=1)[..., None], 1)
            )
            fitted.append(likelihood.fitted)
        self._found = Findings.join(parts)
        self._quantiles, self._draws, self._fitted = map(np.concatenate, (quantiles, draws, fitted))

    def summarise(self, tail: float | None) -> tuple[Findings, Array]:
        positions = np.interp(ndtri([] if tail is None else [tail, 1 - tail]), _SCORES, np.arange(len(_SCORES)))
        below = np.minimum(positions.astype(int), len(_SCORES) - 2)
        lower, upper = self._quantiles[..., below], self._quantiles[..., below + 1]
        return self._found, np.moveaxis(lower + (upper - lower) * (positions - below), 2, 0)

    def draw(self, n_draws: int, rng: Generator) -> Array:
        n_kept = self._draws.shape[1]
        if n_draws > n_kept:
            raise ValueError(f"Refinement kept {n_kept:,} draws per observation. Call refine with n_draws={n_draws}.")
        return self._draws[:, rng.permutation(n_kept)[:n_draws]]

    def predict(self, findings: Findings) -> tuple[Array, Array]:
        return self._fitted, self._start.noise_variance(self._fitted)

    def _guesses(self, rows: slice, rng: Generator) -> Array:
        """The surrogate's draws, as normal scores."""
        draws = self._start.draw(N_GUESSES, rng, rows, _FLATTENING)
        guessed = decode(self._encoding, draws.reshape(-1, draws.shape[2]))
        # The prior fills in any parameter that the surrogate left out.
        x = self._prior.from_unit(rng.random((len(guessed), self._prior.n_dims)))
        x[list(guessed)] = guessed
        u = self._prior.to_unit(x, rng=rng)
        return np.clip(ndtri(u), -_TAIL_SCORE, _TAIL_SCORE).reshape(len(draws), N_GUESSES, -1)

    def _encoded(self, scores: Array) -> Array:
        x = parameters_at(self._prior, scores)
        return self._encoding.numbers(x, self._encoding.parameters).reshape(*scores.shape[:2], -1)

    def _findings(self, samples: Samples, x: Array, likelihood: SimulatorLikelihood) -> Findings:
        mean = np.einsum("bn,bnl->bl", samples.weights, x)
        n_values = likelihood.present.sum(axis=1)
        furthest = np.abs(np.einsum("bn,bnd->bd", samples.weights, samples.scores)).max(axis=1)
        # Pressed against the prior's edge, or deep in its tail, by data that the model could explain further out.
        unconstrained = np.clip(samples.optima.unconstrained_chi_square(), 0, np.minimum(likelihood.chi_square, 1e300))
        pressed = chdtrc(self._prior.n_dims, likelihood.chi_square - unconstrained) < _OUTSIDE_LEVEL
        explicable = (n_values > 0) & ~is_misfit(unconstrained, n_values)
        labels = samples.labels * (samples.ess >= MIN_ESS)[:, None]  # A few samples always fall into clumps.
        return Findings(
            mean=mean,
            std=np.sqrt(np.einsum("bn,bnl->bl", samples.weights, (x - mean[:, None]) ** 2)),
            best=x[np.arange(len(x)), samples.weights.argmax(axis=1)],
            chi_square=likelihood.chi_square,
            n_values=n_values,
            outside=(furthest > np.where(pressed, _EDGE_SCORE, _TAIL_SCORE)) & explicable,
            ess=samples.ess,
            n_runs=likelihood.n_runs,
            solutions=gather(labels.T, samples.weights.T, x.T, np.zeros(x.T.shape)),
        )

    def _warn_of_exact_values(self) -> None:
        owners = column_owners(self._encoding, self._encoding.measurements)
        exact = self._start.exact(self._start.observations).any(axis=0)
        if len(affected := owners[exact].difference([*self._encoding.levels, *self._encoding.flags])):
            warnings.warn(
                f"Values of {listing(affected)} have neither noise nor an uncertainty. Refinement takes their error "
                f"to be about {TOLERANCE:.0%} of their spread over the prior; state the real one for real intervals.",
                stacklevel=4,
            )


def _quantiles(x: Array, weights: Array) -> Array:
    """Shape (B, L, len(_SCORES)), for samples of shape (B, n, L)."""
    order = np.argsort(x.mT, axis=2)
    values, sorted_weights = np.take_along_axis(x.mT, order, 2), np.take_along_axis(weights[:, None], order, 2)
    reached, levels = np.cumsum(sorted_weights, axis=2), ndtr(_SCORES)
    positions = np.apply_along_axis(np.searchsorted, 2, reached, levels)
    return np.take_along_axis(values, positions, 2)
