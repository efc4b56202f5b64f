"""What is known of each observation, as arrays, and what to tell the user about those not to be trusted."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, chdtri

from invsobol.core.arrays import Array, Indices, Mask
from invsobol.core.inversion.solutions import Solutions

FLAGS = {
    "": "",
    "no data": "have no values, so their posterior is the prior",
    "outside prior": "call for parameters outside the prior",
    "misfit": "are further from the model than the noise allows, so their intervals are too narrow",
    "few samples": "got too few effective samples; raise the budget",
}
_MISFIT_LEVEL = 1e-4
MIN_ESS = 50


class FlaggedObservations(UserWarning):
    """Some posteriors are not to be trusted."""


@dataclass(frozen=True)
class Findings:
    """A row per observation, and a column per encoded parameter, in the user's units."""

    mean: Array
    std: Array
    best: Array  # A point that fits well, which the mean between two solutions does not.
    chi_square: Array
    n_values: Indices
    outside: Mask
    ess: Array  # NaN without refinement.
    n_runs: Indices
    solutions: Solutions

    @classmethod
    def join(cls, parts: Sequence["Findings"]) -> "Findings":
        """Puts together the findings on consecutive rows."""
        names = [name for name in cls.__dataclass_fields__ if name != "solutions"]
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        starts = np.cumsum([0] + [len(part.mean) for part in parts[:-1]])
        renumbered = [
            part.solutions.renumbered(start + np.arange(len(part.mean)))
            for start, part in zip(starts, parts, strict=True)
        ]
        return cls(**arrays, solutions=Solutions.join(renumbered))

    def n_solutions(self) -> Indices:
        return np.maximum(np.bincount(self.solutions.rows, minlength=len(self.mean)), 1)

    def p_values(self) -> Array:
        return np.where(self.n_values > 0, chdtrc(self.n_values, np.maximum(self.chi_square, 0)), np.nan)

    def flags(self) -> Indices:
        """Positions in FLAGS."""
        causes = [self.n_values == 0, self.outside, is_misfit(self.chi_square, self.n_values), self.ess < MIN_ESS]
        return np.select(causes, list(range(1, len(FLAGS))))


def is_misfit(chi_square: Array, n_values: Indices) -> Mask:
    """Whether the p-value is too low. A limit per count of values is far cheaper than a p-value per row."""
    limits = np.full(n_values.max() + 1, np.inf)
    counts = 1 + np.flatnonzero(np.bincount(n_values)[1:])
    limits[counts] = chdtri(counts, _MISFIT_LEVEL)
    return chi_square > limits.take(n_values)


def warn_of_flags(counts: Indices) -> None:
    """`counts` holds the number of observations with each of FLAGS."""
    for (flag, meaning), count in zip(FLAGS.items(), counts, strict=True):
        if flag and count:
            message = f"{count:,} of {counts.sum():,} observations are flagged {flag!r}: they {meaning}."
            warnings.warn(message, FlaggedObservations, stacklevel=4)
