"""Numbers and lists as they read in a sentence."""

import math
from collections.abc import Iterable


def percent(share: float) -> str:
    """Never rounds to all or nothing what is neither."""
    if math.isnan(share):
        return "n/a"
    if 0.9995 <= share < 1:
        return "over 99.9%"
    if 0 < share < 0.0005:
        return "under 0.1%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.85 <= share < 1 else f"{share:z.0%}"


def number(value: float, digits: int = 3) -> str:
    if math.isnan(value):
        return "n/a"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:z.{digits}g}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + ("" if n == 1 else "s")


def names(items: Iterable[str], most: int = 6) -> str:
    quoted = [f"“{item}”" for item in items]
    if len(quoted) > most + 1:
        quoted[most:] = [f"{len(quoted) - most:,} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
