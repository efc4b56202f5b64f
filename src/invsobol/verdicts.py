"""The verdict on a parameter, and what stands in the way of recovering it."""

import numpy as np
import pandas as pd

from invsobol.core.ambiguity import lumpiness, sharpness, typical
from invsobol.core.set_function import SetFunction
from invsobol.encoding import Encoding

RECOVERABLE, PARTLY_RECOVERABLE = 0.9, 0.3  # Shares of the variance explained.
_CLEAR, _FAINT = 0.3, 0.05  # Nats.
_DIAGNOSTIC_RUNS = 2048


def verdict(row: pd.Series, with_least_noise: float, v: SetFunction, encoding: Encoding) -> dict[str, str]:
    """For a `row` at the study's own noise. `v` is at the least noise."""
    name, share = row["parameter"], row["estimate"]
    facts = (
        f"the measurements explain {share:.1%} of its variance, "
        f"leaving an error of {row['error']:.3g} where the prior's spread is {row['prior_std']:.3g}"
    )
    if share >= RECOVERABLE:
        return {"parameter": name, "verdict": "recoverable", "cause": "", "note": f"{name} can be recovered: {facts}."}
    partly = share >= PARTLY_RECOVERABLE
    if 1 - with_least_noise < (1 - share) / 2:
        cause, why = "noise", f"Noise is the limit: with an eighth of it they would explain {with_least_noise:.0%}."
    else:
        cause, why = _ambiguity(name, v, encoding)
    if row["headroom"] > 0.1:
        why += f" The surrogate may be missing a further {row['headroom']:.0%}, so more runs could change this."
    return {
        "parameter": name,
        "verdict": "partly recoverable" if partly else "not recoverable",
        "cause": cause,
        "note": f"{name} {'can be recovered only in part' if partly else 'cannot be recovered'}: {facts}. {why}",
    }


def _ambiguity(name: str, v: SetFunction, encoding: Encoding) -> tuple[str, str]:
    """What stands in the way even at the lowest noise."""
    predictor = v.main_predictor
    rows = predictor.rows[:_DIAGNOSTIC_RUNS]
    joint, values = predictor.joint, predictor.scales.forward(v.values[rows])
    column, measured = encoding.columns([name])[0], encoding.columns(encoding.measurements)
    others = [other for other in encoding.parameters if other != name and encoding.widths[other]]

    def information(known: list[str]) -> float:
        """What the measurements tell about the parameter, once the `known` ones are."""
        given = encoding.columns(known)
        after, before = (
            sharpness(joint, column, given=each, values=values) for each in (np.append(given, measured), given)
        )
        return typical(after - before)

    after, before = (typical(lumpiness(joint, column, given=each, values=values)) for each in (measured, measured[:0]))
    if after - before > _CLEAR:
        return "several solutions", "Separate values of it give the same measurements, so less noise would not help."
    given_others = information(others)
    if given_others - information([]) > _CLEAR:
        partner = max(others, key=lambda other: information([other]))
        return "trade-off", f"The measurements fix only a combination of it with other parameters, above all {partner}."
    if given_others < _FAINT:
        return "no effect", "It has no detectable effect on the measurements."
    misses = np.abs(v.errors(measured, rows)[encoding.numeric(encoding.parameters).index(name)])
    if np.median(misses) < np.sqrt(np.mean(misses**2)) / 3:  # For a Gaussian error the ratio is two thirds.
        known = pd.DataFrame(v.values[np.ix_(rows, v.target)], columns=encoding.numeric(encoding.parameters))
        leaning = known.rank().corrwith(pd.Series(misses).rank()).fillna(0)
        culprit = leaning.abs().idxmax()
        where = f"{culprit} is {'large' if leaning[culprit] > 0 else 'small'}"
        return "part of the prior", f"It is found well in most runs, but poorly in some, above all where {where}."
    return "unclear", "No single cause stands out. It may be noise in the runs, or inputs that they don't record."
