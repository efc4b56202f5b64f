"""The long form in which indices are reported."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from invsobol.core.arrays import Array

KEY = ["direction", "kind", "given", "target"]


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
