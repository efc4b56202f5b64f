"""Fits a surrogate to runs, chooses its size, and refits it so that every run can be held out."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from invsobol import limits
from invsobol.checks import check_count, known_names
from invsobol.core.arrays import Mask, Seed
from invsobol.core.hashing import Keys
from invsobol.encoding import Encoding
from invsobol.noise import Noise, as_noise
from invsobol.progress import progress
from invsobol.recipes import fit_recipe
from invsobol.runs import N_FOLDS, Runs
from invsobol.surrogate import Recipe, Surrogate

COVARIANCES = ("auto", "diag", "iso", "full", "factor")
TRANSFORMS = ("auto", "none", "normal", "log")
_DEFAULT = Recipe(n_components=1, covariance="auto", transform="auto", add_noise="after", max_iter=200, tol=1e-3)
_MOST_COMPONENTS, _MOST_QUICK_COMPONENTS = 128, 16
_COMFORT = 16  # Times the fewest runs that a component needs.
_MOST_SIZING_RUNS = 65536

Surrogates = Surrogate | Sequence[Surrogate]


def fit(
    runs: Runs,
    *,
    n_components: int | None = None,
    covariance: str = "auto",
    transform: str = "auto",
    noise: Noise | None = None,
    add_noise: str = "after",
    max_iter: int = _DEFAULT.max_iter,
    tol: float = _DEFAULT.tol,
    rng: Seed = 0,
) -> Surrogate:
    """Fits a GLLiM (Kugler et al. 2020, section 2.2) by EM.

    n_components: K. By default, the size with the best held-out likelihood.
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
    encoding, noise, generator = Encoding.of(runs), as_noise(noise), np.random.default_rng(rng)
    recipe = Recipe(
        1 if n_components is None else n_components, covariance, transform, add_noise, int(max_iter), float(tol)
    )
    _check_fit(runs, encoding, recipe)
    if n_components is None and len(runs) >= limits.MIN_RUNS:
        recipe = _best_size(runs.head(_MOST_SIZING_RUNS), encoding, recipe, noise, generator).settings
    surrogate = fit_recipe(runs, encoding, replace(recipe, n_components=int(recipe.n_components)), noise, generator)
    if not surrogate.converged:
        warnings.warn(
            f"EM had not converged after {max_iter} iterations ({surrogate.recipe}). Raise max_iter.", stacklevel=2
        )
    return surrogate


