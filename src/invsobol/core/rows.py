"""Standardised runs as EM reads them: in single precision, with inputs and outputs apart."""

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
    def of(cls, values: Array, n_inputs: int) -> "Rows":
        inputs = np.hstack([np.ones((len(values), 1)), values[:, :n_inputs]], dtype=np.float32)
        return cls(single(inputs), single(values[:, n_inputs:]))

    @classmethod
    def projected(cls, x: Array, y: Array, axes: Array, map_tasks: Map) -> "Rows":
        """Only inputs: `x`, and `y` along `axes`."""
        inputs, axes = single(np.empty((len(x), 1 + x.shape[1] + axes.shape[1]), np.float32)), axes.astype(y.dtype)

        def fill(chunk: slice) -> None:
            np.concatenate([np.ones_like(x[chunk, :1]), x[chunk], y[chunk] @ axes], axis=1, out=inputs[chunk])

        list(map_tasks(fill, slices(len(x), _CHUNK_RUNS)))
        return cls(inputs, inputs[:, :0])

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, span: slice) -> "Rows":
        return Rows(self.inputs[span], self.outputs[span])


def single(values: np.ndarray) -> Array:
    return np.ascontiguousarray(values, dtype=np.float32)
