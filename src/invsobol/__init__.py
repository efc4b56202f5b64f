"""Which measurements determine which parameters of a model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from invsobol.analysis import analyze as analyze
    from invsobol.fitting import cross_fit as cross_fit
    from invsobol.fitting import fit as fit
    from invsobol.noise import Noise as Noise
    from invsobol.prior import Prior as Prior
    from invsobol.recovery import recoverability as recoverability
    from invsobol.runs import Runs as Runs
    from invsobol.selection import select as select
    from invsobol.simulation import simulate as simulate
    from invsobol.surrogate import Surrogate as Surrogate

# Imported on first use, so that a workflow job pays only for the libraries that it needs.
_MODULE_OF = {
    "Noise": "noise",
    "Prior": "prior",
    "Runs": "runs",
    "Surrogate": "surrogate",
    "analyze": "analysis",
    "cross_fit": "fitting",
    "fit": "fitting",
    "recoverability": "recovery",
    "select": "selection",
    "simulate": "simulation",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'invsobol' has no attribute {name!r}")
    return getattr(import_module(f"invsobol.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
