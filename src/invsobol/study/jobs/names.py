"""Check what a config says about columns, as soon as their names are known."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from invsobol import limits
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
    _check_indices(config["indices"], set(parameters), set(measurements), has_selection=bool(selection))


def _check_indices(indices: Mapping[str, Any], *sides: set[str], has_selection: bool) -> None:
    columns = [column for side in sides for column in sorted(side)]
    groups = {}
    for name, patterns in indices["groups"].items():
        with about(f"indices.groups.{name}"):
            groups[name] = set(expand(patterns, columns) or [])
            if name == ALL or name in columns:
                raise ValueError("this name is taken; give the group another")
            if not any(groups[name] <= side for side in sides):
                raise ValueError("mixes parameters and measurements; make a group of each")
    with about("indices.among"):
        among = set(expand(indices["among"], [*columns, *groups]) or [])
    for side in sides:
        own_groups = {name for name, members in groups.items() if members <= side}
        players = among & (side | own_groups) or own_groups | side.difference(*groups.values())
        for kind in indices["kinds"]:
            takes_selected = has_selection and not among and kind in ("structural", "correlated")
            if not takes_selected and len(players) > limits.MAX_PLAYERS.get(kind, len(players)):
                raise ValueError(
                    f"indices.kinds: {kind} compares at most {limits.MAX_PLAYERS[kind]} columns or groups, not "
                    f"{len(players):,}; join them in `groups`, or list some under `among`"
                )
