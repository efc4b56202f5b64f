"""Where to run the simulator: interleaved scrambles of the Sobol' sequence."""

import numpy as np

from invsobol.core.arrays import Array

N_SCRAMBLES = 8  # Fewer would be more accurate, but their spread is what gives the intervals.
_BITS = 30


def sobol_points(n_dims: int, n_points: int, *, seed: int) -> Array:
    """Points inside the unit cube, shape (n_points, n_dims). Row i belongs to scramble i % N_SCRAMBLES.

    A longer design starts with the shorter one, so that no run is ever repeated.
    """
    from scipy.stats import qmc  # Slow to import, and most jobs only need N_SCRAMBLES.

    log2_length = (-(-n_points // N_SCRAMBLES) - 1).bit_length()
    streams = np.random.default_rng(seed).spawn(N_SCRAMBLES)
    scrambles = [qmc.Sobol(n_dims, bits=_BITS, rng=stream).random_base2(log2_length) for stream in streams]
    half_step = 0.5 ** (_BITS + 1)  # Keeps points off 0, where quantile functions are infinite.
    return np.stack(scrambles, axis=1).reshape(-1, n_dims)[:n_points] + half_step
