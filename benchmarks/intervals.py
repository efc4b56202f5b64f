"""How often the 95% intervals of first-order indices cover the truth, and how wide they are.

uv run python benchmarks/intervals.py [REPETITIONS]

`width` is the mean width over 3.92 times the mean root-mean-square error: 1 is just what the real error calls for.
"""

import sys
from dataclasses import replace
from functools import partial

import pandas as pd
from cases import CASES, GEOMETRIES, KEY, Case

from invsobol import simulate
from invsobol.first_order import first_order
from invsobol.models import hapke

N_RUNS = 4096
DESIGNS = {
    "simulated": lambda case, seed: first_order(
        simulate(case.model, case.prior, n_samples=N_RUNS, rng=seed), noise=case.noise
    ),
    "table": lambda case, seed: first_order(case.table(N_RUNS, seed)),
    "small table": lambda case, seed: first_order(case.table(500, seed)),
}


def coverage(case: Case, truth: pd.Series, design: str, repetitions: int) -> dict:
    table = pd.concat(DESIGNS[design](case, seed) for seed in range(repetitions)).join(truth, on=KEY)
    table = table.eval(
        "covered = ci_low <= truth <= ci_high \n width = ci_high - ci_low \n square = (estimate - truth) ** 2"
    )
    each = table.groupby(KEY)[["truth", "covered", "width", "square"]].mean()
    return {
        "case": case.name,
        "design": design,
        **each.groupby("direction")["covered"].mean(),
        "zero indices": each["covered"][each["truth"] == 0].mean(),
        "worst index": each["covered"].min(),
        "width": each["width"].mean() / (3.92 * each["square"] ** 0.5).mean(),
    }


if __name__ == "__main__":
    repetitions = int(sys.argv[1]) if sys.argv[1:] else 200
    truths = [case.truth() for case in CASES]
    # Neighbouring geometries say much the same, so six of the default ones stand for all.
    cases = [replace(CASES[0], model=partial(hapke.reflectance, geometries=GEOMETRIES[::7])), *CASES[1:]]
    rows = [
        coverage(case, truth, design, repetitions)
        for design in DESIGNS
        for case, truth in zip(cases, truths, strict=True)
    ]
    print(pd.DataFrame(rows).round(3).to_string(index=False))
