"""Indices against the number in the measurements' names: a time in `t_0.5`, a wavelength in `band_450`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from invsobol.study.figures import marks
from invsobol.study.figures.style import COLOURS, DIRECTIONS, Plot, legend, new_figure, short, short_names
from invsobol.study.result_tables import ResultTables

# A hyphen after a letter or digit joins, as in band-450. Elsewhere it is a sign, as in t_-1.
_NUMBER = re.compile(r"(?:(?<![^\W_])-)?\d+(?:\.\d+)?(?:[eE][+-]?\d{1,2}(?!\d))?")
_FEWEST_POINTS = 5
_MOST_SERIES = 6


def find_series(names: Sequence[str]) -> dict[str, pd.Series]:
    """Families of names that differ in one number: from a pattern such as `t_*` to the sorted numbers, by name."""
    families: dict[str, dict[str, float]] = defaultdict(dict)
    for name in names:
        for number in _NUMBER.finditer(name):
            families[f"{name[: number.start()]}*{name[number.end() :]}"][name] = float(number[0])
    series: dict[str, pd.Series] = {}
    taken: set[str] = set()
    for pattern, members in sorted(families.items(), key=lambda family: -len(family[1])):
        if len(set(members.values())) == len(members) >= _FEWEST_POINTS and taken.isdisjoint(members):
            series[pattern] = pd.Series(members).sort_values()
            taken.update(members)
    return series


def plots(results: ResultTables, axis_label: str | None) -> Iterator[Plot]:
    found, informative = find_series(results.measurements), results.informative("parameter")
    if not found or not informative:
        return
    series = list(found.items())[:_MOST_SERIES]
    strongest = results.pairs.groupby("parameter")["estimate"].max()[informative].nlargest(len(COLOURS)).index
    parameters = [name for name in informative if name in strongest]
    curves = results.pairs.set_index("measurement").groupby(["direction", "parameter"])
    figure = new_figure(0.5 + 2.2 * len(series))
    for row, (pattern, numbers) in zip(figure.subplots(len(series), 2, squeeze=False), series, strict=True):
        for ax, (direction, title) in zip(row, DIRECTIONS.items(), strict=True):
            lines = [
                marks.band(
                    ax,
                    numbers.to_numpy(),
                    curves.get_group((direction, name)).reindex(numbers.index),
                    colour,
                    marker="o" if len(numbers) <= 30 else "",
                )
                for name, colour in zip(parameters, COLOURS, strict=False)
            ]
            if _is_geometric(numbers.to_numpy()):
                marks.log_axis(ax)
            ax.set(
                xlabel=axis_label or short(pattern.replace("*", "").strip("_- "), 44) or "Measurement", ylim=(0, 1.02)
            )
            ax.set_title(title if row[0].get_subplotspec().is_first_row() else "", loc="left")
        row[0].set_ylabel("First-order index" + (f"\n{short(pattern, 36)}" if len(series) > 1 else ""))
    legend(figure, list(zip(lines, short_names(parameters), strict=True)))
    caption = (
        "Left: how much of each parameter's variance the one measurement at that point explains. Right: how much of "
        "that measurement's variance each parameter explains. Bands are confidence intervals, and may be thinner than "
        "the lines."
    )
    if len(parameters) < len(informative):
        caption += f" Only the {len(parameters)} parameters with the largest indices are drawn."
    if len(series) < len(found):
        caption += f" Only {len(series)} of {len(found)} series of measurements are drawn."
    yield Plot("index_curves", figure, "Indices along the measurements", caption)


def _is_geometric(numbers: np.ndarray) -> bool:
    """Whether the points are spread more evenly on a logarithmic axis."""
    if numbers[0] <= 0 or numbers[-1] < 30 * numbers[0]:
        return False
    steps, ratios = np.diff(numbers), np.diff(np.log(numbers))
    return bool(ratios.std() / ratios.mean() < steps.std() / steps.mean())
