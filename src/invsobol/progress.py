"""Progress bars that appear only when a call turns out to be long."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T], description: str, total: int | None = None) -> "tqdm[T]":
    return tqdm(items, desc=description, total=total, delay=3, mininterval=1, leave=False)


def with_progress(map_tasks: Callable, description: str) -> Callable:
    """A `map` that shows its progress."""

    def mapped(function: Callable, tasks: Sequence) -> Iterable:
        return progress(map_tasks(function, tasks), description, total=len(tasks))

    return mapped
