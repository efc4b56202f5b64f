"""The cheapest route to the regression on each set."""

from collections.abc import Iterator, Sequence

import numpy as np

from invsobol.core.arrays import Array, Indices
from invsobol.core.mixture import Mixture
from invsobol.core.regression.chain import Chain, by_products
from invsobol.core.regression.downdates import Downdates
from invsobol.core.regression.experts import Experts
from invsobol.core.regression.low_rank import by_low_rank

_WHOLE_SIZES = range(13, 257)  # Of a set that is worth whitening, only to leave columns out of it.


def experts_for(
    joint: Mixture, target: Indices, sets: Sequence[Indices], columns: Array, *, single: bool
) -> Iterator[Experts]:
    """For each of `sets`, none of them empty. `columns` has shape (P, n), on the mixture's scale.

    It is quickest if each set starts as the one before it does. `single` allows single precision where that is safe.
    """
    # These limits are about where two routes cost the same. The low-rank one costs `rank` per column of the set.
    whole, rank = np.unique(np.concatenate(sets)), joint.factors.shape[2]
    most_for_products = min(20 + 2 * rank, 64)
    most_left_out = min(len(whole) // 4, 4 + 2 * rank)
    nearly_whole = [len(whole) - len(given) <= most_left_out for given in sets]
    worthwhile = len(whole) in _WHOLE_SIZES and sum(nearly_whole) > max(3, len(whole) / (2 + rank))
    without = Downdates(joint, target, whole, columns, single) if worthwhile else None
    chain = Chain(joint, target, min(max(map(len, sets)), most_for_products))
    for given, is_nearly_whole in zip(sets, nearly_whole, strict=True):
        if without and is_nearly_whole:
            yield without.experts(np.flatnonzero(~np.isin(whole, given)))
        elif len(given) <= most_for_products:
            yield by_products(chain.condition(given), columns[given], single)
        else:
            yield by_low_rank(joint, target, given, columns)
