"""Spends the threads that BLAS was given on whole tasks, which scales better than threading small products."""

from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

Map = Callable[[Callable, Iterable], Iterable]


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def task_threads() -> Iterator[Map]:
    """Yields a `map`. Inside, BLAS has one thread, so that results don't depend on the number of threads."""
    n_threads = min((library["num_threads"] for library in _blas().info()), default=1)
    if n_threads == 1:
        yield map
        return
    with _blas().limit(limits=1), ThreadPoolExecutor(n_threads) as pool:

        def map_tasks(function: Callable, tasks: Iterable) -> Iterable:
            return map(function, tasks) if isinstance(tasks, Sized) and len(tasks) == 1 else pool.map(function, tasks)

        yield map_tasks
