"""Check what a config says about columns, as soon as their names are known."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from invsobol.players import PARTS, Players
from invsobol.runs import ALL
from invsobol.study.jobs.columns import expand


@contextmanager
def about(key: str) -> Iterator[None]:
    """Put the config's key before the message of a failure."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def check_names(config: Mapping[str, Any], parameters: Sequence[str], measurements: Sequence[str] | None) -> None:
    """A simulator's measurements are unknown until it has run."""
    selection = config["selection"] or {}
    with about("selection.parameters"):
        expand(selection.get("parameters"), parameters)
    if measurements is None:
        return
    named: dict[str, Any] = {f"noise.{key}": level for key, level in config["noise"].items() if isinstance(level, dict)}
    named |= {f"selection.{key}": selection.get(key) for key in ("candidates", "made", "costs")}
    used = (config["observations"] or {}).get("measurements")
    named["observations.measurements"] = None if selection and used == ["selected"] else used
    found = {}
    for key, patterns in named.items():
        with about(key):
            found[key] = set(expand(list(patterns or []), measurements) or [])
    n_candidates = len((found["selection.candidates"] or set(measurements)) - found["selection.made"])
    if (selection.get("n_measurements") or 0) > n_candidates:
        raise ValueError(f"selection.n_measurements: there are only {n_candidates:,} to choose from; lower it")
    _check_indices(config["indices"], list(parameters), list(measurements), has_selection=bool(selection))


def _check_indices(
    indices: Mapping[str, Any], parameters: list[str], measurements: list[str], *, has_selection: bool
) -> None:
    columns = parameters + measurements
    groups = {}
    for name, patterns in indices["groups"].items():
        with about(f"indices.groups.{name}"):
            groups[name] = expand(patterns, columns) or []
            if name == ALL or name in columns:
                raise ValueError("this name is taken; give the group another")
            if len({member in parameters for member in groups[name]}) > 1:
                raise ValueError("mixes parameters and measurements; make a group of each")
    with about("indices.among"):
        among = expand(indices["among"], [*columns, *groups]) or []
    unchecked = {"first_order", *(PARTS if has_selection and not among else ())}
    with about("indices.kinds"):
        players = Players({"inverse": measurements, "direct": parameters}, groups, among)
        players.check([kind for kind in indices["kinds"] if kind not in unchecked], indices["directions"])
