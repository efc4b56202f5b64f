"""Match the names and patterns in a config with the columns of the runs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from invsobol.noise import Noise
from invsobol.study.reading import match_columns


def expand(patterns: Sequence[str] | None, columns: Iterable[str]) -> list[str] | None:
    return match_columns(patterns, list(columns)) if patterns else None


def expand_groups(groups: Mapping[str, Sequence[str]], columns: Sequence[str]) -> dict[str, list[str]]:
    return {name: match_columns(patterns, columns) for name, patterns in groups.items()}


def per_column(values: Mapping[str, float], columns: Iterable[str]) -> dict[str, float]:
    """The value of the last pattern that matches each column."""
    names = list(columns)
    present = set(names)
    return {
        column: value
        for pattern, value in values.items()
        for column in ([pattern] if pattern in present else match_columns([pattern], names))
    }


def make_noise(settings: Mapping[str, Any], measurements: Iterable[str]) -> Noise:
    names = list(measurements)
    levels = {key: per_column(level, names) if isinstance(level, Mapping) else level for key, level in settings.items()}
    return Noise(**levels)
