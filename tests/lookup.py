"""Short ways to build runs and to read indices."""

import numpy as np
import pandas as pd

from invsobol import Runs


def runs_of(x, **y):
    """`x` has one row per parameter, named x1, x2, ..."""
    return Runs(np.transpose(x), pd.DataFrame(y))


def rows(table, direction, kind="first_order", **where):
    chosen = table[(table.direction == direction) & (table.kind == kind)]
    for column, value in where.items():
        chosen = chosen[chosen[column] == value]
    return chosen


def estimates(table, direction, kind="first_order", column="estimate", **where):
    return rows(table, direction, kind, **where)[column].tolist()


def covers(chosen, truth):
    return bool(((chosen.ci_low <= truth) & (truth <= chosen.ci_high)).all())


def explained(covariance, target, given):
    """v(given) for jointly Gaussian columns."""
    given = list(given)
    cross = covariance[given, target]
    return cross @ np.linalg.solve(covariance[np.ix_(given, given)], cross) / covariance[target, target]
