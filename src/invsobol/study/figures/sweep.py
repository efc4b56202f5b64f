"""How the fits of the sweep compare: the paper's estimator against the final estimates, and held-out scores."""

from collections.abc import Iterator, Mapping

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator
from matplotlib.typing import ColorType

from invsobol.study.figures import marks
from invsobol.study.figures.style import DIRECTIONS, RED, Plot, legend, new_figure
from invsobol.study.result_tables import ResultTables

_SCORE = "held_out_log_likelihood"
_MOST_SIZES = 8


def plots(results: ResultTables) -> Iterator[Plot]:
    errors, fits = results.sweep_errors, results.fits
    if errors.empty or fits.empty:
        return
    every_size = sorted(fits["n_samples"].unique(), reverse=True)
    sizes = every_size[:: -(-len(every_size) // _MOST_SIZES)][::-1]
    colours = dict(zip(sizes, sns.color_palette("mako_r", len(sizes)), strict=True))
    figure = new_figure(2.6)
    *error_axes, score_ax = figure.subplots(1, 3)
    for ax, direction in zip(error_axes, DIRECTIONS, strict=True):
        rows = errors[errors["direction"] == direction]
        _against_components(ax, rows, "rms", colours, "-")
        _against_components(ax, rows, "largest", colours, ":")
        ax.set(title=f"{direction.capitalize()} indices", ylabel="Distance of GLLiM from estimate")
        if (rows["rms"] > 0).any():
            ax.set_yscale("log")
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.yaxis.set_major_formatter("{x:g}")
            ax.minorticks_off()
    _against_components(score_ax, fits, _SCORE, colours, "-")
    chosen = fits[fits["chosen"]]
    (star,) = score_ax.plot(chosen["n_components"], chosen[_SCORE], "*", color=RED, markersize=9, mec="white", mew=0.4)
    score_ax.set(title="Fit to unseen runs", ylabel="Log-likelihood per run")
    for ax in figure.axes:
        marks.log_axis(ax, list(fits["n_components"].unique()))
        ax.set_xlabel("Components K")
    entries = [(Line2D([], [], color=colour, linewidth=4), f"N = {size:,}") for size, colour in colours.items()]
    styles = [(Line2D([], [], color="0.2"), "RMS"), (Line2D([], [], color="0.2", linestyle=":"), "Largest")]
    legend(figure, [*entries, *styles, (star, "Chosen fit")])
    caption = (
        "Left and middle: how far each surrogate's own first-order indices (the paper's estimator) are from the final "
        "estimates, which are held to the runs: root mean square and largest distance. Right: each surrogate's score "
        "on runs that it didn't see; higher is better. Lines are means over seeds, and bands their range."
    )
    yield Plot("sweep", figure, "The sweep over runs and components", caption)


def _against_components(ax: Axes, rows: pd.DataFrame, value: str, colours: Mapping[int, ColorType], style: str) -> None:
    rows = rows[rows["n_samples"].isin(colours)]
    if rows.empty:
        return
    sns.lineplot(
        rows,
        x="n_components",
        y=value,
        hue="n_samples",
        palette=colours,
        errorbar=("pi", 100),
        err_style="band" if rows["n_components"].nunique() > 1 else "bars",
        marker="o",
        markersize=3.5,
        linestyle=style,
        legend=False,
        ax=ax,
    )
