"""Names for the array types, and what working through arrays in blocks takes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Seed = int | np.random.Generator | None

# glibc hands freed memory back to the system, and faulting it in again takes a quarter of the time of a loop over
# blocks. Once it has seen an array this large freed, it keeps the smaller ones. The array is never touched.
np.empty(30 * 2**20, dtype=np.uint8)


def slices(length: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def concatenated(parts: Sequence[tuple], axis: int) -> list[np.ndarray]:
    """Each field of some tuples of arrays."""
    return [np.concatenate(field, axis=axis) for field in zip(*parts, strict=True)]
