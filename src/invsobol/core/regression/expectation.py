"""The conditional mean in the user's units (Kugler et al. 2020, eq. 8): the weighted mean of the experts."""

import numpy as np

from invsobol.core.arrays import Array, slices
from invsobol.core.regression.experts import Experts
from invsobol.core.scales import Scales

_BLOCK_VALUES = 2**18  # Keeps a block's largest temporary in the processor's cache.
_SORTED_RUNS = 4096
_NEGLIGIBLE_WEIGHT = 1e-5
_LARGEST_EXPONENT = 40  # Keeps the far tail of a component, where it has no weight, from overflowing.


def expectation(experts: Experts, scales: Scales) -> Array:
    """Shape (T, n), for the targets' `scales`."""
    maps, bent = experts.maps, scales.bent
    if not bent.any():
        return _to_units(_straight_mean(experts, maps), scales)
    mean = np.empty((len(bent), experts.inputs.shape[1]))
    if not bent.all():
        mean[~bent] = _straight_mean(experts, maps[:, ~bent])
    exponents = maps[:, bent] * scales.spread[bent, None]
    exponents[:, :, 0] += scales.shift[bent]
    # For a Gaussian u, E sinh(u) = sinh(E u) exp(Var u / 2).
    gains = np.exp(np.minimum(experts.variances[:, bent] * scales.spread[bent] ** 2 / 2, _LARGEST_EXPONENT))
    mean[bent] = _mean_of_sinh(experts, exponents, gains)
    return _to_units(mean, scales)


def _to_units(mean: Array, scales: Scales) -> Array:
    mean *= scales.width[:, None]
    mean += scales.centre[:, None]
    return mean


def _straight_mean(experts: Experts, maps: Array) -> Array:
    inputs = experts.inputs
    n_components, n_targets, n_inputs = maps.shape
    # Averaging the maps and applying them can come in either order. The one with the smaller temporary is quicker.
    average_first = n_inputs <= n_components
    stacked = (maps.reshape(n_components, -1).T if average_first else maps.reshape(-1, n_inputs)).astype(inputs.dtype)
    ones, mean = np.ones(n_components, inputs.dtype), np.empty((n_targets, inputs.shape[1]))
    for runs in slices(inputs.shape[1], max(_BLOCK_VALUES // max(len(stacked), n_components), 256)):
        weights, some = experts.weights(runs), inputs[:, runs]
        if average_first:
            sums = np.einsum("tgn,gn->tn", (stacked @ weights).reshape(n_targets, n_inputs, -1), some)
        else:
            sums = np.einsum("ktn,kn->tn", (stacked @ some).reshape(n_components, n_targets, -1), weights)
        mean[:, runs] = sums / (ones @ weights)
    return mean


def _mean_of_sinh(experts: Experts, exponents: Array, gains: Array) -> Array:
    """Each expert must be unbent before averaging. Runs are sorted by their best one, so that a block needs few."""
    inputs = experts.inputs
    exponents, gains = np.ascontiguousarray(exponents.transpose(2, 0, 1), inputs.dtype), gains.astype(inputs.dtype)
    mean = np.empty((inputs.shape[1], gains.shape[1]))
    for runs in slices(len(mean), _SORTED_RUNS):
        weights = np.ascontiguousarray(experts.weights(runs).T)
        weights *= weights >= _NEGLIGIBLE_WEIGHT * weights.sum(axis=1, keepdims=True)
        weights /= weights.sum(axis=1, keepdims=True)
        order = weights.argmax(axis=1).argsort(kind="stable")
        for block in slices(len(order), max(_BLOCK_VALUES // gains.size, 16)):
            rows = order[block]
            used = np.flatnonzero(weights[rows].any(axis=0))
            terms = inputs[:, runs.start + rows].T @ exponents.take(used, axis=1).reshape(len(inputs), -1)
            np.sinh(terms.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT, out=terms), out=terms)
            terms *= gains[used].ravel()
            shares = weights[rows].take(used, axis=1)
            mean[runs.start + rows] = (shares[:, None] @ terms.reshape(*shares.shape, -1))[:, 0]
    return mean.T
