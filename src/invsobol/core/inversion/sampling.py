"""Adaptive multiple importance sampling of many posteriors at once, under a standard normal prior.

The first proposal joins the surrogate's guesses, the peaks reached from them, and the prior. Each later one is
fitted to all samples so far, and every sample is weighed against the average of all the proposals.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Indices
from invsobol.core.inversion.bounded import resample
from invsobol.core.inversion.optima import Likelihood, Optima, climb
from invsobol.core.inversion.proposals import Proposal
from invsobol.core.inversion.solutions import link

N_GUESSES = 256
_N_COMPONENTS = 8
_N_ROUNDS = 4
_N_FITTED = 512  # Points to which a proposal is fitted.
_CLIMBING_SHARE = 0.25  # Of the budget, at most.
_CLIMBING_STEPS = 12
_FEWEST_SAMPLES = 20  # Weights are flattened until they are worth so many samples.


class Samples(NamedTuple):
    points: Array  # (B, n, d)
    weights: Array  # (B, n)
    labels: Indices  # (B, n): the solution that each belongs to
    ess: Array  # (B,): effective sample size
    optima: Optima


def sample_posteriors(likelihood: Likelihood, guesses: Array, budget: int, rng: Generator) -> Samples:
    """`guesses` (B, N_GUESSES, d) come from the surrogate. `likelihood` is called at most `budget` times a row."""
    n_rows, _, n_dims = guesses.shape
    guessed = Proposal.fit(guesses.mT, _N_COMPONENTS, np.full(n_rows, N_GUESSES), rng)
    n_steps = max(int(_CLIMBING_SHARE * budget) // (n_dims + 1), 1)
    n_starts = int(np.clip(n_steps // _CLIMBING_STEPS, 1, _N_COMPONENTS))
    n_steps = min(n_steps // n_starts, _CLIMBING_STEPS)
    optima = climb(likelihood, _starts(guessed, guesses, n_starts), n_steps)
    n_draws = (budget - n_starts * n_steps * (n_dims + 1)) // _N_ROUNDS

    proposals = [Proposal.blend((0.6, _peaks(optima)), (0.35, guessed), (0.05, Proposal.standard(n_rows, n_dims)))]
    points, log_targets, log_proposals = np.empty((n_rows, n_dims, 0)), np.empty((n_rows, 0)), np.empty((n_rows, 0))
    for _ in range(_N_ROUNDS):
        new = proposals[-1].sample(n_draws, rng)
        log_targets = np.hstack([log_targets, likelihood(np.arange(n_rows), new.mT)[1] - (new**2).sum(axis=1) / 2])
        log_proposals = np.hstack(
            [
                np.logaddexp(log_proposals, proposals[-1].log_density(points)),
                np.logaddexp.reduce([proposal.log_density(new) for proposal in proposals]),
            ]
        )
        points = np.concatenate([points, new], axis=2)
        weights = _flattened(log_targets - log_proposals, max(_FEWEST_SAMPLES, 3 * n_dims))
        fitted = np.take_along_axis(points, resample(weights, _N_FITTED, rng)[:, None], axis=2)
        proposals.append(Proposal.fit(fitted, _N_COMPONENTS, np.minimum(_ess(weights), _N_FITTED), rng))
    ess = _ess(_normalised(log_targets - log_proposals)) * np.isfinite(log_targets).any(axis=1)
    return Samples(points.mT, weights, _labels(proposals[-1], points), ess, optima)


def _starts(guessed: Proposal, guesses: Array, n_starts: int) -> Array:
    """The most typical guess of each of the heaviest components."""
    typical = guessed.component_log_densities(guesses.mT).argmax(axis=2)
    heaviest = np.argsort(-guessed.weights, axis=1)[:, :n_starts]
    return np.take_along_axis(guesses, np.take_along_axis(typical, heaviest, axis=1)[..., None], axis=1)


def _peaks(optima: Optima) -> Proposal:
    """Weighed mildly by their heights, so that each one that may matter is explored."""
    return Proposal(_normalised(optima.log_densities / 4), optima.points, optima.covariances())


def _labels(mixture: Proposal, points: Array) -> Indices:
    labels = link(mixture.weights.T, mixture.means.T, mixture.covariances.T).T
    densities = np.where(labels[..., None] < 0, -np.inf, mixture.component_log_densities(points))
    return np.take_along_axis(labels, densities.argmax(axis=1), axis=1)


def _flattened(log_weights: Array, fewest: int) -> Array:
    """Weights raised to the largest power up to 1 that leaves `fewest` effective samples.

    A posterior that was sampled too thinly then comes out too wide, never as one confident point.
    """
    weights = _normalised(log_weights)
    for power in 0.7 ** np.arange(1, 60):
        thin = np.flatnonzero(_ess(weights) < fewest)
        if not len(thin):
            break
        weights[thin] = _normalised(power * log_weights[thin])
    return weights


def _normalised(log_weights: Array) -> Array:
    log_weights = np.maximum(log_weights, -1e300)
    weights = np.exp(np.maximum(log_weights - log_weights.max(axis=1, keepdims=True), -100))
    return weights / weights.sum(axis=1, keepdims=True)


def _ess(weights: Array) -> Array:
    return 1 / (weights**2).sum(axis=1)
