"""Runs made ready for EM, and the way back from a fitted mixture to a surrogate in the user's terms."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array
from invsobol.core.scales import Scales
from invsobol.core.threads import Map
from invsobol.core.training import VARIANCE_FLOOR, Training
from invsobol.encoding import Encoding
from invsobol.noise import Noise
from invsobol.progress import progress
from invsobol.surrogate import Recipe, Surrogate

_SHAPING_RUNS = 2048
_SCALING_RUNS = 4096
_CHUNK_VALUES = 2**19
_FLOOR_IN_NOISE_VARIANCES = 0.1
_HIGHEST_FLOOR = 1e-4


class Standardised:
    """Overwrites `values`, of which a second copy may not fit in memory. Their rows must be in random order."""

    def __init__(self, values: Array, encoding: Encoding, recipe: Recipe, noise: Noise, map_tasks: Map = map) -> None:
        self._values, self._encoding, self._noise, self._map_tasks = values, encoding, noise, map_tasks
        self._n_parameters = len(encoding.columns(encoding.parameters))
        chunks = np.array_split(values, 1 + values.size // _CHUNK_VALUES)
        ends = np.array(list(map_tasks(lambda chunk: (chunk.min(axis=0), chunk.max(axis=0)), chunks)))
        self._low, self._high = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
        self.scales = self._choose_scales(recipe)
        self._floor = self._choose_floor() if noise and recipe.add_noise == "after" else VARIANCE_FLOOR
        # EM magnifies any difference, so columns go in the order of their names, signed to make the first run positive.
        self._by_name = encoding.columns(sorted(encoding.parameters) + sorted(encoding.measurements))
        self._signs = np.copysign(1, self.scales.forward(values[0]))
        list(map_tasks(self._standardise, chunks))

    def fit(self, recipe: Recipe, rng: Generator) -> Surrogate:
        training = Training(self._n_parameters, recipe.n_components, recipe.tol, self._floor, self._map_tasks)
        iterations = progress(range(recipe.max_iter), "EM")
        trained = training.run(self._values, recipe.covariance, iterations=iterations, rng=rng)
        signed = trained.mixture.marginal(np.argsort(self._by_name))
        return Surrogate(
            mixture=replace(signed, means=signed.means * self._signs, factors=signed.factors * self._signs[:, None]),
            scales=self.scales,
            encoding=self._encoding,
            noise=self._noise,
            settings=recipe,
            low=self._low,
            high=self._high,
            seen=np.zeros(0, dtype=np.uint64),
            history=np.array(trained.log_likelihoods),
            converged=bool(trained.converged),
            n_free=trained.n_free,
        )

    def _standardise(self, chunk: Array) -> None:
        np.multiply(self.scales.forward(chunk).take(self._by_name, axis=1), self._signs[self._by_name], out=chunk)

    def _choose_scales(self, recipe: Recipe) -> Scales:
        values = self._values
        is_measurement = np.arange(values.shape[1]) >= self._n_parameters
        # No spread over all the runs is less than this, though the first runs may miss the extremes.
        scales = Scales.standardising(values[:_SCALING_RUNS], (self._high - self._low) / np.sqrt(2 * len(values)))
        if recipe.transform != "none":
            logarithmic = is_measurement & (recipe.transform == "log")
            return scales.unskewed(values[:_SHAPING_RUNS], extremes=(self._low, self._high), logarithmic=logarithmic)
        if recipe.covariance == "iso":  # Isotropic in the user's units, so the measurements share one scale.
            scales.width[is_measurement] = np.sqrt(np.mean(scales.width[is_measurement] ** 2))
        return scales

    def _choose_floor(self) -> float:
        """Detail far below the noise that is still to come would only waste components."""
        std, relative = self._encoding.noise_levels(self._noise)
        added = self.scales.noise_at(self._values[:256], std=std, relative=relative)
        smallest = np.quantile(added[:, self._n_parameters :], 0.1, axis=0).min()
        return float(np.clip(_FLOOR_IN_NOISE_VARIANCES * smallest, VARIANCE_FLOOR, _HIGHEST_FLOOR))