def fit_or_adopt(
    runs: Runs,
    encoding: Encoding,
    given: Surrogates | None,
    noise: Noise | None,
    rng: Generator,
    *,
    quick: bool = False,
) -> list[Surrogate]:
    """The caller's surrogates, which keep their own noise if `noise` is None, or else a default fit.

    That fit hasn't seen the last fold. A `quick` one is only enough for the paper's first-order values, which rest on
    pairs of columns.
    """
    runs.check_enough()
    if given is not None:
        surrogates = [each if noise is None else each.with_noise(as_noise(noise)) for each in _as_list(given)]
        surrogates[0].encoding.check_same_columns(encoding)
        return surrogates
    if quick:
        n_components = int(np.clip(_room(runs, encoding) // _COMFORT, 1, _MOST_QUICK_COMPONENTS))
        recipe = replace(_DEFAULT, n_components=n_components, covariance="diag", transform="normal")
        return [fit_recipe(runs.head(_MOST_SIZING_RUNS), encoding, recipe, as_noise(noise), rng)]
    _check_fit(runs.split()[0], encoding, _DEFAULT)
    return [_best_size(runs, encoding, _DEFAULT, as_noise(noise), rng)]


def cross_fit(runs: Runs, surrogate: Surrogates, *, rng: Seed = 0) -> list[Surrogate]:
    """`surrogate`, then as many refits of its recipe as it takes for each run to be unseen by one of them."""
    surrogates = _as_list(surrogate)
    runs.check_enough()
    generator = np.random.default_rng(rng)
    fingerprints = surrogates[0].encoding.fingerprints(runs)
    for fold in progress(range(N_FOLDS), "Cross-fitting"):
        if _leaks(fingerprints, runs.folds == fold, surrogates):
            surrogates.append(_refit(runs.take(runs.folds != fold), surrogates[0], generator))
    return surrogates


def with_unseen_fold(runs: Runs, surrogates: list[Surrogate], *, rng: Generator) -> tuple[Surrogate, Mask]:
    """One of `surrogates`, or else a refit, and the runs of a fold that it hasn't seen."""
    folds = [runs.folds == fold for fold in reversed(range(N_FOLDS))]
    fingerprints = surrogates[0].encoding.fingerprints(runs)
    for surrogate in surrogates:
        for fold in folds:
            if not _leaks(fingerprints, fold, [surrogate]):
                return surrogate, fold
    return _refit(runs.take(~folds[0]), surrogates[0], rng), folds[0]


def _as_list(given: Surrogates) -> list[Surrogate]:
    surrogates = list(given) if isinstance(given, Iterable) else [given]
    if not surrogates or not all(isinstance(each, Surrogate) for each in surrogates):
        raise ValueError(f"surrogate must be what `fit` or `cross_fit` returns; got {given!r:.80}.")
    return surrogates


def _leaks(fingerprints: Keys, fold: Mask, surrogates: list[Surrogate]) -> bool:
    """Whether all of `surrogates` have seen some run of `fold`, which a refit without that fold would not."""
    avoidable = np.setdiff1d(fingerprints[fold], fingerprints[~fold])  # With only discrete columns, runs recur.
    return bool(np.all([np.isin(avoidable, each.seen) for each in surrogates], axis=0).any())


def _refit(runs: Runs, like: Surrogate, rng: Generator) -> Surrogate:
    n_components = int(np.clip(_room(runs, like.encoding), 1, like.settings.n_components))
    return fit_recipe(runs, like.encoding, replace(like.settings, n_components=n_components), like.noise, rng)


def _best_size(runs: Runs, encoding: Encoding, recipe: Recipe, noise: Noise, rng: Generator) -> Surrogate:
    """Works down from the largest comfortable K, a quarter at a time, while the held-out likelihood rises."""
    training, held_out = runs.split()
    held_out = held_out.head(_MOST_SIZING_RUNS).with_noise(noise, rng=rng)
    n_components = int(np.clip(_room(training, encoding) // _COMFORT, 1, _MOST_COMPONENTS))
    fits, scores = [], [-np.inf]
    while True:
        fits.append(fit_recipe(training, encoding, replace(recipe, n_components=n_components), noise, rng))
        scores.append(fits[-1].log_likelihood(held_out))
        if scores[-1] < scores[-2] or n_components == 1:
            return fits[int(np.argmax(scores[1:]))]
        n_components = max(n_components // 4, 1)


def _room(runs: Runs, encoding: Encoding) -> int:
    """The most components that the runs can support."""
    return len(np.unique(runs.keys)) // limits.runs_needed(1, len(encoding.columns(encoding.parameters)))


def _check_fit(runs: Runs, encoding: Encoding, recipe: Recipe) -> None:
    check_count("n_components", recipe.n_components, limits.MAX_COMPONENTS)
    n_parameters = len(encoding.columns(encoding.parameters))
    if len(runs) < (needed := limits.runs_needed(recipe.n_components, n_parameters)):
        raise ValueError(
            f"Too few runs: {recipe.n_components} components with {n_parameters} parameters need at least {needed:,} "
            f"runs to train on, and there are {len(runs):,}. Add runs or lower n_components."
        )
    if not encoding.can_be_fitted:
        side = "measurement" if n_parameters else "parameter"
        raise ValueError(f"Every {side} is constant or a row label, so there is nothing to fit.")
    if recipe.covariance == "full" and sum(encoding.widths.values()) > limits.MAX_FULL_COVARIANCE_COLUMNS:
        raise ValueError(f'covariance="full" takes up to {limits.MAX_FULL_COVARIANCE_COLUMNS} columns. Use "factor".')
