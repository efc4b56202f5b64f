"""Invert observations with a fitted surrogate (Kugler et al. 2020, eq. 5)."""

from invsobol.posterior.tables import Posterior

__all__ = ["Posterior"]
