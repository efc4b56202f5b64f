"""First-order indices of labelled runs. They need no surrogate."""

from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from invsobol.checks import check_confidence
from invsobol.core.arrays import Array
from invsobol.core.cells import Cells
from invsobol.core.estimate import Estimate, Target, intervals
from invsobol.core.sampling import Sampling
from invsobol.core.scales import noise_variance
from invsobol.core.smoother import Smoother
from invsobol.emulation import Emulation, emulation_of
from invsobol.encoding import Encoding
from invsobol.noise import Noise, as_noise
from invsobol.progress import progress
from invsobol.runs import Runs, as_numbers
from invsobol.tables import aggregate_weights, index_rows

_OVERRULING_CONFIDENCE = 0.9999


def first_order(
    runs: Runs,
    *,
    noise: Noise | None = None,
    confidence: float = 0.95,
    aggregates: Mapping[str, list[str]] | None = None,
    directions: Collection[str] = ("inverse", "direct"),
    encoding: Encoding | None = None,
) -> pd.DataFrame:
    """Columns direction, kind, given, target, estimate, ci_low and ci_high, for every pair in both directions.

    `aggregates` names further targets, each made of the columns listed that lie on the target's side.
    """
    check_confidence(confidence)
    encoding = encoding or Encoding.of(runs)
    runs.check_enough()
    encoding.warn_of_undefined()
    estimator = _Estimator(runs, encoding, as_noise(noise))
    tables = [estimator.table(direction, aggregates or {}, confidence) for direction in directions]
    return pd.concat(tables, ignore_index=True)


class _Estimator:
    def __init__(self, runs: Runs, encoding: Encoding, noise: Noise) -> None:
        self._encoding = encoding
        self._std, self._relative = encoding.noise_levels(noise)
        self._columns = {name: as_numbers(column) for name, column in (*runs.x.items(), *runs.y.items())}
        self._sampling = Sampling.independent(runs.draws()) if runs.design is None else Sampling.scrambled(len(runs))
        self._emulation = emulation_of(runs, encoding, self._sampling)

    def table(self, direction: str, aggregates: Mapping[str, list[str]], confidence: float) -> pd.DataFrame:
        encoding = self._encoding
        givens, names = encoding.sides()[direction]
        scored = encoding.numeric(names)
        targets = self._targets(scored, self._columns, self._sampling)
        weights = aggregate_weights(direction, scored, aggregates, np.array([t.variance for t in targets.values()]))
        errors = self._variance_errors(targets) if weights and direction == "direct" else np.zeros((1, 1))

        results = np.zeros((3, len(givens), len(scored) + len(weights)))  # A constant explains nothing.
        results[:, np.isin(givens, encoding.labels)] = np.nan
        rows = [row for row, name in enumerate(givens) if encoding.widths[name] and scored]
        for row, estimates in zip(rows, self._each([givens[row] for row in rows], targets), strict=True):
            averages = [Estimate.average(estimates, each, errors * each) for each in weights.values()]
            results[:, row] = intervals(estimates + averages, confidence)
        columns = dict(zip(("estimate", "ci_low", "ci_high"), results, strict=True))
        return index_rows(direction, "first_order", givens, [*names, *weights], [*scored, *weights], **columns)

    def _variance_errors(self, targets: dict[str, Target]) -> Array:
        """Contrasts of each target's relative variance, shape (blocks, targets)."""
        mass = self._sampling.block_sums(np.ones(len(self._sampling.weights)))
        return self._sampling.contrasts(np.array([target.squares - mass for target in targets.values()]).T)

    def _each(self, givens: list[str], real: dict[str, Target]) -> Iterator[list[Estimate]]:
        """For each given, an estimate per target."""
        helped = self._with_emulator(self._emulation, list(real)) if self._emulation else lambda _: {}
        for given in progress(givens, "First-order indices"):
            smoother = self._smoother(given, self._columns[given], self._sampling)
            estimates = {name: smoother.estimate(target) for name, target in real.items()}
            for name, better in helped(given).items():
                # An emulator can only miss structure. Where the runs prove that it did, they stand alone.
                if intervals([estimates[name]], _OVERRULING_CONFIDENCE)[1, 0] <= max(better.index, 0) + 1e-3:
                    estimates[name] = better
            yield list(estimates.values())

    def _with_emulator(self, emulation: Emulation, targets: list[str]) -> Callable[[str], dict[str, Estimate]]:
        sample, twins = emulation.sample, emulation.twins
        sampling = Sampling.scrambled(len(next(iter(sample.values()))))
        emulated = self._targets([name for name in targets if name in sample], sample, sampling)
        checks = {
            name: target.standardise(twins[name], self._noise(name, twins[name])) for name, target in emulated.items()
        }

        def estimates(given: str) -> dict[str, Estimate]:
            if given not in sample or not emulated:
                return {}
            smoother = self._smoother(given, sample[given], sampling)
            cells = smoother.cells.locate(twins[given])
            return {
                name: smoother.estimate(target).corrected(
                    cells, *checks[name], self._sampling, error=emulation.errors[given] + emulation.errors[name]
                )
                for name, target in emulated.items()
            }

        return estimates

    def _targets(self, names: list[str], columns: Mapping[str, Array], sampling: Sampling) -> dict[str, Target]:
        return {name: Target.of(columns[name], self._noise(name, columns[name]), sampling) for name in names}

    def _smoother(self, name: str, values: Array, sampling: Sampling) -> Smoother:
        variance = self._noise(name, values)
        cells = Cells.noisy(values, variance) if np.any(variance) else Cells.exact(values)
        return Smoother(cells, sampling, ordered=name not in self._encoding.levels)

    def _noise(self, name: str, values: Array) -> Array:
        column = self._encoding.columns([name])[0]
        std, relative = self._std[column], self._relative[column]
        return noise_variance(values, std, relative) if relative else np.asarray(std**2)
