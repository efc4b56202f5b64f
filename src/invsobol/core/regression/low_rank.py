"""Regression on many columns, in time and memory that grow only in proportion to their number."""

import numpy as np

from invsobol.core.arrays import Array, Indices, Mask, slices
from invsobol.core.mixture import Mixture, Regression, relative_weights
from invsobol.core.regression.experts import Experts

_FEWEST_TO_SCREEN = 256
_SCREENING_COLUMNS = 64
_HOPELESS_WEIGHT = 1e-7
_BLOCK_VALUES = 2**16


def by_low_rank(joint: Mixture, target: Indices, given: Indices, columns: Array) -> Experts:
    inputs = np.empty((columns.shape[1], 1 + len(given)))  # A row per run, since screening picks out runs.
    inputs[:, 0], values = 1, inputs[:, 1:]
    for runs in slices(len(values), 1 + _BLOCK_VALUES // len(given)):
        values[runs] = columns[given, runs].T
    if len(given) < _FEWEST_TO_SCREEN:
        regressions = [joint.conditional(target, given=given)]
        weights = _weights(regressions[0], values)
    else:
        regressions = [_component(joint, k).conditional(target, given=given) for k in range(len(joint.weights))]
        # A weight given a few columns is the expected weight given all, so those few can rule most components out.
        few = given[np.linspace(0, len(given) - 1, _SCREENING_COLUMNS).astype(np.intp)]
        hopeful = _weights(joint.conditional(few[:0], given=few), columns[few].T) > _HOPELESS_WEIGHT
        weights = relative_weights(
            np.array([_log_weights(*each, values) for each in zip(regressions, hopeful, strict=True)])
        )
    maps = np.vstack([np.dstack([each.residual.means, each.slopes]) for each in regressions])
    variances = np.vstack([each.residual.component_variances() for each in regressions])
    return Experts(inputs.T, maps, variances, lambda runs: weights[:, runs])


def _weights(regression: Regression, values: Array) -> Array:
    return np.hstack([regression.weigh(block)[0] for block in regression.blocks(values)])


def _log_weights(component: Regression, hopeful: Mask, values: Array) -> Array:
    log_weights, runs = np.full(len(values), -np.inf), np.flatnonzero(hopeful)
    for block in slices(len(runs), max(_BLOCK_VALUES // values.shape[1], 32)):
        log_weights[runs[block]] = component.log_weights(values[runs[block]])[0]
    return log_weights


def _component(joint: Mixture, k: int) -> Mixture:
    return Mixture(*(each[k : k + 1] for each in (joint.weights, joint.means, joint.factors, joint.diagonal)))
