"""The surrogate's own posterior: closed form, and a few microseconds per observation."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator
from scipy.special import chdtri

from invsobol.core.arrays import Array, Indices, Mask
from invsobol.core.inversion.bounded import Bounded, Bounds, pooled
from invsobol.core.inversion.conditioning import Conditioner
from invsobol.core.inversion.solutions import gather, link
from invsobol.noise import noise_variance
from invsobol.posterior.columns import column_owners
from invsobol.posterior.findings import MISFIT_LEVEL, Findings
from invsobol.posterior.observations import Observations
from invsobol.progress import progress

if TYPE_CHECKING:
    from invsobol.surrogate import Surrogate

_BLOCK_VALUES = 2**23  # Were every component to matter to every observation.
_MOST_ROWS = 10_000
_LEAST_INSIDE = 0.02  # Share of the posterior within the bounds, below which an observation is outside the prior.
_BLUR = 0.15  # Of a component's own extent. Neighbouring components disagree by this much without being two solutions.
_UNBOUNDED = 1e3


class Approximate:
    def __init__(self, surrogate: "Surrogate", observations: Observations) -> None:
        self.surrogate, self.observations = surrogate, observations
        encoding, joint = surrogate.encoding, surrogate.joint()
        self._x, self._y = encoding.columns(encoding.parameters), encoding.columns(encoding.measurements)
        self.x_scales, self.y_scales = surrogate.scales.take(self._x), surrogate.scales.take(self._y)
        self._noise = [level[self._y] for level in encoding.noise_levels(surrogate.noise)]
        self._condition = Conditioner(joint, len(self._x))
        # The mean of a text parameter's 0/1 column is a probability, which truncation would bias.
        text = column_owners(encoding, encoding.parameters).isin(encoding.levels)
        self._range = surrogate.low[self._x], surrogate.high[self._x]
        low, high = np.where(text, [[-_UNBOUNDED], [_UNBOUNDED]], self.x_scales.forward(np.array(self._range)))
        self._bounds = Bounds.of(joint.marginal(self._x), low, high)
        self._blur = _BLUR * joint.marginal(self._x).component_covariances().transpose(1, 2, 0).copy()
        self._step = int(
            np.clip(_BLOCK_VALUES // (len(joint.weights) * len(self._x) ** 2 + len(self._y)), 1, _MOST_ROWS)
        )

    def summarise(self, levels: Array) -> tuple[Findings, Array]:
        """Also returns the quantiles at `levels`, shape (len(levels), n, L)."""
        parts, quantiles = [], np.empty((len(levels), len(self.observations), len(self._x)))
        n_values = np.count_nonzero(~np.isnan(self.observations.values), axis=1)
        limits = chdtri(np.arange(len(self._y) + 1), MISFIT_LEVEL)
        for rows, posterior in self._posteriors(self.observations):
            quantiles[:, rows] = self._in_user_units(posterior.quantiles(levels).mT)
            means, variances = posterior.component_moments(self.x_scales)
            mean, variance = pooled(posterior.weights, means, variances)
            components = posterior.components
            chi_square = np.einsum("mn,mn->n", components.weights, components.distances)
            blurred = components.covariances + self._blur.take(components.origins, axis=2)
            findings = Findings(
                mean=np.clip(mean.T, *self._range),
                std=np.sqrt(variance.T),
                best=means[:, posterior.weights.argmax(axis=0), np.arange(len(rows))].T,
                chi_square=chi_square,
                n_values=n_values[rows],
                outside=(posterior.inside < _LEAST_INSIDE) & (chi_square < limits[n_values[rows]]),
                ess=np.full(len(rows), np.nan),
                n_runs=np.zeros(len(rows), dtype=np.intp),
                solutions=gather(
                    link(posterior.weights, posterior.centres, blurred),
                    posterior.weights,
                    means,
                    variances,
                ),
            )
            parts.append((rows, findings))
        return Findings.join(parts), quantiles

    def draw(self, n_draws: int, rng: Generator, rows: slice = slice(None), flattening: float = 1.0) -> Array:
        """Shape (n, n_draws, L)."""
        observations = self.observations.take(rows)
        draws = np.empty((len(observations), n_draws, len(self._x)))
        for at, posterior in self._posteriors(observations):
            draws[at] = self._in_user_units(posterior.sample(n_draws, rng, flattening=flattening))
        return draws

    def predict(self, findings: Findings) -> Array:
        """The noise-free measurements of each observation's best fit."""
        forward = self.surrogate.mixture.conditional(self._y, given=self._x)
        predictions = [
            np.einsum("kn,kdn->nd", forward.weigh(block)[0], forward.component_means(block))
            for block in forward.blocks(self.x_scales.forward(findings.best))
        ]
        return self.y_scales.backward(np.concatenate(predictions))

    def noise_variance(self, clean: Array) -> Array:
        """The study's noise at noise-free values, of shape (..., D)."""
        return noise_variance(clean, *self._noise)

    def exact(self, observations: Observations) -> Mask:
        """The values that have neither noise nor an uncertainty."""
        return ~np.isnan(observations.values) & (observations.variances() + self.noise_variance(np.ones(1)) == 0)

    def _posteriors(self, observations: Observations) -> Iterator[tuple[Indices, Bounded]]:
        for start in progress(range(0, len(observations), self._step), "Inverting"):
            block = observations.take(slice(start, start + self._step))
            values = block.values
            scaled = self.y_scales.forward(values)
            variances = (
                None if block.uncertainties is None else self._scaled_variances(values, scaled, block.uncertainties)
            )
            for components in self._condition(scaled, variances):
                yield start + components.rows, Bounded(components, self._bounds)

    def _scaled_variances(self, values: Array, scaled: Array, uncertainties: Array) -> Array:
        """On a bent scale an error bar is lopsided. Its longer side keeps the true value within reach."""
        inwards = -np.copysign(2 * uncertainties, values - self.y_scales.centre)
        return ((self.y_scales.forward(values + inwards) - scaled) / 2) ** 2

    def _in_user_units(self, scaled: Array) -> Array:
        return np.clip(self.x_scales.backward(scaled), *self._range)
