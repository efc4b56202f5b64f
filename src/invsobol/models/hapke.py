"""The Hapke model of a particulate surface. docs/hapke.md gives its conventions and limits."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from invsobol.core.arrays import Array, Mask
from invsobol.core.hapke import INVERSE_H, Geometry, Surface, reflectance_factor

ANGLES = ("incidence", "emergence", "azimuth")

_Range = tuple[Callable[[Array], Mask], str]
_SHARE: _Range = (lambda value: (value >= 0) & (value <= 1), "between 0 and 1")
_ACUTE: _Range = (lambda value: (value >= 0) & (value < 90), "at least 0 and below 90 degrees")
_NON_NEGATIVE: _Range = (lambda value: (value >= 0) & (value < np.inf), "finite and at least 0")
_RANGES: dict[str, _Range] = {
    "omega": _SHARE,
    "theta_bar": _ACUTE,
    "b": _SHARE,
    "c": _SHARE,
    "b0": _NON_NEGATIVE,
    "h": _NON_NEGATIVE,
    "incidence": _ACUTE,
    "emergence": _ACUTE,
    "azimuth": (np.isfinite, "a finite number of degrees"),
}


def reflectance(x: pd.DataFrame, geometries: pd.DataFrame, h_function: str | int = "2002") -> pd.DataFrame:
    """The reflectance factor of each run (row) under each geometry (column).

    `x` has the columns omega, theta_bar (degrees), b and c, and for an opposition peak b0 and h.
    `geometries` has incidence, emergence and azimuth, in degrees, with azimuth 0 on the side of the source.
    Its `name` column, or else the angles, name the result's columns. `h_function` is "1981", "1993" or "2002".
    """
    if str(h_function) not in INVERSE_H:
        raise ValueError(f"h_function must be one of {', '.join(INVERSE_H)}, not {h_function!r}.")
    x = pd.DataFrame(x)
    named = named_geometries(geometries)
    geometry = Geometry(*(named[angle].to_numpy() for angle in ANGLES))
    surface = _surface(x)
    opposed = geometry.sg[:, 0] == 0
    if opposed.any() and (surface.b == 1).any():
        raise ValueError(f"b = 1 has no reflectance at exact opposition (geometry {named['name'][opposed].iloc[0]!r}).")
    values = reflectance_factor(surface, geometry, str(h_function))
    return pd.DataFrame(values, index=x.index, columns=named["name"].tolist(), copy=False)


def named_geometries(geometries: pd.DataFrame) -> pd.DataFrame:
    """The checked columns name, incidence, emergence and azimuth, whatever their letter case in `geometries`."""
    columns = _columns(pd.DataFrame(geometries), ("name", *ANGLES), "geometries")
    angles = {angle: _numbers(columns, angle, "geometries") for angle in ANGLES}
    if not len(angles["azimuth"]):
        raise ValueError("The geometries have no rows.")
    if "name" in columns:
        names = ["" if pd.isna(name) else str(name).strip() for name in columns["name"].tolist()]
    else:
        names = [f"i{i:02g}_e{e:02g}_a{a:03g}" for i, e, a in zip(*angles.values(), strict=True)]
    if "" in names:
        raise ValueError(f"Row {names.index('') + 1} of the geometries has no name.")
    if len(set(names)) < len(names):
        repeated = names[pd.Index(names).duplicated().argmax()]
        raise ValueError(f"The geometry {repeated!r} appears twice. Give each row its own `name`.")
    return pd.DataFrame({"name": names, **angles})


def _surface(x: pd.DataFrame) -> Surface:
    columns = _columns(x, Surface._fields, "parameters")
    omega, theta_bar, b, c = (_numbers(columns, name, "parameters") for name in ("omega", "theta_bar", "b", "c"))
    if "b0" not in columns and "h" not in columns:
        return Surface(omega, theta_bar, b, c, b0=np.zeros(len(x)), h=np.zeros(len(x)))
    b0 = _numbers(columns, "b0", "parameters")
    h = _numbers(columns, "h", "parameters") if b0.any() else b0
    if (widthless := (b0 > 0) & (h == 0)).any():
        raise ValueError(f"h must be above 0 where b0 is, but row {widthless.argmax() + 1} of the parameters has 0.")
    return Surface(omega, theta_bar, b, c, b0, h)


def _columns(table: pd.DataFrame, wanted: tuple[str, ...], what: str) -> dict[str, pd.Series]:
    columns = {}
    for label, column in table.items():
        name = str(label).strip().lower()
        if name in wanted and name in columns:
            raise ValueError(f"The {what} have two columns named {name!r}.")
        columns[name] = column
    return columns


def _numbers(columns: Mapping[str, pd.Series], name: str, what: str) -> Array:
    if name not in columns:
        raise ValueError(f"The {what} of the Hapke model need a column {name!r}; they have {list(columns)}.")
    values = pd.to_numeric(columns[name], errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    is_valid, valid_range = _RANGES[name]
    if not (valid := is_valid(values)).all():
        row = int(valid.argmin())
        raise ValueError(
            f"{name} must be {valid_range}, but row {row + 1} of the {what} has {columns[name].iloc[row]}."
        )
    return values
