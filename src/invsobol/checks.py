"""Input checks that several entry points share."""

import difflib
from collections.abc import Collection, Iterable
from numbers import Integral


def listing(items: Iterable[object], most: int = 6) -> str:
    """The first few items, for a message."""
    shown = [repr(item[:60] if isinstance(item, str) else item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def check_confidence(confidence: float) -> None:
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie strictly between 0 and 1, such as 0.95; got {confidence!r}.")


def check_count(name: str, value: object, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from 1 to {most:,}; got {value!r}.")


def known_names(what: str, names: str | Iterable[str], known: Collection[str]) -> list[str]:
    """`names` as a list without repeats, after checking that each is one of `known`."""
    unique = list(dict.fromkeys([names] if isinstance(names, str) else map(str, names)))
    for name in unique:
        if name not in known:
            close = difflib.get_close_matches(name, list(known), n=1)
            remedy = f"Did you mean {close[0]!r}?" if close else f"Choose from {listing(known, most=8)}."
            raise ValueError(f"{what}: {name!r} is unknown. {remedy}")
    return unique
