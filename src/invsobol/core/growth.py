"""Grows a mixture from one component, by splitting those that gain most from it."""

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Mask, concatenated
from invsobol.core.gllim import Components, Family, Moments
from invsobol.core.pairs import Pairs, View
from invsobol.core.rows import Rows
from invsobol.core.survey import Survey

_RUNS_PER_COEFFICIENT = 24  # Of each component's affine map.
_MARGIN = 6.0
_OFF_CENTRE = 0.1  # Standard deviations. A random cut lets seeds differ, and keeps equal runs together.
_TWO_HEAPED = 1.5  # Kurtosis less squared skewness: 1 for two points, 1.8 for a uniform law and 3 for a normal one.
_STARVED = -1e12  # A cut that leaves a half too few runs ranks last, by how many it leaves.
_ONE_RUN = 0.99


def one_component(rows: Rows, family: Family) -> Components:
    pairs = Pairs.of(np.ones((1, len(rows)), dtype=bool))
    view = pairs.view(rows, family.standard())
    return family.derive(family.standard(), view.moments(pairs.normalise(np.zeros_like(view.distances))[0]))


def grow(rows: Rows, family: Family, n_parameters: int, n_components: int, rng: Generator) -> Components:
    """Stops early only if no component holds two different runs."""
    n_coefficients = n_parameters + 2

    def sample(size: int) -> Rows:
        """The first cuts matter most, and rest on curvatures, of which there are more than coefficients."""
        return rows[: _RUNS_PER_COEFFICIENT * n_coefficients * min(max(size, n_coefficients), n_components)]

    components = one_component(sample(1), family)
    while len(components) < n_components:
        size = min(2 * len(components), n_components)
        grown = _split(sample(size), family, components, n_parameters, size - len(components), rng)
        if len(grown) == len(components):
            break
        components = grown
    return components


def _split(
    rows: Rows, family: Family, components: Components, n_parameters: int, n_splits: int, rng: Generator
) -> Components:
    """Tries two cuts of each component, and makes the `n_splits` best. The others get an M-step."""
    pairs = Survey(rows, family, components).pairs(slice(0, len(rows)), _MARGIN)
    view, everyone = pairs.view(rows, components), np.arange(len(components))
    weights = pairs.normalise(view.log_densities(family.log_peaks(components)))[0]
    cuts = _cuts(view, weights, components, n_parameters, rng)
    parts = [view.moments(weights * side) for cut in cuts for side in (cut, ~cut)]
    parts.insert(0, Moments.total(parts[:2]))
    moments = Moments(*concatenated(parts, axis=0))
    candidates = family.derive(components.take(np.tile(everyone, len(parts))), moments)

    # At a maximum the mean distance is the same for all, so the peaks alone give the likelihood.
    counts = moments.counts.reshape(len(parts), -1)
    values = counts * family.log_peaks(candidates).reshape(counts.shape)
    smaller = np.minimum(counts[1::2], counts[2::2])
    gains = np.where(smaller < family.fewest_runs, _STARVED + smaller, values[1::2] + values[2::2] - values[0])
    ranked = np.argsort(-gains.max(axis=0))
    n_splits = min(n_splits, int(np.count_nonzero(smaller.max(axis=0) > _ONE_RUN)))
    halves = (everyone + len(everyone) * (1 + 2 * gains.argmax(axis=0)))[ranked[:n_splits]]
    return candidates.take(np.concatenate([ranked[n_splits:], halves, halves + len(everyone)]))


def _cuts(view: View, weights: Array, components: Components, n_parameters: int, rng: Generator) -> tuple[Mask, Mask]:
    """Across the two directions in which the model bends most, or between two heaps of residuals."""
    pairs, split = view.pairs, 1 + n_parameters
    shares = weights / pairs.spread(pairs.collect(weights.sum(axis=1, keepdims=True)))
    x = view.whitened[:, 1:split]
    if view.residuals.size:
        whitened, plain = view.residuals * pairs.spread(components.noise**-0.5), view.residuals
    else:
        whitened = view.whitened[:, split:].mT
        plain = whitened @ pairs.spread(components.roots[:, split:, split:]).mT
    across = pairs.spread(_bending_axes(pairs, shares, x, whitened)).mT @ x
    across -= pairs.spread(rng.normal(0, _OFF_CENTRE, (len(components), 2, 1)))
    heaped, along = _heaps(pairs, shares, plain, rng)
    return across[:, 0] > 0, np.where(heaped[pairs.owners, None], along, across[:, 1]) > 0


def _bending_axes(pairs: Pairs, shares: Array, x: Array, residuals: Array) -> Array:
    """Shape (K, L, 2). For whitened x, the mean of r (x x' - I) is about the Hessian of r; these lead their squares."""
    weighted = x * shares[:, None]
    means = pairs.collect(shares[:, None] @ residuals)
    bending = np.zeros((pairs.n_components, x.shape[1], x.shape[1]))
    for i in range(x.shape[1]):
        hessians = pairs.collect((weighted * x[:, i, None]) @ residuals)
        hessians[:, i] -= means[:, 0]
        bending += hessians @ hessians.mT
    return np.linalg.eigh(bending)[1][..., [-1, -min(2, x.shape[1])]]


def _heaps(pairs: Pairs, shares: Array, residuals: Array, rng: Generator) -> tuple[Mask, Array]:
    """Whether each component's residuals fall in two heaps along their main axis, and each pair's place on it."""
    guess = residuals @ rng.standard_normal(residuals.shape[2], dtype=np.float32)
    axes = pairs.collect((shares * guess)[:, None] @ residuals)
    along = (residuals @ pairs.spread(axes / (np.abs(axes).max(axis=2, keepdims=True) + 1e-300)).mT)[..., 0]
    square = along.astype(float) ** 2
    second, third, fourth = pairs.collect(np.vecdot(shares * square, [np.ones_like(square), along, square]).T).T
    return fourth * second - third**2 < _TWO_HEAPED * second**3, along
