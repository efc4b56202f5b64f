"""Takes from a mixture the components that their neighbours can best stand in for."""

import numpy as np

from invsobol.core.arrays import Array, Indices, slices
from invsobol.core.em import Em
from invsobol.core.gllim import Components
from invsobol.core.survey import Survey

_RUNS_PER_COMPONENT = 40
_TASK_RUNS = 1024
_SOFTENING = 3.0  # Per column. A neighbour will be refitted, so a large shortfall overstates the loss.


def prune(em: Em, components: Components, n_kept: int) -> Components:
    size = len(components)
    if size <= n_kept:
        return components
    survey = Survey(em.rows, em.family, components)

    def handovers(runs: slice) -> tuple[Indices, Indices, Array]:
        """Each run's best component, its second best, and the loss in going from one to the other."""
        scores = np.hstack(list(survey.scores(runs)))
        each, best = np.arange(scores.shape[1]), scores.argmax(axis=0)
        scores[best, each] = -np.inf
        heirs = scores.argmax(axis=0)
        return best, heirs, np.log1p(scores[heirs, each] / (-_SOFTENING * em.family.n_columns), dtype=float)

    losses = np.zeros((size, size))
    for best, heirs, loss in em.map_tasks(handovers, slices(min(_RUNS_PER_COMPONENT * size, len(em.rows)), _TASK_RUNS)):
        np.add.at(losses, (best, heirs), loss)
    worth = losses.sum(axis=1)
    for _ in range(size - n_kept):
        least = worth.argmin()
        worth += losses[least] + losses[:, least]  # Its neighbours take its runs, and lose their stand-in.
        worth[least] = np.inf
    return components.take(np.isfinite(worth))
