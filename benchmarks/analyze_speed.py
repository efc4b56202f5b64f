"""`analyze` on a table (both directions, intervals, fit included) beside SALib's `rbd_fast`, in CPU time on one thread.

uv run --group peers python benchmarks/analyze_speed.py
"""

from functools import partial

import peers
from fit_speed import hapke_runs, network_runs
from timing import cpu_seconds, show

from invsobol import Runs, analyze


def our_analysis(runs: Runs) -> None:
    analyze(Runs(runs.x, runs.y))


def measure() -> list[dict]:
    return [
        {
            "work": "analyze",
            "shape": f"{len(runs):,} x ({runs.x.shape[1]} + {runs.y.shape[1]})",
            "peer": "SALib rbd_fast",
            "peer_seconds": cpu_seconds(partial(peers.salib, runs), 1),
            "our_seconds": cpu_seconds(partial(our_analysis, runs)),
        }
        for runs in (
            hapke_runs(5000, 36),
            network_runs(500, 3, 5),
            network_runs(2000, 15, 40),
            network_runs(100_000, 5, 8),
        )
    ]


if __name__ == "__main__":
    show(measure())
