"""Draw every figure that a study's tables allow."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from invsobol.study.figures import first_order, higher_order, numeric_axis, observations, planning, polar, sweep
from invsobol.study.figures.style import Plot, journal_style
from invsobol.study.result_tables import ResultTables


def draw_figures(
    tables: Path, out: Path, *, geometries: pd.DataFrame | None = None, axis_label: str | None = None
) -> None:
    """Write NAME.png and NAME.pdf into `out` for each figure that applies to the Parquet files in `tables`.

    `geometries` (incidence, emergence, azimuth) adds the polar maps. `axis_label` says what the number in
    measurement names such as `t_0.5` is.
    """
    out.mkdir(parents=True, exist_ok=True)
    with journal_style():
        for plot in plots(ResultTables(tables), geometries, axis_label):
            plot.save(out)


def plots(results: ResultTables, geometries: pd.DataFrame | None, axis_label: str | None) -> Iterator[Plot]:
    if not results.pairs.empty:
        placed = polar.placed_measurements(geometries, results.measurements)
        if placed.empty:
            yield from numeric_axis.plots(results, axis_label)
        else:
            yield from polar.plots(results, placed)
        yield from first_order.plots(results)
    yield from higher_order.plots(results)
    yield from planning.plots(results)
    yield from observations.plots(results)
    yield from sweep.plots(results)
