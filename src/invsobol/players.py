"""Which columns and groups each kind of index is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from invsobol import limits
from invsobol.checks import known_names
from invsobol.encoding import Encoding
from invsobol.runs import ALL

PARTS = ("structural", "correlated")  # Of the generalized first-order index.
KINDS = ("first_order", "group", "second_order", "total", "shapley", *PARTS)


@dataclass(frozen=True)
class Players:
    columns: dict[str, list[str]]  # By direction: the columns that are given.
    groups: dict[str, list[str]]
    among: list[str]

    @classmethod
    def of(cls, encoding: Encoding, groups: Mapping[str, Sequence[str]], among: Sequence[str]) -> "Players":
        checked = {}
        for name, members in groups.items():
            if name == ALL or name in encoding.widths:
                raise ValueError(f"The group name {name!r} is already taken. Choose another.")
            checked[str(name)] = known_names(f"Group {name!r}", members, encoding.widths)
            if len({member in encoding.parameters for member in checked[str(name)]}) != 1:
                raise ValueError(
                    f"Group {name!r} must list one or more parameters, or one or more measurements, not both."
                )
        columns = {direction: givens for direction, (givens, _) in encoding.sides().items()}
        return cls(columns, checked, known_names("among", among, encoding.widths | checked))

    def aggregates(self) -> dict[str, list[str]]:
        """The groups that serve as targets. A side of one column needs no `all`."""
        return self.groups | {ALL: [name for side in self.columns.values() if len(side) > 1 for name in side]}

    def for_kind(self, kind: str, direction: str) -> dict[str, list[str]]:
        """Each player's name and its columns."""
        singles = {name: [name] for name in self.columns[direction]}
        groups = {name: members for name, members in self.groups.items() if members[0] in singles}
        if kind == "group":
            return groups | {ALL: self.columns[direction]}
        everyone = singles | groups
        if chosen := {name: everyone[name] for name in self.among if name in everyone}:
            return chosen
        if kind == "total":
            return everyone
        grouped = {member for members in groups.values() for member in members}
        return groups | {name: members for name, members in singles.items() if name not in grouped}

    def check(self, kinds: list[str], directions: list[str]) -> None:
        for kind in (kind for kind in kinds if kind != "group"):
            for direction in directions:
                players = self.for_kind(kind, direction)
                by_column = kind in PARTS
                count = sum(map(len, players.values())) if by_column else len(players)
                if count > limits.MAX_PLAYERS[kind]:
                    raise ValueError(
                        f"{kind} compares up to {limits.MAX_PLAYERS[kind]} columns{'' if by_column else ' or groups'}, "
                        f"and the {direction} direction has {count:,}. List some in `among`, or omit that direction."
                    )
                for (a, first), (b, second) in combinations(players.items() if kind != "total" else [], 2):
                    if not set(first).isdisjoint(second):
                        raise ValueError(
                            f"{kind} needs separate players, but {a!r} and {b!r} overlap. List some in `among`."
                        )
