"""Inverted observations: the parameters against the observations' label, and observed against fitted values."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from invsobol.study.figures import marks
from invsobol.study.figures.style import (
    BLUE,
    GREEN,
    GREY,
    RED,
    Plot,
    grid_shape,
    heading,
    leading,
    legend,
    new_figure,
    panels,
    short,
)
from invsobol.study.result_tables import ResultTables

_MOST_POINTS = 20_000


@dataclass(frozen=True)
class _LabelAxis:
    title: str
    positions: pd.Series  # by observation
    names: list[object] | None = None  # of the positions 0, 1, ..., for a text label


def plots(results: ResultTables) -> Iterator[Plot]:
    if len(results.posterior):
        yield _parameters(results)
    if len(results.fitted) and len(fitted := results.fitted.dropna(subset=["observed", "fitted"])):
        yield _fitted(fitted, results.n_observations)


def _label_axis(results: ResultTables) -> _LabelAxis:
    """The label that best tells the observations apart, numbers before text. Failing that, their order."""
    labels = results.posterior.drop_duplicates("observation").set_index("observation")[results.labels]
    usable = [name for name, label in labels.items() if label.notna().all() and 2 * label.nunique() > len(label)]
    for name in usable:
        if pd.api.types.is_any_real_numeric_dtype(labels[name]) and np.isfinite(labels[name]).all():
            return _LabelAxis(name, labels[name])
    if usable:
        return _LabelAxis(usable[0], pd.Series(range(len(labels)), labels.index), list(labels[usable[0]]))
    return _LabelAxis("Observation", labels.index.to_series())


def _parameters(results: ResultTables) -> Plot:
    axis, posterior, solutions = _label_axis(results), results.posterior, results.solutions
    parameters, note = leading(list(posterior["parameter"].unique()), 12, "parameters")
    n_rows, n_columns = grid_shape(len(parameters), 2)
    figure = new_figure(0.8 + 1.6 * n_rows + (0.6 if axis.names else 0))
    entries: dict[str, Artist] = {}
    for i, (ax, parameter) in enumerate(zip(panels(figure, len(parameters), 2), parameters, strict=True)):
        rows = posterior[posterior["parameter"] == parameter]
        rows = rows.assign(x=rows["observation"].map(axis.positions)).sort_values("x")
        entries["Mean and interval"] = _estimates(ax, rows, joined=axis.names is None)
        if len(solutions) and len(modes := solutions[solutions["parameter"] == parameter]):
            x = modes["observation"].map(axis.positions)
            (entries["Separate solutions"],) = ax.plot(x, modes["mean"], "o", ms=2.5, mfc="none", mec=GREEN, mew=0.6)
        if len(flagged := rows[rows["flag"] != ""]):
            (entries["Flagged"],) = ax.plot(
                flagged["x"], flagged["mean"], "x", color=RED, ms=5 if len(rows) < 50 else 2.5, mew=0.6
            )
        ax.set_ylabel(heading(parameter))
        if axis.names:
            marks.name_ticks(ax.xaxis, axis.names, 20)
        elif pd.api.types.is_integer_dtype(axis.positions):
            ax.locator_params(axis="x", nbins=5, integer=True, min_n_ticks=1)
        if i + n_columns >= len(parameters):
            ax.set_xlabel(short(axis.title, 50))
        else:
            ax.tick_params(labelbottom=False)
    legend(figure, [(artist, label) for label, artist in entries.items()])
    caption = "The posterior mean of each parameter for each observation, with its credible interval."
    if "Flagged" in entries:
        caption += " Crosses mark flagged observations, whose values should not be trusted."
    if results.stride > 1:
        caption += f" One in {results.stride:,} of the {results.n_observations:,} observations is drawn."
    return Plot("posterior", figure, "Parameters of the observations", caption + note)


def _estimates(ax: Axes, rows: pd.DataFrame, joined: bool) -> Artist:
    """A line with a band where neighbours resemble each other, as along a spectrum. Otherwise separate points."""
    mean = rows["mean"]
    if joined and len(rows) >= 10 and rows["x"].is_unique and mean.diff().abs().mean() < 0.7 * mean.std():
        return marks.band(ax, rows["x"], rows, BLUE, "mean")
    many = len(rows) > 100
    ax.vlines(rows["x"], rows["ci_low"], rows["ci_high"], color=BLUE, alpha=0.3, linewidth=0.5 if many else 2)
    return ax.plot(rows["x"], mean, "o", color=BLUE, markersize=1.5 if many else 3.5, markeredgewidth=0)[0]


def _fitted(fitted: pd.DataFrame, n_observations: int) -> Plot:
    figure = new_figure(3.1)
    left, right = figure.subplots(1, 2, width_ratios=(2, 3))
    points = fitted.sample(min(len(fitted), _MOST_POINTS), random_state=0)
    many = len(points) > 1000
    left.plot(
        points["fitted"],
        points["observed"],
        "o",
        color=BLUE,
        ms=1.3 if many else 3,
        mew=0,
        alpha=0.4 if many else 1,
        rasterized=many,
    )
    left.axline((points["fitted"].median(),) * 2, slope=1, color="0.2", linewidth=0.6)
    left.set(xlabel="Fitted", ylabel="Observed")
    caption = "Left: each observed value against the model's value at the estimated parameters. "
    caption += _residuals(right, fitted)
    if (shown := fitted["observation"].max() + 1) < n_observations:
        caption += f" From the first {shown:,} of {n_observations:,} observations."
    return Plot("fitted", figure, "Observed against fitted values", caption)


def _residuals(ax: Axes, fitted: pd.DataFrame) -> str:
    """Returns the panel's caption."""
    residuals = fitted["observed"] - fitted["fitted"]
    caption = "Right: observed minus fitted for each measurement (median, and 5% to 95% of the observations)."
    ax.set_ylabel("Residual")
    if (fitted["sigma"] > 0).all():  # A simulator may have no noise.
        residuals /= fitted["sigma"]
        ax.axhspan(-2, 2, color=GREY, alpha=0.12, linewidth=0)
        ax.set_ylabel("Residual, in standard deviations")
        caption += " A measurement outside the grey band is further from the model than its noise allows."
    quantiles = residuals.groupby(fitted["measurement"], sort=False).quantile
    spread = pd.DataFrame({"mean": quantiles(0.5), "ci_low": quantiles(0.05), "ci_high": quantiles(0.95)})
    ax.axhline(0, color="0.2", linewidth=0.6)
    _estimates(ax, spread.assign(x=range(len(spread))), joined=False)
    marks.name_ticks(ax.xaxis, list(spread.index), 24)
    return caption
