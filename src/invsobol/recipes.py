"""One fit from a recipe. Whatever the recipe leaves on "auto" is settled by small trial fits."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array
from invsobol.core.hashing import Keys, row_fingerprints
from invsobol.core.scales import Scales
from invsobol.core.threads import Map, task_threads
from invsobol.core.training import VARIANCE_FLOOR, Training
from invsobol.encoding import Encoding
from invsobol.noise import Noise
from invsobol.progress import progress
from invsobol.runs import Runs
from invsobol.surrogate import Recipe, Surrogate

_TRIAL_COMPONENTS = 6
_TRIAL_RUNS = 1536
_SHAPING_RUNS = 2048
_SCALING_RUNS = 4096
_CHUNK_VALUES = 2**19
_MOST_COLUMNS_TO_TRY_FULL = 48
_PRICE_OF_FULL = 0.02  # Log-likelihood per column. A full covariance is several times slower, so it must earn that.
_FLOOR_IN_NOISE_VARIANCES = 0.1
_HIGHEST_FLOOR = 1e-4


def fit_recipe(runs: Runs, encoding: Encoding, recipe: Recipe, noise: Noise, rng: Generator) -> Surrogate:
    noise.levels(encoding.measurements)
    with task_threads() as map_tasks:
        if "auto" in (recipe.covariance, recipe.transform):
            recipe = _settle(runs, encoding, recipe, noise, rng)
        values, fingerprints = _shuffled(runs, encoding, map_tasks)
        if recipe.add_noise == "before":
            values = _shuffled(runs.with_noise(noise, rng=rng), encoding, map_tasks)[0]
        return replace(_train(values, encoding, recipe, noise, rng, map_tasks), seen=np.sort(fingerprints))


def _shuffled(runs: Runs, encoding: Encoding, map_tasks: Map) -> tuple[Array, Keys]:
    """The runs' numbers in the order of `shuffled_rows`, and their fingerprints."""
    places = np.empty(len(runs), dtype=np.intp)
    places[runs.shuffled_rows()] = np.arange(len(runs))
    values = np.empty((len(runs), sum(encoding.widths.values())))

    def copy(rows: slice) -> Keys:
        values[places[rows]] = chunk = encoding.matrix(runs, rows)
        return row_fingerprints(chunk)

    return values, np.concatenate(list(map_tasks(copy, runs.chunks())))


def _train(
    values: Array, encoding: Encoding, recipe: Recipe, noise: Noise, rng: Generator, map_tasks: Map = map
) -> Surrogate:
    """Overwrites `values`, of which a second copy may not fit in memory."""
    n_parameters = len(encoding.columns(encoding.parameters))
    chunks = np.array_split(values, 1 + values.size // _CHUNK_VALUES)
    ends = np.array(list(map_tasks(lambda chunk: (chunk.min(axis=0), chunk.max(axis=0)), chunks)))
    low, high = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
    scales = _scales(values, (low, high), n_parameters, recipe)
    floor = _floor(values, scales, encoding, noise) if noise and recipe.add_noise == "after" else VARIANCE_FLOOR
    training = Training(n_parameters, recipe.n_components, recipe.tol, floor, map_tasks)
    iterations = progress(range(recipe.max_iter), "EM")
    # EM magnifies any difference, so the columns go in the order of their names, signed to make the first run positive.
    by_name = encoding.columns(sorted(encoding.parameters) + sorted(encoding.measurements))
    signs = np.copysign(1, scales.forward(values[0]))

    def standardise(chunk: Array) -> None:
        np.multiply(scales.forward(chunk).take(by_name, axis=1), signs[by_name], out=chunk)

    list(map_tasks(standardise, chunks))
    trained = training.run(values, recipe.covariance, iterations=iterations, rng=rng)
    signed = trained.mixture.marginal(np.argsort(by_name))
    return Surrogate(
        mixture=replace(signed, means=signed.means * signs, factors=signed.factors * signs[:, None]),
        scales=scales,
        encoding=encoding,
        noise=noise,
        settings=recipe,
        low=low,
        high=high,
        seen=np.zeros(0, dtype=np.uint64),
        history=np.array(trained.log_likelihoods),
        converged=bool(trained.converged),
        n_free=trained.n_free,
    )


def _scales(values: Array, extremes: tuple[Array, Array], n_parameters: int, recipe: Recipe) -> Scales:
    is_measurement = np.arange(values.shape[1]) >= n_parameters
    # No spread over all the runs is less than this, though the first runs may miss the extremes.
    scales = Scales.standardising(values[:_SCALING_RUNS], (extremes[1] - extremes[0]) / np.sqrt(2 * len(values)))
    if recipe.transform != "none":
        logarithmic = is_measurement & (recipe.transform == "log")
        return scales.unskewed(values[:_SHAPING_RUNS], extremes=extremes, logarithmic=logarithmic)
    if recipe.covariance == "iso":  # Isotropic in the user's units, so the measurements share one scale.
        scales.width[is_measurement] = np.sqrt(np.mean(scales.width[is_measurement] ** 2))
    return scales


def _floor(values: Array, scales: Scales, encoding: Encoding, noise: Noise) -> float:
    """Detail far below the noise that is still to come would only waste components."""
    std, relative = encoding.noise_levels(noise)
    added = scales.noise_variance(scales.forward(values[:256]), np.zeros(1), std=std, relative=relative)
    smallest = np.quantile(added[:, encoding.columns(encoding.measurements)], 0.1, axis=0).min()
    return float(np.clip(_FLOOR_IN_NOISE_VARIANCES * smallest, VARIANCE_FLOOR, _HIGHEST_FLOOR))


def _settle(runs: Runs, encoding: Encoding, recipe: Recipe, noise: Noise, rng: Generator) -> Recipe:
    """Replaces each "auto" by the choice with the best held-out likelihood in a small trial fit."""
    n_components = min(recipe.n_components, _TRIAL_COMPONENTS)
    # As many runs per component as in the real fit, since that decides how rich a covariance can be.
    n_training = min(len(runs) * n_components // recipe.n_components, len(runs) * 3 // 4, _TRIAL_RUNS)
    trial_runs = runs.take(runs.shuffled_rows()[: n_training + _TRIAL_RUNS])
    noisy = encoding.matrix(trial_runs.with_noise(noise, rng=rng))
    training = (noisy if recipe.add_noise == "before" else encoding.matrix(trial_runs))[:n_training]
    seed = rng.integers(2**63)

    @cache
    def score(covariance: str, transform: str) -> float:
        trial = replace(recipe, n_components=n_components, covariance=covariance, transform=transform, max_iter=2)
        fitted = _train(training.copy(), encoding, trial, noise, np.random.default_rng(seed))
        return fitted.mean_log_density([noisy[n_training:]]) / noisy.shape[1] - _PRICE_OF_FULL * (covariance == "full")

    covariances = [recipe.covariance]
    if recipe.covariance == "auto":
        covariances = ["factor", "diag", "full"][: 3 if training.shape[1] <= _MOST_COLUMNS_TO_TRY_FULL else 2]
    transform = recipe.transform
    if transform == "auto":
        extremes = training.min(axis=0), training.max(axis=0)
        has_skew = _scales(training, extremes, 0, replace(recipe, transform="normal")).bent.any()
        transform = max(("none", "normal", "log"), key=partial(score, covariances[0])) if has_skew else "none"
    covariance = max(covariances, key=lambda name: score(name, transform)) if covariances[1:] else covariances[0]
    return replace(recipe, covariance=covariance, transform=transform)
