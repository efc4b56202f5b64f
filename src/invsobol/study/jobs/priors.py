"""The prior that a config describes."""

from collections.abc import Mapping
from typing import Any

from invsobol.prior import Prior, distribution


def make_prior(settings: Mapping[str, Any]) -> Prior:
    marginals = {}
    for name, given in settings["marginals"].items():
        try:
            marginals[name] = distribution(**{"dist": None} | given)
        except (TypeError, ValueError) as error:
            raise ValueError(f"prior.{name}: {error}") from None
    correlations = {tuple(pair["between"]): pair["value"] for pair in settings["correlations"]}
    if len(correlations) < len(settings["correlations"]):
        raise ValueError("correlations: a pair is given twice; keep one")
    try:
        return Prior(marginals, correlations, settings["fractions"])
    except ValueError as error:
        raise ValueError(f"{'correlations' if 'correlation' in str(error) else 'fractions'}: {error}") from None
