"""What is known of each observation, as arrays, and what to tell the user about those not to be trusted."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from invsobol.core.arrays import Array, Indices, Mask
from invsobol.core.inversion.solutions import Solutions

FLAGS = {
    "": "",
    "no data": "have no values, so their posterior is the prior",
    "outside prior": "call for parameters outside the prior",
    "misfit": "are further from the model than the noise allows, so their intervals are too narrow",
    "few samples": "got too few effective samples; raise the budget",
}
MISFIT_LEVEL = 1e-4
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
    def join(cls, parts: Sequence[tuple[Indices, "Findings"]]) -> "Findings":
        """Puts together the findings on some rows each, in the order of the rows."""
        order = np.argsort(np.concatenate([rows for rows, _ in parts]))
        names = [name for name in cls.__dataclass_fields__ if name != "solutions"]
        arrays = {name: np.concatenate([getattr(part, name) for _, part in parts])[order] for name in names}
        renumbered = [part.solutions._replace(rows=rows[part.solutions.rows]) for rows, part in parts]
        solutions = [np.concatenate(field) for field in zip(*renumbered, strict=True)]
        by_row = np.argsort(solutions[0], kind="stable")
        return cls(**arrays, solutions=Solutions(*(field[by_row] for field in solutions)))

    def n_solutions(self) -> Indices:
        return np.maximum(np.bincount(self.solutions.rows, minlength=len(self.mean)), 1)

    def p_values(self) -> Array:
        return np.where(self.n_values > 0, chdtrc(self.n_values, np.maximum(self.chi_square, 0)), np.nan)

    def flags(self) -> Indices:
        """Positions in FLAGS."""
        causes = [self.n_values == 0, self.outside, self.p_values() < MISFIT_LEVEL, self.ess < MIN_ESS]
        return np.select(causes, list(range(1, len(FLAGS))))


def warn_of_flags(counts: Indices) -> None:
    """`counts` holds the number of observations with each of FLAGS."""
    for (flag, meaning), count in zip(FLAGS.items(), counts, strict=True):
        if flag and count:
            message = f"{count:,} of {counts.sum():,} observations are flagged {flag!r}: they {meaning}."
            warnings.warn(message, FlaggedObservations, stacklevel=4)
