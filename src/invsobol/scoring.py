"""Sets of labelled columns, scored both on held-out runs and on the surrogate's own draws."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from invsobol.core.arrays import Array, Indices, Mask
from invsobol.core.hashing import scatter
from invsobol.core.sampling import Sampling
from invsobol.core.set_function import Predictor, SetFunction, margin_of_error
from invsobol.noise import Noise
from invsobol.runs import N_FOLDS, Runs
from invsobol.surrogate import Surrogate
from invsobol.tables import aggregate_weights

_BLOCKS_PER_FOLD = 8
_N_OWN_DRAWS = 16384
_MOST_SCORED_RUNS = 65536  # Scores then have errors near 0.002, far below what a surrogate leaves unexplained.
_MOST_SCORED_VALUES = 2**23
_FEWEST_SCORED_RUNS = 2048


@dataclass(frozen=True)
class ScoredRuns:
    """The runs to score on, each dealt to the first surrogate that hasn't seen it."""

    runs: Runs
    rows: list[Indices]  # For each surrogate.
    sampling: Sampling

    @classmethod
    def of(
        cls, runs: Runs, surrogates: list[Surrogate], *, among: Mask | None = None, most: int = _MOST_SCORED_RUNS
    ) -> "ScoredRuns":
        order = runs.shuffled_rows()
        runs = runs.take((order if among is None else order[among[order]])[: _affordable(most, surrogates[0])])
        # A lone surrogate gets them all, so nothing need be looked up.
        seen = [each.has_seen(runs) for each in surrogates] if surrogates[1:] else [np.zeros(len(runs), dtype=bool)]
        scorer, draws = np.argmin(seen, axis=0), runs.draws()
        # A block stays within one fold, so that it needs only one surrogate.
        labels = runs.folds + N_FOLDS * (scatter(draws) % _BLOCKS_PER_FOLD).astype(int)
        sampling = Sampling.in_blocks(np.unique(labels, return_inverse=True)[1], draws)
        return cls(runs, [np.flatnonzero(scorer == i) for i in range(len(surrogates))], sampling)

    def set_function(self, surrogates: list[Surrogate], noise: Noise, rng: Generator) -> SetFunction:
        """For the same fits, at any noise. The target is still to be set."""
        predictors = [
            Predictor(each.joint(), each.scales, rows) for each, rows in zip(surrogates, self.rows, strict=True)
        ]
        values = surrogates[0].encoding.matrix(self.runs.with_noise(noise, rng=rng))
        return SetFunction(values, predictors, self.sampling, np.arange(0))


def own_draws(surrogate: Surrogate, rng: Generator) -> SetFunction:
    """The surrogate scored against itself, which gives the paper's value of any index."""
    joint, rows = surrogate.joint(), np.arange(_affordable(_N_OWN_DRAWS, surrogate))
    values = surrogate.scales.backward(joint.sample(len(rows), rng=rng)).clip(*surrogate.bounds())
    sampling = Sampling.in_blocks(rows % _BLOCKS_PER_FOLD, rows)
    return SetFunction(values, [Predictor(joint, surrogate.scales, rows)], sampling, np.arange(0))


def _affordable(n_runs: int, surrogate: Surrogate) -> int:
    """Fewer runs where there are very many columns. The intervals widen to match."""
    return min(n_runs, max(_MOST_SCORED_VALUES // len(surrogate.low), _FEWEST_SCORED_RUNS))


class Scorer:
    """Turns block scores for some targets, and for aggregates of them, into the columns of a table."""

    def __init__(
        self,
        real: SetFunction,
        own: SetFunction,
        surrogate: Surrogate,
        targets: list[str],
        *,
        confidence: float,
        direction: str = "inverse",
        aggregates: Mapping[str, list[str]] | None = None,
    ) -> None:
        self.encoding, self._confidence = surrogate.encoding, confidence
        self.real, self.own = (replace(v, target=self.encoding.columns(targets)) for v in (real, own))
        weights = aggregate_weights(direction, targets, aggregates or {}, self.real.variances)
        self._weights = np.array(list(weights.values())).reshape(-1, len(targets)).T
        self.aggregates = list(weights)
        self.targets = targets + self.aggregates

    def explained(self, sets: Iterable[Iterable[str]]) -> dict[str, Array]:
        """v(S) of each set of names. The interval reaches up by the headroom, since the score is a lower bound."""
        columns = [self.encoding.columns(names) for names in sets]
        estimate, margin, gllim = self._summarise(lambda v: np.array([v(each) for each in columns]))
        leftover = self._with_aggregates(np.array([self.real.leftover_structure(each) for each in columns]))
        estimate, gllim = estimate.clip(0, 1), gllim.clip(0, 1)
        headroom = np.minimum(np.maximum(gllim - estimate, leftover), 1 - estimate)
        low, high = (estimate - margin).clip(0, 1), (estimate + margin + headroom).clip(0, 1)
        return {"estimate": estimate, "ci_low": low, "ci_high": high, "gllim": gllim, "headroom": headroom}

    def differences(
        self, game: Callable[[SetFunction], Array], everyone: list[str], *, exposure: float
    ) -> dict[str, Array]:
        """Indices that are differences of scores. Any of them may fall short, so the interval widens both ways.

        `exposure` is the part of the headroom of `everyone` that one index may be off by.
        """
        estimate, margin, gllim = self._summarise(game)
        headroom = np.broadcast_to(self.explained([everyone])["headroom"] * exposure, estimate.shape)
        low, high = estimate - margin - headroom, estimate + margin + headroom
        return {"estimate": estimate, "ci_low": low, "ci_high": high, "gllim": gllim, "headroom": headroom}

    def jackknifed(self, real: Array, own: Array) -> dict[str, Array]:
        """From pseudo-values, which stand on the runs alone."""
        scores = self._with_aggregates(real) / real.shape[1]
        margin = np.array([margin_of_error(each, np.zeros(1), self.real.sampling, self._confidence) for each in scores])
        estimate, gllim = scores.sum(axis=1), self._with_aggregates(own).mean(axis=1)
        return {"estimate": estimate, "ci_low": estimate - margin, "ci_high": estimate + margin, "gllim": gllim}

    def _summarise(self, game: Callable[[SetFunction], Array]) -> tuple[Array, Array, Array]:
        scores, squares = self._with_aggregates(game(self.real)), self._with_aggregates(self.real.squares())
        margin = np.array([margin_of_error(each, squares, self.real.sampling, self._confidence) for each in scores])
        return scores.sum(axis=1), margin, self._with_aggregates(game(self.own)).sum(axis=1)

    def _with_aggregates(self, values: Array) -> Array:
        return np.concatenate([values, values @ self._weights], axis=-1)
