"""Every comparison of speed with a peer, in one run.

uv run --group peers python benchmarks/speed.py
"""

import analyze_speed
import fit_speed
import hapke_speed
import posterior_speed
from timing import show

if __name__ == "__main__":
    for benchmark in (fit_speed, posterior_speed, analyze_speed, hapke_speed):
        show(benchmark.measure())
