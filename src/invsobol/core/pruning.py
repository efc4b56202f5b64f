"""Takes from a mixture the components that their neighbours can best stand in for."""

import numpy as np

from invsobol.core.gllim import Components, Family
from invsobol.core.rows import Rows
from invsobol.core.survey import Survey

_RUNS_PER_COMPONENT = 40
_SOFTENING = 3.0  # Per column. A neighbour will be refitted, so a large shortfall overstates the loss.


def prune(rows: Rows, family: Family, components: Components, n_kept: int) -> Components:
    size = len(components)
    if size <= n_kept:
        return components
    losses = np.zeros((size, size))  # Of handing the first component's runs to the second, where that comes next.
    for scores in Survey(rows, family, components).scores(slice(_RUNS_PER_COMPONENT * size)):
        runs, best = np.arange(scores.shape[1]), scores.argmax(axis=0)
        scores[best, runs] = -np.inf
        heirs = scores.argmax(axis=0)
        np.add.at(losses, (best, heirs), np.log1p(scores[heirs, runs] / (-_SOFTENING * family.n_columns), dtype=float))
    worth = losses.sum(axis=1)
    for _ in range(size - n_kept):
        least = worth.argmin()
        worth += losses[least] + losses[:, least]  # Its neighbours take its runs, and lose their stand-in.
        worth[least] = np.inf
    return components.take(np.isfinite(worth))
