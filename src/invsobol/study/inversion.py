"""Stream a file of observations through the posterior, into Parquet tables."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from invsobol.checks import known_names
from invsobol.core.arrays import Indices
from invsobol.posterior import Posterior
from invsobol.posterior.findings import FLAGS, FlaggedObservations, warn_of_flags
from invsobol.posterior.tables import DEFAULT_BUDGET
from invsobol.prior import Prior
from invsobol.progress import progress
from invsobol.simulation import Model
from invsobol.study.reading import read_batches
from invsobol.surrogate import Surrogate

FITTED_OBSERVATIONS = 1000  # The `fitted` table would be larger than the file itself, and is for looking at.
_BATCH_VALUES = 2**20
_MOST_ROWS, _MOST_REFINED_ROWS = 20_000, 1000


def invert(
    surrogate: Surrogate,
    observations: Path,
    uncertainties: Path | None,
    out: Mapping[str, Path],
    *,
    model: Model | None = None,
    prior: Prior | None = None,
    measurements: Sequence[str] | None = None,
    budget: int = DEFAULT_BUDGET,
    confidence: float = 0.95,
    n_draws: int = 0,
    seed: int = 0,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Writes those of the tables posterior, observations, solutions, fitted and draws that `out` has a path for.

    With `model` and `prior` the posterior is refined. With `measurements`, the file's others are ignored.
    Memory doesn't grow with the number of observations.
    """
    encoding = surrogate.encoding
    used = (
        encoding.measurements
        if measurements is None
        else known_names("measurements", measurements, encoding.measurements)
    )
    per_row = len(encoding.measurements) + max(n_draws, 4) * len(encoding.parameters)
    rows = int(np.clip(_BATCH_VALUES // per_row, 2, _MOST_ROWS if model is None else _MOST_REFINED_ROWS))
    refining, drawing = np.random.default_rng(seed).spawn(2)
    flags, n_done, total = np.zeros(len(FLAGS), dtype=np.intp), 0, None
    with _each_warning_once(), _Writers(out, metadata or {}) as writers:
        if model is not None:  # A fault in the last row shouldn't wait for hours of simulation.
            total = sum(
                len(posterior) for posterior, _ in _posteriors(surrogate, observations, uncertainties, used, rows)
            )
        bar = writers.enter_context(progress(range(0), "Observations", total))
        for posterior, file_rows in _posteriors(surrogate, observations, uncertainties, used, rows):
            if model is not None and prior is not None:
                posterior = posterior.refine(model, prior, budget=budget, n_draws=max(n_draws, 1), rng=refining)
            summary = posterior.summary(confidence)
            tables = {"observations": posterior.diagnostics(), "posterior": summary, "solutions": posterior.solutions()}
            if "fitted" in out and n_done < FITTED_OBSERVATIONS:
                fitted = posterior.fitted()
                tables["fitted"] = fitted[fitted["observation"].isin(file_rows[: FITTED_OBSERVATIONS - n_done])]
            if "draws" in out and (n_draws or not n_done):
                tables["draws"] = posterior.draws(n_draws, rng=drawing) if n_draws else posterior.draws(1).head(0)
            for name, table in tables.items():
                writers.write(name, table.assign(observation=n_done + np.searchsorted(file_rows, table["observation"])))
            flags += np.bincount(pd.Index(FLAGS).get_indexer(tables["observations"]["flag"]), minlength=len(FLAGS))
            n_done += len(posterior)
            bar.update(len(posterior))
    warn_of_flags(flags)


def _posteriors(
    surrogate: Surrogate, observations: Path, uncertainties: Path | None, used: Sequence[str], rows: int
) -> Iterator[tuple[Posterior, Indices]]:
    """Also yields each observation's row number in the file, by which the posterior and its messages know it."""
    expected = surrogate.encoding.measurements
    ignored = pd.Index(expected).difference(used)

    def batches(path: Path) -> Iterator[pd.DataFrame]:
        for batch in read_batches(path, expected, rows, numbered=True):
            yield batch.rename_axis(None).drop(columns=ignored, errors="ignore")

    files = " with ".join(str(path) for path in (observations, uncertainties) if path)
    for observed, spread in _in_step(batches(observations), batches(uncertainties) if uncertainties else None, files):
        try:
            posterior = Posterior(surrogate, observed, spread)
        except ValueError as error:
            raise ValueError(f"{files}: {error}") from None
        yield posterior, observed.index.to_numpy()


def _in_step(
    observations: Iterator[pd.DataFrame], uncertainties: Iterator[pd.DataFrame] | None, files: str
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame | pd.Series | None]]:
    spread = next(uncertainties) if uncertainties else None
    if uncertainties is None or spread is None or len(spread) == 1:
        for_all = None if spread is None else spread.iloc[0]  # Its labels belong to no observation.
        yield from ((observed, for_all) for observed in observations)
        return
    unequal = ValueError(f"{files}: the files differ in length. Give one row of uncertainties each, or one for all.")
    for observed in observations:
        if spread is None or len(spread) != len(observed):
            raise unequal
        yield observed, spread
        spread = next(uncertainties, None)
    if spread is not None:
        raise unequal


class _Writers(ExitStack):
    """A Parquet file per table, which grows by a row group per batch."""

    def __init__(self, paths: Mapping[str, Path], metadata: Mapping[str, str]) -> None:
        super().__init__()
        self._paths, self._metadata = paths, metadata
        self._writers: dict[str, pq.ParquetWriter] = {}
        self._types: dict[str, pa.DataType] = {}

    def write(self, name: str, frame: pd.DataFrame) -> None:
        table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
        self._types |= {field.name: field.type for field in table.schema if field.type != pa.null()}
        if name not in self._paths:
            return
        if name not in self._writers:
            # A label has no type of its own in a table that starts out empty.
            fields = [
                (field.name, self._types.get(field.name, pa.string())) if field.type == pa.null() else field
                for field in table.schema
            ]
            repetitive = [column for column, dtype in frame.dtypes.items() if dtype.kind != "f"]
            writer = pq.ParquetWriter(self._paths[name], pa.schema(fields, self._metadata), use_dictionary=repetitive)
            self._writers[name] = self.enter_context(writer)
        if len(table):
            self._writers[name].write_table(table.cast(self._writers[name].schema))


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """Every batch repeats the same warnings. Flags are counted over the whole file instead."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        warnings.simplefilter("ignore", FlaggedObservations)
        yield
    for message, category in dict.fromkeys((str(warning.message), warning.category) for warning in caught):
        warnings.warn(message, category, stacklevel=4)
