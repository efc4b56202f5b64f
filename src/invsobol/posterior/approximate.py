"""The surrogate's own posterior: closed form, and a few microseconds per observation."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Indices, Mask, concatenated, slices
from invsobol.core.inversion.bounded import Bounded, Bounds
from invsobol.core.inversion.conditioning import Conditioner
from invsobol.core.inversion.intervals import interval
from invsobol.core.inversion.moments import Moments
from invsobol.core.inversion.solutions import Ellipsoids, Solutions, doubtful_rows, gather, link
from invsobol.core.inversion.weighted import averaged
from invsobol.core.scales import noise_variance
from invsobol.posterior.columns import column_owners
from invsobol.posterior.findings import Findings, is_misfit
from invsobol.posterior.observations import Observations
from invsobol.progress import progress

if TYPE_CHECKING:
    from invsobol.surrogate import Surrogate

_BLOCK_VALUES = 2**24  # Were every component to matter to every observation.
_MOST_ROWS = 2**15
_LEAST_INSIDE = 0.02  # Share of the posterior within the bounds, below which an observation is outside the prior.
_BLUR = 0.15  # Of a component's own extent. Neighbouring components disagree by this much without being two solutions.
_UNBOUNDED = 1e3


class _Estimates(NamedTuple):
    """Of some observations, which are on the last axis. `interval` is still on the mixture's scale."""

    rows: Indices
    mean: Array
    std: Array
    best: Array
    interval: Array
    chi_square: Array
    inside: Array

    @classmethod
    def in_order(cls, parts: Sequence["_Estimates"]) -> "_Estimates":
        fields = concatenated(parts, axis=-1)
        order = np.empty_like(fields[0])
        order[fields[0]] = np.arange(len(order))
        return cls(*(field.take(order, axis=-1) for field in fields))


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
        ends = np.where(binary, [[-_UNBOUNDED], [_UNBOUNDED]], self.x_scales.forward(np.array(self._range)))
        self._bounds = Bounds.of(joint.marginal(self._x), ends)
        self._blur = _BLUR * joint.marginal(self._x).component_covariances().T.copy()
        self._step = int(
            np.clip(_BLOCK_VALUES // (len(joint.weights) * len(self._x) ** 2 + len(self._y)), 1, _MOST_ROWS)
        )

    def summarise(self, tail: float | None) -> tuple[Findings, Array]:
        """Also returns the intervals that leave out `tail` on each side, shape (2, n, L); for None, there are none."""
        parts, solutions = [], []
        for rows, posterior in self._posteriors(self.observations):
            components, moments = posterior.components, Moments.of(posterior, self.x_scales)
            heaviest = posterior.weights.argmax(axis=0) * len(rows) + np.arange(len(rows))
            parts.append(
                _Estimates(
                    rows,
                    *moments.overall(posterior.weights),
                    best=moments.mean_of(heaviest),
                    interval=np.empty((0, *posterior.anchor.shape)) if tail is None else interval(posterior, tail),
                    chi_square=averaged(components.weights, components.distances),
                    inside=posterior.inside,
                )
            )
            solutions.append(self._solutions(posterior, moments, heaviest).renumbered(rows))
        estimates = _Estimates.in_order(parts)
        findings = self._findings(estimates, Solutions.join(solutions))
        intervals = self._in_user_units(estimates.interval.mT)
        if tail is not None:
            chance = findings.mean[:, self._flags]
            intervals[..., self._flags] = [chance > 1 - tail, chance > tail]
        return findings, intervals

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

    def _findings(self, estimates: _Estimates, solutions: Solutions) -> Findings:
        mean, std = np.clip(estimates.mean.T, *self._range), estimates.std.T
        chance = mean[:, self._flags]
        std[:, self._flags] = np.sqrt(chance * (1 - chance))
        n_values = np.count_nonzero(~np.isnan(self.observations.values), axis=1)
        return Findings(
            mean=mean,
            std=std,
            best=estimates.best.T,
            chi_square=estimates.chi_square,
            n_values=n_values,
            outside=(estimates.inside < _LEAST_INSIDE) & ~is_misfit(estimates.chi_square, n_values),
            ess=np.full(len(mean), np.nan),
            n_runs=np.zeros(len(mean), dtype=np.intp),
            solutions=solutions,
        )

    def _solutions(self, posterior: Bounded, moments: Moments, heaviest: Indices) -> Solutions:
        components = posterior.components

        def blurred(cells: Indices) -> Array:
            covariances = components.spreads.covariances.take(components.slots.take(cells), axis=2)
            covariances += self._blur.take(components.origins.take(cells), axis=2)
            return covariances

        ellipsoids = Ellipsoids(posterior.weights, posterior.centres, blurred)
        at = doubtful_rows(ellipsoids, heaviest)
        found = gather(link(ellipsoids, at), posterior.weights[:, at].astype(float), *moments.of_rows(at))
        return found.renumbered(at)

    def _posteriors(self, observations: Observations) -> Iterator[tuple[Indices, Bounded]]:
        for rows in progress(slices(len(observations), self._step), "Inverting"):
            block = observations.take(rows)
            values = block.values
            scaled = self.y_scales.forward(values)
            variances = (
                None if block.uncertainties is None else self._scaled_variances(values, scaled, block.uncertainties)
            )
            for components in self._condition(scaled, variances):
                yield rows.start + components.rows, Bounded(components, self._bounds)

    def _scaled_variances(self, values: Array, scaled: Array, uncertainties: Array) -> Array:
        """On a bent scale an error bar is lopsided. Its longer side keeps the true value within reach."""
        if not self.y_scales.bent.any():
            return np.square(uncertainties / self.y_scales.width)
        inwards = -np.copysign(2 * uncertainties, values - self.y_scales.centre)
        return ((self.y_scales.forward(values + inwards) - scaled) / 2) ** 2

    def _in_user_units(self, scaled: Array) -> Array:
        return np.clip(self.x_scales.backward(scaled), *self._range)
