"""The long form in which indices are reported."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from invsobol.core.arrays import Array

KEY = ["direction", "kind", "given", "target"]
FIT = ["n_samples", "n_components", "seed"]  # Tells the fits of a sweep apart.


def index_rows(
    direction: str, kind: str, givens: Sequence[str], targets: Sequence[str], scored: Sequence[str], **columns: Array
) -> pd.DataFrame:
    """One row per given and target. Each of `columns` has shape (givens, scored); other targets get NaN."""
    position = {name: i for i, name in enumerate(scored)}
    picks = [position.get(name, -1) for name in targets]
    missing = np.full((len(givens), 1), np.nan)
    return pd.DataFrame(
        {
            "direction": direction,
            "kind": kind,
            "given": [name for name in givens for _ in targets],
            "target": list(targets) * len(givens),
            **{name: np.hstack([values, missing])[:, picks].ravel() for name, values in columns.items()},
        }
    )


def aggregate_weights(
    direction: str, targets: Sequence[str], groups: Mapping[str, Sequence[str]], variances: Array
) -> dict[str, Array]:
    """How each group that has members among `targets` averages their indices.

    Measurements count by their variance. Parameters count alike, since each has a unit of its own.
    """
    sizes = variances if direction == "direct" else np.ones(len(targets))
    weights = {name: sizes * pd.Index(targets).isin(members) for name, members in groups.items()}
    return {name: each / each.sum() for name, each in weights.items() if each.any()}
