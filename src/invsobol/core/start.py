"""A start from which EM needs few iterations: growth, pruning and EM with momentum, on parts of the runs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from invsobol.core.axes import principal_axes
from invsobol.core.em import Em
from invsobol.core.gllim import Components, Moments
from invsobol.core.growth import grow, one_component
from invsobol.core.pairs import Pairs
from invsobol.core.pruning import prune
from invsobol.core.rows import Rows


class _Stage(NamedTuple):
    excess: float  # Components, as a multiple of those wanted.
    runs: int  # Per coefficient of each wanted component's affine map.


# Greedy splits misplace some components. Making too many and pruning the least useful finds higher maxima.
_STAGES = _Stage(1.75, 14), _Stage(1.25, 20), _Stage(1, 32), _Stage(1, 64)
_FEW_COMPONENTS = 10  # These settle without the last stage.
_STEPS_PER_STAGE = 3
_LEADING_AXES, _LEADING_OUTPUTS = 14, 40
_SAMPLED_RUNS = 1024


def find_start(em: Em, n_parameters: int, n_components: int, *, rng: Generator) -> tuple[Components, list[Pairs]]:
    """Also returns the pairs that EM starts with."""
    lead = em if n_components == 1 else _narrowed(em, n_parameters, rng)
    components = _arrange(lead, n_parameters, n_components, rng)
    shortlist = lead.shortlist(components, em.blocks(len(components)))
    if lead is em:
        return components, shortlist
    whole = one_component(em.rows[:_SAMPLED_RUNS], em.family).take(np.zeros(len(components), dtype=np.intp))

    def widen(pairs: Pairs) -> Moments:
        return pairs.view(em.rows, whole).moments(lead.responsibilities(components, pairs))

    return em.family.derive(whole, Moments.total(em.map_tasks(widen, shortlist))), shortlist


def _arrange(em: Em, n_parameters: int, n_components: int, rng: Generator) -> Components:
    components = grow(em.rows, em.family, n_parameters, int(_STAGES[0].excess * n_components), rng)
    for excess, runs in _STAGES[: 0 if n_components == 1 else -1 if n_components <= _FEW_COMPONENTS else None]:
        size = min(runs * n_components * (n_parameters + 2), len(em.rows))
        first = rng.integers(len(em.rows) - size + 1)  # Other runs each time: a component clings to its own.
        stage = replace(em, rows=em.rows[first : first + size])
        components = prune(stage.rows, em.family, components, int(excess * n_components))
        components = stage.hasten(components, _STEPS_PER_STAGE)
    return components


def _narrowed(em: Em, n_parameters: int, rng: Generator) -> Em:
    """Many measurements say much the same of where the borders lie, so a few can lead."""
    family, split = em.family, 1 + n_parameters
    if family.n_outputs > 1.5 * _LEADING_OUTPUTS:
        outputs = em.rows.outputs.take(rng.choice(family.n_outputs, _LEADING_OUTPUTS, replace=False), axis=1)
        return replace(em, rows=Rows(em.rows.inputs, outputs), family=replace(family, n_outputs=_LEADING_OUTPUTS))
    if family.n_inputs - n_parameters > 1.25 * _LEADING_AXES:
        x, y = em.rows.inputs[:, 1:split], em.rows.inputs[:, split:]
        axes = principal_axes(y[:_SAMPLED_RUNS], _LEADING_AXES, family.floor, rng)
        blur = family.blur[: n_parameters + axes.shape[1]]
        return replace(em, rows=Rows.projected(x, y, axes, em.map_tasks), family=replace(family, blur=blur))
    return em
