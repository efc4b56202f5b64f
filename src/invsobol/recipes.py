"""One fit from a recipe. Whatever the recipe leaves on "auto" is settled by small trial fits."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Indices
from invsobol.core.hashing import Keys, row_fingerprints
from invsobol.core.threads import Map, task_threads
from invsobol.encoding import Encoding
from invsobol.noise import Noise
from invsobol.runs import Runs
from invsobol.standardised import Standardised
from invsobol.surrogate import Recipe, Surrogate

_TRIAL_COMPONENTS = 6
_TRIAL_RUNS = 1536
_MOST_COLUMNS_TO_TRY_FULL = 48
_PRICE_OF_FULL = 0.02  # Log-likelihood per column. A full covariance is several times slower, so it must earn that.


def fit_recipe(runs: Runs, encoding: Encoding, recipe: Recipe, noise: Noise, rng: Generator) -> Surrogate:
    noise.levels(encoding.measurements)
    order = runs.shuffled_rows()
    with task_threads() as map_tasks:
        if "auto" in (recipe.covariance, recipe.transform):
            recipe = _settle(runs, order, encoding, recipe, noise, rng)
        values, fingerprints = _shuffled(runs, order, encoding, map_tasks)
        if recipe.add_noise == "before":
            values = _shuffled(runs.with_noise(noise, rng=rng), order, encoding, map_tasks)[0]
        surrogate = Standardised(values, encoding, recipe, noise, map_tasks).fit(recipe, rng)
        return replace(surrogate, seen=np.sort(fingerprints))


def _shuffled(runs: Runs, order: Indices, encoding: Encoding, map_tasks: Map) -> tuple[Array, Keys]:
    """The runs' numbers in `order`, and their fingerprints."""
    places = np.empty(len(runs), dtype=np.intp)
    places[order] = np.arange(len(runs))
    values = np.empty((len(runs), sum(encoding.widths.values())))

    def copy(rows: slice) -> Keys:
        values[places[rows]] = chunk = encoding.matrix(runs, rows)
        return row_fingerprints(chunk)

    return values, np.concatenate(list(map_tasks(copy, runs.chunks())))


def _settle(runs: Runs, order: Indices, encoding: Encoding, recipe: Recipe, noise: Noise, rng: Generator) -> Recipe:
    """Replaces each "auto" by the choice with the best held-out likelihood in a small trial fit."""
    n_components = min(recipe.n_components, _TRIAL_COMPONENTS)
    # As many runs per component as in the real fit, since that decides how rich a covariance can be.
    n_training = min(len(runs) * n_components // recipe.n_components, len(runs) * 3 // 4, _TRIAL_RUNS)
    trial_runs = runs.take(order[: n_training + _TRIAL_RUNS])
    noisy = encoding.matrix(trial_runs.with_noise(noise, rng=rng))
    training = (noisy if recipe.add_noise == "before" else encoding.matrix(trial_runs))[:n_training]
    seed = rng.integers(2**63)

    @cache
    def standardised(transform: str) -> Standardised:
        return Standardised(training.copy(), encoding, replace(recipe, transform=transform), noise)

    @cache
    def score(covariance: str, transform: str) -> float:
        trial = replace(recipe, n_components=n_components, covariance=covariance, transform=transform, max_iter=2)
        fitted = standardised(transform).fit(trial, np.random.default_rng(seed))
        return fitted.mean_log_density([noisy[n_training:]]) / noisy.shape[1] - _PRICE_OF_FULL * (covariance == "full")

    covariances = [recipe.covariance]
    if recipe.covariance == "auto":
        covariances = ["factor", "diag", "full"][: 3 if training.shape[1] <= _MOST_COLUMNS_TO_TRY_FULL else 2]
    transform = recipe.transform
    if transform == "auto":
        has_skew = standardised("normal").scales.bent.any()
        transform = max(("none", "normal", "log"), key=partial(score, covariances[0])) if has_skew else "none"
    covariance = max(covariances, key=lambda name: score(name, transform)) if covariances[1:] else covariances[0]
    return replace(recipe, covariance=covariance, transform=transform)
