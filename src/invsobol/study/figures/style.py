"""The look that all figures share, and how they are saved."""

import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import matplotlib as mpl
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure, FigureBase
from matplotlib.font_manager import fontManager

WIDTH = 7.2  # inches: two journal columns
COLOURS = [sns.color_palette("colorblind")[i] for i in (0, 1, 2, 3, 4, 9, 5, 8)]
BLUE, ORANGE, GREEN, RED = COLOURS[:4]
GREY = "0.5"
SHARES = ListedColormap(sns.color_palette("mako_r", 256)[10:220]).with_extremes(bad="0.75")  # neither blank nor black
DIRECTIONS = {
    "inverse": "Inverse: share of a parameter's variance",
    "direct": "Direct: share of a measurement's variance",
}
_OTHER_SCRIPTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Droid Sans Fallback")


@dataclass(frozen=True)
class Plot:
    name: str
    figure: Figure
    title: str
    caption: str

    def save(self, folder: Path) -> None:
        """The files carry their title and caption, which is where the report finds them."""
        if engine := self.figure.get_layout_engine():  # once, rather than for each format
            engine.execute(self.figure)
            self.figure.set_layout_engine(None)
        self.figure.savefig(folder / f"{self.name}.png", metadata={"Title": self.title, "Description": self.caption})
        self.figure.savefig(
            folder / f"{self.name}.pdf", metadata={"Title": self.title, "Subject": self.caption, "CreationDate": None}
        )


@contextmanager
def journal_style() -> Iterator[None]:
    installed = set(fontManager.get_font_names())
    settings = {
        **sns.axes_style("ticks"),
        **sns.plotting_context("paper", font_scale=0.8),
        "font.family": ["DejaVu Sans", *(font for font in _OTHER_SCRIPTS if font in installed)],
        "text.parse_math": False,  # a column may be named $a_1$
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.linewidth": 0.6,
        "axes.titlesize": 8.5,
        "axes.formatter.limits": (-4, 6),
        "legend.frameon": False,
        **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
        **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
        "figure.dpi": 220,
        "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    }
    with mpl.rc_context(), _one_warning_for_glyphs():
        mpl.rcdefaults()  # a personal matplotlibrc could send names through LaTeX
        mpl.rcParams.update(settings)
        yield


@contextmanager
def _one_warning_for_glyphs() -> Iterator[None]:
    """Matplotlib warns for each character, every time it is drawn."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("default", "Glyph ")
        yield
    missing = set()
    for warning in caught:
        if glyph := re.match(r"Glyph (\d+)", str(warning.message)):
            missing.add(chr(int(glyph[1])))
        else:
            warnings.warn(warning.message, stacklevel=1)
    if missing:
        shown = "".join(sorted(missing)[:20])
        warnings.warn(
            f"The figures show boxes for {shown!r}, which their fonts lack; Noto Sans CJK has most.", stacklevel=1
        )


def new_figure(height: float, width: float = WIDTH) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    FigureCanvasAgg(figure)  # else each measurement of a text makes a renderer
    return figure


def grid_shape(n_panels: int, most_columns: int) -> tuple[int, int]:
    n_rows = -(-n_panels // most_columns)
    return n_rows, -(-n_panels // n_rows)


def panels(figure: FigureBase, n_panels: int, most_columns: int) -> list[Axes]:
    grid = figure.add_gridspec(*grid_shape(n_panels, most_columns))
    return [figure.add_subplot(grid[i]) for i in range(n_panels)]


def legend(figure: Figure, entries: Sequence[tuple[Artist, str]]) -> None:
    """Below the figure. Texts are set afterwards, as Matplotlib may drop a label that starts with an underscore."""
    handles, labels = zip(*entries, strict=True)
    fitting = max(1, int(figure.get_figwidth() * 17) // (max(map(len, labels)) + 7))
    n_columns = grid_shape(len(labels), fitting)[1]
    box = figure.legend(handles, ["-"] * len(labels), loc="outside lower center", ncols=n_columns)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(label)


def short(name: object, most: int = 24) -> str:
    """Long names keep both ends, which is where they differ."""
    text = " ".join(str(name).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most - most // 2 - 1) :]}"


def short_names(names: Sequence[object], most: int = 24) -> list[str]:
    """Long names first lose the words that they all start with."""
    words = [re.findall(r"[^\W_]+[\W_]*|[\W_]+", str(name)) for name in names]
    n_shared = next((i for i, nth in enumerate(zip(*words, strict=False)) if len(set(nth)) > 1), 0)
    if n_shared and max(len(str(name)) for name in names) > most:
        names = ["…" + "".join(own[n_shared:]) for own in words]
    return [short(name, most) for name in names]


def heading(name: object) -> str:
    """A name on as many lines as a narrow panel needs."""
    return textwrap.fill(short(name, 56), 20)


def leading(names: Sequence[str], most: int, what: str) -> tuple[list[str], str]:
    """The first `most` names, and a sentence for the caption if that isn't all of them."""
    note = f" Only the first {most} of {len(names):,} {what} are drawn." if len(names) > most else ""
    return list(names[:most]), note
