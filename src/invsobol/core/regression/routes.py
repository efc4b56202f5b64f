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
    whole = np.unique(np.concatenate(sets))
    nearly_whole = [len(whole) in _WHOLE_SIZES and 4 * len(given) >= 3 * len(whole) for given in sets]
    without = Downdates(joint, target, whole, columns, single) if sum(nearly_whole) > 3 else None
    # A larger set has so many products of two columns that the low-rank form is cheaper.
    most_for_products = min(20 + 2 * joint.factors.shape[2], 64)
    chain = Chain(joint, target, min(max(map(len, sets)), most_for_products))
    for given, is_nearly_whole in zip(sets, nearly_whole, strict=True):
        if without and is_nearly_whole:
            yield without.experts(np.flatnonzero(~np.isin(whole, given)))
        elif len(given) <= most_for_products:
            yield by_products(chain.condition(given), columns[given], single)
        else:
            yield by_low_rank(joint, target, given, columns)
