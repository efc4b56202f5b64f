"""Fits a surrogate to runs, and settles by trial what the user leaves on "auto"."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.random import Generator

from invsobol import limits
from invsobol.checks import check_count, known_names
from invsobol.core.arrays import Array, Seed
from invsobol.core.hashing import row_fingerprints
from invsobol.core.scales import Scales
from invsobol.core.threads import Map, task_threads
from invsobol.core.training import VARIANCE_FLOOR, Training
from invsobol.encoding import Encoding
from invsobol.noise import Noise
from invsobol.progress import progress
from invsobol.runs import N_FOLDS, Runs
from invsobol.surrogate import Recipe, Surrogate

COVARIANCES = ("auto", "diag", "iso", "full", "factor")
TRANSFORMS = ("auto", "none", "normal", "log")
_TRIAL_COMPONENTS = 6
_TRIAL_RUNS = 1536
_SHAPING_RUNS = 2048
_MOST_COLUMNS_TO_TRY_FULL = 48
_FLOOR_IN_NOISE_VARIANCES = 0.1
_HIGHEST_FLOOR = 1e-4


def fit(
    runs: Runs,
    *,
    n_components: int | None = None,
    covariance: str = "auto",
    transform: str = "auto",
    noise: Noise | None = None,
    add_noise: str = "after",
    max_iter: int = 200,
    tol: float = 1e-3,
    rng: Seed = 0,
) -> Surrogate:
    """Fits a GLLiM (Kugler et al. 2020, section 2.2) by EM.

    covariance: of each component's noise. "factor" is full along the measurements' leading principal axes.
    transform: "normal" and "log" reshape skewed columns; "none" fits them as they are.
    add_noise: "after" fits the noise-free runs and widens each component; "before" fits one noisy draw.
    tol: EM stops when an iteration adds less than this to the mean log-likelihood, per column.

    The paper's recipe is covariance="diag", transform="none", add_noise="before".
    """
    known_names("covariance", covariance, COVARIANCES)
    known_names("transform", transform, TRANSFORMS)
    known_names("add_noise", add_noise, ("after", "before"))
    check_count("max_iter", max_iter, 1_000_000)
    if not tol >= 0:
        raise ValueError(f"tol must be 0 or more; got {tol!r}.")
    encoding = Encoding.of(runs)
    recipe = Recipe(
        _checked_size(runs, encoding, n_components, covariance), covariance, transform, add_noise, max_iter, tol
    )
    surrogate = _fit(runs, encoding, recipe, noise or Noise(), np.random.default_rng(rng))
    if not surrogate.converged:
        warnings.warn(
            f"EM had not converged after {max_iter} iterations ({surrogate.recipe}). Raise max_iter.", stacklevel=2
        )
    return surrogate


def cross_fit(runs: Runs, surrogate: Surrogate | Sequence[Surrogate], *, rng: Seed = 0) -> list[Surrogate]:
    """`surrogate`, then as many refits of its recipe as it takes for each run to be unseen by one of them."""
    surrogates = [surrogate] if isinstance(surrogate, Surrogate) else list(surrogate)
    first = surrogates[0]
    fingerprints = first.encoding.fingerprints(runs)
    seen_by_all = np.all([np.isin(fingerprints, each.seen) for each in surrogates], axis=0)
    generator = np.random.default_rng(rng)
    for fold in progress(range(N_FOLDS), "Cross-fitting"):
        others = runs.folds != fold
        # With only discrete columns the same run is in every fold, and no refit could avoid it.
        if (seen_by_all & ~np.isin(fingerprints, fingerprints[others])).any():
            training = runs.take(others)
            most = len(training) // limits.runs_needed(1, len(first.encoding.columns(first.encoding.parameters)))
            recipe = replace(first.settings, n_components=int(np.clip(most, 1, first.settings.n_components)))
            surrogates.append(_fit(training, first.encoding, recipe, first.noise, generator))
    return surrogates


def sensible_size(n_runs: int, n_parameters: int) -> int:
    return int(np.clip(n_runs // limits.runs_needed(20, n_parameters), 1, 100))


def _checked_size(runs: Runs, encoding: Encoding, n_components: int | None, covariance: str) -> int:
    n_parameters, n_measurements = (
        len(encoding.columns(names)) for names in (encoding.parameters, encoding.measurements)
    )
    n_components = sensible_size(len(runs), n_parameters) if n_components is None else n_components
    check_count("n_components", n_components, limits.MAX_COMPONENTS)
    if len(runs) < (needed := limits.runs_needed(n_components, n_parameters)):
        raise ValueError(
            f"Too few runs: {n_components} components with {n_parameters} parameters need at least {needed:,} runs, "
            f"and there are {len(runs):,}. Add runs or lower n_components."
        )
    if not (n_parameters and n_measurements):
        side = "measurement" if n_parameters else "parameter"
        raise ValueError(f"Every {side} is constant or a row label, so there is nothing to fit.")
    if covariance == "full" and n_parameters + n_measurements > limits.MAX_FULL_COVARIANCE_COLUMNS:
        raise ValueError(f'covariance="full" takes up to {limits.MAX_FULL_COVARIANCE_COLUMNS} columns. Use "factor".')
    return int(n_components)


def _fit(runs: Runs, encoding: Encoding, recipe: Recipe, noise: Noise, rng: Generator) -> Surrogate:
    noise.levels(encoding.measurements)
    order = np.argsort(runs.keys, kind="stable")  # Random, yet the same for any order of the rows.
    values = encoding.matrix(runs)
    seen = np.sort(row_fingerprints(values))
    if recipe.add_noise == "before":
        values = encoding.matrix(runs.with_noise(noise, rng=rng))
    values = values[order]
    with task_threads() as map_tasks:
        if "auto" in (recipe.covariance, recipe.transform):
            recipe = _settle(runs, encoding, recipe, noise, rng)
        return replace(_train(values, encoding, recipe, noise, rng, map_tasks), seen=seen)


def _train(
    values: Array, encoding: Encoding, recipe: Recipe, noise: Noise, rng: Generator, map_tasks: Map = map
) -> Surrogate:
    n_parameters = len(encoding.columns(encoding.parameters))
    scales = _scales(values, n_parameters, recipe)
    floor = VARIANCE_FLOOR
    if noise and recipe.add_noise == "after":
        std, relative = encoding.noise_levels(noise)
        sample = scales.forward(values[:256])
        added = scales.noise_variance(sample, np.zeros(1), std=std, relative=relative)[:, n_parameters:]
        floor = float(np.clip(_FLOOR_IN_NOISE_VARIANCES * np.quantile(added, 0.1, axis=0).min(), floor, _HIGHEST_FLOOR))
    training = Training(n_parameters, recipe.n_components, recipe.tol, floor, map_tasks)
    iterations = progress(range(recipe.max_iter), "EM")
    trained = training.run(scales.forward(values), recipe.covariance, iterations=iterations, rng=rng)
    return Surrogate(
        mixture=trained.mixture,
        scales=scales,
        encoding=encoding,
        noise=noise,
        settings=recipe,
        low=values.min(axis=0),
        high=values.max(axis=0),
        seen=np.zeros(0, dtype=np.uint64),
        history=np.array(trained.log_likelihoods),
        converged=bool(trained.converged),
        n_free=trained.n_free,
    )


def _scales(values: Array, n_parameters: int, recipe: Recipe) -> Scales:
    is_measurement = np.arange(values.shape[1]) >= n_parameters
    scales = Scales.standardising(values)
    if recipe.transform != "none":
        return scales.unskewed(
            values[:_SHAPING_RUNS],
            extremes=(values.min(axis=0), values.max(axis=0)),
            logarithmic=is_measurement & (recipe.transform == "log"),
        )
    if recipe.covariance == "iso":  # Isotropic in the user's units, so the measurements share one scale.
        scales.width[is_measurement] = np.sqrt(np.mean(scales.width[is_measurement] ** 2))
    return scales


def _settle(runs: Runs, encoding: Encoding, recipe: Recipe, noise: Noise, rng: Generator) -> Recipe:
    """Replaces each "auto" by the choice with the best held-out likelihood in a small trial fit."""
    n_components = min(recipe.n_components, _TRIAL_COMPONENTS)
    # As many runs per component as in the real fit, since that decides how rich a covariance can be.
    n_training = min(len(runs) * n_components // recipe.n_components, len(runs) * 3 // 4, _TRIAL_RUNS)
    trial_runs = runs.take(np.argsort(runs.keys, kind="stable")[: n_training + _TRIAL_RUNS])
    noisy = encoding.matrix(trial_runs.with_noise(noise, rng=rng))
    training = (noisy if recipe.add_noise == "before" else encoding.matrix(trial_runs))[:n_training]
    seed = rng.integers(2**63)

    @cache
    def score(covariance: str, transform: str) -> float:
        trial = replace(recipe, n_components=n_components, covariance=covariance, transform=transform, max_iter=2)
        return _train(training, encoding, trial, noise, np.random.default_rng(seed)).mean_log_density(
            noisy[n_training:]
        )

    covariances = [recipe.covariance]
    if recipe.covariance == "auto":
        covariances = ["factor", "diag", "full"][: 3 if training.shape[1] <= _MOST_COLUMNS_TO_TRY_FULL else 2]
    transform = recipe.transform
    if transform == "auto":
        has_skew = _scales(training, 0, replace(recipe, transform="normal")).bent.any()
        transform = max(("none", "normal", "log"), key=partial(score, covariances[0])) if has_skew else "none"
    covariance = max(covariances, key=lambda name: score(name, transform)) if covariances[1:] else covariances[0]
    return replace(recipe, covariance=covariance, transform=transform)
