"""The paper's first-order indices as a table."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from invsobol.core.arrays import Seed
from invsobol.core.gllim_index import explained_variance, total_variance
from invsobol.tables import aggregate_weights, index_rows

if TYPE_CHECKING:
    from invsobol.surrogate import Surrogate


def paper_indices(
    surrogate: "Surrogate", aggregates: Mapping[str, list[str]], *, n_draws: int, rng: Seed
) -> pd.DataFrame:
    """Columns direction, kind, given, target and gllim."""
    joint, scales, encoding = surrogate.joint(), surrogate.scales, surrogate.encoding
    bounds = surrogate.bounds()
    variances = total_variance(joint, scales, bounds)
    seed = np.random.default_rng(rng).integers(2**63)  # The same draws for each column, so that their order is moot.
    tables = []
    for direction, (givens, targets) in encoding.sides().items():
        scored = encoding.numeric(targets)
        target = encoding.columns(scored)
        explained = np.zeros((len(givens), len(target)))
        for row, name in zip(explained, givens, strict=True):
            if name in encoding.labels:
                row[:] = np.nan
            elif len(given := encoding.columns([name])) and len(target):
                row[:] = explained_variance(
                    joint, scales, bounds, target, given=given, n_draws=n_draws, rng=np.random.default_rng(seed)
                )
        shares = np.minimum(explained / variances[target], 1)
        weights = aggregate_weights(direction, scored, aggregates, variances[target])
        shares = np.column_stack([shares, *(shares @ each for each in weights.values())])
        tables.append(
            index_rows(direction, "first_order", givens, [*targets, *weights], [*scored, *weights], gllim=shares)
        )
    return pd.concat(tables, ignore_index=True)
