"""One self-contained page that tells a study's findings to someone who hasn't read the manual."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from invsobol.study.glossary import KINDS
from invsobol.study.report import cautions, findings, listings, words
from invsobol.study.result_tables import ResultTables

_FIGURE_ORDER = (
    *("recoverability", "selection", "chosen_geometries", "posterior", "fitted"),
    *("inverse_indices", "index_curves", "heat_map", "strongest", *KINDS),
)
_DIAGNOSTIC_FIGURE = "sweep"


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    width: int  # in CSS pixels, so that text is as large in a narrow figure as in a wide one
    data: str

    @classmethod
    def read(cls, path: Path) -> "Picture":
        with Image.open(path) as image:
            width = round(140 * image.width / image.info["dpi"][0])
            return cls(image.info["Title"], image.info["Description"], width, b64encode(path.read_bytes()).decode())


def write_report(
    tables: Path, figures: Path, out: Path, *, provenance: Mapping[str, Any], notes: Sequence[str] = ()
) -> None:
    """Write the page `out` from the Parquet files in `tables` and the PNG files that `draw_figures` left in `figures`.

    `notes` are the warnings that the study's jobs gave.
    """
    results = ResultTables(tables)
    pictures = {
        name: Picture.read(path)
        for name in (*_FIGURE_ORDER, _DIAGNOSTIC_FIGURE)
        if (path := figures / f"{name}.png").exists()
    }
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": words.percent, "number": words.number, "count": words.count, "yaml": _as_yaml}
    page = templates.get_template("page.html").render(
        scope=findings.scope(results),
        recovery=findings.recovery(results),
        choice=findings.choice(results),
        links=findings.best_single_measurements(results),
        drivers=findings.drivers(results),
        inversion=findings.inversion(results),
        cautions=cautions.collect(results, notes),
        chosen_fit=findings.chosen_fit(results),
        sweep_picture=pictures.pop(_DIAGNOSTIC_FIGURE, None),
        pictures=pictures.values(),
        listings=listings.of_results(results),
        sweep_listing=listings.of_fits(results),
        provenance=provenance,
    )
    out.write_text(page, encoding="utf-8")


def _as_yaml(value: object) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)
