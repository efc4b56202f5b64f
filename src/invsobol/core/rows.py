"""Standardised runs as EM reads them: in single precision, with inputs and outputs apart."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from invsobol.core.arrays import Array, slices
from invsobol.core.threads import Map

_CHUNK_RUNS = 8192


@dataclass(frozen=True)
class Rows:
    inputs: Array  # (n, 1 + inputs): the first column is 1.
    outputs: Array  # (n, outputs)

    @classmethod
    def of(cls, values: Array, n_inputs: int, map_tasks: Map = map) -> "Rows":
        inputs = _assembled(len(values), lambda runs: [_ones(values[runs]), values[runs, :n_inputs]], map_tasks)
        return cls(inputs, _assembled(len(values), lambda runs: [values[runs, n_inputs:]], map_tasks))

    @classmethod
    def projected(cls, x: Array, y: Array, axes: Array, map_tasks: Map) -> "Rows":
        """Only inputs: `x`, and `y` along `axes`."""
        axes = axes.astype(y.dtype)
        inputs = _assembled(len(x), lambda runs: [_ones(x[runs]), x[runs], y[runs] @ axes], map_tasks)
        return cls(inputs, inputs[:, :0])

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, span: slice) -> "Rows":
        return Rows(self.inputs[span], self.outputs[span])


def single(values: np.ndarray) -> Array:
    return np.ascontiguousarray(values, dtype=np.float32)


def _assembled(n_runs: int, columns_of: Callable[[slice], list[Array]], map_tasks: Map) -> Array:
    whole = np.empty((n_runs, sum(part.shape[1] for part in columns_of(slice(0)))), np.float32)
    list(map_tasks(lambda runs: np.concatenate(columns_of(runs), axis=1, out=whole[runs]), slices(n_runs, _CHUNK_RUNS)))
    return single(whole)


def _ones(rows: Array) -> Array:
    return np.ones((len(rows), 1))
