"""Where to run the simulator: interleaved scrambles of the Sobol' sequence."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from invsobol.core.arrays import Array

N_SCRAMBLES = 8  # Fewer would be more accurate, but their spread is what gives the intervals.
_HASH_ROUNDS = 6
_MIRRORED_BYTES = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


def sobol_points(n_dims: int, n_points: int, *, seed: int) -> Array:
    """Points inside the unit cube, shape (n_points, n_dims). Row i belongs to scramble i % N_SCRAMBLES.

    A longer design starts with the shorter one, so that no run is ever repeated.
    """
    from scipy.stats import qmc  # Slow to import, and most jobs only need N_SCRAMBLES.

    log2_length = (-(-n_points // N_SCRAMBLES) - 1).bit_length()
    streams = np.random.default_rng(seed).spawn(N_SCRAMBLES)
    scrambles = [
        _nested_scramble(qmc.Sobol(n_dims, bits=32, rng=stream).random_base2(log2_length), stream) for stream in streams
    ]
    return np.stack(scrambles, axis=1).reshape(-1, n_dims)[:n_points]


def _nested_scramble(points: Array, rng: Generator) -> Array:
    """Flips each binary digit by a hash of those before it, as in Owen's scramble.

    SciPy's linear scramble is as accurate on average, but its rare, large errors defeat intervals from a few repeats.
    """
    digits = _mirrored((points * 2.0**32).astype(np.uint32))
    for offset, multiplier in rng.integers(2**32, size=(_HASH_ROUNDS, 2, points.shape[1]), dtype=np.uint32):
        digits += offset
        digits ^= digits * (multiplier << 1)  # Sums and even products only carry towards the later digits.
    return (_mirrored(digits) + 0.5) / 2.0**32  # The half keeps points off 0, where quantiles are infinite.


def _mirrored(numbers: NDArray[np.uint32]) -> NDArray[np.uint32]:
    return _MIRRORED_BYTES[numbers.view(np.uint8)].view(np.uint32).byteswap()
