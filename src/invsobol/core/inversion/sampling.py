"""Adaptive multiple importance sampling of many posteriors at once.

The first proposal joins the surrogate's guesses, the good fits reached from them, and the prior. Each later one is
fitted to all samples so far, and every sample is weighed against the average of all the proposals.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Indices
from invsobol.core.inversion.optima import Likelihood, Optima, climb
from invsobol.core.inversion.proposals import Proposal
from invsobol.core.inversion.solutions import Ellipsoids, link
from invsobol.core.inversion.space import Space
from invsobol.core.inversion.weighted import resample

N_GUESSES = 256
_N_COMPONENTS = 8
_N_FITTED = 512  # Points to which a proposal is fitted.
_TRIES = 2  # Draws per simulator run, as those out of bounds are thrown away.
_TEMPERING, _WIDENING = 0.7, 1.3  # A proposal that is too wide wastes runs; one that is too narrow gives wrong results.
_FEWEST_SAMPLES = 40  # Weights are flattened until they are worth so many samples.


class Samples(NamedTuple):
    scores: Array  # (B, n, d)
    weights: Array  # (B, n)
    labels: Indices  # (B, n): the solution that each belongs to
    ess: Array  # (B,): effective sample size
    optima: Optima


class _Plan(NamedTuple):
    """How one observation's budget is spent."""

    n_starts: int
    n_steps: int
    n_rounds: int
    n_scouts: int
    n_draws: int

    @classmethod
    def within(cls, budget: int, n_dims: int) -> "_Plan":
        per_step = n_dims + 1
        steps = budget // 4 // per_step
        n_starts = min(max(steps // 8, 1), _N_COMPONENTS)
        n_steps = min(steps // n_starts, 12)
        n_rounds = min(max(budget // 500, 2), 6)
        per_round = (budget - n_starts * n_steps * per_step) // n_rounds
        n_scouts = min(per_round // 10 // per_step, 6)
        return cls(n_starts, n_steps, n_rounds, n_scouts, per_round - n_scouts * per_step)


def sample_posteriors(likelihood: Likelihood, guesses: Array, space: Space, budget: int, rng: Generator) -> Samples:
    """`guesses` (B, N_GUESSES, d) come from the surrogate. `likelihood` is called at most `budget` times a row.

    Guesses and the arguments of `likelihood` are normal scores.
    """
    n_rows, _, n_dims = guesses.shape
    plan = _Plan.within(budget, n_dims)
    guesses = space.from_scores(guesses)
    fitted = Proposal.fit(guesses.mT, _N_COMPONENTS, np.full(n_rows, N_GUESSES), rng)
    optima = climb(likelihood, space.to_scores(_starts(fitted, guesses, plan.n_starts)), plan.n_steps)
    proposal = Proposal.blend((0.5, _around(optima, space)), (0.45, fitted), (0.05, Proposal.standard(n_rows, n_dims)))

    used: list[Proposal] = []
    points, log_targets, log_proposals = np.empty((n_rows, n_dims, 0)), np.empty((n_rows, 0)), np.empty((n_rows, 0))
    for _ in range(plan.n_rounds):
        if used and plan.n_scouts:  # The model's slopes at the least covered points show how a curved ridge goes on.
            neglected = np.argsort(log_proposals - log_targets / 2, axis=1)[:, None, : plan.n_scouts]
            scouts = climb(likelihood, space.to_scores(np.take_along_axis(points, neglected, axis=2).mT), 1)
            proposal = Proposal.blend((0.7, proposal), (0.3, _around(scouts, space)))
        new, proposal = _sample_inside(proposal, space, plan.n_draws, rng)
        used.append(proposal)
        log_likelihoods = likelihood(np.arange(n_rows), space.to_scores(new.mT))[1]
        log_targets = np.hstack([log_targets, log_likelihoods + space.log_prior(new.mT)])
        log_proposals = np.hstack(
            [
                np.logaddexp(log_proposals, proposal.log_density(points)),
                np.logaddexp.reduce([each.log_density(new) for each in used]),
            ]
        )
        points = np.concatenate([points, new], axis=2)
        last = len(used) == plan.n_rounds
        weights = _flattened((1 if last else _TEMPERING) * log_targets - log_proposals)
        chosen = np.take_along_axis(points, resample(weights, _N_FITTED, rng)[:, None], axis=2)
        fitted = Proposal.fit(chosen, _N_COMPONENTS, np.minimum(_ess(weights), _N_FITTED), rng)
        proposal = replace(fitted, covariances=_WIDENING * fitted.covariances)
    ess = _ess(_normalised(log_targets - log_proposals)) * np.isfinite(log_targets).any(axis=1)
    return Samples(space.to_scores(points.mT), weights, _labels(proposal, points), ess, optima)


def _sample_inside(proposal: Proposal, space: Space, n_draws: int, rng: Generator) -> tuple[Array, Proposal]:
    """Draws within the bounds, as far as there are enough, and `proposal` scaled to be their density."""
    n_tries = _TRIES * n_draws
    tries = proposal.sample(n_tries, rng)
    inside = space.contains(tries.mT)
    chosen = np.argsort(rng.random(inside.shape) - inside, axis=1)[:, :n_draws]
    gain = n_tries / np.maximum(inside.sum(axis=1, keepdims=True), n_draws)
    return np.take_along_axis(tries, chosen[:, None], axis=2), replace(proposal, weights=proposal.weights * gain)


def _starts(guessed: Proposal, guesses: Array, n_starts: int) -> Array:
    """The most typical guess of each of the heaviest components."""
    typical = guessed.component_log_densities(guesses.mT).argmax(axis=2)
    heaviest = np.argsort(-guessed.weights, axis=1)[:, :n_starts]
    return np.take_along_axis(guesses, np.take_along_axis(typical, heaviest, axis=1)[..., None], axis=1)


def _around(optima: Optima, space: Space) -> Proposal:
    """Weighed mildly by their heights, so that each one that may matter is explored."""
    covariances = optima.covariances(space.slopes(optima.points))
    return Proposal(_normalised(optima.heights / 4), space.from_scores(optima.points), covariances)


def _labels(mixture: Proposal, points: Array) -> Indices:
    covariances = mixture.covariances.T.reshape(points.shape[1], points.shape[1], -1)
    components = Ellipsoids(mixture.weights.T, mixture.means.T, lambda cells: covariances.take(cells, axis=2))
    labels = link(components, np.arange(len(points))).T
    densities = np.where(labels[..., None] < 0, -np.inf, mixture.component_log_densities(points))
    return np.take_along_axis(labels, densities.argmax(axis=1), axis=1)


def _flattened(log_weights: Array) -> Array:
    """Weights raised to the largest power up to 1 that leaves enough effective samples.

    A posterior that was sampled too thinly then comes out too wide, never as one confident point.
    """
    weights = _normalised(log_weights)
    for power in 0.7 ** np.arange(1, 60):
        thin = np.flatnonzero(_ess(weights) < _FEWEST_SAMPLES)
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
