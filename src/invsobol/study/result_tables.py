"""A study's tables as figures and the report need them: the long ones summarised or sampled while they stream."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from invsobol.tables import FIT

INDEX = ["direction", "given", "target"]
SAMPLED_OBSERVATIONS = 1000


@dataclass(frozen=True)
class ResultTables:
    """A table that the study doesn't have is an empty DataFrame."""

    folder: Path

    @cached_property
    def indices(self) -> pd.DataFrame:
        return pd.read_parquet(self._path("indices"))

    @cached_property
    def fits(self) -> pd.DataFrame:
        return self._whole("fits")

    @cached_property
    def selection(self) -> pd.DataFrame:
        return self._whole("selection")

    @cached_property
    def recoverability(self) -> pd.DataFrame:
        return self._whole("recoverability")

    @cached_property
    def fitted(self) -> pd.DataFrame:
        return self._whole("fitted")

    def of_kind(self, kind: str, direction: str) -> pd.DataFrame:
        return self.indices[(self.indices["kind"] == kind) & (self.indices["direction"] == direction)]

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """First-order indices of one column on another, with `parameter` and `measurement` for either direction."""
        inverse, direct = self.of_kind("first_order", "inverse"), self.of_kind("first_order", "direct")
        inverse = inverse.assign(parameter=inverse["target"], measurement=inverse["given"])
        direct = direct.assign(parameter=direct["given"], measurement=direct["target"])
        both = pd.concat([inverse, direct], ignore_index=True)
        # Groups appear as targets only.
        return both[both["parameter"].isin(direct["given"]) & both["measurement"].isin(inverse["given"])]

    @cached_property
    def parameters(self) -> list[str]:
        return list(self.pairs["parameter"].unique())

    @cached_property
    def measurements(self) -> list[str]:
        return list(self.pairs["measurement"].unique())

    def informative(self, side: str) -> list[str]:
        """The names of a `side`, parameter or measurement, but for constants and row labels."""
        return list(self.pairs.loc[self.pairs.groupby(side)["ci_high"].transform("max") > 0, side].unique())

    @cached_property
    def selection_order(self) -> dict[str, int]:
        """The step at which each measurement was chosen. Those already made share step 0, listed as `a, b`."""
        if self.selection.empty:
            return {}
        steps = self.selection.drop_duplicates("step").set_index("step")["measurement"]
        made = [name for name in self.measurements if f", {name}, " in f", {steps.get(0, '')}, "]
        return dict.fromkeys(made, 0) | {name: step for step, name in steps.items() if step}

    @cached_property
    def sweep_errors(self) -> pd.DataFrame:
        """Per fit and direction: `rms` and `largest` distance of the fit's own indices from the final estimates."""
        final = self.pairs[[*INDEX, "estimate"]]
        parts = []
        for batch in self._batches("sweep", [*FIT, *INDEX, "gllim"]):
            batch = batch.merge(final, on=INDEX)
            batch["error"] = (batch["gllim"] - batch["estimate"]).abs()
            batch["square"] = batch["error"] ** 2
            by_fit = batch.dropna(subset="error").groupby([*FIT, "direction"])
            parts.append(by_fit.agg(total=("square", "sum"), count=("square", "size"), largest=("error", "max")))
        if not parts:
            return pd.DataFrame()
        errors = pd.concat(parts).groupby([*FIT, "direction"]).agg({"total": "sum", "count": "sum", "largest": "max"})
        return errors.assign(rms=np.sqrt(errors["total"] / errors["count"]))[["rms", "largest"]].reset_index()

    @cached_property
    def n_observations(self) -> int:
        path = self._path("observations")
        return pq.read_metadata(path).num_rows if path.exists() else 0

    @property
    def stride(self) -> int:
        """The sample of observations holds one in so many."""
        return max(1, -(-self.n_observations // SAMPLED_OBSERVATIONS))

    @cached_property
    def observations(self) -> pd.DataFrame:
        return self._sampled("observations")

    @cached_property
    def posterior(self) -> pd.DataFrame:
        return self._sampled("posterior")

    @cached_property
    def solutions(self) -> pd.DataFrame:
        return self._sampled("solutions")

    @property
    def labels(self) -> list[str]:
        """The columns that the user's observations carried along."""
        columns = list(self.posterior.columns)
        return columns[1 : columns.index("parameter")]

    @cached_property
    def observation_counts(self) -> pd.DataFrame:
        """Over all observations: how many (`count`) have each `flag`, with or without `several` solutions."""
        counts = [
            batch.assign(several=batch["n_solutions"] > 1).value_counts(["flag", "several"]).reset_index()
            for batch in self._batches("observations", ["flag", "n_solutions"])
        ]
        return pd.concat(counts, ignore_index=True) if counts else pd.DataFrame()

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.parquet"

    def _whole(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self._path(name)) if self._path(name).exists() else pd.DataFrame()

    def _batches(self, name: str, columns: Sequence[str] | None = None, stride: int = 1) -> Iterator[pd.DataFrame]:
        if not self._path(name).exists():
            return
        with pq.ParquetFile(self._path(name), pre_buffer=False) as file:
            for batch in file.iter_batches(1 << 17, columns=columns, use_threads=False):
                if stride > 1:
                    batch = batch.filter(batch["observation"].to_numpy() % stride == 0)
                frame = batch.to_pandas(use_threads=False)
                yield frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))

    def _sampled(self, name: str) -> pd.DataFrame:
        parts = list(self._batches(name, stride=self.stride))
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
