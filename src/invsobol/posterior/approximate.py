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
        # The mean of a 0/1 column, for text or true/false, is a probability, which truncation would bias.
        owners = column_owners(encoding, encoding.parameters)
        self._flags, binary = owners.isin(encoding.flags), owners.isin([*encoding.levels, *encoding.flags])
        self._range = surrogate.low[self._x], surrogate.high[self._x]
        low, high = np.where(binary, [[-_UNBOUNDED], [_UNBOUNDED]], self.x_scales.forward(np.array(self._range)))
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
            means, variances = posterior.component_moments(self.x_scales)
            mean, variance = pooled(posterior.weights, means, variances)
            mean = np.clip(mean.T, *self._range)
            quantiles[:, rows] = np.where(
                self._flags, levels[:, None, None] > 1 - mean, self._in_user_units(posterior.quantiles(levels).mT)
            )
            components = posterior.components
            chi_square = np.einsum("mn,mn->n", components.weights, components.distances)
            blurred = components.covariances + self._blur.take(components.origins, axis=2)
            findings = Findings(
                mean=mean,
                std=np.sqrt(np.where(self._flags, mean * (1 - mean), variance.T)),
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
        draws[..., self._flags] = draws[..., self._flags].round()
        return draws

    def predict(self, findings: Findings) -> tuple[Array, Array]:
        """The measurements of each observation's best fit, and the variance about them that the surrogate expects.

        That is the study's noise, the surrogate's own error, and any noise that was already in the runs.
        """
        forward = self.surrogate.mixture.conditional(self._y, given=self._x)
        scatter, means, variances = forward.residual.component_variances(), [], []
        for block in forward.blocks(self.x_scales.forward(findings.best)):
            weights = forward.weigh(block)[0]
            means.append(np.einsum("kn,kdn->nd", weights, forward.component_means(block)))
            variances.append(weights.T @ scatter)
        fitted = self.y_scales.backward(np.concatenate(means))
        variance = np.concatenate(variances) * np.exp(-2 * self.y_scales.log_slope(fitted))
        built_in = self.surrogate.settings.add_noise == "before"
        return fitted, variance if built_in else variance + self.noise_variance(fitted)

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
