"""From the mixture's columns back to the user's, where text took several."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from invsobol.core.arrays import Array
from invsobol.encoding import Encoding


def column_owners(encoding: Encoding, names: list[str]) -> pd.Index:
    """For each encoded column, the name that it stands for."""
    return pd.Index(names).repeat([encoding.widths[name] for name in names])


def decode(encoding: Encoding, values: Array) -> pd.DataFrame:
    """The parameters that vary, from their encoded columns. Text gets its likeliest value."""
    return pd.DataFrame(
        {
            name: pd.Index(levels).take(_probabilities(values[:, at]).argmax(axis=1)) if levels else values[:, at.start]
            for name, at, levels in _parameters(encoding)
        }
    )


def per_level(encoding: Encoding, mean: Array, std: Array, *others: Array) -> tuple[pd.Index, list[Array]]:
    """Statistics of the encoded parameters, with a column for each value of a text parameter, named `name=value`."""
    names, parts = [], []
    for name, at, levels in _parameters(encoding):
        if levels:
            share = _probabilities(mean[:, at])
            names += [f"{name}={level}" for level in levels]
            parts.append([share, np.sqrt(share * (1 - share)), *(np.full(share.shape, np.nan) for _ in others)])
        else:
            names.append(name)
            parts.append([statistic[:, at] for statistic in (mean, std, *others)])
    return pd.Index(names), [np.hstack(columns) for columns in zip(*parts, strict=True)]


def _parameters(encoding: Encoding) -> Iterator[tuple[str, slice, list[str]]]:
    for name in encoding.parameters:
        if len(at := encoding.columns([name])):
            yield name, slice(at[0], at[-1] + 1), encoding.levels.get(name, [])


def _probabilities(dummies: Array) -> Array:
    shares = np.maximum(np.column_stack([1 - dummies.sum(axis=1), dummies]), 0)
    return shares / shares.sum(axis=1, keepdims=True)
