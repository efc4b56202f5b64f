"""Many cheap, approximate runs from the prior, for integration that the real runs then only have to correct."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from invsobol.checks import listing
from invsobol.core.arrays import Array, Indices
from invsobol.core.design import N_SCRAMBLES, sobol_points
from invsobol.core.emulator import Emulator, Polynomials
from invsobol.core.sampling import Sampling
from invsobol.core.scales import Scales
from invsobol.encoding import Encoding
from invsobol.prior import as_prior
from invsobol.runs import Runs, as_numbers

_LARGEST_ERROR = 0.003  # Of a measurement's variance. Beyond it the runs alone do as well.
_FEWEST_RUNS = 256
_MOST_POINTS = 2**18
_MOST_VALUES = 2**24


@dataclass(frozen=True)
class Emulation:
    """Every parameter, and the measurements that are emulated well."""

    sample: dict[str, Array]  # On a Sobol' design of its own.
    twins: dict[str, Array]  # Shape (2, N): the real runs, and the emulator at their parameters.
    errors: dict[str, float]  # The share of each column's variance that the emulator misses.


def emulation_of(runs: Runs, encoding: Encoding, sampling: Sampling) -> Emulation | None:
    """None where the prior is unknown, or where an affordable sample wouldn't be much larger than the runs."""
    names = [name for name in encoding.numeric(encoding.measurements) if name not in encoding.flags]
    n_runs = len(runs)
    n_points = 2 ** (min(32 * n_runs, _MOST_POINTS, _MOST_VALUES // len(encoding.widths)).bit_length() - 1)
    if runs.prior is None or not names or not _FEWEST_RUNS <= n_runs <= n_points // 4:
        return None
    order = np.arange(n_runs) if runs.design is not None else runs.shuffled_rows()
    # Follows from the runs, so that the sample's error is as random as theirs, and yet the same each time.
    seed = int(runs.keys.min()) if runs.design is None else int(runs.design[0, 0] * 2**62)
    prior = as_prior(runs.prior)
    if set(prior.names) != set(encoding.parameters):
        raise ValueError(f"The prior is over {listing(prior.names)}, but the runs have {listing(encoding.parameters)}.")
    drawn = prior.from_unit(sobol_points(prior.n_dims, n_points, seed=seed))
    x = pd.concat([runs.x.iloc[order], drawn[encoding.parameters].astype(runs.x.dtypes)])
    parameters = {name: as_numbers(column) for name, column in x.items()}
    _check_same_law(parameters, n_runs, sampling.n_draws)
    y = runs.y[names].to_numpy(float)[order]
    predicted, errors = _predict(Polynomials.of(list(parameters.values())), y, sampling.blocks[order] % N_SCRAMBLES)

    columns = {name: (values[:n_runs], values) for name, values in parameters.items()}
    columns |= {names[d]: (y[:, d], values) for d, values in predicted.items()}
    back = np.argsort(order)
    return Emulation(
        sample={name: emulated[n_runs:] for name, (_, emulated) in columns.items()},
        twins={name: np.stack([real, emulated[:n_runs]])[:, back] for name, (real, emulated) in columns.items()},
        errors=dict.fromkeys(parameters, 0.0) | dict(zip(names, errors, strict=True)),
    )


def _check_same_law(parameters: dict[str, Array], n_runs: int, n_draws: int) -> None:
    """Compares the runs with the prior's own sample: the deciles of each parameter, and the quadrants of each pair."""
    names, stacked = list(parameters), np.array([values[: 4 * n_runs] for values in parameters.values()])
    below = stacked[:, None] <= np.quantile(stacked[:, n_runs:], np.linspace(0.1, 0.9, 9), axis=1).T[:, :, None]
    gaps = np.abs(below[:, :, :n_runs].mean(axis=2) - below[:, :, n_runs:].mean(axis=2)).max(axis=1)
    real, drawn = np.split(below[:, 4].astype(float), [n_runs], axis=1)
    gaps = np.maximum(gaps, np.abs(real @ real.T / n_runs - drawn @ drawn.T / drawn.shape[1]).max(axis=1))
    if odd := [name for name, gap in zip(names, gaps, strict=True) if gap > 3 / np.sqrt(n_draws)]:
        raise ValueError(f"The runs weren't drawn from this prior: they differ in {listing(odd)}. Leave the prior out.")


def _predict(polynomials: Polynomials, y: Array, blocks: Indices) -> tuple[dict[int, Array], Array]:
    """Every row of the measurements that are emulated well, and each one's error as a share of its variance.

    A skewed measurement is emulated both as it is and reshaped, and the better of the two is kept.
    """
    plain = Scales.standardising(y)
    bent = plain.unskewed(y, extremes=(y.min(axis=0), y.max(axis=0)), logarithmic=np.zeros(y.shape[1], dtype=bool))
    owners = np.concatenate([np.arange(y.shape[1]), np.flatnonzero(bent.bent)])  # The measurement of each response.
    responses = np.hstack([plain.forward(y), bent.forward(y)[:, bent.bent]])
    emulator = Emulator.fit(polynomials, responses, blocks)

    def in_units(i: int, emulated: Array) -> Array:
        low, high = responses[:, i].min(), responses[:, i].max()
        margin = (high - low) / 2
        return (
            (plain if i < y.shape[1] else bent).take(owners[[i]]).backward(emulated.clip(low - margin, high + margin))
        )

    best, errors = np.zeros(y.shape[1], dtype=np.intp), np.full(y.shape[1], np.inf)
    for i, d in enumerate(owners):
        twins = np.stack([in_units(i, emulator.at_runs[i]), y[:, d]])
        # On both scales, since the direct index weighs large values and the inverse one small values too.
        error = max(np.mean(np.diff(each.take(owners[[i]]).forward(twins), axis=0) ** 2) for each in (plain, bent))
        if error < errors[d]:
            best[d], errors[d] = i, error
    kept = best[errors < _LARGEST_ERROR]
    predicted = emulator.predict(kept)
    for i, row in zip(kept, predicted, strict=True):
        row[:] = in_units(i, row)
    return dict(zip(owners[kept], predicted, strict=True)), errors
