"""The posterior of each observation, as tables."""

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from invsobol import limits
from invsobol.checks import check_confidence, check_count
from invsobol.core.arrays import Array, Indices, Seed
from invsobol.posterior.approximate import Approximate
from invsobol.posterior.columns import column_owners, decode, per_level
from invsobol.posterior.findings import FLAGS, Findings, warn_of_flags
from invsobol.posterior.observations import Observations
from invsobol.posterior.refined import Refined
from invsobol.prior import Prior, as_prior
from invsobol.simulation import Model

if TYPE_CHECKING:
    from invsobol.surrogate import Surrogate

DEFAULT_BUDGET = 4000
MIN_BUDGET, MAX_BUDGET = 200, 1_000_000
MAX_DRAWS = 1_000_000


class Posterior:
    """The parameters behind each row of `observed`.

    Columns are matched to the surrogate's measurements by name. Missing values and columns are marginalised, and
    other columns are carried into every table as labels. `uncertainties` are standard deviations that add to the
    surrogate's noise: a table like `observed`, one row for all observations, or one number.
    """

    def __init__(self, surrogate: "Surrogate", observed: Any, uncertainties: Any = None) -> None:
        self._surrogate, self._encoding = surrogate, surrogate.encoding
        self._observations = Observations.of(surrogate.encoding, observed, uncertainties)
        self._approximate = Approximate(surrogate, self._observations)
        self._source: Approximate | Refined = self._approximate
        self._found: Findings | None = None

    def __len__(self) -> int:
        return len(self._observations)

    def __repr__(self) -> str:
        return f"<Posterior: {len(self):,} observations, {'' if isinstance(self._source, Refined) else 'not '}refined>"

    def refine(
        self,
        model: Model,
        prior: Prior | Mapping[str, Any],
        *,
        budget: int = DEFAULT_BUDGET,
        n_draws: int = 1000,
        vectorized: bool = True,
        rng: Seed = 0,
    ) -> "Posterior":
        """The posterior under `model` itself, from at most `budget` runs per observation.

        `model`, `prior` and `vectorized` are those of `simulate`. `n_draws` are kept for `draws`.
        """
        prior = as_prior(prior)
        check_count("budget", budget, MAX_BUDGET)
        if budget < (least := max(MIN_BUDGET, 4 * (prior.n_dims + 1))):
            raise ValueError(f"budget must be at least {least:,} runs per observation; got {budget}.")
        self._check_draws(n_draws)
        refined = copy.copy(self)
        refined._found = None
        refined._source = Refined(
            self._approximate,
            model,
            prior,
            budget=budget,
            n_draws=n_draws,
            vectorized=vectorized,
            rng=np.random.default_rng(rng),
        )
        return refined

    def summary(self, confidence: float = 0.95) -> pd.DataFrame:
        """A row per observation and parameter: mean, std, ci_low, ci_high, n_solutions, flag and ess.

        A text parameter has a row per value, whose mean is its probability.
        """
        check_confidence(confidence)
        found, quantiles = self._source.summarise((1 - confidence) / 2)
        self._found, flags = found, self._flags(found)
        names, (mean, std, low, high) = per_level(self._encoding, found.mean, found.std, *quantiles)
        rows = np.arange(len(self)).repeat(len(names))
        return self._labelled(
            rows,
            parameter=_tiled(names, len(self)),
            mean=mean.ravel(),
            std=std.ravel(),
            ci_low=low.ravel(),
            ci_high=high.ravel(),
            n_solutions=found.n_solutions()[rows],
            flag=pd.Index(FLAGS).take(flags[rows]),
            ess=found.ess[rows],
        )

    def diagnostics(self) -> pd.DataFrame:
        """A row per observation: n_values, misfit (in standard deviations), p_value, n_solutions, flag, ess, n_runs."""
        found = self._findings()
        return self._labelled(
            np.arange(len(self)),
            n_values=found.n_values,
            misfit=np.sqrt(np.maximum(found.chi_square, 0) / np.where(found.n_values, found.n_values, np.nan)),
            p_value=found.p_values(),
            n_solutions=found.n_solutions(),
            flag=pd.Index(FLAGS).take(found.flags()),
            ess=found.ess,
            n_runs=found.n_runs,
        )

    def solutions(self) -> pd.DataFrame:
        """For observations with several solutions, a row per solution and parameter: weight, mean and std."""
        solutions = self._findings().solutions
        names, (mean, std) = per_level(self._encoding, solutions.means, solutions.stds)
        return self._labelled(
            solutions.rows.repeat(len(names)),
            solution=solutions.ranks.repeat(len(names)),
            weight=solutions.weights.repeat(len(names)),
            parameter=_tiled(names, len(mean)),
            mean=mean.ravel(),
            std=std.ravel(),
        )

    def draws(self, n_draws: int = 1000, *, rng: Seed = 0) -> pd.DataFrame:
        """A row per observation and draw, with a column per parameter."""
        self._check_draws(n_draws)
        self._flags(self._findings())
        draws = self._source.draw(n_draws, np.random.default_rng(rng))
        x = decode(self._encoding, draws.reshape(-1, draws.shape[2]))
        x = x.rename(columns={"draw": "draw_parameter", "observation": "observation_parameter"})
        return self._labelled(np.arange(len(self)).repeat(n_draws), draw=np.tile(np.arange(n_draws), len(self)), **x)

    def fitted(self) -> pd.DataFrame:
        """A row per observation and numeric measurement: observed, the best fit, and the sigma of their difference."""
        owners = column_owners(self._encoding, self._encoding.measurements)
        numeric = ~owners.isin(self._encoding.levels)
        fitted, variances = self._source.predict(self._findings())
        variances = variances + self._observations.variances()
        return self._labelled(
            np.arange(len(self)).repeat(numeric.sum()),
            measurement=_tiled(owners[numeric], len(self)),
            observed=self._observations.values[:, numeric].ravel(),
            fitted=fitted[:, numeric].ravel(),
            sigma=np.sqrt(variances[:, numeric]).ravel(),
        )

    def _findings(self) -> Findings:
        if self._found is None:
            self._found = self._source.summarise(None)[0]
        return self._found

    def _flags(self, found: Findings) -> Indices:
        flags = found.flags()
        warn_of_flags(np.bincount(flags, minlength=len(FLAGS)))
        return flags

    def _check_draws(self, n_draws: int) -> None:
        check_count("n_draws", n_draws, MAX_DRAWS)
        if n_draws * len(self) * len(self._encoding.parameters) > limits.MAX_VALUES:
            raise ValueError(
                f"{n_draws:,} draws for each of {len(self):,} observations pass the limit of {limits.MAX_VALUES:,} "
                "values. Lower n_draws."
            )

    def _labelled(self, rows: Indices, /, **columns: Array | Indices | pd.Index | pd.Series) -> pd.DataFrame:
        labels = self._observations.labels.take(rows).reset_index(drop=True)
        labels = labels.rename(columns={name: f"{name}_label" for name in columns})
        return pd.concat([labels, pd.DataFrame(columns, copy=False)], axis=1)


def _tiled(names: pd.Index, n_times: int) -> pd.Index:
    return names.take(np.tile(np.arange(len(names)), n_times))
