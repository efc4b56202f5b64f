"""How the speed benchmarks time and print."""

import time
from collections.abc import Callable
from timeit import repeat

import pandas as pd
from threadpoolctl import threadpool_limits


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least of a few runs, on one thread."""
    time.sleep(0.3)  # BLAS threads spin for a while after earlier work, which would count as CPU time.
    with threadpool_limits(1):
        return min(repeat(work, timer=time.process_time, number=1, repeat=repeats))


def show(rows: list[dict]) -> None:
    print(pd.DataFrame(rows).eval("ratio = peer_seconds / our_seconds").round(3).to_string(index=False), flush=True)
