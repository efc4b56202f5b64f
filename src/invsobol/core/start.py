"""A start from which EM needs few iterations: growth, pruning and EM with momentum, on parts of the runs."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from invsobol.core.axes import principal_axes
from invsobol.core.em import Em
from invsobol.core.gllim import Components, Moments
from invsobol.core.growth import grow, one_component
from invsobol.core.pairs import Pairs
from invsobol.core.pruning import prune
from invsobol.core.rows import Rows

_SURPLUS = 0.75  # Greedy splits misplace some components. Making too many and pruning finds higher maxima.
_PRUNING_SHARE = 0.6  # Of the stages.
_FIRST_RUNS_PER_COEFFICIENT = 14  # Of each component's affine map.
_STAGE_GROWTH = 1.45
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
    """In stages on ever more runs. The more runs EM has ahead of it, the more stages pay."""
    components = grow(em.rows, em.family, n_parameters, int((1 + _SURPLUS) * n_components), rng)
    n_stages = int(np.clip(round(2 * np.log2(len(em.rows) / 1024)), 3, 9)) if n_components > 1 else 0
    for number in range(n_stages):
        per_component = _FIRST_RUNS_PER_COEFFICIENT * _STAGE_GROWTH**number * (n_parameters + 2)
        size = min(int(per_component * n_components), len(em.rows))
        first = rng.integers(len(em.rows) - size + 1)  # Other runs each time: a component clings to its own.
        stage = replace(em, rows=em.rows[first : first + size])
        surplus = (1 + _SURPLUS) ** max(1 - number / (_PRUNING_SHARE * n_stages), 0)
        components = prune(stage, components, int(surplus * n_components))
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
